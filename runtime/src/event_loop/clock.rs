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

#[inline]
fn real_now() -> Nanos {
    from_instant(Instant::now())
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
    is_virtual: Cell<bool>,
    recent: Cell<Nanos>,
    /// What this clock and the real one read when it last resumed. Until it pauses, the two agree.
    resumed_at: Cell<(Nanos, Nanos)>,
}

impl Clock {
    pub(crate) fn new(is_virtual: bool) -> Self {
        let clock = Self { is_virtual: Cell::new(false), recent: Cell::new(0), resumed_at: Cell::new((0, 0)) };
        clock.now();
        if is_virtual {
            clock.pause();
        }
        clock
    }

    /// A virtual clock that reads zero, so that no time in a simulation depends on when it was started.
    #[cfg(feature = "sim")]
    pub(crate) fn simulated() -> Self {
        Self { is_virtual: Cell::new(true), recent: Cell::new(0), resumed_at: Cell::new((0, 0)) }
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.is_virtual.get()
    }

    /// Makes the clock virtual. It starts on a whole millisecond, so that every run rounds alike.
    pub(crate) fn pause(&self) {
        let now = self.now();
        if !self.is_virtual.replace(true) {
            self.jump_to(now.checked_next_multiple_of(MILLISECOND).unwrap_or(now));
        }
    }

    pub(crate) fn resume(&self) {
        if self.is_virtual.replace(false) {
            self.resumed_at.set((self.recent(), real_now()));
        }
    }

    /// A fresh reading.
    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        if !self.is_virtual() {
            let (own, real) = self.resumed_at.get();
            self.recent.set(own.saturating_add(real_now() - real));
        }
        self.recent.get()
    }

    /// What the real clock reads when this one, which is running, reads `time`.
    pub(crate) fn to_real(&self, time: Nanos) -> Nanos {
        let (own, real) = self.resumed_at.get();
        real.saturating_add(time.saturating_sub(own))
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
        debug_assert!(self.is_virtual());
        self.recent.set(time.min(NEVER - 1).max(self.recent()));
    }
}
