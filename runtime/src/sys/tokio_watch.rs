//! Has tokio's driver watch a descriptor of ours.

use std::io;
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub(crate) struct TokioWatch(AsyncFd<OwnedFd>);

impl TokioWatch {
    /// Registers `fd` with the current tokio runtime.
    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        // SAFETY: the `AsyncFd` owns the descriptor, and this type never lends it out, so it stays
        // open and the same until the `AsyncFd` is dropped.
        Ok(Self(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?))
    }

    /// Whether the descriptor has become readable since the last call. If not, `cx` is woken when it does.
    pub(crate) fn take_readiness(&self, cx: &mut Context<'_>) -> bool {
        matches!(self.0.poll_read_ready(cx).map_ok(|mut guard| guard.clear_ready()), Poll::Ready(_))
    }
}
