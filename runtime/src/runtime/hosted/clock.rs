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
    /// What the two clocks read when they were last paused or resumed.
    changed_at: Cell<(Nanos, Instant)>,
}

impl TokioClock {
    /// tokio's clock is paused already if `clock` is virtual.
    pub(super) fn new(clock: &Clock) -> Self {
        let origin = Instant::now();
        let both = (clock.now(), origin);
        Self { origin, paused_at: Cell::new(clock.is_virtual().then_some(both)), changed_at: Cell::new(both) }
    }

    /// While time is virtual, moves the clock that is behind to the other.
    #[inline]
    pub(super) fn sync_if_paused(&self, clock: &Clock) {
        if let Some(paused_at) = self.paused_at.get() {
            level(clock, paused_at);
        }
    }

    /// Passes on a pause or a resume of either clock to the other, and then moves the one that is behind.
    pub(super) fn sync(&self, clock: &Clock) {
        let was_paused = self.paused_at.get().is_some();
        match (was_paused, clock.is_virtual(), stands_still()) {
            (false, false, false) => return,
            (true, true, true) => return self.sync_if_paused(clock),
            (false, true, false) => time::pause(),
            (true, false, true) => time::resume(),
            (false, _, true) => {
                // tokio's may have been advanced since its pause.
                let (ours, theirs) = self.changed_at.get();
                clock.pause();
                clock.jump_to(ours.saturating_add(span(theirs.elapsed())));
            }
            (true, _, false) => clock.resume(),
        }
        let both = (clock.now(), Instant::now());
        self.paused_at.set((!was_paused).then_some(both));
        self.changed_at.set(both);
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

fn level(clock: &Clock, (ours, theirs): (Nanos, Instant)) {
    let tokio_now = ours.saturating_add(span(theirs.elapsed()));
    clock.jump_to(tokio_now);
    if tokio_now < clock.now() {
        // The first poll moves the clock. The rest of the future only yields.
        let advance = pin!(time::advance(Duration::from_nanos(clock.now() - tokio_now)));
        let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
    }
}

/// Whether tokio's clock is paused, which tokio has no call to tell.
#[inline]
fn stands_still() -> bool {
    let reading = Instant::now();
    reading == Instant::now() && {
        // The real clock may be too coarse to have moved yet.
        let real = std::time::Instant::now();
        while std::time::Instant::now() == real {}
        reading == Instant::now()
    }
}
