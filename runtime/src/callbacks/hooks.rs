//! Code that runs in every turn, like libuv's prepare and check handles, and a way to stop the loop.
//!
//! A checkpoint follows each hook. Hooks neither hold the loop alive nor stop its poll from blocking.
//! To let another loop drive this one, see [`Runtime::run_nowait`](crate::Runtime::run_nowait).
//!
//! ```
//! use phaseloop::hooks;
//!
//! phaseloop::run(|| {
//!     hooks::on_prepare(|| println!("1: about to poll"));
//!     hooks::on_check(|| println!("2: has polled"));
//!     phaseloop::set_immediate(|| println!("3: immediate"));
//! });
//! ```

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::rc::{Rc, Weak};

use crate::event_loop::observer::Origin;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{self, Extension, ExtensionPoint, State, Step};
use crate::event_loop::work::Callback;
use crate::events::{ListenerId, Listeners, Round};

/// Runs `hook` in the prepare phase of every turn, just before the poll: the place to flush what the
/// turn has gathered. The poll's timeout takes account of whatever the hook schedules.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn on_prepare(hook: impl FnMut() + 'static) -> Hook {
    let origin = Origin { api: "hooks::on_prepare", queue: Queue::Hook, site: Location::caller() };
    state::with(origin.api, |state| state.extension::<TurnHooks>().prepare.hooks.add(state, origin, hook))
}

/// Runs `hook` in the check phase of every turn, after the poll's callbacks and before the immediates.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub fn on_check(hook: impl FnMut() + 'static) -> Hook {
    let origin = Origin { api: "hooks::on_check", queue: Queue::Hook, site: Location::caller() };
    state::with(origin.api, |state| state.extension::<TurnHooks>().check.hooks.add(state, origin, hook))
}

/// Makes the call that drives the loop return as soon as the running callback has. All other work,
/// even a microtask, stays queued for the [`Runtime`](crate::Runtime)'s next call. From another
/// thread, [post](crate::Handle::post) this function.
///
/// # Panics
///
/// Outside a runtime. A `block_on` that is stopped before its future has ended panics too, having
/// no value to return.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_interval(std::time::Duration::from_millis(1), phaseloop::hooks::stop);
/// });
/// ```
#[track_caller]
pub fn stop() {
    state::with("hooks::stop", |state| state.stop());
}

/// A handle to a hook of a turn or of a [frame](crate::frames). Dropping it removes nothing.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::hooks::on_check(|| unreachable!()).remove();
///     phaseloop::set_immediate(|| ());
/// });
/// ```
#[derive(Clone)]
pub struct Hook {
    list: Weak<Listeners<()>>,
    id: ListenerId,
}

impl Hook {
    /// Drops the hook. It does not run again, even if its phase has begun.
    pub fn remove(&self) {
        if let Some(list) = self.list.upgrade() {
            list.remove(self.id);
        }
    }
}

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hook").finish_non_exhaustive()
    }
}

/// The hooks of one place in the loop, and how far the loop has come through them.
#[derive(Default)]
pub(crate) struct HookList {
    hooks: Rc<Listeners<()>>,
    round: RefCell<Round>,
}

impl HookList {
    pub(crate) fn add(&self, state: &State, origin: Origin, hook: impl FnMut() + 'static) -> Hook {
        // Only the loop calls a hook, so it is never called while it runs.
        let (id, context, hook) = (ListenerId::next(), state.capture(origin), RefCell::new(hook));
        self.hooks.add(id, move |()| match &context {
            Some(context) => {
                context.note_queued();
                context.run(&mut *hook.borrow_mut());
            }
            None => hook.borrow_mut()(),
        });
        Hook { list: Rc::downgrade(&self.hooks), id }
    }

    pub(crate) fn begin_round(&self) {
        self.round.replace(self.hooks.round());
    }

    pub(crate) fn next_call(&self) -> Option<Callback> {
        let hook = self.hooks.next_in(&mut self.round.borrow_mut())?;
        Some(Box::new(move || hook(&())))
    }

    pub(crate) fn clear(&self) {
        self.hooks.clear();
    }
}

#[derive(Default)]
struct EveryTurn {
    hooks: HookList,
    last_turn: Cell<u64>,
}

#[derive(Default)]
struct TurnHooks {
    prepare: EveryTurn,
    check: EveryTurn,
}

impl Extension for TurnHooks {
    fn next_step(&self, state: &State, point: ExtensionPoint) -> Option<Step> {
        let (EveryTurn { hooks, last_turn }, phase) = match point {
            ExtensionPoint::Prepare => (&self.prepare, Phase::Prepare),
            ExtensionPoint::Check => (&self.check, Phase::Check),
            ExtensionPoint::Input | ExtensionPoint::End => return None,
        };
        if last_turn.replace(state.turn()) != state.turn() {
            hooks.begin_round();
        }
        Some(Step { phase, queue: Queue::Hook, callback: hooks.next_call()? })
    }

    fn abandon(&self) {
        self.prepare.hooks.clear();
        self.check.hooks.clear();
    }
}
