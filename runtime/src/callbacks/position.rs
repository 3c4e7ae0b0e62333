//! Where in the loop the running code is.

use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state;

/// Returns the phase that the loop is in. See [`Phase`] for an example.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn current_phase() -> Phase {
    state::with("current_phase", |state| state.phase())
}

/// Returns the queue that the running code came from. See [`Queue`] for an example.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn current_queue() -> Queue {
    state::with("current_queue", |state| state.queue())
}

/// Returns how many turns this loop has begun.
///
/// The main script, and the timers that run before the first turn, see zero.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| assert_eq!(phaseloop::current_turn(), 1));
/// });
/// ```
#[track_caller]
pub fn current_turn() -> u64 {
    state::with("current_turn", |state| state.turn())
}
