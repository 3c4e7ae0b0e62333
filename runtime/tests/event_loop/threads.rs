//! Wakers and handles on other threads.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use futures::poll;
use futures::task::AtomicWaker;
use phaseloop::time::{Interval, Sleep, Timeout, sleep};
use phaseloop::{Handle, JoinError, JoinHandle, KeepAlive, Runtime, block_on, spawn, task, yield_now};

use crate::support::ms;
use crate::watched::{Drops, OnDrop};

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Sleep, Interval, Timeout<Sleep>)>();
    crosses_threads::<(JoinHandle<std::cell::Cell<u8>>, JoinError, task::AbortHandle)>();
    crosses_threads::<(Handle, KeepAlive)>();
};

/// Spawns a task that holds a witness, never ends, and hands out its waker each time it is polled.
fn lend_wakers(drops: &Drops) -> mpsc::Receiver<(Waker, thread::ThreadId)> {
    let ((sender, wakers), witness) = (mpsc::channel(), drops.witness());
    spawn(poll_fn(move |cx| {
        let _ = (&witness, sender.send((cx.waker().clone(), thread::current().id())));
        Poll::<()>::Pending
    }));
    wakers
}

#[test]
fn a_million_handshakes_with_two_threads_lose_no_wake() {
    const LANES: usize = 500;
    const ROUNDS: u32 = 1000;
    #[derive(Default)]
    struct Lane {
        offered: AtomicU32,
        waker: AtomicWaker,
    }
    // A thread offers a round on all its lanes, and waits until each lane's task has taken it.
    let shake_hands = || {
        let lanes: Vec<Arc<Lane>> = (0..LANES).map(|_| Arc::default()).collect();
        let (taken, receipts) = mpsc::channel();
        let take_offers = |lane: &Arc<Lane>| {
            let (lane, taken, mut seen) = (lane.clone(), taken.clone(), 0);
            spawn(poll_fn(move |cx| {
                lane.waker.register(cx.waker());
                if lane.offered.load(Ordering::Acquire) > seen {
                    seen += 1;
                    taken.send(()).unwrap();
                }
                if seen == ROUNDS { Poll::Ready(seen) } else { Poll::Pending }
            }))
        };
        let tasks: Vec<_> = lanes.iter().map(take_offers).collect();
        thread::spawn(move || {
            for round in 1..=ROUNDS {
                for lane in &lanes {
                    lane.offered.store(round, Ordering::Release);
                    lane.waker.wake();
                }
                receipts.iter().take(LANES).count();
            }
        });
        tasks
    };
    let rounds =
        block_on(async { futures::future::try_join_all([shake_hands(), shake_hands()].into_iter().flatten()).await });
    assert_eq!(rounds.unwrap().iter().sum::<u32>(), 1_000_000);
}

#[test]
fn a_future_runs_and_drops_on_its_own_thread_whatever_happens_to_its_waker() {
    let (drops, home) = (Drops::default(), thread::current().id());
    let kept = block_on(async {
        let wakers = lend_wakers(&drops);
        let use_wakers = move || {
            let polls = wakers.iter().take(100).map(|(waker, polled_on)| {
                assert_eq!(polled_on, home);
                let kept = waker.clone();
                waker.wake();
                kept
            });
            polls.collect::<Vec<_>>()
        };
        phaseloop::spawn_blocking(use_wakers).await.unwrap()
    });
    thread::spawn(|| kept.into_iter().for_each(Waker::wake)).join().unwrap();
    assert_eq!(drops.threads(), [home]);
}

#[test]
fn a_wake_can_race_the_runtimes_drop() {
    for _ in 0..200 {
        let (runtime, drops, start) = (Runtime::new().unwrap(), Drops::default(), Barrier::new(2));
        let (waker, home) = runtime.block_on(async {
            let wakers = lend_wakers(&drops);
            yield_now().await;
            wakers.recv().unwrap()
        });
        thread::scope(|scope| {
            scope.spawn(|| {
                start.wait();
                (0..50).for_each(|_| waker.wake_by_ref());
            });
            start.wait();
            drop(runtime);
        });
        assert_eq!(drops.threads(), [home]);
    }
}

thread_local!(static AT_THREAD_EXIT: RefCell<Option<Box<dyn std::any::Any>>> = const { RefCell::new(None) });

#[test]
fn a_wake_can_come_from_a_thread_locals_destructor() {
    let (sender, receiver) = futures::channel::oneshot::channel();
    let mut sender = Some(sender);
    let value = block_on(async {
        let task = spawn(receiver);
        yield_now().await;
        thread::spawn(|| {
            AT_THREAD_EXIT.set(Some(Box::new(OnDrop(move || sender.take().unwrap().send(7).unwrap()))));
            // This thread's own loop comes later, so its thread-locals are destroyed first.
            block_on(yield_now());
        });
        task.await.unwrap()
    });
    assert_eq!(value, Ok(7));
}

#[test]
fn a_runtime_can_be_dropped_by_a_thread_locals_destructor() {
    let drops = Drops::default();
    let witness = drops.witness();
    let owner = thread::spawn(move || {
        AT_THREAD_EXIT.set(None);
        let runtime = Runtime::new().unwrap();
        runtime.block_on(async {
            spawn(async move { (sleep(ms(60_000)).await, witness) });
            yield_now().await;
        });
        AT_THREAD_EXIT.set(Some(Box::new(runtime)));
        thread::current().id()
    });
    let owner = owner.join().unwrap();
    assert_eq!(drops.threads(), [owner]);
}

#[test]
fn a_waker_used_under_another_runtime_of_the_same_thread_wakes_its_own_task() {
    let (first, second) = (Runtime::new().unwrap(), Runtime::new().unwrap());
    let (sender, receiver) = futures::channel::oneshot::channel();
    let mut task = None;
    first.block_on(async {
        task = Some(spawn(receiver));
        yield_now().await;
    });
    second.block_on(async { sender.send(7).unwrap() });
    assert_eq!(first.block_on(task.unwrap()).unwrap(), Ok(7));
}

#[test]
fn handles_dropped_on_another_thread_let_the_loop_end() {
    let drops = Drops::default();
    let (runtime, witness) = (Runtime::new().unwrap(), drops.witness());
    let handles = runtime.block_on(async {
        let mut delay = sleep(ms(3_600_000));
        assert!(poll!(&mut delay).is_pending());
        (delay, spawn(async { witness }), spawn(pending::<()>()))
    });
    thread::spawn(move || {
        let (_nap, _with_output, endless) = handles;
        endless.abort();
    });
    runtime.run(|| ());
    drop(runtime);
    assert_eq!(drops.threads(), [thread::current().id()]);
}

#[test]
fn a_flood_of_posts_runs_in_order_a_bounded_number_each_turn_and_delays_no_completion() {
    const POSTS: usize = 50_000;
    let turns = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = turns.clone();
    phaseloop::run(|| {
        let handle = phaseloop::Handle::current();
        for number in 0..POSTS {
            let turns = turns.clone();
            handle.post(move || turns.lock().unwrap().push((number, phaseloop::current_turn()))).unwrap();
        }
        let (sender, receiver) = futures::channel::oneshot::channel();
        phaseloop::spawn(async move {
            receiver.await.unwrap();
            assert!(seen.lock().unwrap().len() <= 1024);
            seen.lock().unwrap().push((POSTS, 0));
        });
        phaseloop::queue_microtask(|| std::thread::spawn(|| sender.send(()).unwrap()).join().unwrap());
    });
    let mut turns = turns.lock().unwrap();
    assert_eq!(turns.remove(1024), (POSTS, 0));
    assert!(turns.iter().map(|&(number, _)| number).eq(0..POSTS));
    assert!(turns.chunk_by(|a, b| a.1 == b.1).all(|turn| turn.len() <= 1024));
}

#[test]
fn any_thread_can_ask_whether_a_task_has_ended() {
    let elsewhere =
        |task: &task::AbortHandle| thread::scope(|scope| scope.spawn(|| task.is_finished()).join().unwrap());
    let runtime = Runtime::new().unwrap();
    let survivor = runtime.block_on(async {
        let survivor = spawn(pending::<()>()).abort_handle();
        let first = spawn(yield_now());
        let ended = first.abort_handle();
        assert!(!elsewhere(&ended));
        first.await.unwrap();
        assert!(elsewhere(&ended));
        // These take its slot, and make the table grow and then shrink.
        let burst: Vec<_> = (0..50_000).map(|_| spawn(async {})).collect();
        assert!(elsewhere(&ended) && !elsewhere(&survivor) && !elsewhere(&burst[49_999].abort_handle()));
        futures::future::join_all(burst).await;
        sleep(ms(20)).await;
        survivor
    });
    assert!(!elsewhere(&survivor) && !survivor.is_finished());
    drop(runtime);
    assert!(elsewhere(&survivor));
}

#[test]
fn a_task_spawned_through_a_handle_runs_on_its_loop_and_is_awaited_anywhere() {
    let runtime = Runtime::new().unwrap();
    let (handle, loop_thread) = (runtime.handle(), thread::current().id());
    let keep_alive = handle.keep_alive();
    let other = thread::spawn(move || {
        let _keep_alive = keep_alive;
        let task = handle.spawn(async {
            sleep(ms(1)).await;
            thread::current().id()
        });
        assert_eq!(futures::executor::block_on(task).unwrap(), loop_thread);
        assert!(block_on(handle.spawn(async { panic!("contained") })).unwrap_err().is_panic());

        let (started, has_started) = mpsc::channel();
        let endless = handle.spawn(async move { (started.send(()), pending::<()>().await) });
        has_started.recv().unwrap();
        assert!(!endless.is_finished());
        endless.abort();
        assert!(block_on(endless).unwrap_err().is_cancelled());
    });
    runtime.run(|| ());
    other.join().unwrap();
}

#[test]
fn a_task_spawned_through_a_handle_is_cancelled_by_an_early_abort_or_by_the_end_of_its_runtime() {
    let runtime = Runtime::new().unwrap();
    let handle = runtime.handle();
    let aborted = handle.spawn(async { unreachable!("it was aborted before it arrived") });
    let started = handle.spawn(pending::<()>());
    aborted.abort();
    assert!(runtime.block_on(aborted).unwrap_err().is_cancelled());
    let posted = handle.spawn(async {});
    drop(runtime);
    for task in [started, posted, handle.spawn(async {})] {
        assert!(task.is_finished());
        assert!(block_on(task).unwrap_err().is_cancelled());
    }
}

#[test]
fn a_task_spawned_through_a_handle_keeps_its_outcome_if_the_loop_stops_right_after_it() {
    let outcome_of = |ending: fn() -> u32| {
        let (runtime, (ended, has_ended)) = (Runtime::new().unwrap(), phaseloop::sync::oneshot());
        let task = runtime.handle().spawn(async move {
            yield_now().await;
            ended.send(()).unwrap();
            ending()
        });
        runtime.block_on(has_ended).unwrap();
        assert!(task.is_finished());
        drop(runtime);
        block_on(task)
    };
    assert_eq!(outcome_of(|| 42).unwrap(), 42);
    assert!(outcome_of(|| panic!("contained")).unwrap_err().is_panic());
}

#[test]
fn a_task_spawned_through_a_handle_reports_the_panic_of_its_destructor_when_it_is_aborted() {
    struct Panics;
    impl Drop for Panics {
        fn drop(&mut self) {
            panic!("contained");
        }
    }
    let (runtime, held) = (Runtime::new().unwrap(), Panics);
    let task = runtime.handle().spawn(async move {
        let _held = held;
        pending::<()>().await;
    });
    task.abort();
    assert!(runtime.block_on(task).unwrap_err().is_panic());
}
