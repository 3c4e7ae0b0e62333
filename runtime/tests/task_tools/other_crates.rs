//! The channels and locks of `futures` and `tokio::sync` work here, with no tokio runtime.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use phaseloop::task::JoinSet;
use phaseloop::{Phase, block_on, current_phase, current_turn, run, spawn, time, yield_now};
use tokio::sync;

use crate::support::{Log, ms};

/// Several times the polls that one turn allows.
const MANY: u32 = 5000;

#[test]
fn bounded_channels_carry_everything_in_order_between_two_loops() {
    let (mut there, mut arrived) = futures::channel::mpsc::channel(8);
    let (back, mut returned) = sync::mpsc::channel(8);
    let echo = std::thread::spawn(move || {
        block_on(async {
            while let Some(number) = arrived.next().await {
                back.send(number).await.unwrap();
            }
        });
    });
    block_on(async {
        spawn(async move { there.send_all(&mut futures::stream::iter(0..MANY).map(Ok)).await.unwrap() });
        for expected in (0..MANY).map(Some).chain([None]) {
            assert_eq!(returned.recv().await, expected);
        }
    });
    echo.join().unwrap();
}

#[test]
fn endless_ping_pong_loses_nothing_at_the_turns_budget_and_lets_timers_run() {
    let (ping, mut pinged) = sync::mpsc::channel(1);
    let (mut pong, mut ponged) = futures::channel::mpsc::channel(0);
    let count = Rc::new(Cell::new(0));
    block_on(async {
        spawn(async move {
            while pong.send(pinged.recv().await?).await.is_ok() {}
            Some(())
        });
        let counter = count.clone();
        let player = spawn(async move {
            while ping.send(counter.get()).await.is_ok() {
                assert_eq!(ponged.next().await, Some(counter.replace(counter.get() + 1)));
            }
        });
        while count.get() < MANY && !player.is_finished() {
            time::sleep(ms(1)).await;
        }
        assert!(!player.is_finished() && current_turn() > 2);
    });
}

#[test]
fn locks_exclude_tasks_of_several_loops() {
    let locks = Arc::new((futures::lock::Mutex::new(0), sync::Mutex::new(0), sync::RwLock::new(0)));
    async fn add_slowly(count: &mut u32) {
        let before = *count;
        yield_now().await;
        *count = before + 1;
    }
    let add_to_each = || {
        let locks = locks.clone();
        async move {
            add_slowly(&mut *locks.0.lock().await).await;
            add_slowly(&mut *locks.1.lock().await).await;
            add_slowly(&mut *locks.2.write().await).await;
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| block_on(async { JoinSet::from_iter((0..200).map(|_| add_to_each())).join_all().await }));
        }
    });
    let counts = block_on(async { (*locks.0.lock().await, *locks.1.lock().await, *locks.2.read().await) });
    assert_eq!(counts, (400, 400, 400));
}

#[test]
fn one_signal_wakes_more_waiters_than_a_turn_has_budget_for() {
    let (level, alarm) = (sync::watch::Sender::new(0), sync::broadcast::Sender::new(1));
    let gate = Rc::new((sync::Semaphore::new(0), sync::Barrier::new(MANY as usize)));
    let outputs = block_on(async {
        let waiters = JoinSet::from_iter((0..MANY).map(|_| {
            let (mut level, mut alarm, gate) = (level.subscribe(), alarm.subscribe(), gate.clone());
            async move {
                drop(level.wait_for(|&level| level == 1).await.unwrap());
                gate.1.wait().await;
                drop(gate.0.acquire().await.unwrap());
                alarm.recv().await.unwrap()
            }
        }));
        yield_now().await;
        level.send(1).unwrap();
        gate.0.add_permits(1);
        alarm.send(1).unwrap();
        waiters.join_all().await
    });
    assert_eq!(outputs.iter().sum::<u32>(), MANY);
}

#[test]
fn a_task_that_waits_on_a_thread_holds_the_loop_and_resumes_in_poll() {
    let (log, (sender, receiver)) = (Log::default(), sync::oneshot::channel());
    let seen = log.clone();
    run(|| {
        spawn(async move {
            seen.push(receiver.await.unwrap());
            assert_eq!(current_phase(), Phase::Poll);
            seen.push("in poll");
        });
        phaseloop::set_immediate(|| _ = std::thread::spawn(|| sender.send("sent")));
    });
    assert_eq!(log.take(), ["sent", "in poll"]);
}
