use std::path::Path;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::io::AsyncReadExt;

use super::{LOOPBACK, Runtime};

/// The current-thread scheduler. As a `LocalRuntime` it takes `!Send` tasks without a `LocalSet`'s cost.
#[derive(Clone, Copy)]
pub(crate) struct Tokio;

impl Runtime for Tokio {
    type Sleep = tokio::time::Sleep;

    fn run<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        let runtime = tokio::runtime::LocalRuntime::new().unwrap();
        runtime.block_on(runtime.spawn_local(work)).unwrap()
    }

    fn spawn(task: impl Future<Output = u64> + Send + 'static) -> impl Future<Output = u64> {
        tokio::spawn(task).map(Result::unwrap)
    }

    fn spawn_detached(task: impl Future<Output = ()> + 'static) {
        tokio::task::spawn_local(task);
    }

    fn spawn_blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        tokio::task::spawn_blocking(job).map(Result::unwrap)
    }

    fn turn() -> impl Future<Output = ()> {
        tokio::task::yield_now()
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        tokio::time::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> Self::Sleep {
        tokio::time::sleep_until(deadline.into())
    }

    async fn accept_one() {
        tokio::net::TcpListener::bind(LOOPBACK).await.unwrap().accept().await.unwrap();
    }

    async fn read(path: &Path) -> Vec<u8> {
        tokio::fs::read(path).await.unwrap()
    }

    async fn stream(path: &Path, size: usize, mut on_chunk: impl FnMut(&[u8])) {
        let mut file = tokio::fs::File::open(path).await.unwrap();
        let mut buffer = vec![0; size];
        while let count @ 1.. = file.read(&mut buffer).await.unwrap() {
            on_chunk(&buffer[..count]);
        }
    }
}
