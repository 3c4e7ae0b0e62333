use std::path::Path;
use std::time::{Duration, Instant};

use futures::FutureExt;
use phaseloop::Builder;
use phaseloop::diagnostics::{Diagnostics, Metrics, Timeline, Watchdog};

use super::{LOOPBACK, Runtime, stream_futures_io};

/// Holds the function that configures a runtime.
#[derive(Clone, Copy)]
pub(crate) struct Phaseloop(fn(Builder) -> Builder);

impl Phaseloop {
    pub(crate) const PLAIN: Self = Self(|builder| builder);
    pub(crate) const HOSTING_TOKIO: Self = Self(|builder| builder.tokio(true));
    pub(crate) const METRICS: Self = Self(|builder| builder.diagnostics(Diagnostics::new().metrics(&Metrics::new())));
    pub(crate) const WATCHDOG: Self =
        Self(|builder| builder.diagnostics(Diagnostics::new().watchdog(Watchdog::default())));
    pub(crate) const TIMELINE: Self =
        Self(|builder| builder.diagnostics(Diagnostics::new().timeline(&Timeline::new())));
}

impl Runtime for Phaseloop {
    type Sleep = phaseloop::time::Sleep;

    fn run<T: 'static>(self, work: impl Future<Output = T> + 'static) -> T {
        self.0(Builder::default()).build().unwrap().block_on(async { phaseloop::spawn(work).await.unwrap() })
    }

    fn spawn(task: impl Future<Output = u64> + Send + 'static) -> impl Future<Output = u64> {
        phaseloop::spawn(task).map(Result::unwrap)
    }

    fn spawn_detached(task: impl Future<Output = ()> + 'static) {
        phaseloop::spawn(task);
    }

    fn spawn_blocking(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> {
        phaseloop::spawn_blocking(job).map(Result::unwrap)
    }

    fn turn() -> impl Future<Output = ()> {
        phaseloop::yield_now()
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        phaseloop::time::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> Self::Sleep {
        phaseloop::time::sleep_until(deadline)
    }

    async fn accept_one() {
        phaseloop::net::TcpListener::bind(LOOPBACK).unwrap().accept().await.unwrap();
    }

    async fn read(path: &Path) -> Vec<u8> {
        phaseloop::fs::read(path).await.unwrap()
    }

    async fn stream(path: &Path, size: usize, on_chunk: impl FnMut(&[u8])) {
        stream_futures_io(phaseloop::fs::File::open(path).await.unwrap(), size, on_chunk).await;
    }
}
