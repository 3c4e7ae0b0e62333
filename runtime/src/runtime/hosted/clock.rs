//! Keeps tokio's clock and the loop's together under virtual time. Every method needs tokio's context.

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::time::{self, Instant};

use crate::event_loop::clock::{Clock, MILLISECOND, Nanos, span};

/// tokio's timers fall due only at whole ticks.
const TICK: Nanos = MILLISECOND;

pub(super) struct TokioClock {
    /// tokio's tick zero, or a few microseconds after it.
    origin: Instant,
    /// While time is virtual: what the two clocks read when it became so.
    paused_at: Cell<Option<(Nanos, Instant)>>,
}

impl TokioClock {
    /// tokio's clock is paused already if `clock` is virtual.
    pub(super) fn new(clock: &Clock) -> Self {
        let origin = Instant::now();
        Self { origin, paused_at: Cell::new(clock.is_virtual().then(|| (clock.now(), origin))) }
    }

    #[inline]
    pub(super) fn sync_if_paused(&self, clock: &Clock) {
        if self.paused_at.get().is_some() {
            self.sync(clock);
        }
    }

    pub(super) fn sync(&self, clock: &Clock) {
        match (clock.is_virtual(), self.paused_at.get()) {
            (false, None) => {}
            (false, Some(_)) => {
                time::resume();
                self.paused_at.set(None);
            }
            (true, None) => {
                time::pause();
                self.paused_at.set(Some((clock.now(), Instant::now())));
            }
            (true, Some((ours, theirs))) => {
                let tokio_now = ours.saturating_add(span(theirs.elapsed()));
                clock.jump_to(tokio_now);
                if tokio_now < clock.now() {
                    // The first poll moves the clock. The rest of the future only yields.
                    let advance = pin!(time::advance(Duration::from_nanos(clock.now() - tokio_now)));
                    let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
                }
            }
        }
    }

    /// A time for a tokio sleep that ends on the last tick that is not after `deadline`. There is
    /// none if that is now, or if now lies between two ticks: tokio would keep the offset, and overshoot.
    pub(super) fn whole_ticks_towards(&self, deadline: Nanos) -> Option<Instant> {
        let (ours, theirs) = self.paused_at.get()?;
        let whole = deadline.saturating_sub(ours.saturating_add(span(theirs.elapsed()))) / TICK * TICK;
        // Half a tick early, since tokio rounds up and `origin` may be a little late.
        (whole > 0 && self.since_tick() == 0).then(|| Instant::now() + Duration::from_nanos(whole - TICK / 2))
    }

    /// The loop's time at tokio's next tick.
    pub(super) fn next_tick(&self, clock: &Clock) -> Nanos {
        clock.now().saturating_add(TICK - self.since_tick())
    }

    fn since_tick(&self) -> Nanos {
        span(self.origin.elapsed()) % TICK
    }
}
