//! Node's timer order: one FIFO list for each duration, and the lists in order of expiry.
//!
//! A list keeps its place in the wheel when timers join or leave it. It moves only when the timers
//! phase finds its head not yet due. So overdue timers do not run in the order of their deadlines,
//! exactly as in Node. In a browser, every timer has a list to itself.

use super::callback::{Repeat, TimerRef};
use super::{TimerEntry, Timers};
use crate::event_loop::clock::{CreatedAt, MILLISECOND, Nanos};
use crate::event_loop::work::{Hold, HoldDetail};
use crate::util::list::LinkedList;
use crate::util::slab::Key;

/// A browser gives timers that nest deeper than this a delay of at least `NESTED_MINIMUM`.
const FREE_NESTING: u8 = 6;
const NESTED_MINIMUM: Nanos = 4 * MILLISECOND;

pub(super) struct TimerList {
    members: LinkedList,
    duration: Nanos,
}

pub(super) struct Member {
    timer: TimerRef,
    list: Key,
    deadline: Nanos,
    created_at: CreatedAt,
}

impl Member {
    pub(super) fn hold(&self) -> Option<Hold> {
        self.timer.has_ref().then(|| Hold {
            kind: if self.timer.repeats() { "interval" } else { "timeout" },
            site: self.timer.site,
            created_at: self.created_at,
            detail: HoldDetail::Deadline(self.deadline),
        })
    }
}

impl Timers {
    /// The duration that a timer gets for a delay: whole milliseconds, and in Node at least one.
    pub(crate) fn duration_for(&self, delay: Nanos) -> Nanos {
        let whole = if delay == Nanos::MAX { delay } else { delay - delay % MILLISECOND };
        if self.by_deadline { whole } else { whole.max(MILLISECOND) }
    }

    /// Starts `timer` at `now`, or starts it again, at the tail of its list.
    pub(crate) fn arm(&mut self, timer: &TimerRef, now: Nanos) {
        if timer.ended.get() {
            return;
        }
        let created_at = self.leave_list(timer).map_or(CreatedAt::at(now), |member| member.created_at);
        self.join_list(timer, now, created_at);
    }

    /// Ends `timer`. The caller then releases its closure.
    pub(crate) fn clear(&mut self, timer: &TimerRef) {
        let waited_or_runs = self.leave_list(timer).is_some() || self.running_timer_is(timer);
        timer.ended.set(true);
        // Node drops the list that a ref'd timer leaves empty, and keeps that of an unref'd one.
        if waited_or_runs
            && timer.has_ref()
            && let Some(&list) = self.list_by_duration.get(&timer.duration)
        {
            self.drop_list_if_empty(list);
        }
    }

    pub(crate) fn set_ref(&mut self, timer: &TimerRef, has_ref: bool) {
        let had_ref = timer.has_ref.replace(has_ref);
        if timer.armed.get() {
            self.holding = self.holding + usize::from(has_ref) - usize::from(had_ref);
        }
    }

    /// Re-arms an interval from `restart`, the reading taken before its callback, and moves the
    /// running list on. Node does both before the checkpoint. Returns whether the list goes on.
    pub(crate) fn after_callback(&mut self, timer: &TimerRef, restart: Nanos, now: Nanos) -> bool {
        let created_at = self.firing.take().map_or(CreatedAt::at(now), |(_, created_at)| created_at);
        if timer.repeats() && !timer.ended.get() {
            self.leave_list(timer);
            self.join_list(timer, restart, created_at);
        }
        self.picked = self.due_head(now);
        self.picked.is_some()
    }

    /// Ends every timer. The caller then releases their closures.
    pub(crate) fn clear_all(&mut self) -> Vec<TimerRef> {
        let mut timers: Vec<_> = self.members.iter().map(|(_, member)| member.timer.clone()).collect();
        timers.extend(self.picked.take());
        timers.iter().for_each(|timer| self.clear(timer));
        timers
    }

    pub(super) fn take_from_running_list(&mut self, now: Nanos) -> Option<(TimerRef, Nanos)> {
        // A timer that was picked before the checkpoint fires even if the checkpoint refreshed it.
        let timer = self.picked.take().filter(|timer| timer.armed.get()).or_else(|| self.due_head(now))?;
        let member = self.leave_list(&timer)?;
        timer.ended.set(timer.repeat == Repeat::Never);
        self.nesting = timer.nesting.get();
        self.firing = Some((timer.member.get(), member.created_at));
        Some((timer, member.deadline))
    }

    /// The head of the running list if it is due. Otherwise the list stops running: it goes back
    /// into the wheel, or is dropped.
    fn due_head(&mut self, now: Nanos) -> Option<TimerRef> {
        let key = self.running.take()?;
        let members = self.list(key)?.members;
        match self.members.front(members) {
            Some((_, head)) if head.deadline <= now => {
                self.running = Some(key);
                return Some(head.timer.clone());
            }
            Some((_, head)) => self.wheel.reschedule(key, head.deadline),
            None => self.drop_list_if_empty(key),
        }
        None
    }

    fn running_timer_is(&self, timer: &TimerRef) -> bool {
        self.firing.is_some_and(|(member, _)| member == timer.member.get())
    }

    fn join_list(&mut self, timer: &TimerRef, now: Nanos, created_at: CreatedAt) {
        let duration = timer.duration;
        let new_list = || TimerEntry::List(TimerList { members: LinkedList::EMPTY, duration });
        let (deadline, list) = if self.by_deadline {
            timer.nesting.set(self.nesting.saturating_add(1));
            let least = if self.nesting >= FREE_NESTING { NESTED_MINIMUM } else { 0 };
            let deadline = now.saturating_add(duration.max(least));
            (deadline, self.wheel.insert(deadline, new_list()))
        } else {
            let deadline = (now - now % MILLISECOND).saturating_add(duration);
            let list = self.list_by_duration.entry(duration);
            (deadline, *list.or_insert_with(|| self.wheel.insert(deadline, new_list())))
        };
        let member = self.members.insert(Member { timer: timer.clone(), list, deadline, created_at });
        if let Some(TimerEntry::List(list)) = self.wheel.get_mut(list) {
            self.members.push_back(&mut list.members, member);
        }
        timer.member.set(member);
        timer.armed.set(true);
        self.holding += usize::from(timer.has_ref());
    }

    fn leave_list(&mut self, timer: &TimerRef) -> Option<Member> {
        if !timer.armed.replace(false) {
            return None;
        }
        let key = timer.member.get();
        let list = self.members.get(key)?.list;
        if let Some(TimerEntry::List(list)) = self.wheel.get_mut(list) {
            self.members.unlink(&mut list.members, key);
        }
        if self.by_deadline {
            self.drop_list_if_empty(list);
        }
        self.holding -= usize::from(timer.has_ref());
        self.members.remove(key)
    }

    fn drop_list_if_empty(&mut self, key: Key) {
        if let Some(&mut TimerList { members, duration }) = self.list(key)
            && members.is_empty()
        {
            self.wheel.remove(key);
            self.list_by_duration.remove(&duration);
        }
    }

    fn list(&mut self, key: Key) -> Option<&mut TimerList> {
        match self.wheel.get_mut(key)? {
            TimerEntry::List(list) => Some(list),
            TimerEntry::Sleep(_) => None,
        }
    }
}
