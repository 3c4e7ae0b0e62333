//! The future that waits for a time.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use crate::event_loop::clock::{self, Nanos};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, State};
use crate::event_loop::work::Site;
use crate::util::slab::Key;

/// Waits until `duration` from this call. See [`Sleep`].
///
/// Made outside a runtime, as in `block_on(sleep(..))`, it counts from its first poll.
///
/// ```
/// use phaseloop::time::{Duration, sleep};
///
/// phaseloop::block_on(async {
///     sleep(Duration::from_micros(500)).await;
///     assert_eq!(phaseloop::current_phase(), phaseloop::Phase::Timers);
/// });
/// ```
#[track_caller]
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    let (span, site) = (clock::span(duration), Location::caller());
    match state::try_with(|state| state.clock().now()) {
        Some(now) => Sleep { deadline: now.saturating_add(span), state: SleepState::Unarmed(site) },
        None => Sleep { deadline: span, state: SleepState::Relative(site) },
    }
}

/// Waits until `deadline`. See [`Sleep`].
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::block_on(async { time::sleep_until(time::now() + Duration::from_millis(1)).await });
/// ```
#[track_caller]
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { deadline: clock::from_instant(deadline), state: SleepState::Unarmed(Location::caller()) }
}

/// The future of [`sleep`] and [`sleep_until`]. It is precise below a millisecond, and never early.
///
/// To share a wake-up with others, it may end late by 1% of its length, and at most a millisecond. A
/// deadline more than five centuries away never comes.
///
/// # Phase
///
/// It resumes in the timers phase. If the loop already knows that the deadline has passed, it is
/// ready at once.
///
/// # Cancel safety
///
/// Dropping it cancels it in constant time, on any thread.
///
/// # Panics
///
/// If polled outside a runtime, or under another runtime than the one that it waits on.
#[must_use = "a sleep does nothing unless it is awaited"]
#[derive(Debug)]
pub struct Sleep {
    deadline: Nanos,
    state: SleepState,
}

#[derive(Debug)]
enum SleepState {
    /// There was no clock to read, so `deadline` is still a span.
    Relative(Site),
    Unarmed(Site),
    /// It has fired when its key is stale.
    Armed(LoopId, Key),
    Elapsed,
}

impl Sleep {
    /// Returns the time at which the sleep ends.
    pub fn deadline(&self) -> Instant {
        match self.state {
            SleepState::Relative(_) => super::now() + Duration::from_nanos(self.deadline),
            _ => clock::to_instant(self.deadline),
        }
    }

    /// Returns whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        self.deadline() <= super::now()
    }

    /// Moves the deadline, without allocating. A task that waits on the sleep goes on waiting, for
    /// the new deadline. It works on a sleep that has ended too.
    ///
    /// ```
    /// use phaseloop::time::{self, Duration};
    ///
    /// phaseloop::block_on(async {
    ///     let mut idle = std::pin::pin!(time::sleep(Duration::from_secs(60)));
    ///     idle.as_mut().reset(time::now() + Duration::from_millis(1));
    ///     idle.await;
    /// });
    /// ```
    #[track_caller]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        self.get_mut().restart(clock::from_instant(deadline), Location::caller());
    }

    pub(super) fn deadline_nanos(&self) -> Nanos {
        self.deadline
    }

    pub(super) fn restart(&mut self, deadline: Nanos, site: Site) {
        self.deadline = deadline;
        if let SleepState::Armed(owner, key) = self.state {
            if state::with_current_if(owner, |state| state.move_sleep(key, deadline)) == Some(true) {
                return;
            }
            // The waiter must poll again, to arm the new deadline.
            state::on_loop(owner, move |state| state.remove_sleep(key).into_iter().for_each(Waker::wake));
        }
        self.state = SleepState::Unarmed(site);
    }

    /// Fixes the deadline of a sleep that was made outside a runtime.
    #[inline]
    pub(super) fn anchor(&mut self, state: &State) {
        if let SleepState::Relative(site) = self.state {
            self.deadline = state.clock().now().saturating_add(self.deadline);
            self.state = SleepState::Unarmed(site);
        }
    }

    /// Polls without touching the budget. See `Sleeper::after_poll`.
    #[inline]
    pub(super) fn poll_deadline(&mut self, state: &State, cx: &Context<'_>, after_poll: bool) -> Poll<()> {
        self.anchor(state);
        match self.state {
            SleepState::Unarmed(site) if after_poll || self.deadline > state.clock().recent() => {
                self.state =
                    SleepState::Armed(state.id(), state.add_sleep(self.deadline, cx.waker(), site, after_poll));
                return Poll::Pending;
            }
            SleepState::Armed(owner, key) => {
                assert!(owner == state.id(), "{}", state::wrong_runtime("`Sleep`"));
                if state.renew_sleep_waker(key, cx.waker()) {
                    return Poll::Pending;
                }
            }
            _ => {}
        }
        self.state = SleepState::Elapsed;
        Poll::Ready(())
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        state::with("time::sleep", |state| {
            ready!(self.get_mut().poll_deadline(state, cx, false));
            state.spend_budget(cx)
        })
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let SleepState::Armed(owner, key) = self.state {
            state::on_loop(owner, move |state| drop(state.remove_sleep(key)));
        }
    }
}
