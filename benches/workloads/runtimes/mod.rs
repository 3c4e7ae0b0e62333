//! One interface to four runtimes, so that a workload is written once. Calls through it are static.

mod monoio;
mod phaseloop;
mod smol;
mod tokio;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) use self::monoio::Monoio;
pub(crate) use self::phaseloop::Phaseloop;
pub(crate) use self::smol::Smol;
pub(crate) use self::tokio::Tokio;

/// A single-threaded runtime, with I/O and timers on and its settings at their defaults.
pub(crate) trait Runtime: Copy + Send + 'static {
    type Sleep: Future + 'static;

    /// Makes a runtime and runs `work` as a spawned task, since a root future is slower to wake on some.
    fn run<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T;

    /// Like `run`, for work that calls `turn`.
    fn run_turning<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        self.run(work)
    }

    /// Like `run`, for work that calls `spawn_blocking`.
    fn run_with_pool<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        self.run(work)
    }

    /// Spawns `task` now. The result joins it.
    fn spawn(task: impl Future<Output = u64> + Send + 'static) -> impl Future<Output = u64>;

    fn spawn_detached(task: impl Future<Output = ()> + 'static);

    fn spawn_blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64>;

    /// Resumes after the runtime has polled the OS once, without blocking.
    fn turn() -> impl Future<Output = ()>;

    fn sleep(duration: Duration) -> Self::Sleep;

    fn sleep_until(deadline: Instant) -> Self::Sleep;

    /// Listens on loopback, and waits for one connection.
    fn accept_one() -> impl Future<Output = ()>;

    fn read(path: &Path) -> impl Future<Output = Vec<u8>>;

    /// Opens `path`, and shows `on_chunk` each read of up to `size` bytes.
    fn stream(path: &Path, size: usize, on_chunk: impl FnMut(&[u8])) -> impl Future<Output = ()>;
}

pub(super) const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Keeps a listener waiting while the result lives. Any server has one, and it leaves the runtime
/// no excuse to skip its poll of the OS.
pub(super) async fn idle_listener<R: Runtime>() -> impl Sized {
    let mut accept = Box::pin(R::accept_one());
    assert!(futures::poll!(&mut accept).is_pending());
    accept
}

async fn stream_futures_io(mut file: impl futures::AsyncRead + Unpin, size: usize, mut on_chunk: impl FnMut(&[u8])) {
    let mut buffer = vec![0; size];
    while let count @ 1.. = futures::AsyncReadExt::read(&mut file, &mut buffer).await.unwrap() {
        on_chunk(&buffer[..count]);
    }
}
