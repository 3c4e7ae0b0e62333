//! Callbacks that have no handle.

use std::panic::Location;

use super::queue_callback;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::Microtask;
use crate::event_loop::state::{self, QueuedFor};

/// Runs `callback` at the next checkpoint, before microtasks: Node's `process.nextTick`.
///
/// It runs in the phase of the callback that queued it. Ticks drain without limit, so an endless
/// chain of them starves I/O, as it does in Node.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::queue_microtask(|| println!("third"));
///     phaseloop::next_tick(|| println!("second"));
///     println!("first");
/// });
/// ```
#[track_caller]
#[inline]
pub fn next_tick(callback: impl FnOnce() + 'static) {
    let origin = Origin { api: "next_tick", queue: Queue::Tick, site: Location::caller() };
    state::with(origin.api, |state| {
        let callback = state.bind(origin, callback);
        state.push_tick(callback);
    });
}

/// Runs `callback` at the next checkpoint, in one FIFO with promise reactions and woken tasks.
///
/// It runs in the phase of the callback that queued it. Microtasks drain without limit. See
/// [`next_tick`] for an example.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
#[inline]
pub fn queue_microtask(callback: impl FnOnce() + 'static) {
    let origin = Origin { api: "queue_microtask", queue: Queue::Microtask, site: Location::caller() };
    state::with(origin.api, |state| {
        let callback = state.bind(origin, callback);
        state.push_microtask(Microtask::Call(callback));
    });
}

/// Runs `listener` once, the next time that nothing is alive: Node's `process.once('beforeExit')`.
///
/// All listeners run in the before-exit phase, and one checkpoint follows them. If they make the
/// loop alive again, it goes on. `block_on` returns without running them.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::before_exit(|| println!("last"));
///     phaseloop::set_immediate(|| println!("first"));
/// });
/// ```
#[track_caller]
pub fn before_exit(listener: impl FnOnce() + 'static) {
    let site = Location::caller();
    state::with("before_exit", |state| queue_callback(state, QueuedFor::BeforeExit, "before_exit", site, listener));
}
