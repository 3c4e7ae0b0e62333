//! Callbacks on a token. They need not be `Send`, so their loop keeps them and the token has a number.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::tree::{TokenNode, Waiter};
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::Microtask;
use crate::event_loop::remote::inbox::Message;
use crate::event_loop::remote::{self, LoopId};
use crate::event_loop::state::{self, Extension, State};
use crate::event_loop::work::{Callback, Site, catch, discard};
use crate::util::nesting;
use crate::util::slab::Key;

/// A handle from [`on_cancel`](super::CancellationToken::on_cancel), which has an example. Dropping
/// it removes nothing.
#[derive(Clone, Debug)]
pub struct CancelListener {
    owner: LoopId,
    number: u64,
    place: Option<(Weak<TokenNode>, Key)>,
}

impl CancelListener {
    pub(super) fn new(state: &State, node: &Arc<TokenNode>, site: Site, callback: impl FnOnce() + 'static) -> Self {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let (owner, number) = (state.id(), NUMBERS.fetch_add(1, Ordering::Relaxed));
        let callback = state.bind(Origin { api: "on_cancel", queue: Queue::Microtask, site }, callback);
        let link = ListenerLink { owner, number, site };
        let added = node.add(Waiter::Listener(Box::new(|| link.notify())));
        let place = added.ok().map(|place| (Arc::downgrade(node), place));
        if place.is_none() {
            let link = ListenerLink { owner, number, site };
            state.push_microtask(Microtask::Call(Box::new(|| link.call())));
        }
        let listener = Self { owner, number, place };
        state.extension::<CancelCallbacks>().0.borrow_mut().insert(number, (callback, listener.clone()));
        listener
    }

    /// Drops the callback if it has not run: Node's `removeEventListener`.
    pub fn remove(&self) {
        forget(self.owner, self.number);
        self.leave_token();
    }

    fn leave_token(&self) {
        if let Some((node, place)) = &self.place
            && let Some(node) = node.upgrade()
        {
            node.remove(*place);
        }
    }
}

#[derive(Default)]
struct CancelCallbacks(RefCell<BTreeMap<u64, (Callback, CancelListener)>>);

impl Extension for CancelCallbacks {
    /// A token may outlive any number of loops, and must not collect their listeners.
    fn abandon(&self) {
        for (callback, listener) in self.0.take().into_values() {
            listener.leave_token();
            discard(callback);
        }
    }
}

fn take(state: &State, number: u64) -> Option<Callback> {
    let entry = state.extension::<CancelCallbacks>().0.borrow_mut().remove(&number);
    entry.map(|(callback, _)| callback)
}

fn forget(owner: LoopId, number: u64) {
    state::on_loop(owner, move |state| {
        // The callback may own the last clone of another token, and so on.
        take(state, number).into_iter().for_each(|callback| nesting::run_bounded(|| drop(callback)));
    });
}

/// A token's end of a listener. Dropping it drops the callback.
pub(super) struct ListenerLink {
    owner: LoopId,
    number: u64,
    site: Site,
}

impl ListenerLink {
    pub(super) fn notify(self) {
        if state::with_current_if(self.owner, |_| ()).is_some() {
            // The listener may cancel another token, and so on.
            nesting::run_bounded(|| {
                // As in Node, a listener's panic is the loop's to report, and the other listeners still run.
                if let Err(payload) = catch(|| self.call()) {
                    crate::next_tick(|| std::panic::resume_unwind(payload));
                }
            });
        } else if let Some(shared) = remote::find(self.owner) {
            let site = self.site;
            let _ = shared.inbox.send(Message::Post(Box::new(|| self.call()), site));
        }
    }

    fn call(self) {
        if let Some(callback) = state::with_current_if(self.owner, |state| take(state, self.number)).flatten() {
            // A callback that was made with no task-local values must not see those of the canceller.
            State::with_locals(None, callback);
        }
    }
}

impl Drop for ListenerLink {
    fn drop(&mut self) {
        forget(self.owner, self.number);
    }
}
