//! The events that wait for the loop to deliver them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Listeners, Round};
use crate::event_loop::clock::{CreatedAt, Nanos};
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{AsyncContext, Extension, ExtensionPoint, State, Step};
use crate::event_loop::work::{Callback, Hold, HoldDetail, Site, discard};

const PHASE: Phase = Phase::Pending;

/// An event of any type, on its way through its listeners.
trait AnyEvent {
    fn next_call(self: Rc<Self>) -> Option<Callback>;
}

struct DispatchedEvent<T> {
    value: T,
    listeners: Rc<Listeners<T>>,
    round: RefCell<Option<Round>>,
    context: Option<Box<AsyncContext>>,
}

impl<T: 'static> AnyEvent for DispatchedEvent<T> {
    fn next_call(self: Rc<Self>) -> Option<Callback> {
        let listener = self.listeners.next_in(self.round.borrow_mut().get_or_insert_with(|| self.listeners.round()))?;
        Some(Box::new(move || match &self.context {
            Some(context) => context.run(|| listener(&self.value)),
            None => listener(&self.value),
        }))
    }
}

struct QueuedEvent {
    event: Rc<dyn AnyEvent>,
    /// A listener dispatched it. It waits for the next batch, so that a chain starves nothing.
    held_back: bool,
    site: Site,
    created_at: CreatedAt,
}

#[derive(Default)]
pub(super) struct InputQueue {
    queue: RefCell<VecDeque<QueuedEvent>>,
    delivering: Cell<bool>,
}

impl InputQueue {
    pub(super) fn push<T: 'static>(&self, state: &State, listeners: Rc<Listeners<T>>, value: T, site: Site) {
        let context = state.capture(Origin { api: "dispatch", queue: Queue::Input, site });
        context.iter().for_each(|context| context.note_queued());
        self.queue.borrow_mut().push_back(QueuedEvent {
            event: Rc::new(DispatchedEvent { value, listeners, round: RefCell::new(None), context }),
            // A stop can end a batch without clearing `delivering`, hence the second test.
            held_back: self.delivering.get() && state.phase() == PHASE,
            site,
            created_at: state.clock().created_at(),
        });
    }
}

impl Extension for InputQueue {
    fn next_step(&self, _: &State, point: ExtensionPoint) -> Option<Step> {
        if point != ExtensionPoint::Input {
            return None;
        }
        let mut queue = self.queue.borrow_mut();
        let first = queue.front().filter(|first| !first.held_back);
        self.delivering.set(first.is_some());
        let Some(first) = first else {
            queue.iter_mut().for_each(|queued| queued.held_back = false);
            return None;
        };
        let callback = first.event.clone().next_call().unwrap_or_else(|| {
            // The event's destructor is user code, so dropping it is a step too.
            let delivered = queue.pop_front();
            Box::new(move || drop(delivered))
        });
        Some(Step { phase: PHASE, queue: Queue::Input, callback })
    }

    fn deadline(&self, _: &State) -> Option<Nanos> {
        self.holds_loop().then_some(0)
    }

    fn holds_loop(&self) -> bool {
        !self.queue.borrow().is_empty()
    }

    fn holds(&self) -> Vec<Hold> {
        let hold =
            |&QueuedEvent { site, created_at, .. }| Hold { kind: "event", site, created_at, detail: HoldDetail::None };
        self.queue.borrow().iter().map(hold).collect()
    }

    fn abandon(&self) {
        self.queue.take().into_iter().for_each(discard);
    }
}
