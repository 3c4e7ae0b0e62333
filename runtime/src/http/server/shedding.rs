//! Refuses requests while they queue for too long, after folly's CoDel.
//!
//! The queue is the loop itself. A request that is seen in this turn came after the poll of the last one, so it
//! has waited for at most the last turn and what has passed of this one. That is twice the usual wait.
//!
//! Each turn does the work that came in during the last. So after a burst or a slow handler, turns get shorter
//! again, and only overload keeps them long or makes them longer.

use std::cell::RefCell;
use std::rc::Rc;

use crate::event_loop::clock::{MILLISECOND, Nanos};
use crate::event_loop::state;

/// How long a queue must have stood before anything is refused.
const INTERVAL: Nanos = 100 * MILLISECOND;

/// How many long turns a burst may spread over while it arrives.
const BURST_TURNS: u32 = 3;

/// The most that a refusal is taken to cost. Any more time between two of them was other work.
const REFUSAL_COST: Nanos = MILLISECOND / 20;

pub(super) struct LoadShedder {
    target: Nanos,
    load: RefCell<Load>,
}

#[derive(Default)]
struct Load {
    /// `None` while the loop is at ease, when turns are not timed.
    turn: Option<Turn>,
    /// The length of the last turn, without its refusals.
    last_work: Nanos,
    streak: Streak,
    overloaded_until: Nanos,
}

struct Turn {
    began: Nanos,
    last_request_at: Option<Nanos>,
    /// Refusing more cannot shorten this time, so it does not count as delay.
    refusing: Nanos,
}

/// Turns that are longer than the target, one soon after the other.
#[derive(Default)]
struct Streak {
    began: Nanos,
    ended: Nanos,
    /// A turn that is shorter than this shows a queue that drains.
    threshold: Nanos,
    /// How many turns have reached the threshold.
    undrained: u32,
}

impl Streak {
    /// Whether the turn from `began` to `now` is one too many.
    fn is_overload(&self, began: Nanos, now: Nanos, target: Nanos) -> bool {
        began - self.ended <= target
            && self.undrained >= BURST_TURNS
            && began - self.began >= INTERVAL
            && now - began >= self.threshold.max(target)
    }

    fn add(&mut self, began: Nanos, now: Nanos, target: Nanos) {
        if self.undrained == 0 || began - self.ended > target {
            *self = Self { began, ..Self::default() };
        }
        self.undrained = self.undrained.saturating_add((now - began >= self.threshold).into());
        (self.ended, self.threshold) = (now, self.threshold.max(now - began) / 10 * 9);
    }
}

fn now() -> Nanos {
    state::with("http::serve", |state| state.clock().now())
}

impl LoadShedder {
    pub(super) fn new(target: Nanos) -> Rc<Self> {
        Rc::new(Self { target, load: RefCell::default() })
    }

    /// Times the current turn, in which a handler runs.
    pub(super) fn time_turn(self: &Rc<Self>) {
        if self.load.borrow().turn.is_none() {
            self.load.borrow_mut().turn = Some(Turn { began: now(), last_request_at: None, refusing: 0 });
            // This also keeps the loop from sleeping, so no sleep is ever timed.
            let shedder = self.clone();
            crate::set_immediate(move || shedder.end_turn());
        }
    }

    fn end_turn(self: &Rc<Self>) {
        let (mut load, now) = (self.load.borrow_mut(), now());
        let Some(Turn { began, refusing, .. }) = load.turn.take() else { return };
        if now - began > self.target {
            if load.streak.is_overload(began, now, self.target) {
                load.overloaded_until = self.overload_end(now);
            }
            load.streak.add(began, now, self.target);
        }
        let is_busy = now - began > self.target / 4;
        load.last_work = if is_busy { now - began - refusing } else { 0 };
        drop(load);
        if is_busy {
            self.time_turn();
        }
    }

    /// Refusing shortens the turns, so overload ends only when none has been needed for a while.
    fn overload_end(&self, now: Nanos) -> Nanos {
        now.saturating_add(INTERVAL.max(self.target.saturating_mul(10)))
    }

    /// Decides on a new request. The first of each turn is always served, so some work gets done whatever else
    /// keeps the loop busy.
    pub(super) fn admits(&self) -> bool {
        let (Load { turn, last_work, streak, overloaded_until }, now) = (&mut *self.load.borrow_mut(), now());
        let Some(turn) = turn else { return true };
        let Some(last_request_at) = turn.last_request_at.replace(now) else { return true };
        let longest_wait = *last_work + (now - turn.began - turn.refusing);
        if longest_wait / 2 <= self.target
            || now >= *overloaded_until && !streak.is_overload(turn.began, now, self.target)
        {
            return true;
        }
        *overloaded_until = self.overload_end(now);
        turn.refusing += REFUSAL_COST.min(now - last_request_at);
        state::with("http::serve", |state| state.observe(|observer| observer.request_shed()));
        false
    }
}
