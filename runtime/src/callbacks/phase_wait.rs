//! Queues a callback for a phase, or waits for that phase as a future.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::event_loop::observer::Origin;
use crate::event_loop::queues::phase_queue::{Action, ItemId};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, QueuedFor, State};
use crate::event_loop::work::Site;

/// Queues `callback` on behalf of the public function `api`.
#[inline]
pub(crate) fn queue_callback(
    state: &State,
    phase: QueuedFor,
    api: &'static str,
    site: Site,
    callback: impl FnOnce() + 'static,
) -> ItemId {
    let callback = state.bind(Origin { api, queue: phase.queue(), site }, callback);
    state.push_item(phase, Action::Call(callback), true, site)
}

/// Drops `handle` now, and runs `callback` in the close phase of the current loop.
#[track_caller]
pub(crate) fn close_then<H>(handle: H, callback: impl FnOnce() + 'static) {
    drop(handle);
    let site = std::panic::Location::caller();
    state::with("close_then", |state| queue_callback(state, QueuedFor::Close, "close_then", site, callback));
}

/// Resumes in the next phase of its kind. Dropped early, it costs its task one needless poll.
#[derive(Debug)]
pub(crate) struct PhaseWait {
    phase: QueuedFor,
    site: Site,
    item: Option<(LoopId, ItemId)>,
}

impl PhaseWait {
    #[inline]
    pub(crate) fn new(phase: QueuedFor, site: Site) -> Self {
        Self { phase, site, item: None }
    }
}

impl Future for PhaseWait {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        state::with("a phaseloop future", |state| match self.item {
            Some((owner, item)) if owner == state.id() => {
                if state.renew_item_waker(self.phase, item, cx.waker()) {
                    Poll::Pending
                } else {
                    Poll::Ready(())
                }
            }
            _ => {
                let action = Action::Wake(cx.waker().clone());
                let item = state.push_item(self.phase, action, state.waiter_holds_loop(), self.site);
                self.item = Some((state.id(), item));
                Poll::Pending
            }
        })
    }
}
