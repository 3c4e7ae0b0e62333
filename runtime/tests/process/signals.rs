use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use futures::StreamExt;
use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use phaseloop::signal::{SignalKind, ctrl_c, signal, termination};
use phaseloop::{Phase, block_on, current_phase, run, set_timeout};

use crate::support::{Log, count_own, in_own_process, is_rerun, ms, rerun};
use crate::{assert_waits, os, start};

const USR1: SignalKind = SignalKind::user_defined1();

#[test]
fn a_signal_resumes_its_listener_in_the_poll_phase_and_no_other() {
    in_own_process(|| {
        block_on(async {
            let (mut listener, mut other) = (signal(USR1).unwrap(), signal(SignalKind::hangup()).unwrap());
            os::raise(SIGUSR1);
            assert_eq!((listener.recv().await, current_phase()), (Some(()), Phase::Poll));
            assert_waits(other.recv()).await;
            os::raise(SIGHUP);
            assert_eq!((other.next().await, current_phase()), (Some(()), Phase::Poll));
        });
    });
}

#[test]
fn a_burst_is_one_report_and_a_cancelled_wait_loses_nothing() {
    in_own_process(|| {
        block_on(async {
            let mut listener = signal(USR1).unwrap();
            let mut wait = Box::pin(listener.recv());
            assert_waits(&mut wait).await;
            (0..5_000).for_each(|_| os::raise(SIGUSR1));
            drop(wait);
            listener.recv().await;
            assert_waits(listener.recv()).await;
            os::raise(SIGUSR1);
            listener.recv().await;
        });
    });
}

#[test]
fn every_listener_on_every_loop_hears_a_signal() {
    in_own_process(|| {
        let listening = Barrier::new(4);
        let listen = || {
            block_on(async {
                let mut listeners = [signal(USR1).unwrap(), signal(USR1).unwrap()];
                listening.wait();
                (listeners[0].recv().await, listeners[1].recv().await)
            })
        };
        thread::scope(|scope| {
            let loops = [scope.spawn(listen), scope.spawn(listen), scope.spawn(listen)];
            listening.wait();
            os::raise(SIGUSR1);
            loops.into_iter().for_each(|heard| assert_eq!(heard.join().unwrap(), (Some(()), Some(()))));
        });
    });
}

#[test]
fn a_signal_acts_as_before_once_its_last_listener_is_dropped() {
    if !is_rerun() {
        let output = rerun().output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("survived so far"));
        return assert_eq!(output.status.signal(), Some(SIGUSR1));
    }
    os::ignore(SIGUSR2);
    block_on(async {
        drop(signal(SignalKind::user_defined2()).unwrap());
        assert_eq!(os::disposition(SIGUSR2), libc::SIG_IGN);

        let (first, mut second) = (signal(USR1).unwrap(), signal(USR1).unwrap());
        drop(first);
        os::raise(SIGUSR1);
        second.recv().await;
        println!("survived so far");
        thread::spawn(|| drop(second)).join().unwrap();
        os::raise(SIGUSR1);
    });
}

#[test]
fn listeners_come_and_go_under_a_stream_of_signals_and_leave_nothing() {
    in_own_process(|| {
        block_on(async {
            let (_keeps_it_caught, done) = (signal(USR1).unwrap(), AtomicBool::new(false));
            let descriptors = count_own("fd");
            thread::scope(|scope| {
                scope.spawn(|| {
                    (0..20_000).for_each(|_| os::raise(SIGUSR1));
                    done.store(true, Ordering::Relaxed);
                });
                while !done.load(Ordering::Relaxed) {
                    drop(signal(USR1).unwrap());
                    // These get the listener's numbers, so a late handler would write to them.
                    let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
                    drop(near);
                    assert_eq!(std::io::read_to_string(far).unwrap(), "");
                }
            });
            assert_eq!(count_own("fd"), descriptors);
        });
    });
}

#[test]
fn signals_that_cannot_be_listened_for_are_refused_with_the_reason() {
    let cases = [(libc::SIGKILL, "catch"), (libc::SIGSTOP, "catch"), (libc::SIGSEGV, "fault"), (libc::SIGBUS, "fault")];
    block_on(async {
        for (number, reason) in cases.into_iter().chain([(0, "no such"), (-1, "no such"), (1_000, "no such")]) {
            let error = signal(SignalKind::from_raw(number)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(reason), "{error}");
        }
    });
}

#[test]
fn ctrl_c_and_termination_listen_from_the_call_until_they_end() {
    in_own_process(|| {
        [SIGINT, SIGTERM].into_iter().for_each(os::set_default);
        let pressed = ctrl_c();
        os::raise(SIGINT);
        block_on(pressed).unwrap();
        for request in [SIGTERM, SIGINT] {
            let stop = termination().unwrap();
            os::raise(request);
            thread::spawn(|| block_on(stop)).join().unwrap();
            assert_eq!([SIGINT, SIGTERM].map(os::disposition), [libc::SIG_DFL; 2]);
        }
    });
}

#[test]
fn only_a_listener_that_is_awaited_and_has_a_ref_holds_the_loop() {
    in_own_process(|| {
        let (log, mut idle) = (Log::default(), None);
        run(|| {
            idle = Some(signal(USR1).unwrap());
            let (mut unrefd, log) = (signal(USR1).unwrap(), log.clone());
            unrefd.unref();
            start(async move { log.push(format!("{:?}", unrefd.recv().await)) });
            start(termination().unwrap());
        });
        assert!(log.take().is_empty());

        run(|| {
            let (mut awaited, log) = (signal(USR1).unwrap(), log.clone());
            set_timeout(ms(5), || os::raise(SIGUSR1)).unref();
            start(async move {
                awaited.recv().await;
                awaited.close_then(move || log.push(format!("{:?}", current_phase())));
            });
        });
        assert_eq!(log.take(), ["Close"]);
    });
}

#[test]
fn a_repeated_sigterm_lets_the_stop_finish_and_ctrl_c_still_ends_it() {
    if !is_rerun() {
        let output = rerun().output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("survived so far"));
        return assert_eq!(output.status.signal(), Some(SIGINT));
    }
    [SIGINT, SIGTERM, libc::SIGPIPE].into_iter().for_each(os::set_default);
    block_on(async {
        let stop = termination().unwrap();
        os::raise(SIGTERM);
        stop.await;
        os::raise(SIGTERM);
        println!("survived so far");
        os::raise(SIGINT);
    });
}

/// The harness's thread takes the signal, and its handler may still be running when the listener has gone.
#[test]
fn a_signal_that_a_listener_got_does_not_also_end_the_process() {
    in_own_process(|| {
        block_on(async {
            for _ in 0..5000 {
                let interrupted = phaseloop::signal::ctrl_c();
                os::send(std::process::id(), libc::SIGINT);
                interrupted.await.unwrap();
            }
        });
    });
}
