//! The loop's clock: the monotonic clock, or a virtual one that moves only when told to.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A time in nanoseconds since the process first asked for one, or a span in nanoseconds.
pub(crate) type Nanos = u64;

/// A deadline that never comes. Spans too long to count end here.
pub(crate) const NEVER: Nanos = Nanos::MAX;
pub(crate) const MILLISECOND: Nanos = 1_000_000;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub(crate) fn span(duration: Duration) -> Nanos {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

#[inline]
pub(crate) fn from_instant(instant: Instant) -> Nanos {
    span(instant.saturating_duration_since(*EPOCH))
}

pub(crate) fn to_instant(time: Nanos) -> Instant {
    *EPOCH + Duration::from_nanos(time)
}

/// When something was made, in steps of about 17 ms, which makes it small and free to take.
#[derive(Clone, Copy)]
pub(crate) struct CreatedAt(u32);

impl CreatedAt {
    const STEP_BITS: u32 = 24;

    pub(crate) fn at(time: Nanos) -> Self {
        Self((time >> Self::STEP_BITS) as u32)
    }

    pub(crate) fn age(self, now: Nanos) -> Duration {
        Duration::from_nanos(u64::from(Self::at(now).0.wrapping_sub(self.0)) << Self::STEP_BITS)
    }
}

pub(crate) struct Clock {
    is_virtual: bool,
    recent: Cell<Nanos>,
}

impl Clock {
    pub(crate) fn new(is_virtual: bool) -> Self {
        let now = span(EPOCH.elapsed());
        // A virtual clock starts on a whole millisecond, so that every run rounds alike.
        Self { is_virtual, recent: Cell::new(if is_virtual { now.next_multiple_of(MILLISECOND) } else { now }) }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.is_virtual
    }

    /// A fresh reading.
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        if !self.is_virtual {
            self.recent.set(from_instant(Instant::now()));
        }
        self.recent.get()
    }

    /// The last reading: never ahead of the true time.
    #[inline]
    pub(crate) fn recent(&self) -> Nanos {
        self.recent.get()
    }

    #[inline]
    pub(crate) fn created_at(&self) -> CreatedAt {
        CreatedAt::at(self.recent())
    }

    /// Moves a virtual clock forward to `time`.
    pub(crate) fn jump_to(&self, time: Nanos) {
        debug_assert!(self.is_virtual);
        self.recent.set(time.clamp(self.recent(), NEVER - 1));
    }
}
