//! Queues a callback for a phase, or waits for that phase as a future.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::phase_queue::{Action, Item, PhaseQueue, Ticket};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, State};
use crate::event_loop::work::Site;

/// A phase that work can be queued for. Futures wait only for the first three.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Pending,
    Poll,
    Check,
    Close,
    BeforeExit,
}

impl Slot {
    #[inline]
    fn of(self, state: &State) -> (&RefCell<PhaseQueue>, Queue) {
        match self {
            Self::Pending => (&state.pending, Queue::Pending),
            Self::Poll => (&state.completed, Queue::Io),
            Self::Check => (&state.immediates, Queue::Immediate),
            Self::Close => (&state.closing, Queue::Close),
            Self::BeforeExit => (&state.before_exit, Queue::BeforeExit),
        }
    }
}

/// Queues `callback` on behalf of the public function `api`.
#[inline]
pub(crate) fn queue_callback(
    state: &State,
    slot: Slot,
    api: &'static str,
    site: Site,
    callback: impl FnOnce() + 'static,
) -> Ticket {
    let (items, queue) = slot.of(state);
    let action = Action::Call(state.bind(Origin { api, queue, site }, callback));
    items.borrow_mut().push(Item::new(action, true, site, state.clock.created_at()))
}

/// Drops `handle` now, and runs `callback` in the close phase of the current loop.
#[track_caller]
pub(crate) fn close_then<H>(handle: H, callback: impl FnOnce() + 'static) {
    drop(handle);
    let site = std::panic::Location::caller();
    state::with("close_then", |state| queue_callback(state, Slot::Close, "close_then", site, callback));
}

/// Resumes in the next phase of its kind. Dropped early, it costs its task one needless poll.
#[derive(Debug)]
pub(crate) struct PhaseWait {
    slot: Slot,
    site: Site,
    place: Option<(LoopId, Ticket)>,
}

impl PhaseWait {
    #[inline]
    pub(crate) fn new(slot: Slot, site: Site) -> Self {
        Self { slot, site, place: None }
    }
}

impl Future for PhaseWait {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        state::with("a phaseloop future", |state| {
            let (items, _) = self.slot.of(state);
            match self.place {
                Some((owner, ticket)) if owner == state.id => {
                    if items.borrow_mut().waker(ticket).is_none() {
                        return Poll::Ready(());
                    }
                    let mut waker = cx.waker().clone();
                    items.borrow_mut().waker(ticket).into_iter().for_each(|queued| std::mem::swap(queued, &mut waker));
                }
                _ => {
                    let action = Action::Wake(cx.waker().clone());
                    let item = Item::new(action, !state.in_spawned_task.get(), self.site, state.clock.created_at());
                    self.place = Some((state.id, items.borrow_mut().push(item)));
                }
            }
            Poll::Pending
        })
    }
}
