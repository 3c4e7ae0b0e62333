//! Workers, and messages and callbacks that come from another thread.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use super::channels_and_locks::drain;
use super::{RUNTIME, channel, oneshot, ports, poster, spawn_worker};
use crate::workloads::{Runtime, Sample, Size, Stopwatch, repeat, sum_below};

/// Starts a thread with a runtime of its own, and waits for its output.
pub(crate) fn start(size: Size) -> Sample {
    RUNTIME.run(repeat(size, async || assert_eq!(spawn_worker(async || 7).await, 7)))
}

/// A worker answers each `size.batch` numbers with their sum.
pub(crate) fn port(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (mut here, mut there) = ports();
        let worker = spawn_worker(async move || {
            there.try_send(0).unwrap();
            for _ in 0..size.batches() {
                let mut sum = 0_u64;
                for _ in 0..size.batch {
                    sum += there.recv().await.unwrap_or(u64::MAX);
                }
                there.try_send(sum).unwrap();
            }
            0
        });
        here.recv().await;
        let ask = async || {
            (1..=size.batch).for_each(|number| here.try_send(number).unwrap());
            assert_eq!(here.recv().await, Some(sum_below(size.batch + 1)));
        };
        let sample = repeat(size, ask).await;
        worker.await;
        sample
    })
}

#[allow(unused_mut, reason = "only tokio's receiver needs it")]
pub(crate) fn channel_from_thread(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (sender, mut receiver) = channel(1024);
        thread::spawn(move || (0..size.count).for_each(|number| sender.blocking_send(number).unwrap()));
        drain(size, async {}, async || receiver.recv().await).await
    })
}

/// A thread posts callbacks as fast as it can.
pub(crate) fn post(size: Size) -> Sample {
    RUNTIME.run(async move {
        let sum: &AtomicU64 = Box::leak(Box::default());
        let (post, post_last, (done, finished), watch) = (poster(), poster(), oneshot(), Stopwatch::start());
        thread::spawn(move || {
            (0..size.count).for_each(|number| post(move || _ = sum.fetch_add(number, Ordering::Relaxed)));
            post_last(move || done.send(()).unwrap());
        });
        finished.await.unwrap();
        assert_eq!(sum.load(Ordering::Relaxed), sum_below(size.count));
        watch.per(size.count)
    })
}
