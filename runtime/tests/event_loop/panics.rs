//! What a panic costs: a task its result, a callback the run, unless a hook takes it.

use std::future::{pending, poll_fn};
use std::task::Poll;

use phaseloop::{
    Promise, Runtime, before_exit, block_on, next_tick, queue_microtask, run, set_immediate, set_interval, set_timeout,
    spawn, spawn_blocking, yield_now,
};

use crate::support::{Log, ms};
use crate::watched::{Drops, OnDrop, panic_of, text};

fn bomb() -> impl Send {
    OnDrop(|| panic!("in drop"))
}

fn catching_into(log: &Log) -> Runtime {
    let log = log.clone();
    Runtime::builder().virtual_time(true).on_callback_panic(move |payload| log.push(text(&*payload))).build().unwrap()
}

#[test]
fn a_task_panics_into_its_handle() {
    block_on(async {
        spawn(async { panic!("detached") });
        let error = spawn(async { panic!("joined") }).await.unwrap_err();
        assert_eq!(error.to_string(), "the task panicked: joined");
        assert_eq!(text(&*error.into_panic()), "joined");
    });
}

#[test]
fn a_panic_in_a_futures_drop_goes_to_its_joiner() {
    let holding_a_bomb = |poll: Poll<()>| {
        let bomb = bomb();
        poll_fn(move |_| {
            let _ = &bomb;
            poll
        })
    };
    block_on(async {
        assert!(spawn(holding_a_bomb(Poll::Ready(()))).await.unwrap_err().is_panic());
        let aborted = spawn(holding_a_bomb(Poll::Pending));
        yield_now().await;
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_panic());
    });
}

#[test]
fn a_panic_in_an_unwanted_outputs_drop_leaves_the_loop_alive() {
    let log = Log::default();
    run(|| {
        spawn(async { bomb() });
        spawn_blocking(bomb);
        let finished = spawn(async { bomb() });
        set_immediate(|| drop(finished));
        set_timeout(ms(2), log.say("alive"));
    });
    assert_eq!(log.take(), ["alive"]);
}

#[test]
fn a_pool_of_one_thread_survives_a_jobs_panic() {
    Runtime::builder().blocking_threads(1).build().unwrap().block_on(async {
        assert!(spawn_blocking(|| panic!("job")).await.unwrap_err().is_panic());
        assert_eq!(spawn_blocking(|| 7).await.unwrap(), 7);
    });
}

#[test]
fn panics_in_drops_do_not_stop_a_shutdown() {
    let drops = Drops::default();
    block_on(async {
        for _ in 0..3 {
            let (in_task, in_timer) = ((bomb(), drops.witness()), (bomb(), drops.witness()));
            spawn(async move { (pending::<()>().await, in_task) });
            set_timeout(ms(60_000), || drop(in_timer));
        }
        yield_now().await;
    });
    assert_eq!(drops.count(), 6);
}

#[test]
fn with_no_hook_a_callbacks_panic_unwinds_after_all_work_is_dropped() {
    let (runtime, log, drops) = (Runtime::new().unwrap(), Log::default(), Drops::default());
    let message = panic_of(|| {
        runtime.run(|| {
            let witness = drops.witness();
            spawn(async move { (pending::<()>().await, witness) });
            before_exit(log.say("before exit"));
            set_immediate(|| panic!("fatal"));
            set_immediate(log.say("next immediate"));
        });
    });
    assert_eq!((&*message, drops.count()), ("fatal", 1));
    runtime.run(log.say("usable again"));
    assert_eq!(log.take(), ["usable again"]);
}

#[test]
fn with_a_hook_the_panicking_callbacks_checkpoint_waits_for_the_next_callback() {
    let log = Log::default();
    catching_into(&log).run(|| {
        let tick = log.say("tick");
        set_immediate(|| {
            next_tick(tick);
            panic!("caught");
        });
        set_immediate(log.say("next immediate"));
    });
    assert_eq!(log.take(), ["caught", "next immediate", "tick"]);
}

#[test]
fn the_hook_takes_every_kind_of_callback() {
    let log = Log::default();
    catching_into(&log).run(|| {
        queue_microtask(|| panic!("microtask"));
        Promise::<()>::resolved(()).then::<()>(|()| panic!("reaction"));
        Promise::<()>::from_async(async {
            yield_now().await;
            panic!("async call")
        });
        let ticker = set_interval(ms(10), || panic!("interval"));
        set_timeout(ms(25), move || ticker.clear());
        before_exit(|| panic!("before exit"));
    });
    assert_eq!(log.take(), ["microtask", "reaction", "async call", "interval", "interval", "before exit"]);
}

#[test]
fn the_root_futures_panic_unwinds_and_leaves_other_work_queued() {
    let (runtime, log) = (Runtime::new().unwrap(), Log::default());
    let message = panic_of(|| {
        runtime.block_on(async {
            set_immediate(log.say("queued"));
            panic!("root");
        });
    });
    runtime.run(|| ());
    assert_eq!((&*message, log.take()), ("root", vec!["queued".to_owned()]));
}

/// Runs `script` with a panic hook, and gives it a callback that queues a tick and panics.
fn log_with_a_hook(script: impl FnOnce(&Log, Box<dyn FnOnce()>)) -> Vec<String> {
    let log = Log::default();
    let (hook, tick) = (log.say("hook"), log.say("tick"));
    let runtime = Runtime::builder().virtual_time(true).on_callback_panic(move |_| hook()).build().unwrap();
    let thrower = move || {
        next_tick(tick);
        panic!("a callback");
    };
    runtime.run(|| script(&log, Box::new(thrower)));
    log.take()
}

#[test]
fn a_skipped_checkpoint_runs_before_the_next_timer_list() {
    let log = log_with_a_hook(|log, thrower| {
        set_timeout(ms(1), thrower);
        set_timeout(ms(2), log.say("timer"));
        phaseloop::time::advance(ms(5));
    });
    assert_eq!(log, ["hook", "tick", "timer"]);
}

#[test]
fn a_checkpoint_follows_a_panic_in_before_exit() {
    let log = log_with_a_hook(|log, thrower| {
        before_exit(thrower);
        before_exit(log.say("second"));
    });
    assert_eq!(log, ["hook", "tick", "second"]);
}
