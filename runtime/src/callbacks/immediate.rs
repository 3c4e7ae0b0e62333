//! Callbacks for the check phase.

use std::marker::PhantomData;
use std::panic::Location;

use super::queue_callback;
use crate::event_loop::queues::phase_queue::ItemId;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, QueuedFor, State};

/// Runs `callback` in the next check phase: Node's `setImmediate`.
///
/// An immediate that is set during a check phase waits for the next turn.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| println!("runs"));
///     phaseloop::set_immediate(|| unreachable!()).clear();
/// });
/// ```
#[track_caller]
#[inline]
pub fn set_immediate(callback: impl FnOnce() + 'static) -> Immediate {
    let site = Location::caller();
    state::with("set_immediate", |state| Immediate {
        owner: state.id(),
        item_id: queue_callback(state, QueuedFor::Check, "set_immediate", site, callback),
        on_its_thread: PhantomData,
    })
}

/// A handle from [`set_immediate`], which has an example. Dropping it cancels nothing.
#[derive(Clone, Debug)]
pub struct Immediate {
    owner: LoopId,
    item_id: ItemId,
    on_its_thread: PhantomData<*const ()>,
}

impl Immediate {
    /// Drops the callback if it has not run, even if its check phase has begun.
    pub fn clear(&self) {
        self.with_loop(|state| state.cancel_item(QueuedFor::Check, self.item_id));
    }

    /// Lets the immediate hold the loop alive, as it does at first.
    pub fn ref_(&self) {
        self.with_loop(|state| state.set_item_ref(QueuedFor::Check, self.item_id, true));
    }

    /// Stops the immediate from holding the loop alive, and from keeping the poll awake.
    ///
    /// It still runs in any check phase that happens.
    pub fn unref(&self) {
        self.with_loop(|state| state.set_item_ref(QueuedFor::Check, self.item_id, false));
    }

    /// Returns whether the immediate holds the loop alive. As in Node, one that has run or was cleared does not.
    pub fn has_ref(&self) -> bool {
        self.with_loop(|state| state.item_has_ref(QueuedFor::Check, self.item_id)).unwrap_or(false)
    }

    fn with_loop<R>(&self, action: impl FnOnce(&State) -> R) -> Option<R> {
        state::with_owned(self.owner, action).ok()
    }
}
