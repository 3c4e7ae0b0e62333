//! What a cluster needs of `net` to give each of its workers a `TcpListener`.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io};

use super::listening::Accepted;

/// One loop's access to a listening socket that several loops accept from.
pub(crate) trait SharedListener: fmt::Debug + Send + Sync {
    fn socket(&self) -> BorrowedFd<'_>;

    fn local_addr(&self) -> SocketAddr;

    /// After a `WouldBlock`, `wake` is called, on any thread, when it is worth accepting again.
    fn wake_with(&self, wake: Box<dyn Fn() + Send + Sync>);

    fn accept(&self) -> io::Result<Accepted>;
}

/// No user code runs inside a [`SharedListener`], so a `TcpListener` stays `UnwindSafe`.
pub(super) type DynSharedListener = AssertUnwindSafe<Arc<dyn SharedListener>>;

/// How many of one worker's connections have closed. It is aligned to share no cache line with another's.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct ClosedCount(AtomicUsize);

impl ClosedCount {
    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

/// Counts a connection as closed when it is dropped.
#[derive(Debug)]
pub(crate) struct OpenConnection(Arc<ClosedCount>);

impl OpenConnection {
    pub(crate) fn new(closed: Arc<ClosedCount>) -> Self {
        Self(closed)
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::Relaxed);
    }
}
