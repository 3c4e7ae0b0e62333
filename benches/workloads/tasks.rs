//! Spawning, waking, turning and the thread pool.

use std::cell::Cell;
use std::future::poll_fn;
use std::hint::black_box;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;

use super::runtimes::idle_listener;
use super::{Runtime, Sample, Size, Stopwatch, sum_below};

pub(super) fn spawn_join<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run(async move {
        let mut handles = Vec::with_capacity(size.batch as usize);
        let watch = Stopwatch::start();
        for _ in 0..size.batches() {
            handles.extend((0..size.batch).map(|number| R::spawn(async move { black_box(number) })));
            let mut sum = 0;
            for handle in handles.drain(..) {
                sum += handle.await;
            }
            assert_eq!(sum, sum_below(size.batch));
        }
        watch.per(size.count)
    })
}

/// Two tasks take turns to hit a ball. Each hit wakes the other task, and clones the hitter's waker.
#[derive(Default)]
struct Rally {
    hits: Cell<u64>,
    waiting: Cell<Option<Waker>>,
}

impl Rally {
    async fn play(&self, side: u64, length: u64) -> u64 {
        let mut own_hits = 0;
        poll_fn(|cx| {
            let hits = self.hits.get();
            if hits < length && hits % 2 == side {
                self.hits.set(hits + 1);
                own_hits += 1;
                self.waiting.take().into_iter().for_each(Waker::wake);
            }
            if self.hits.get() == length {
                return Poll::Ready(own_hits);
            }
            self.waiting.set(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await
    }
}

/// `size.batch` rallies at once. With only one, monoio would enter the kernel on every third wake.
pub(super) fn wake<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run(async move {
        let (scores, finished) = mpsc::unbounded();
        let watch = Stopwatch::start();
        for _ in 0..size.batch {
            let rally = Rc::new(Rally::default());
            for side in 0..2 {
                let (rally, scores) = (rally.clone(), scores.clone());
                R::spawn_detached(
                    async move { scores.unbounded_send(rally.play(side, size.batches()).await).unwrap() },
                );
            }
        }
        drop(scores);
        assert_eq!(finished.fold(0, async |sum, hits| sum + hits).await, size.count);
        watch.per(size.count)
    })
}

/// Two runtimes on two threads pass a number back and forth. A round trip is two wakes.
pub(super) fn remote_wake<R: Runtime>(runtime: R, size: Size) -> Sample {
    let (ask, mut questions) = mpsc::unbounded::<u64>();
    let (answer, mut answers) = mpsc::unbounded();
    let other = std::thread::spawn(move || {
        runtime.run(async move {
            while let Some(number) = questions.next().await {
                answer.unbounded_send(number + 1).unwrap();
            }
        });
    });
    let sample = runtime.run(async move {
        let mut round_trip = async |number| {
            ask.unbounded_send(number).unwrap();
            assert_eq!(answers.next().await, Some(number + 1));
        };
        round_trip(0).await;
        let (watch, trips) = (Stopwatch::start(), size.count.div_ceil(2));
        for number in 0..trips {
            round_trip(number).await;
        }
        watch.per(trips * 2)
    });
    other.join().unwrap();
    sample
}

pub(super) fn turn<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run_turning(async move {
        let _listener = idle_listener::<R>().await;
        let watch = Stopwatch::start();
        for _ in 0..size.count {
            R::turn().await;
        }
        watch.per(size.count)
    })
}

/// The system call alone, which no runtime can beat.
pub(super) fn bare_poll(size: Size) -> Sample {
    let (mut poll, mut events) = (mio::Poll::new().unwrap(), mio::Events::with_capacity(1024));
    let mut listener = mio::net::TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    poll.registry().register(&mut listener, mio::Token(0), mio::Interest::READABLE).unwrap();
    let watch = Stopwatch::start();
    for _ in 0..size.count {
        poll.poll(&mut events, Some(Duration::ZERO)).unwrap();
    }
    watch.per(size.count)
}

async fn pool_trips<R: Runtime>(count: u64) {
    for number in 0..count {
        assert_eq!(R::spawn_blocking(move || black_box(number) + 1).await, number + 1);
    }
}

pub(super) fn pool<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run_with_pool(async move {
        pool_trips::<R>(1).await;
        let watch = Stopwatch::start();
        pool_trips::<R>(size.count).await;
        watch.per(size.count)
    })
}

/// An operation is one millisecond with nothing to do, just after the pool was busy.
pub(super) fn pool_idle<R: Runtime>(runtime: R, size: Size) -> Sample {
    runtime.run_with_pool(async move {
        pool_trips::<R>(100).await;
        let watch = Stopwatch::start();
        R::sleep(Duration::from_millis(size.count)).await;
        watch.per(size.count)
    })
}
