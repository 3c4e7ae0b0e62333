//! A timer for a deadline that keeps moving away, as a connection's does with every request.

use std::future::{Pending, pending};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::event_loop::clock::{self, NEVER, Nanos};
use crate::time::{self, Timeout};

/// Is never set later than the deadline, and is set again only once it has fired. One task polls it.
#[derive(Default)]
pub(super) struct LazyTimer(Option<(Nanos, Timeout<Pending<()>>)>);

impl LazyTimer {
    /// `recent` is the loop's last reading of the clock.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, recent: Nanos, deadline: Nanos) -> Poll<()> {
        match &self.0 {
            // The timer has this task's waker, and cannot have fired.
            Some((time, _)) if recent < *time && *time <= deadline => Poll::Pending,
            _ => self.poll_timer(cx, deadline),
        }
    }

    #[inline(never)]
    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Nanos) -> Poll<()> {
        loop {
            if deadline < self.0.as_ref().map_or(NEVER, |(time, _)| *time) {
                // A timeout, unlike a sleep, lets input that came in time win over a blocked loop.
                self.0 = Some((deadline, time::timeout_at(clock::to_instant(deadline), pending())));
            }
            let Some((time, timer)) = &mut self.0 else { return Poll::Pending };
            let _ = ready!(Pin::new(timer).poll(cx));
            let is_due = deadline <= *time;
            self.0 = None;
            if is_due {
                return Poll::Ready(());
            }
        }
    }
}
