//! Ticks at a steady rate.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::{Sleep, sleep, sleep_until};
use crate::event_loop::clock::{self, Nanos};
use crate::event_loop::state;
use crate::event_loop::work::Site;

/// Ticks at once, and then every `period`. See [`Interval`].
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

/// Ticks at `start`, and then every `period`. See [`Interval`], and [`interval`] for an example.
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    Interval::new(sleep_until(start), period)
}

/// Ticks on a fixed grid, without drift. However many periods it misses, it gives one late tick,
/// and the next is on the grid again. It is also a `Stream` of those ticks.
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
    period: Duration,
    site: Site,
}

impl Interval {
    #[track_caller]
    fn new(first: Sleep, period: Duration) -> Self {
        assert!(!period.is_zero(), "an interval needs a period above zero");
        Self { next: first, period, site: Location::caller() }
    }

    /// Waits for the next tick, and returns the time for which it was set. It resumes and panics
    /// as a [`Sleep`] does. Cancelling it loses no tick.
    pub async fn tick(&mut self) -> Instant {
        std::future::poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// The poll form of [`tick`](Self::tick).
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let (due, period) = (self.next.deadline_nanos(), clock::span(self.period));
        let now: Nanos = state::with("time::interval", |state| state.clock().now());
        let periods = now.saturating_sub(due) / period + 1;
        self.next.restart(due.saturating_add(periods.saturating_mul(period)), self.site);
        Poll::Ready(clock::to_instant(due))
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        let next = clock::from_instant(super::now()).saturating_add(clock::span(self.period));
        self.next.restart(next, self.site);
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }
}

impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.get_mut().poll_tick(cx).map(Some)
    }
}
