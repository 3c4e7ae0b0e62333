//! One loop's parts, and how code on its thread finds them.
//!
//! Invariant: no part is borrowed while user code runs, which includes cloning, waking or dropping
//! a waker and dropping a closure. Whatever a part gives up is dropped after its borrow has ended.

mod ambient;
mod current;
mod extension;
mod liveness;
mod wake;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use ambient::{AsyncContext, LocalValues};
pub(crate) use current::{
    enter, is_inside_runtime, on_loop, try_with, with, with_current_if, with_owned, wrong_runtime,
};
pub(crate) use extension::{Extension, Point, Step};
pub(crate) use wake::{WakeCause, wake_from_callback};

use crate::event_loop::clock::{Clock, Nanos};
use crate::event_loop::executor::Tasks;
use crate::event_loop::executor::budget::Fuel;
use crate::event_loop::observer::Observer;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::pool::{Pool, PoolLimits};
use crate::event_loop::profile::{Policy, Profile};
use crate::event_loop::queues::phase_queue::PhaseQueue;
use crate::event_loop::queues::{Microtasks, Rejection, UnhandledRejection};
use crate::event_loop::reactor::Reactor;
use crate::event_loop::remote::inbox::{Inbox, Message};
use crate::event_loop::remote::{self, LoopId, Remote};
use crate::event_loop::timers::Timers;
use crate::event_loop::work::{Callback, Payload};
use crate::util::recycler::Recycler;
use crate::util::ring::Ring;
use crate::util::slab::Key;

/// What a builder decides.
pub(crate) struct Settings {
    pub(crate) profile: Profile,
    pub(crate) virtual_time: bool,
    pub(crate) pool: PoolLimits,
    pub(crate) on_panic: Option<Box<dyn Fn(Payload)>>,
    pub(crate) on_rejection: Option<Box<dyn Fn(UnhandledRejection)>>,
}

pub(crate) struct State {
    pub(crate) id: LoopId,
    pub(crate) shared: Arc<Remote>,
    pub(crate) settings: Settings,
    pub(crate) policy: Policy,
    pub(crate) clock: Clock,
    pub(crate) fuel: Fuel,
    pub(crate) observer: Option<Rc<dyn Observer>>,
    /// The observer, if it follows every callback and poll.
    follower: Option<Rc<dyn Observer>>,

    pub(crate) ticks: RefCell<Ring<Callback>>,
    pub(crate) microtasks: RefCell<Microtasks>,
    /// Promises that were rejected with no handler during this checkpoint.
    pub(crate) rejections: RefCell<Vec<Rejection>>,
    pub(crate) deferred: RefCell<VecDeque<Key>>,
    pub(crate) pending: RefCell<PhaseQueue>,
    /// Results that needed no pool, and report in the poll phase as if they had.
    pub(crate) completed: RefCell<PhaseQueue>,
    pub(crate) immediates: RefCell<PhaseQueue>,
    pub(crate) closing: RefCell<PhaseQueue>,
    /// The close phase's snapshot, which it runs from the back.
    pub(crate) closing_now: RefCell<Vec<Callback>>,
    pub(crate) before_exit: RefCell<PhaseQueue>,
    /// Mail that has been taken from the inbox, and not yet delivered.
    pub(crate) mail: RefCell<VecDeque<Message>>,

    pub(crate) timers: RefCell<Timers>,
    pub(crate) reactor: RefCell<Reactor>,
    pub(crate) tasks: RefCell<Tasks>,
    pub(crate) recycler: Recycler,
    pub(crate) pool: RefCell<Pool>,
    extensions: RefCell<Vec<Rc<dyn Extension>>>,

    pub(crate) turn: Cell<u64>,
    pub(crate) phase: Cell<Phase>,
    pub(crate) queue: Cell<Queue>,
    /// Everything that happened before this time has been seen by a poll.
    pub(crate) polled_at: Cell<Nanos>,
    /// A spawned task is being polled. What it waits for does not hold the loop: the task does.
    pub(crate) in_spawned_task: Cell<bool>,
    pub(crate) wake_cause: Cell<WakeCause>,
    pub(crate) locals: RefCell<Option<LocalValues>>,
    /// A panic cut a checkpoint short, or skipped it.
    pub(crate) checkpoint_owed: Cell<bool>,
    /// The call that drives the loop is to return as soon as the running callback has.
    pub(crate) stopping: Cell<bool>,
    /// How many calls in a row have returned in the middle of a turn.
    pub(crate) turns_cut_short: Cell<u32>,
    /// A panic that no hook took.
    pub(crate) failure: RefCell<Option<Payload>>,
}

impl State {
    pub(crate) fn new(settings: Settings, observer: Option<Rc<dyn Observer>>) -> io::Result<Rc<Self>> {
        let (reactor, doorbell) = Reactor::new()?;
        let shared = remote::register(Inbox::new(doorbell), reactor.registry().try_clone()?)?;
        let policy = settings.profile.policy();
        let state = Rc::new(Self {
            id: shared.id,
            shared,
            policy,
            clock: Clock::new(settings.virtual_time),
            fuel: Fuel::default(),
            follower: observer.clone().filter(|observer| observer.follows_work()),
            observer,
            ticks: RefCell::default(),
            microtasks: RefCell::default(),
            rejections: RefCell::default(),
            deferred: RefCell::default(),
            pending: RefCell::default(),
            completed: RefCell::default(),
            immediates: RefCell::default(),
            closing: RefCell::default(),
            closing_now: RefCell::default(),
            before_exit: RefCell::default(),
            mail: RefCell::default(),
            timers: RefCell::new(Timers::new(policy.timers_by_deadline)),
            reactor: RefCell::new(reactor),
            tasks: RefCell::default(),
            recycler: Recycler::default(),
            pool: RefCell::new(Pool::new(settings.pool)),
            extensions: RefCell::default(),
            turn: Cell::new(0),
            phase: Cell::new(Phase::Main),
            queue: Cell::new(Queue::Script),
            polled_at: Cell::new(0),
            in_spawned_task: Cell::new(false),
            wake_cause: Cell::new(WakeCause::UserCode),
            locals: RefCell::new(None),
            checkpoint_owed: Cell::new(false),
            stopping: Cell::new(false),
            turns_cut_short: Cell::new(0),
            failure: RefCell::new(None),
            settings,
        });
        current::adopt(&state);
        Ok(state)
    }

    /// Tells the observer something, if there is one.
    #[inline(always)]
    pub(crate) fn observe(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observer {
            rarely(&**observer, tell);
        }
    }

    /// Tells the observer of a callback or a poll, if it follows those.
    #[inline(always)]
    pub(crate) fn observe_work(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(follower) = &self.follower {
            rarely(&**follower, tell);
        }
    }
}

#[cold]
#[inline(never)]
fn rarely(observer: &dyn Observer, tell: impl FnOnce(&dyn Observer)) {
    tell(observer);
}

impl Drop for State {
    fn drop(&mut self) {
        remote::deregister(self.id);
        current::forget_dropped();
    }
}
