//! Everything that waits for a time: sleeps, and Node's lists of timers, in one wheel.

mod callback;
mod lists;
mod wheel;

use std::collections::VecDeque;
use std::task::Waker;

pub(crate) use callback::{CallbackTimer, Once, Repeat, TimerFn, TimerRef};
use lists::{Member, TimerList};
use wheel::{Slack, Wheel};

use crate::event_loop::clock::{CreatedAt, MILLISECOND, NEVER, Nanos};
use crate::event_loop::work::{Hold, HoldDetail, Site};
use crate::util::list::ListNodes;
use crate::util::shrink::Shrink;
use crate::util::slab::Key;

pub(crate) struct Sleeper {
    pub(crate) waker: Waker,
    pub(crate) site: Site,
    pub(crate) created_at: CreatedAt,
    pub(crate) slack: SleepSlack,
    pub(crate) holds_loop: bool,
    /// It fires only once the loop has polled at or after its deadline. That lets data which came
    /// in time win against a timeout, however long the loop was blocked.
    pub(crate) after_poll: bool,
}

/// How late a sleep may fire so that it can share a wake-up: 1% of its length, and at most a millisecond.
#[derive(Clone, Copy)]
pub(crate) struct SleepSlack(u16);

impl SleepSlack {
    /// In these, a millisecond fits in what would otherwise be a sleeper's padding.
    const STEP: Nanos = 16;

    #[inline(always)]
    pub(crate) fn for_length(length: Nanos) -> Self {
        Self(((length / 100).min(MILLISECOND) / Self::STEP) as u16)
    }
}

enum TimerEntry {
    Sleep(Sleeper),
    List(TimerList),
}

impl Slack for TimerEntry {
    #[inline(always)]
    fn slack(&self) -> Nanos {
        match self {
            Self::Sleep(sleeper) => Nanos::from(sleeper.slack.0) * SleepSlack::STEP,
            Self::List(_) => 0,
        }
    }
}

pub(crate) enum Due {
    Sleep(Waker, Site),
    Timer(TimerRef),
}

#[derive(Default)]
pub(crate) struct Timers {
    wheel: Wheel<TimerEntry>,
    members: ListNodes<Member>,
    list_by_duration: foldhash::HashMap<Nanos, Key>,
    by_deadline: bool,
    /// The list that the timers phase is working through, and the timer that it will fire next.
    running: Option<Key>,
    picked: Option<TimerRef>,
    /// The list item that the timer whose callback is running had, and when that timer was made.
    firing: Option<(Key, CreatedAt)>,
    /// The nesting level of the timer that is running, or zero.
    nesting: u8,
    /// Sleeps that are due, but wait for the next timers phase.
    postponed: VecDeque<(Key, Nanos)>,
    sleepers: usize,
    holding: usize,
}

impl Timers {
    pub(crate) fn new(by_deadline: bool) -> Self {
        Self { by_deadline, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn add_sleep(&mut self, deadline: Nanos, sleeper: Sleeper) -> Key {
        self.sleepers += 1;
        self.holding += usize::from(sleeper.holds_loop);
        self.wheel.insert(deadline, TimerEntry::Sleep(sleeper))
    }

    /// Adds a sleep whose deadline has passed. It waits for the next timers phase: a task that makes
    /// one each time that it wakes would otherwise never let this one end.
    pub(crate) fn add_overdue_sleep(&mut self, deadline: Nanos, sleeper: Sleeper) -> Key {
        let key = self.add_sleep(NEVER, sleeper);
        self.postponed.push_back((key, deadline));
        key
    }

    /// A sleep that has not fired.
    #[inline]
    pub(crate) fn sleeper(&mut self, key: Key) -> Option<&mut Sleeper> {
        match self.wheel.get_mut(key)? {
            TimerEntry::Sleep(sleeper) => Some(sleeper),
            TimerEntry::List(_) => None,
        }
    }

    /// Gives a sleep a new deadline. Returns whether it was still waiting.
    pub(crate) fn move_sleep(&mut self, key: Key, deadline: Nanos, slack: SleepSlack) -> bool {
        let Some(sleeper) = self.sleeper(key) else { return false };
        sleeper.slack = slack;
        self.wheel.reschedule(key, deadline);
        true
    }

    /// Gives a sleep a new waiter, and returns the waker that is not needed any more.
    pub(crate) fn replace_sleep_waker(&mut self, key: Key, waker: Waker, holds_loop: bool) -> Waker {
        let Some(sleeper) = self.sleeper(key) else { return waker };
        let held = std::mem::replace(&mut sleeper.holds_loop, holds_loop);
        let displaced = std::mem::replace(&mut sleeper.waker, waker);
        self.holding = self.holding + usize::from(holds_loop) - usize::from(held);
        displaced
    }

    #[inline(always)]
    pub(crate) fn remove_sleep(&mut self, key: Key) -> Option<Sleeper> {
        let TimerEntry::Sleep(sleeper) = self.wheel.remove(key)? else { unreachable!("the key is a sleep's") };
        self.sleepers -= 1;
        self.holding -= usize::from(sleeper.holds_loop);
        Some(sleeper)
    }

    /// Nothing is due before this time.
    #[inline]
    pub(crate) fn earliest(&self) -> Option<Nanos> {
        if self.has_overdue() { Some(0) } else { self.wheel.earliest() }
    }

    /// A wait may last until this time: no timer is then late, and no sleep later than its slack.
    pub(crate) fn wake_by(&self) -> Option<Nanos> {
        if self.has_overdue() { Some(0) } else { self.wheel.wake_by() }
    }

    #[inline]
    fn has_overdue(&self) -> bool {
        self.running.is_some() || !self.postponed.is_empty()
    }

    /// Whether a deadline may lie between two milliseconds.
    pub(crate) fn needs_precision(&self) -> bool {
        self.sleepers > 0 || self.by_deadline
    }

    pub(crate) fn begin_phase(&mut self) {
        // A stop can leave a pick behind. The timer's list holds it too, so no closure is dropped here.
        self.picked.take_if(|timer| timer.armed.get());
        for (key, deadline) in self.postponed.drain(..) {
            self.wheel.reschedule(key, deadline);
        }
    }

    /// A timer and its checkpoint are over: timers armed from here on are not nested in it.
    #[inline]
    pub(crate) fn end_nesting(&mut self) {
        self.nesting = 0;
    }

    /// The next thing to fire in a phase that read the clock as `now`, with its deadline. After a
    /// timer's callback, call [`Self::after_callback`].
    #[inline]
    pub(crate) fn next_due(&mut self, now: Nanos, polled_at: Nanos) -> Option<(Due, Nanos)> {
        loop {
            if self.running.is_some()
                && let Some((timer, deadline)) = self.take_from_running_list(now)
            {
                return Some((Due::Timer(timer), deadline));
            }
            let (key, deadline) = self.wheel.pop_due(now)?;
            match self.sleeper(key) {
                None => self.running = Some(key),
                Some(sleeper) if sleeper.after_poll && polled_at < deadline => {
                    self.postponed.push_back((key, deadline))
                }
                Some(_) => {
                    return self.remove_sleep(key).map(|sleeper| (Due::Sleep(sleeper.waker, sleeper.site), deadline));
                }
            }
        }
    }

    #[inline]
    pub(crate) fn holds_loop(&self) -> bool {
        self.holding > 0
    }

    /// The number of sleeps and timers that wait.
    pub(crate) fn len(&self) -> usize {
        self.sleepers + self.members.len()
    }

    #[inline]
    pub(crate) fn for_each_container(&mut self, visit: &mut impl FnMut(&mut dyn Shrink)) {
        visit(self.wheel.container());
        visit(self.members.container());
        visit(&mut self.postponed);
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = Hold> {
        let sleeps = self.wheel.iter().filter_map(|(_, deadline, waiting)| match waiting {
            TimerEntry::Sleep(Sleeper { site, created_at, holds_loop: true, .. }) => {
                Some(Hold { kind: "sleep", site, created_at: *created_at, detail: HoldDetail::Deadline(deadline) })
            }
            _ => None,
        });
        self.members.iter().filter_map(|(_, member)| member.hold()).chain(sleeps)
    }
}
