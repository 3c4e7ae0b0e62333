//! Refuses requests while they queue for too long, after folly's CoDel.
//!
//! The queue is the loop itself: each turn does the work that came in during the last, so a request waits for about
//! one turn. After a burst or a slow handler, turns get shorter again. Only overload keeps them long, and then work
//! is admitted only as fast as time passes, and no more in one turn than fits in the target. That work is estimated
//! and not timed, because a handler may do it in a later turn.

use std::cell::RefCell;
use std::rc::Rc;

use crate::event_loop::clock::{MILLISECOND, Nanos};
use crate::event_loop::state;

/// How long a queue must have stood before anything is refused.
const INTERVAL: Nanos = 100 * MILLISECOND;

/// How many long turns a burst may spread over while it arrives.
const BURST_TURNS: u32 = 3;

/// Timing a turn makes another, so one with nothing to do must never count as busy, however small the target.
const SHORTEST_BUSY_TURN: Nanos = MILLISECOND / 4;

pub(super) struct LoadShedder {
    target: Nanos,
    load: RefCell<Load>,
}

#[derive(Default)]
struct Load {
    /// `None` while the loop is idle or does other things.
    turn: Option<Turn>,
    last_turn_ended: Nanos,
    streak: Option<Streak>,
    cost: RequestCost,
    overloaded_until: Nanos,
    /// When the work that has been admitted under overload should be done.
    booked_until: Nanos,
}

struct Turn {
    began: Nanos,
    first_request_at: Option<Nanos>,
    admitted: u32,
}

/// Turns that are longer than the target, with the loop busy for nine tenths of the time.
struct Streak {
    began: Nanos,
    /// How much idle time would end the streak.
    slack: Nanos,
    /// A turn that is shorter than this shows a queue that drains.
    threshold: Nanos,
    /// How many turns have reached the threshold.
    undrained: u32,
    /// One request a turn is no queue, however slow its handler.
    has_queue: bool,
}

impl Streak {
    /// Whether the turn from `began` to `now` is one too many.
    fn is_overload(&self, began: Nanos, now: Nanos, target: Nanos) -> bool {
        self.has_queue
            && self.undrained >= BURST_TURNS
            && began - self.began >= INTERVAL
            && now - began >= self.threshold.max(target)
    }

    fn add_turn(&mut self, length: Nanos, admitted: u32, target: Nanos) {
        self.has_queue |= admitted > 1;
        self.slack = (self.slack + length / 10).min(target.max(INTERVAL / 2));
        if length > target {
            self.undrained = self.undrained.saturating_add((length >= self.threshold).into());
            self.threshold = self.threshold.max(length) / 10 * 9;
        }
    }

    fn after_idling(self, time: Nanos) -> Option<Self> {
        Some(Self { slack: self.slack.checked_sub(time)?, ..self })
    }
}

/// The loop's time for each admitted request, refusals and all, over about the last interval of work.
#[derive(Default)]
struct RequestCost {
    work: f64,
    requests: f64,
}

impl RequestCost {
    fn add(&mut self, work: Nanos, requests: u32) {
        let kept = (INTERVAL as f64 / self.work).min(1.0);
        self.work = self.work * kept + work as f64;
        self.requests = self.requests * kept + f64::from(requests);
    }

    fn mean(&self) -> Nanos {
        (self.work / self.requests.max(1.0)) as Nanos
    }
}

fn now() -> Nanos {
    state::with("http::serve", |state| state.clock().now())
}

impl LoadShedder {
    pub(super) fn new(target: Nanos) -> Rc<Self> {
        Rc::new(Self { target, load: RefCell::default() })
    }

    /// Times the rest of the current turn, in which a handler runs.
    pub(super) fn time_turn(self: &Rc<Self>) {
        let mut load = self.load.borrow_mut();
        if load.turn.is_none() {
            let now = now();
            load.streak = load.streak.take().and_then(|streak| streak.after_idling(now - load.last_turn_ended));
            load.turn = Some(Turn { began: now, first_request_at: None, admitted: 0 });
            drop(load);
            // This also keeps the loop from sleeping, so no sleep is ever timed.
            let shedder = self.clone();
            crate::set_immediate(move || shedder.end_turn());
        }
    }

    fn end_turn(self: &Rc<Self>) {
        let (mut load, now) = (self.load.borrow_mut(), now());
        let Some(Turn { began, admitted, .. }) = load.turn.take() else { return };
        let length = now - began;
        load.last_turn_ended = now;
        load.cost.add(length, admitted);
        if length > self.target {
            let streak = load.streak.get_or_insert(Streak {
                began,
                slack: self.target,
                threshold: 0,
                undrained: 0,
                has_queue: false,
            });
            if streak.is_overload(began, now, self.target) {
                load.overloaded_until = self.overload_end(now);
            }
        }
        load.streak.iter_mut().for_each(|streak| streak.add_turn(length, admitted, self.target));
        drop(load);
        // What keeps a loop this busy may come before the next handler, and must not pass for idle time.
        if length > SHORTEST_BUSY_TURN.max(self.target / 4) {
            self.time_turn();
        }
    }

    /// Refusing shortens the turns, so overload ends only when none has been needed for a while.
    fn overload_end(&self, now: Nanos) -> Nanos {
        now.saturating_add(INTERVAL.max(self.target.saturating_mul(10)))
    }

    /// Decides on a new request, in a turn that is being timed.
    pub(super) fn admits(&self) -> bool {
        let (Load { turn, streak, cost, overloaded_until, booked_until, .. }, now) =
            (&mut *self.load.borrow_mut(), now());
        let Some(turn) = turn else { return true };
        let first_request_at = *turn.first_request_at.get_or_insert(now);
        if now < *overloaded_until
            || streak.as_ref().is_some_and(|streak| streak.is_overload(turn.began, now, self.target))
        {
            let start = first_request_at.max(*booked_until);
            if start - first_request_at > self.target {
                *overloaded_until = self.overload_end(now);
                state::with("http::serve", |state| state.observe(|observer| observer.request_shed()));
                return false;
            }
            *booked_until = start + cost.mean();
        }
        turn.admitted += 1;
        true
    }
}
