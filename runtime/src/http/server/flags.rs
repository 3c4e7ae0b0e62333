//! What a connection's transport and request bodies, which must be `Send`, tell its supervisor.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Orders nothing, and so costs no more than a `Cell`.
#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    #[inline]
    pub(super) fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, value: bool) {
        self.0.store(value, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn take(&self) -> bool {
        let value = self.get();
        self.set(false);
        value
    }
}

#[derive(Default)]
pub(super) struct Flags {
    /// Bytes have arrived.
    pub(super) received: Flag,
    /// A request has begun or ended, or part of a body has moved.
    pub(super) progressed: Flag,
    /// A handler has been polled, and has not answered yet.
    pub(super) handler_waits: Flag,
    /// Output has been written that the socket has not taken yet.
    pub(super) unflushed: Flag,
    /// How many request bodies have a reader that has not reached their end.
    pub(super) uploads: AtomicUsize,
    /// One of those is chunked.
    pub(super) reading_chunked: Flag,
    /// The client has nothing on its way, so closing need not wait for it.
    pub(super) skip_linger: Flag,
    /// The client will take an orderly close for the end of the response.
    pub(super) close_delimited: Flag,
    /// The socket leaves what has been read in the kernel's queue. See `peeking`.
    pub(super) peeking: Flag,
    /// hyper has ended the connection in good order.
    pub(super) shut_down: Flag,
    /// hyper is done with the connection. If its stream lives on, it has been upgraded.
    pub(super) released: Flag,
}
