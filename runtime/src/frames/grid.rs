//! The times at which frames can happen.

use std::time::Instant;

use crate::event_loop::clock::{self, Nanos};

/// The time of an animation frame, and how many were skipped before it.
///
/// Everything that runs in it is given the same value. See [the module](super) for an example.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Frame {
    pub(super) time: Nanos,
    pub(super) skipped: u64,
}

impl Frame {
    /// Returns when this frame was due. The times of two frames are a whole number of periods apart,
    /// however late either ran.
    pub fn time(&self) -> Instant {
        clock::to_instant(self.time)
    }

    /// Returns how many frames fell due and were passed over, between the request and this frame, because
    /// the loop was busy.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }
}

/// Each time is worked out from the origin, and not from the one before, so no error adds up.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) origin: Nanos,
    pub(super) per_second: f64,
}

impl Grid {
    /// When the frame that was requested at `requested` is due.
    pub(super) fn due(self, requested: Nanos) -> Nanos {
        self.time_of(self.number_at(requested) + 1)
    }

    /// The frame that answers that request, if one is due by `now`.
    pub(super) fn frame(self, requested: Nanos, now: Nanos) -> Option<Frame> {
        let number = self.number_at(now);
        Some(Frame { time: self.time_of(number), skipped: number.checked_sub(self.number_at(requested) + 1)? })
    }

    fn time_of(self, number: u64) -> Nanos {
        self.origin.saturating_add((number as f64 * 1e9 / self.per_second) as Nanos)
    }

    /// The number of the last frame that is not after `time`.
    fn number_at(self, time: Nanos) -> u64 {
        let estimate = (time.saturating_sub(self.origin) as f64 * self.per_second / 1e9) as u64;
        // Rounding can put the estimate one frame out, either way.
        (0..=estimate + 1).rev().find(|&number| self.time_of(number) <= time).unwrap_or(0)
    }
}
