//! Prepare and check hooks, and stopping.

use phaseloop::hooks::{Hook, on_check, on_prepare, stop};
use phaseloop::{Handle, Profile, Runtime, next_tick, set_immediate, set_timeout};

use crate::support::ms;
use crate::{assert_order, order_in, said, say, say_then, say_where, slot};

#[test]
fn hooks_stand_on_both_sides_of_the_poll_in_every_turn() {
    assert_order("prepare m post check/hook immediate prepare m check/hook immediate", || {
        set_immediate(|| {
            say("immediate");
            set_immediate(|| say("immediate"));
        });
        on_check(say_where);
        Handle::current().post(|| say("post")).unwrap();
        on_prepare(|| say_then("prepare", "m"));
    });
}

#[test]
fn hooks_neither_hold_the_loop_nor_keep_it_awake() {
    assert_order("", || _ = on_prepare(|| say("prepare")));
    let order = order_in(Profile::Node, || {
        on_prepare(say_where);
        set_timeout(ms(1000), || say("timer"));
    });
    assert_eq!(order, "prepare/hook timer");
}

#[test]
fn the_poll_does_not_block_on_what_a_prepare_hook_has_scheduled() {
    phaseloop::run(|| {
        let keep_alive = std::cell::Cell::new(Some(Handle::current().keep_alive()));
        on_prepare(move || keep_alive.take().into_iter().for_each(|held| _ = set_immediate(|| drop(held))));
    });
}

#[test]
fn a_removed_hook_stops_at_once_and_an_added_one_begins_next_turn() {
    assert_order("first added", || {
        let ((first, take_first), (second, take_second)) = (slot::<Hook>(), slot::<Hook>());
        first.replace(Some(on_check(move || {
            say("first");
            take_first().remove();
            take_second().remove();
            on_check(|| say("added"));
        })));
        second.replace(Some(on_check(|| say("never"))));
        set_immediate(|| _ = set_immediate(|| ()));
    });
}

#[test]
fn stop_returns_after_the_running_callback_and_keeps_the_rest() {
    let runtime = Runtime::new().unwrap();
    runtime.run(|| {
        set_immediate(|| {
            stop();
            next_tick(|| say("tick"));
            say("first");
        });
        set_immediate(|| say("second"));
    });
    assert_eq!(said(), "first");
    runtime.run(|| ());
    assert_eq!(said(), "tick second");
}

#[test]
fn another_thread_can_stop_the_loop() {
    let runtime = Runtime::new().unwrap();
    let handle = runtime.handle();
    let _held = handle.keep_alive();
    let stopper = std::thread::spawn(move || handle.post(stop).unwrap());
    runtime.run(|| ());
    stopper.join().unwrap();
    assert!(runtime.is_alive());
}
