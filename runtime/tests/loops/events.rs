//! Emitters, their futures and streams, and the change observer.

use futures::{FutureExt, StreamExt};
use phaseloop::events::{ChangeObserver, Emitter};
use phaseloop::{Profile, Promise, Runtime, block_on, hooks, queue_microtask, set_immediate, set_timeout, spawn};

use crate::support::ms;
use crate::{Dropped, assert_order, assert_order_on_both_clocks, runtime, said, say, say_then, say_where, slot};

fn button() -> Emitter<()> {
    let button = Emitter::new();
    for n in [1, 2] {
        button.on(move |()| say_then(format!("l{n}"), format!("m{n}")));
    }
    button
}

#[test]
fn emitted_from_code_all_listeners_run_before_any_microtask() {
    assert_order_on_both_clocks("l1 l2 after m1 m2", || {
        button().emit(());
        say("after");
    });
}

#[test]
fn dispatched_by_the_loop_a_checkpoint_follows_each_listener() {
    assert_order_on_both_clocks("after l1 m1 l2 m2 pending/input", || {
        let button = button();
        button.on(|()| say_where());
        button.dispatch(());
        say("after");
    });
}

#[test]
fn a_listener_removed_on_the_way_hears_an_emit_but_not_a_dispatch() {
    let emitter = || {
        let (emitter, (second, take_second)) = (Emitter::new(), slot());
        let inner = emitter.clone();
        emitter.once(move |()| {
            assert!(inner.off(take_second()));
            inner.on(|()| say("added"));
            say("first");
        });
        second.replace(Some(emitter.on(|()| say("removed"))));
        emitter
    };
    assert_order("first removed added", || {
        let emitter = emitter();
        (0..2).for_each(|_| _ = emitter.emit(()));
    });
    assert_order("first added", || {
        let emitter = emitter();
        (0..2).for_each(|_| emitter.dispatch(()));
    });
}

#[test]
fn a_listener_may_emit_again_and_once_still_means_once() {
    let emitter = Emitter::<u32>::new();
    let inner = emitter.clone();
    emitter.on(move |&n| {
        say(format!("on{n}"));
        if n > 0 {
            inner.emit(n - 1);
        }
    });
    emitter.once(|n| say(format!("once{n}")));
    emitter.emit(2);
    assert_eq!(said(), "on2 on1 on0 once0");
    assert_eq!(emitter.listener_count(), 1);
    emitter.off_all();
    assert!(!emitter.emit(0));
}

#[test]
fn an_id_removes_nothing_from_another_emitter() {
    let (one, other) = (Emitter::<()>::new(), Emitter::<()>::new());
    let id = one.on(|()| ());
    other.on(|()| ());
    assert!(!other.off(id) && one.off(id) && !one.off(id));
    assert_eq!(other.listener_count(), 1);
}

#[test]
fn an_endless_chain_of_dispatches_starves_nothing() {
    for profile in [Profile::Node, Profile::Browser] {
        runtime(profile, false).run(|| {
            let emitter = Emitter::new();
            let inner = emitter.clone();
            emitter.on(move |()| inner.dispatch(()));
            emitter.dispatch(());
            set_immediate(|| _ = set_timeout(ms(1), move || emitter.off_all()));
        });
    }
}

#[test]
fn a_panicking_listener_does_not_cost_the_others_a_dispatched_event() {
    Runtime::builder().on_callback_panic(|_| say("error")).build().unwrap().run(|| {
        let emitter = Emitter::new();
        emitter.on(|()| panic!("on purpose"));
        emitter.on(|()| say("second"));
        emitter.dispatch(());
    });
    assert_eq!(said(), "error second");
}

#[test]
fn a_stop_between_listeners_loses_none_and_a_dropped_loop_drops_its_events() {
    let runtime = Runtime::new().unwrap();
    let emitter = Emitter::<Dropped>::new();
    emitter.on(|_| hooks::stop());
    emitter.on(|_| say("heard"));
    runtime.run(|| ["a", "b", "c"].into_iter().for_each(|name| emitter.dispatch(Dropped(name))));
    assert_eq!(said(), "");
    runtime.run(|| ());
    assert_eq!(said(), "heard a");
    drop(runtime);
    assert_eq!(said(), "b c");
}

#[test]
fn next_listens_from_the_call_and_leaves_no_listener_behind() {
    let emitter = Emitter::new();
    let next = emitter.next();
    emitter.emit(1);
    emitter.emit(2);
    assert_eq!(block_on(next), Some(1));
    assert_eq!(emitter.next().now_or_never(), None);
    assert_eq!(emitter.listener_count(), 0);
}

#[test]
fn a_stream_loses_no_event_and_ends_with_its_emitter() {
    assert_order("None [0, 1, 2, 3]", || {
        let (emitter, silent) = (Emitter::new(), Emitter::<()>::new());
        let (mut stream, never) = (emitter.stream(), silent.next());
        assert_eq!(stream.next().now_or_never(), None);
        emitter.emit(0);
        spawn(async { say(format!("{:?}", stream.collect::<Vec<_>>().await)) });
        spawn(async { say(format!("{:?}", never.await)) });
        set_immediate(|| drop(silent));
        set_timeout(ms(1), move || (1..4).for_each(|n| emitter.dispatch(n)));
    });
}

#[test]
fn a_task_that_feeds_its_own_stream_lets_the_loop_turn() {
    block_on(async {
        let emitter = Emitter::new();
        let mut stream = emitter.stream();
        emitter.emit(());
        let closer = emitter.clone();
        set_immediate(move || closer.off_all());
        while stream.next().await.is_some() {
            emitter.emit(());
        }
    });
}

#[test]
fn changes_share_one_microtask_that_the_first_queues() {
    assert_order_on_both_clocks("sync then ab micro nested", || {
        let observer = ChangeObserver::new(|changes: Vec<&str>| say(changes.concat()));
        Promise::<()>::resolved(()).then(|()| say_then("then", "nested"));
        observer.record("a");
        queue_microtask(|| say("micro"));
        observer.record("b");
        say("sync");
    });
}

#[test]
fn changes_that_are_taken_or_disconnected_are_not_reported() {
    assert_order("b", || {
        let observer = ChangeObserver::new(|changes: Vec<&str>| say(changes.concat()));
        observer.record("a");
        assert_eq!(observer.take_records(), ["a"]);
        let later = observer.clone();
        set_immediate(move || later.record("b"));
        set_timeout(ms(1), move || {
            observer.record("c");
            observer.disconnect();
            observer.record("d");
        });
    });
}

#[test]
fn a_change_made_by_the_report_begins_a_new_batch() {
    assert_order("[1, 2] [3]", || {
        let (own, take_own) = slot::<ChangeObserver<u8>>();
        let observer = ChangeObserver::new(move |changes| {
            say(format!("{changes:?}"));
            if changes.len() == 2 {
                take_own().record(3);
            }
        });
        own.replace(Some(observer.clone()));
        observer.record(1);
        observer.record(2);
    });
}

#[test]
fn an_observer_outlives_a_loop_that_dropped_its_report() {
    let observer = ChangeObserver::new(|changes: Vec<&str>| say(changes.concat()));
    block_on(async { observer.record("a") });
    phaseloop::run(|| observer.record("b"));
    assert_eq!(said(), "ab");
}

#[test]
fn observers_share_one_microtask_and_report_in_the_order_they_were_made() {
    assert_order("a b2 micro from-a c1", || {
        let (others, take_others) = slot::<[ChangeObserver<()>; 2]>();
        let a = ChangeObserver::new(move |_| {
            say_then("a", "from-a");
            take_others().iter().for_each(|other| other.record(()));
        });
        let [b, c] = ["b", "c"].map(|name| ChangeObserver::new(move |changes| say(format!("{name}{}", changes.len()))));
        b.record(());
        others.replace(Some([b, c]));
        queue_microtask(|| say("micro"));
        a.record(());
    });
}

#[test]
fn a_panicking_observer_does_not_cost_the_others_their_reports() {
    Runtime::builder().on_callback_panic(|_| say("error")).build().unwrap().run(|| {
        (0..2).for_each(|_| ChangeObserver::new(|_| panic!("on purpose")).record(()));
        ChangeObserver::new(|_| say("third")).record(());
    });
    assert_eq!(said(), "error error third");
}
