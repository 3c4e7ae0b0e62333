//! What connecting sockets share.

use std::io;
use std::time::Duration;

use crate::callbacks::PhaseWait;
use crate::event_loop::state::QueuedFor;
use crate::event_loop::work::Site;
use crate::time::sleep;

/// Reports a failure that needed no waiting as libuv does, so that a retry loop cannot stall the loop.
pub(super) async fn fail_in_pending_phase<T>(error: io::Error, site: Site) -> io::Result<T> {
    PhaseWait::new(QueuedFor::Pending, site).await;
    Err(error)
}

/// Paces attempts to reach a Unix socket whose queue is full. No event tells a socket that is not
/// connected to it when there is room.
pub(super) struct Backoff(Duration);

impl Backoff {
    const LONGEST: Duration = Duration::from_millis(32);

    pub(super) fn new() -> Self {
        Self(Duration::from_micros(250))
    }

    pub(super) async fn wait(&mut self) {
        sleep(self.0).await;
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}
