//! One wait for a standard stream to turn ready.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use mio::Interest;

use crate::directory::LoopId;
use crate::io::Source;
use crate::reactor::{Direction, Label};
use crate::state;

/// It is on a loop only while it waits. So a handle can move between loops, and a regular file,
/// which is always ready and which epoll refuses, never gets there.
pub(super) struct Watch {
    direction: Direction,
    label: Label,
    has_ref: AtomicBool,
    /// A duplicate, since a poller takes each descriptor only once. It is never read or written.
    waiting: Option<(LoopId, Source<OwnedFd>)>,
}

impl Watch {
    pub(super) fn new(direction: Direction, label: Label) -> Self {
        Self { direction, label, has_ref: AtomicBool::new(true), waiting: None }
    }

    /// Ready once an event says that `fd` is worth another try.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, fd: BorrowedFd<'_>) -> Poll<io::Result<()>> {
        let current = state::with(self.label.kind, |state| state.id);
        let (_, source) = match &mut self.waiting {
            Some(waiting) if waiting.0 == current => waiting,
            other => {
                let interest = if self.direction == Direction::Read { Interest::READABLE } else { Interest::WRITABLE };
                other.insert((current, Source::new(fd.try_clone_to_owned()?, interest, self.label)?))
            }
        };
        source.set_ref(*self.has_ref.get_mut());
        let result = ready!(source.poll_ready(cx, self.direction));
        self.stop();
        Poll::Ready(result)
    }

    pub(super) fn set_ref(&self, has_ref: bool) {
        self.has_ref.store(has_ref, Ordering::Relaxed);
        self.waiting.iter().for_each(|(_, source)| source.set_ref(has_ref));
    }

    pub(super) fn has_ref(&self) -> bool {
        self.has_ref.load(Ordering::Relaxed)
    }

    pub(super) fn stop(&mut self) {
        self.waiting = None;
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("waiting", &self.waiting.is_some()).finish_non_exhaustive()
    }
}
