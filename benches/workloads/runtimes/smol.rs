use std::path::Path;
use std::time::{Duration, Instant};

use async_executor::{LocalExecutor, StaticLocalExecutor};

use super::{LOOPBACK, Runtime, stream_futures_io};

thread_local! {
    /// The quickest of smol's executors: it keeps no list of its tasks.
    static EXECUTOR: &'static StaticLocalExecutor = LocalExecutor::new().leak();
}

fn executor() -> &'static StaticLocalExecutor {
    EXECUTOR.with(|executor| *executor)
}

#[derive(Clone, Copy)]
pub(crate) struct Smol;

impl Runtime for Smol {
    type Sleep = smol::Timer;

    fn run<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        smol::block_on(executor().run(executor().spawn(work)))
    }

    /// smol polls the OS when its root future yields, and not when a task does. It skips the poll
    /// while its helper thread is blocked in one, so a few sleeps first take the reactor from that thread.
    fn run_turning<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        smol::block_on(async {
            for _ in 0..3 {
                smol::Timer::after(Duration::from_millis(1)).await;
            }
            work.await
        })
    }

    fn spawn(task: impl Future<Output = u64> + Send + 'static) -> impl Future<Output = u64> {
        executor().spawn(task)
    }

    fn spawn_detached(task: impl Future<Output = ()> + 'static) {
        executor().spawn(task).detach();
    }

    fn spawn_blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        smol::unblock(job)
    }

    fn turn() -> impl Future<Output = ()> {
        smol::future::yield_now()
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        smol::Timer::after(duration)
    }

    fn sleep_until(deadline: Instant) -> Self::Sleep {
        smol::Timer::at(deadline)
    }

    async fn accept_one() {
        smol::net::TcpListener::bind(LOOPBACK).await.unwrap().accept().await.unwrap();
    }

    async fn read(path: &Path) -> Vec<u8> {
        smol::fs::read(path).await.unwrap()
    }

    async fn stream(path: &Path, size: usize, on_chunk: impl FnMut(&[u8])) {
        stream_futures_io(smol::fs::File::open(path).await.unwrap(), size, on_chunk).await;
    }
}
