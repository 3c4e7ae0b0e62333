//! What a cluster needs of `net` to give each of its workers a `TcpListener`.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io};

use super::listening::Accepted;

/// One loop's access to a listening socket that several loops accept from.
pub(crate) trait SharedListener:
    fmt::Debug + Send + Sync + std::panic::RefUnwindSafe + std::panic::UnwindSafe
{
    fn socket(&self) -> BorrowedFd<'_>;

    fn local_addr(&self) -> io::Result<SocketAddr>;

    /// After a `WouldBlock`, `wake` is called, on any thread, when it is worth accepting again.
    fn wake_with(&self, wake: Box<dyn Fn() + Send + Sync>);

    fn accept(&self) -> io::Result<Accepted>;
}

/// Counts a connection as closed when it is dropped.
#[derive(Debug)]
pub(crate) struct OpenConnection(pub(crate) Arc<AtomicUsize>);

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}
