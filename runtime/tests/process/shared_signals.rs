//! A signal that another library handles too.

use std::os::unix::process::ExitStatusExt;

use libc::SIGUSR1;
use phaseloop::block_on;
use phaseloop::signal::{Signal, SignalKind, signal};

use crate::assert_waits;
use crate::os::{self, OtherHandler};
use crate::support::{in_own_process, is_rerun, rerun};

fn listen() -> Signal {
    signal(SignalKind::user_defined1()).unwrap()
}

async fn raise_and_hear(listener: &mut Signal) {
    os::raise(SIGUSR1);
    listener.recv().await;
    assert_waits(listener.recv()).await;
}

#[test]
fn an_earlier_handler_runs_beside_a_listener_and_is_put_back() {
    in_own_process(|| {
        let (other, before) = (OtherHandler::<0>::install(false), os::disposition(SIGUSR1));
        block_on(async { raise_and_hear(&mut listen()).await });
        assert_eq!((other.calls(), os::disposition(SIGUSR1)), (1, before));
    });
}

#[test]
fn a_later_handler_stays_when_listeners_come_and_go() {
    in_own_process(|| {
        block_on(async {
            let (earlier, mut listener, later) =
                (OtherHandler::<0>::install(false), listen(), OtherHandler::<1>::install(true));
            raise_and_hear(&mut listener).await;
            drop(listener);
            os::raise(SIGUSR1);
            for _ in 0..10 {
                raise_and_hear(&mut listen()).await;
            }
            assert_eq!((earlier.calls(), later.calls()), (12, 12));
        });
    });
}

#[test]
fn a_new_listener_hears_past_a_later_handler_that_passes_nothing_on() {
    in_own_process(|| {
        block_on(async {
            let (mut first, other) = (listen(), OtherHandler::<0>::install(false));
            raise_and_hear(&mut listen()).await;
            first.recv().await;
            drop(first);
            os::raise(SIGUSR1);
            assert_eq!(other.calls(), 2);
        });
    });
}

#[test]
fn a_signal_has_its_default_action_when_both_sides_are_gone_in_either_order() {
    if !is_rerun() {
        let output = rerun().output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("survived so far"));
        return assert_eq!(output.status.signal(), Some(SIGUSR1));
    }
    block_on(async {
        let (listener, other) = (listen(), OtherHandler::<0>::install(true));
        other.restore();
        drop(listener);
        assert_eq!(os::disposition(SIGUSR1), libc::SIG_DFL);

        let (listener, other) = (listen(), OtherHandler::<0>::install(true));
        drop(listener);
        os::raise(SIGUSR1);
        println!("survived so far");
        other.restore();
        os::raise(SIGUSR1);
    });
}
