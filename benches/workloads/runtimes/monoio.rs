use std::path::Path;
use std::time::{Duration, Instant};

use futures::FutureExt;
use monoio::blocking::DefaultThreadPool;
use monoio::{FusionDriver, RuntimeBuilder};

use super::{LOOPBACK, Runtime};

#[derive(Clone, Copy)]
pub(crate) struct Monoio;

impl Monoio {
    /// The driver that this kernel allows.
    pub(crate) fn driver() -> &'static str {
        if monoio::utils::detect_uring() { "io_uring" } else { "epoll" }
    }
}

fn run_on<T: 'static>(builder: RuntimeBuilder<FusionDriver>, work: impl Future<Output = T> + 'static) -> T {
    builder.enable_timer().build().unwrap().block_on(async { monoio::spawn(work).await })
}

impl Runtime for Monoio {
    type Sleep = monoio::time::Sleep;

    fn run<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        run_on(RuntimeBuilder::new(), work)
    }

    /// Its pool starts at once, and a second thread makes malloc and system calls dearer.
    fn run_with_pool<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        run_on(RuntimeBuilder::new().attach_thread_pool(Box::new(DefaultThreadPool::new(1))), work)
    }

    fn spawn(task: impl Future<Output = u64> + Send + 'static) -> impl Future<Output = u64> {
        monoio::spawn(task)
    }

    fn spawn_detached(task: impl Future<Output = ()> + 'static) {
        monoio::spawn(task);
    }

    fn spawn_blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        monoio::spawn_blocking(job).map(Result::unwrap)
    }

    /// monoio has no such call. It enters the kernel once for every three polls of a lone task.
    async fn turn() {
        for _ in 0..3 {
            smol::future::yield_now().await;
        }
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        monoio::time::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> Self::Sleep {
        monoio::time::sleep_until(deadline.into())
    }

    async fn accept_one() {
        monoio::net::TcpListener::bind(LOOPBACK).unwrap().accept().await.unwrap();
    }

    async fn read(path: &Path) -> Vec<u8> {
        monoio::fs::read(path).await.unwrap()
    }

    async fn stream(path: &Path, size: usize, mut on_chunk: impl FnMut(&[u8])) {
        let file = monoio::fs::File::open(path).await.unwrap();
        let (mut buffer, mut position) = (Vec::with_capacity(size), 0);
        loop {
            let count;
            (count, buffer) = file.read_at(buffer, position).await;
            let count @ 1.. = count.unwrap() else { return };
            on_chunk(&buffer[..count]);
            position += count as u64;
        }
    }
}
