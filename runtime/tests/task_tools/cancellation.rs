//! `CancellationToken`.

use std::future::{pending, ready};
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};

use futures::FutureExt;
use phaseloop::task::CancellationToken;
use phaseloop::{Handle, Phase, Runtime, block_on, current_phase, next_tick, run, set_immediate, spawn, yield_now};

use crate::support::Log;

#[test]
fn a_cancellation_goes_down_the_tree_and_never_up() {
    let root = CancellationToken::new();
    let (child, sibling) = (root.child_token(), root.child_token());
    let (grandchild, through_a_dropped_token) = (child.child_token(), root.child_token().child_token());
    child.cancel();
    assert!(grandchild.is_cancelled() && !root.is_cancelled() && !sibling.is_cancelled());
    root.clone().cancel();
    assert!(sibling.is_cancelled() && through_a_dropped_token.is_cancelled() && root.child_token().is_cancelled());
}

#[test]
fn a_long_line_of_descendants_does_not_overflow_the_stack() {
    for ending in ["cancel", "drop the root", "drop the leaf"] {
        let root = CancellationToken::new();
        let leaf = (0..30_000).fold(root.clone(), |token, _| token.child_token());
        match ending {
            "cancel" => root.cancel(),
            "drop the root" => drop(root),
            _ => {}
        }
        assert_eq!(leaf.is_cancelled(), ending == "cancel");
    }
}

#[test]
fn waiters_resume_in_order_in_the_phase_of_the_cancellation() {
    let (token, log) = (CancellationToken::new(), Log::default());
    run(|| {
        for number in 0..3 {
            let log = log.clone();
            spawn(token.clone().cancelled_owned().map(move |()| log.push(format!("{number} {:?}", current_phase()))));
        }
        set_immediate(move || token.cancel());
    });
    assert_eq!(log.take(), ["0 Check", "1 Check", "2 Check"]);
}

#[test]
fn a_cancellation_that_races_with_waiters_on_other_loops_reaches_them_all() {
    let (tokens, start) = (Vec::from_iter((0..300).map(|_| CancellationToken::new())), Barrier::new(3));
    std::thread::scope(|scope| {
        let wait_for_each = || {
            block_on(async {
                for token in &tokens {
                    start.wait();
                    token.child_token().cancelled().await;
                }
            });
        };
        let _waiters = [scope.spawn(wait_for_each), scope.spawn(wait_for_each)];
        for token in &tokens {
            start.wait();
            token.cancel();
        }
    });
}

#[test]
fn a_dropped_or_repolled_waiter_leaves_no_waker_behind() {
    struct Witness;
    impl Wake for Witness {
        fn wake(self: Arc<Self>) {
            panic!("a waker that was given up has been woken");
        }
    }
    let (token, witness) = (CancellationToken::new(), Arc::new(Witness));
    let waker = Waker::from(witness.clone());
    let mut cx = Context::from_waker(&waker);
    assert!(pin!(token.cancelled()).poll(&mut cx).is_pending());
    assert!(pin!(token.child_token().cancelled_owned()).poll(&mut cx).is_pending());
    let mut kept = token.cancelled();
    assert!(kept.poll_unpin(&mut cx).is_pending() && (&mut kept).now_or_never().is_none());
    drop(waker);
    assert_eq!(Arc::strong_count(&witness), 1);
    token.cancel();
    assert!(kept.now_or_never().is_some());
}

#[test]
fn run_until_cancelled_keeps_a_ready_output_and_starts_nothing_late() {
    block_on(async {
        let token = CancellationToken::new();
        let stuck = spawn(token.clone().run_until_cancelled_owned(pending::<()>()));
        let finishing = async {
            yield_now().await;
            token.cancel();
            7
        };
        assert_eq!(token.run_until_cancelled(finishing).await, Some(7));
        assert_eq!(stuck.await.unwrap(), None);
        assert_eq!(token.run_until_cancelled(ready(7)).await, None);
    });
}

#[test]
fn a_disarmed_guard_cancels_nothing() {
    let token = CancellationToken::new().drop_guard().disarm();
    assert!(!token.is_cancelled());
    drop(token.clone().drop_guard());
    assert!(token.is_cancelled());
}

#[test]
fn listeners_run_inside_cancel_and_a_late_one_is_a_microtask() {
    let (token, log) = (CancellationToken::new(), Log::default());
    run(|| {
        token.on_cancel(log.say("first"));
        token.on_cancel(log.say("removed")).remove();
        token.child_token().on_cancel(log.say("of a child"));
        token.cancel();
        token.cancel();
        token.on_cancel(log.say("late"));
        token.on_cancel(log.say("late and removed")).remove();
        next_tick(log.say("tick"));
        log.push("returned");
    });
    assert_eq!(log.take(), ["first", "of a child", "returned", "tick", "late"]);
}

#[test]
fn a_listener_hears_another_thread_in_the_poll_phase() {
    let (token, phase) = (CancellationToken::new(), Rc::new(std::cell::Cell::new(None)));
    run(|| {
        let (phase, alive) = (phase.clone(), Handle::current().keep_alive());
        token.on_cancel(move || drop((phase.replace(Some(current_phase())), alive)));
        std::thread::spawn(move || token.cancel());
    });
    assert_eq!(phase.get(), Some(Phase::Poll));
}

#[test]
fn a_panicking_listener_stops_neither_the_canceller_nor_the_others() {
    let (token, log) = (CancellationToken::new(), Log::default());
    let report = log.say("reported");
    Runtime::builder().on_callback_panic(move |_| report()).build().unwrap().run(|| {
        token.on_cancel(|| panic!("in a listener"));
        token.on_cancel(log.say("second"));
        token.cancel();
        log.push("returned");
    });
    assert_eq!(log.take(), ["second", "returned", "reported"]);
}

#[test]
fn a_listener_is_dropped_with_its_last_token_or_its_loop() {
    let (lasting, witness) = (CancellationToken::new(), Rc::new(()));
    let listen = |token: &CancellationToken| {
        let witness = witness.clone();
        token.on_cancel(move || drop(witness));
    };
    run(|| {
        listen(&CancellationToken::new().child_token());
        assert_eq!(Rc::strong_count(&witness), 1);
        listen(&lasting);
        assert_eq!(Rc::strong_count(&witness), 2);
    });
    assert_eq!(Rc::strong_count(&witness), 1);
}

#[expect(dead_code, reason = "it only has to compile")]
fn tokens_and_their_futures_are_send(token: CancellationToken) {
    fn shared(_: impl Send + Sync) {}
    shared((token.cancelled(), token.clone().cancelled_owned(), token.run_until_cancelled(async {})));
    shared((token.on_cancel(|| ()), token));
}

#[test]
fn a_long_chain_of_listeners_is_cancelled_within_the_first_call_and_dropped_without_recursion() {
    /// Each token's listener owns the next token. Returns the first.
    fn chain(last: CancellationToken, with_guard: bool) -> CancellationToken {
        (0..100_000).fold(last, |next, _| {
            let token = CancellationToken::new();
            if with_guard {
                let guard = next.drop_guard();
                token.on_cancel(|| drop(guard));
            } else {
                token.on_cancel(move || next.cancel());
            }
            token
        })
    }
    block_on(async {
        for with_guard in [false, true] {
            let last = CancellationToken::new();
            chain(last.clone(), with_guard).cancel();
            assert!(last.is_cancelled());

            let last = CancellationToken::new();
            drop(chain(last.clone(), with_guard));
            assert_eq!(last.is_cancelled(), with_guard);
        }
    });
}

#[test]
fn a_listener_that_cancels_another_token_runs_that_ones_listeners_at_once() {
    let (log, outer, inner) = (Log::default(), CancellationToken::new(), CancellationToken::new());
    run(|| {
        let after = log.say("after the inner cancel");
        inner.on_cancel(log.say("inner"));
        outer.on_cancel(move || {
            inner.cancel();
            after();
        });
        outer.on_cancel(log.say("second"));
        outer.cancel();
    });
    assert_eq!(log.take(), ["inner", "after the inner cancel", "second"]);
}
