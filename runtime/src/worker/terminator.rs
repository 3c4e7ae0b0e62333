//! Ends a worker from its parent's thread.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::Handle;
use crate::event_loop::state::{self, STOP_GRACE};
use crate::util::sync::Lock;

/// Ends the current worker once the running callback or poll has returned.
pub(crate) fn end_this_loop() {
    state::with("a worker", |state| state.stop());
}

/// Terminates a loop that may not exist yet.
#[derive(Clone, Default)]
pub(super) struct Terminator(Arc<Shared>);

#[derive(Default)]
struct Shared {
    termination: Mutex<Termination>,
    life_changed: Condvar,
}

#[derive(Default)]
struct Termination {
    target: Option<Handle>,
    is_requested: bool,
    /// The loop was still alive when the request reached it.
    stopped_the_loop: bool,
    life: Life,
}

/// How far a worker's thread has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Life {
    #[default]
    Running,
    FinishingWrites,
    /// A hosted tokio may wait here for ever.
    Closing,
    Ended,
}

impl Terminator {
    /// Returns whether the loop is to run.
    pub(super) fn connect(&self, target: Handle) -> bool {
        let mut termination = self.0.termination.locked();
        termination.target = Some(target);
        !termination.is_requested
    }

    pub(super) fn terminate(&self) {
        let mut termination = self.0.termination.locked();
        termination.is_requested = true;
        let Some(target) = termination.target.take() else { return };
        drop(termination);
        let terminator = self.clone();
        // This fails only if the worker has ended already.
        let _ = target.post(move || {
            terminator.0.termination.locked().stopped_the_loop = true;
            end_this_loop();
        });
    }

    pub(super) fn stopped_the_loop(&self) -> bool {
        self.0.termination.locked().stopped_the_loop
    }

    pub(super) fn enter(&self, life: Life) {
        self.0.termination.locked().life = life;
        self.0.life_changed.notify_all();
    }

    /// Blocks until the worker has ended, or `deadline` has passed and it is not finishing writes.
    fn wait(&self, deadline: Instant) {
        let (Shared { termination, life_changed }, time_left) = (&*self.0, deadline - Instant::now());
        let waited = life_changed.wait_timeout_while(termination.locked(), time_left, |it| it.life != Life::Ended);
        let (termination, _) = waited.unwrap_or_else(PoisonError::into_inner);
        drop(life_changed.wait_while(termination, |it| it.life == Life::FinishingWrites));
    }
}

pub(super) struct TerminateOnDrop(pub(super) Terminator);

impl Drop for TerminateOnDrop {
    fn drop(&mut self) {
        self.0.terminate();
        if self.0.0.termination.locked().life == Life::Ended {
            return;
        }
        // After a stop, the process exits as soon as the parent's runtime is gone.
        state::try_with(|parent| {
            if parent.time_to_stop_deadline().is_some() {
                let (terminator, deadline) = (self.0.clone(), Instant::now() + STOP_GRACE);
                parent.wait_after_shutdown(Box::new(move || terminator.wait(deadline)));
            }
        });
    }
}
