//! Timers as futures. But for the heartbeats, one task holds them all, so that no figure includes the cost of a task.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::channel::mpsc;
use pinned_vec::PinnedVec;

use super::measure::{nanos, percentiles, sample};
use super::{Runtime, Sample, Size, Stopwatch};

/// A delay that no run outlasts. There are 1,000 different ones.
pub(super) fn long_delay(index: u64) -> Duration {
    Duration::from_millis(600_000 + index % 1000)
}

pub(super) fn short_delay(index: u64) -> Duration {
    Duration::from_millis(1 + index % 50)
}

/// Sleeps pinned side by side. A box for each would tax only the runtimes whose sleep is not `Unpin`.
pub(super) struct Sleeps<R: Runtime>(PinnedVec<Option<R::Sleep>>);

impl<R: Runtime> Sleeps<R> {
    pub(super) fn new() -> Self {
        Self(PinnedVec::new())
    }

    fn slot(&mut self, index: usize) -> Pin<&mut Option<R::Sleep>> {
        self.0.get_mut(index).unwrap()
    }

    /// Makes `count` sleeps and polls each once. Returns how many are waiting.
    pub(super) async fn arm(&mut self, count: u64, make: impl Fn(u64) -> R::Sleep) -> u64 {
        poll_fn(|cx| {
            let mut waiting = 0;
            for index in 0..count as usize {
                if index == self.0.len() {
                    self.0.push(None);
                }
                let mut slot = self.slot(index);
                slot.set(Some(make(index as u64)));
                match slot.as_mut().as_pin_mut().unwrap().poll(cx) {
                    Poll::Pending => waiting += 1,
                    Poll::Ready(_) => slot.set(None),
                }
            }
            Poll::Ready(waiting)
        })
        .await
    }

    pub(super) fn cancel(&mut self) {
        (0..self.0.len()).for_each(|index| self.slot(index).set(None));
    }

    /// Awaits each waiting sleep, and returns how many there were.
    async fn finish(&mut self) -> u64 {
        let mut fired = 0;
        for index in 0..self.0.len() {
            let mut slot = self.slot(index);
            if let Some(sleep) = slot.as_mut().as_pin_mut() {
                sleep.await;
                slot.set(None);
                fired += 1;
            }
        }
        fired
    }
}

pub(super) fn cancel<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run_turning(async move {
        let mut sleeps = Sleeps::<R>::new();
        let watch = Stopwatch::start();
        for _ in 0..size.batches() {
            assert_eq!(sleeps.arm(size.batch, |index| R::sleep(long_delay(index))).await, size.batch);
            sleeps.cancel();
            // A runtime may put off part of the work until it next turns.
            R::turn().await;
        }
        watch.per(size.count)
    })
}

pub(super) fn fire<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run(async move {
        let mut sleeps = Sleeps::<R>::new();
        let watch = Stopwatch::start();
        for _ in 0..size.batches() {
            let waiting = sleeps.arm(size.batch, |index| R::sleep(short_delay(index))).await;
            assert_eq!(sleeps.finish().await, waiting);
        }
        watch.per(size.count)
    })
}

/// `size.batch` tasks each sleep 100 ms again and again. Their starts are spread evenly over one period.
pub(super) fn heartbeats<R: Runtime>(runtime: R, size: Size) -> Sample {
    const PERIOD: Duration = Duration::from_millis(100);
    runtime.run(async move {
        let ((done, finished), start) = (mpsc::unbounded(), Instant::now() + PERIOD / 10);
        for task in 0..size.batch as u32 {
            let (done, first) = (done.clone(), start + PERIOD * task / size.batch as u32);
            R::spawn_detached(async move {
                R::sleep_until(first).await;
                for _ in 1..size.batches() {
                    R::sleep(PERIOD).await;
                }
                done.unbounded_send(()).unwrap();
            });
        }
        drop(done);
        R::sleep_until(start).await;
        let watch = Stopwatch::start();
        assert_eq!(finished.count().await as u64, size.batch);
        watch.per(size.count)
    })
}

pub(super) fn lateness<R: Runtime>(runtime: R, size: Size) -> Sample {
    const DELAY: Duration = Duration::from_millis(1);
    runtime.run(async move {
        let mut late = Vec::with_capacity(size.count as usize);
        for _ in 0..size.count {
            let start = Instant::now();
            R::sleep(DELAY).await;
            late.push(nanos(start.elapsed()) - nanos(DELAY));
        }
        percentiles(late)
    })
}

/// The longest that a task goes unpolled while timers move down a wheel and fire.
///
/// A million deadlines are scattered over the second that begins five seconds from now, which is far
/// enough for them all to share one slot of each runtime's wheel: the worst case. The task asks
/// for the shortest sleep again and again, since monoio runs no timer while a task only yields. So
/// a runtime that counts whole milliseconds cannot score under one or two of them.
pub(super) fn longest_turn<R: Runtime>(runtime: R, size: Size) -> Sample {
    /// A prime, so that its multiples visit every microsecond of the span.
    const STRIDE: u64 = 7919;
    const PAUSE: Duration = Duration::from_micros(50);
    runtime.run(async move {
        let span = Duration::from_micros(size.count);
        let first = Instant::now() + 5 * span;
        let mut sleeps = Sleeps::<R>::new();
        let deadline = |index| first + Duration::from_micros(index * STRIDE % size.count);
        let waiting = sleeps.arm(size.count, |index| R::sleep_until(deadline(index))).await;
        let (mut longest, mut last) = (Duration::ZERO, Instant::now());
        while longest.is_zero() || last < first + span {
            R::sleep(PAUSE).await;
            let now = Instant::now();
            (longest, last) = (longest.max(now - last), now);
        }
        assert_eq!(sleeps.finish().await, waiting);
        sample([("longest", nanos(longest))])
    })
}
