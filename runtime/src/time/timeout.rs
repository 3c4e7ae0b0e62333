//! A deadline on another future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::{Sleep, sleep, sleep_until};
use crate::event_loop::state;

/// Gives `future` until `duration` from this call to finish. See [`Timeout`].
///
/// ```
/// use phaseloop::time::{Duration, timeout};
///
/// phaseloop::block_on(async {
///     assert!(timeout(Duration::from_millis(1), std::future::pending::<()>()).await.is_err());
///     assert_eq!(timeout(Duration::ZERO, async { 7 }).await, Ok(7));
/// });
/// ```
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout { future: future.into_future(), deadline: sleep(duration) }
}

/// Gives `future` until `deadline` to finish. See [`Timeout`], and [`timeout`] for an example.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout { future: future.into_future(), deadline: sleep_until(deadline) }
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    ///
    /// The inner future is always polled first, and the time is up only once the loop has polled
    /// for I/O after the deadline. So data that came in time wins, however long the loop was blocked.
    ///
    /// # Phase
    ///
    /// It resumes where the inner future does, or with [`Elapsed`] in the timers phase.
    ///
    /// # Cancel safety
    ///
    /// That of the inner future, which is dropped with it.
    ///
    /// # Panics
    ///
    /// As [`Sleep`] does.
    #[must_use = "a timeout does nothing unless it is awaited"]
    #[derive(Debug)]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        deadline: Sleep,
    }
}

impl<F> Timeout<F> {
    /// Returns a reference to the inner future.
    pub fn get_ref(&self) -> &F {
        &self.future
    }

    /// Returns a mutable reference to the inner future.
    pub fn get_mut(&mut self) -> &mut F {
        &mut self.future
    }

    /// Returns the inner future, without its deadline.
    pub fn into_inner(self) -> F {
        self.future
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        state::with("time::timeout", |state| this.deadline.anchor(state));
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // No budget is asked for: an inner future that uses it all up must still meet its deadline.
        ready!(state::with("time::timeout", |state| this.deadline.poll_deadline(state, cx, true)));
        Poll::Ready(Err(Elapsed(())))
    }
}

/// The error of a [`timeout`] whose time was up. It converts to an [`io::ErrorKind::TimedOut`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Elapsed(());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the deadline has passed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> Self {
        Self::new(io::ErrorKind::TimedOut, elapsed)
    }
}
