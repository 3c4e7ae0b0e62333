//! Spawning, joining and aborting.

use std::cell::{OnceCell, RefCell};
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;

use futures::FutureExt;
use phaseloop::task::AbortHandle;
use phaseloop::time::timeout;
use phaseloop::{JoinHandle, Runtime, block_on, run, set_immediate, spawn, spawn_blocking, yield_now};

use crate::support::{Log, ms, virtual_runtime};
use crate::watched::{Drops, OnDrop};

#[test]
fn a_task_aborted_before_its_first_poll_never_runs() {
    block_on(async {
        let task = spawn(async { unreachable!() });
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn an_aborted_future_is_dropped_before_its_joiner_resumes() {
    let drops = Drops::default();
    block_on(async {
        let witness = drops.witness();
        let task = spawn(async move { (pending::<()>().await, witness) });
        yield_now().await;
        task.abort();
        assert!(task.await.is_err_and(|error| error.is_cancelled()));
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn a_finished_task_keeps_its_output_when_aborted() {
    block_on(async {
        let task = spawn(async { 7 });
        yield_now().await;
        assert!(task.is_finished());
        task.abort();
        assert_eq!(task.await.unwrap(), 7);
    });
}

#[test]
fn a_task_can_abort_itself() {
    block_on(async {
        let own = Rc::new(OnceCell::<AbortHandle>::new());
        let inside = own.clone();
        let task = spawn(async move {
            inside.get().unwrap().abort();
            pending::<()>().await;
        });
        own.set(task.abort_handle()).unwrap();
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_stale_handle_or_waker_does_not_reach_the_next_task_in_its_slot() {
    virtual_runtime().block_on(async {
        let first = spawn(poll_fn(|cx| Poll::Ready(cx.waker().clone())));
        let (stale_abort, stale_waker) = (first.abort_handle(), first.await.unwrap());
        let log = Log::default();
        let polled = log.say("polled");
        let mut second = spawn(poll_fn(move |_| {
            polled();
            Poll::<()>::Pending
        }));
        yield_now().await;
        stale_abort.abort();
        stale_waker.wake();
        assert!(timeout(ms(1), &mut second).await.is_err());
        assert_eq!(log.take(), ["polled"]);
    });
}

#[test]
fn a_detached_tasks_output_is_dropped_as_it_ends() {
    let drops = Drops::default();
    block_on(async {
        let witness = drops.witness();
        spawn(async { witness });
        yield_now().await;
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn a_destructor_can_use_the_loop() {
    let log = Log::default();
    run(|| {
        let say = log.say("spawned by a destructor");
        let guard = OnDrop(move || {
            let say = say.clone();
            spawn(async move { say() });
        });
        spawn(async move { (pending::<()>().await, guard) }).abort();
    });
    assert_eq!(log.take(), ["spawned by a destructor"]);
}

#[test]
fn a_shutdown_drops_what_destructors_schedule() {
    let drops = Drops::default();
    let late = drops.clone();
    let guard = OnDrop(move || {
        let witness = late.witness();
        spawn(async move { witness });
    });
    block_on(async { drop(spawn(async move { (pending::<()>().await, guard) })) });
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_shutdown_drops_a_long_chain_of_joiners_without_recursion() {
    let (last, drops) = (RefCell::new(None), Drops::default());
    let witness = drops.witness();
    block_on(async {
        let first = spawn(async move { drop((pending::<()>().await, witness)) });
        let chain = (0..50_000).fold(first, |inner: JoinHandle<()>, _| spawn(async { drop(inner.await) }));
        last.replace(Some(chain));
    });
    assert_eq!(drops.count(), 1);
    assert!(last.take().unwrap().is_finished());
}

#[test]
fn a_queued_pool_job_can_be_aborted_while_the_pool_is_busy() {
    Runtime::builder().blocking_threads(1).build().unwrap().block_on(async {
        let (release, gate) = mpsc::channel::<()>();
        let (busy, queued) = (spawn_blocking(move || gate.recv()), spawn_blocking(|| unreachable!()));
        queued.abort();
        assert!(queued.await.unwrap_err().is_cancelled());
        release.send(()).unwrap();
        assert_eq!(busy.await.unwrap(), Ok(()));
    });
}

#[test]
fn blocking_jobs_that_wait_for_each_other_all_get_a_thread() {
    let barrier = std::sync::Arc::new(std::sync::Barrier::new(32));
    let leaders = block_on(async {
        let jobs = std::iter::repeat_n(barrier, 32).map(|barrier| spawn_blocking(move || barrier.wait().is_leader()));
        futures::future::try_join_all(jobs).await.unwrap()
    });
    assert_eq!(leaders.iter().filter(|&&leader| leader).count(), 1);
}

#[test]
fn dropping_the_runtime_does_not_wait_for_a_stuck_job() {
    let ((release, gate), (started, has_started)) = (mpsc::channel::<()>(), mpsc::channel());
    block_on(async {
        spawn_blocking(move || started.send(()).map(|()| gate.recv()));
        has_started.recv().unwrap();
    });
    release.send(()).expect("the job still waits");
}

#[test]
fn a_callback_can_take_the_output_of_a_finished_task() {
    run(|| {
        let task = spawn(async { 7 });
        set_immediate(move || {
            assert!(task.is_finished());
            assert_eq!(task.now_or_never().map(Result::unwrap), Some(7));
        });
    });
}
