//! The loop's sleeps and callback timers.

use std::task::Waker;

use super::{State, with_part};
use crate::event_loop::clock::Nanos;
use crate::event_loop::timers::{Due, SleepSlack, Sleeper, TimerRef};
use crate::event_loop::work::Site;
use crate::util::slab::Key;

/// Sleeps.
impl State {
    /// Has `waker` woken at `deadline`. See `Sleeper::after_poll`.
    #[inline(always)]
    pub(crate) fn add_sleep(&self, deadline: Nanos, waker: &Waker, site: Site, after_poll: bool) -> Key {
        let (created_at, holds_loop) = (self.clock.created_at(), self.waiter_holds_loop());
        let slack = SleepSlack::for_length(deadline.saturating_sub(self.clock.recent()));
        let sleeper = Sleeper { waker: waker.clone(), site, created_at, slack, holds_loop, after_poll };
        let mut timers = self.timers.borrow_mut();
        if deadline > self.clock.recent() {
            timers.add_sleep(deadline, sleeper)
        } else {
            timers.add_overdue_sleep(deadline, sleeper)
        }
    }

    /// Has the sleep wake `waker` in place of the one that it has. Returns whether it still waits.
    #[inline]
    pub(crate) fn renew_sleep_waker(&self, key: Key, waker: &Waker) -> bool {
        let same = with_part(&self.timers, |timers| timers.sleeper(key).map(|sleeper| sleeper.waker.will_wake(waker)));
        if same == Some(false) {
            let (waker, holds_loop) = (waker.clone(), self.waiter_holds_loop());
            drop(with_part(&self.timers, |timers| timers.replace_sleep_waker(key, waker, holds_loop)));
        }
        same.is_some()
    }

    /// Gives a sleep a new deadline. Returns whether it waits for that.
    pub(crate) fn move_sleep(&self, key: Key, deadline: Nanos) -> bool {
        let length = deadline.saturating_sub(self.clock.recent());
        length > 0 && self.timers.borrow_mut().move_sleep(key, deadline, SleepSlack::for_length(length))
    }

    /// Returns the waker of a sleep that had not fired.
    #[inline(always)]
    pub(crate) fn remove_sleep(&self, key: Key) -> Option<Waker> {
        self.timers.borrow_mut().remove_sleep(key).map(|sleeper| sleeper.waker)
    }
}

/// Callback timers. The caller's reference keeps the closure alive, so none is dropped in here.
impl State {
    pub(crate) fn timer_duration(&self, delay: Nanos) -> Nanos {
        self.timers.borrow().duration_for(delay)
    }

    pub(crate) fn arm_timer(&self, timer: &TimerRef) {
        self.timers.borrow_mut().arm(timer, self.clock.now());
    }

    pub(crate) fn clear_timer(&self, timer: &TimerRef) {
        self.timers.borrow_mut().clear(timer);
    }

    pub(crate) fn set_timer_ref(&self, timer: &TimerRef, has_ref: bool) {
        self.timers.borrow_mut().set_ref(timer, has_ref);
    }
}

/// Both kinds, as the timers phase sees them.
impl State {
    /// No sleep or timer is due before this time.
    #[inline]
    pub(crate) fn earliest_timer(&self) -> Option<Nanos> {
        self.timers.borrow().earliest()
    }

    /// The number of sleeps and timers that wait.
    pub(crate) fn timer_count(&self) -> usize {
        self.timers.borrow().len()
    }

    pub(in crate::event_loop) fn timers_need_precision(&self) -> bool {
        self.timers.borrow().needs_precision()
    }

    pub(in crate::event_loop) fn begin_timers_phase(&self) {
        self.timers.borrow_mut().begin_phase();
    }

    #[inline]
    pub(in crate::event_loop) fn next_due_timer(&self, now: Nanos, polled_at: Nanos) -> Option<(Due, Nanos)> {
        self.timers.borrow_mut().next_due(now, polled_at)
    }

    /// Returns whether the timer's list goes on.
    pub(in crate::event_loop) fn after_timer_callback(&self, timer: &TimerRef, restart: Nanos, now: Nanos) -> bool {
        self.timers.borrow_mut().after_callback(timer, restart, now)
    }

    #[inline]
    pub(in crate::event_loop) fn end_timer_nesting(&self) {
        self.timers.borrow_mut().end_nesting();
    }

    /// Ends every callback timer. The caller then releases their closures.
    pub(in crate::event_loop) fn take_timers(&self) -> Vec<TimerRef> {
        self.timers.borrow_mut().clear_all()
    }
}
