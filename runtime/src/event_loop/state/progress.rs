//! Where the loop is in its turn, and whether it is to go on.

use std::cell::{Cell, RefCell};

use super::State;
use crate::event_loop::clock::Nanos;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::work::{Payload, discard};

/// The turn's own notes. The open fields are plain cells, which cannot be left borrowed.
pub(in crate::event_loop) struct Progress {
    pub(in crate::event_loop) turn: Cell<u64>,
    pub(in crate::event_loop) phase: Cell<Phase>,
    pub(in crate::event_loop) queue: Cell<Queue>,
    /// Everything that happened before this time has been seen by a poll.
    pub(in crate::event_loop) polled_at: Cell<Nanos>,
    /// A panic cut a checkpoint short, or skipped it.
    pub(in crate::event_loop) checkpoint_owed: Cell<bool>,
    /// How many calls in a row have returned in the middle of a turn.
    pub(in crate::event_loop) turns_cut_short: Cell<u32>,
    /// The call that drives the loop is to return as soon as the running callback has.
    stopping: Cell<bool>,
    /// A panic that no hook took.
    failure: RefCell<Option<Payload>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            turn: Cell::new(0),
            phase: Cell::new(Phase::Main),
            queue: Cell::new(Queue::Script),
            polled_at: Cell::new(0),
            checkpoint_owed: Cell::new(false),
            turns_cut_short: Cell::new(0),
            stopping: Cell::new(false),
            failure: RefCell::new(None),
        }
    }
}

impl State {
    #[inline]
    pub(in crate::event_loop) fn progress(&self) -> &Progress {
        &self.progress
    }

    #[inline]
    pub(crate) fn turn(&self) -> u64 {
        self.progress.turn.get()
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.progress.phase.get()
    }

    /// The queue that the running code came from.
    #[inline]
    pub(crate) fn queue(&self) -> Queue {
        self.progress.queue.get()
    }

    /// Has the call that drives the loop return as soon as the running callback has.
    pub(crate) fn stop(&self) {
        self.progress.stopping.set(true);
    }

    /// A new call drives the loop.
    pub(crate) fn clear_stop(&self) {
        self.progress.stopping.set(false);
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.progress.stopping.get()
    }

    /// Stops the loop for a panic that no hook took. The first such panic is kept.
    pub(in crate::event_loop) fn fail(&self, payload: Payload) {
        self.stop();
        if self.has_failed() { discard(payload) } else { drop(self.progress.failure.replace(Some(payload))) }
    }

    pub(in crate::event_loop) fn has_failed(&self) -> bool {
        self.progress.failure.borrow().is_some()
    }

    pub(crate) fn take_failure(&self) -> Option<Payload> {
        self.progress.failure.take()
    }
}
