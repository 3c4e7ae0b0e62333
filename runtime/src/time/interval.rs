//! Ticks at a steady rate.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::{Sleep, sleep, sleep_until};
use crate::event_loop::clock::{self, MILLISECOND, Nanos};
use crate::event_loop::state;
use crate::event_loop::work::Site;

/// A tick that is no later than this is ordinary lateness, and [`MissedTickBehavior::Delay`] lets it
/// move nothing. tokio draws the line at the same place.
const ORDINARY_LATENESS: Nanos = 5 * MILLISECOND;

/// Makes an [`Interval`] that ticks at once, and then every `period`.
///
/// # Panics
///
/// If `period` is zero.
///
/// ```
/// use phaseloop::time::{Duration, interval};
///
/// phaseloop::block_on(async {
///     let mut ticker = interval(Duration::from_millis(1));
///     let (first, second) = (ticker.tick().await, ticker.tick().await);
///     assert!(second - first >= Duration::from_millis(1));
/// });
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    Interval::new(sleep(Duration::ZERO), period)
}

/// Makes an [`Interval`] that ticks at `start`, and then every `period`.
///
/// See [`interval`] for an example.
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    Interval::new(sleep_until(start), period)
}

/// What an [`Interval`] does after a tick that was taken late.
///
/// ```
/// use phaseloop::time::{self, Duration, MissedTickBehavior};
///
/// phaseloop::block_on(async {
///     time::pause();
///     let mut ticker = time::interval(Duration::from_secs(1));
///     ticker.set_missed_tick_behavior(MissedTickBehavior::Burst);
///     let start = ticker.tick().await;
///     time::advance(Duration::from_secs(10));
///     ticker.tick().await;
///     assert_eq!(ticker.tick().await - start, Duration::from_secs(2));
/// });
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum MissedTickBehavior {
    /// Gives every missed tick at once, until it has caught up. This is tokio's default.
    Burst,
    /// Counts the next period from the late tick, if that was more than 5 ms late.
    Delay,
    /// Drops the missed ticks, and gives the next at a whole number of periods from the start.
    #[default]
    Skip,
}

/// A source of ticks at a fixed period, without drift, which is also a `Stream` of them.
///
/// However many periods it misses, it gives one late tick and no burst, unless its
/// [`MissedTickBehavior`] is changed. See [`interval`] for an example.
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
    period: Duration,
    on_missed_tick: MissedTickBehavior,
    site: Site,
}

impl Interval {
    #[track_caller]
    fn new(first: Sleep, period: Duration) -> Self {
        assert!(!period.is_zero(), "an interval needs a period above zero");
        Self { next: first, period, on_missed_tick: MissedTickBehavior::default(), site: Location::caller() }
    }

    /// Waits for the next tick, and returns the time for which it was set.
    ///
    /// It resumes and panics as a [`Sleep`] does. Cancelling it loses no tick.
    pub async fn tick(&mut self) -> Instant {
        std::future::poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Polls for the next tick, for a future that is written by hand.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let (due, period) = (self.next.deadline_nanos(), clock::span(self.period));
        let late = state::with("time::interval", |state| state.clock().now()).saturating_sub(due);
        let wait = match self.on_missed_tick {
            MissedTickBehavior::Skip => (late / period + 1).saturating_mul(period),
            MissedTickBehavior::Delay if late > ORDINARY_LATENESS => late.saturating_add(period),
            MissedTickBehavior::Delay | MissedTickBehavior::Burst => period,
        };
        self.next.restart(due.saturating_add(wait), self.site);
        Poll::Ready(clock::to_instant(due))
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Puts the next tick `delay` from now. Later ones follow it at the period.
    pub fn reset_after(&mut self, delay: Duration) {
        self.next.restart(clock::from_instant(super::now()).saturating_add(clock::span(delay)), self.site);
    }

    /// Puts the next tick at `deadline`. Later ones follow it at the period.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.restart(clock::from_instant(deadline), self.site);
    }

    /// Returns the time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// Returns what this interval does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.on_missed_tick
    }

    /// Sets what this interval does after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.on_missed_tick = behavior;
    }
}

impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.get_mut().poll_tick(cx).map(Some)
    }
}
