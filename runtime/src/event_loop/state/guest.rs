//! The seam through which another runtime shares the loop's thread and its wait.

use std::task::{Context, Poll};
use std::time::Duration;

use super::{State, WakeCause, current};
use crate::event_loop::clock::Nanos;

/// A runtime that the loop hosts. Its tasks run in the poll phase, and hold no loop alive.
pub(crate) trait Guest {
    /// Runs `body` where the guest's API can be called.
    fn enter(&self, body: &mut dyn FnMut());

    /// Runs one poll of a task of the loop, with a budget for the guest's resources.
    fn with_budget(&self, state: &State, poll: &mut dyn FnMut());

    /// Pays for an operation of the loop's that one of the guest's tasks makes.
    fn spend_budget(&self, cx: &Context<'_>) -> Poll<()>;

    /// Whether the guest's running task could pay for one.
    fn has_budget(&self) -> bool;

    /// Runs the guest's tasks and sleeps in the loop's place, until the loop's poller has events,
    /// the loop has been used, or `timeout` has passed. Even with no time, some tasks run.
    fn run(&self, state: &State, timeout: Option<Duration>);

    /// The same under virtual time, which passes while both runtimes are idle, up to `deadline`.
    fn run_virtual(&self, state: &State, deadline: Option<Nanos>);

    /// The guest's code is about to use the loop, for the first time in this run.
    fn loop_used(&self, state: &State);

    /// Brings the two clocks together: both real, or both virtual and at the later of their times.
    fn sync_clock(&self, state: &State);

    fn task_count(&self) -> usize;

    /// Drops the guest's tasks, for good, and waits for its blocking jobs: after a stop, until the deadline.
    fn shut_down(&self, state: &State);
}

impl State {
    #[cfg(feature = "tokio")]
    pub(crate) fn host(&self, guest: Box<dyn Guest>) {
        assert!(self.guest.set(guest).is_ok(), "a loop hosts one guest");
    }

    #[inline(always)]
    pub(crate) fn guest(&self) -> Option<&dyn Guest> {
        if cfg!(feature = "tokio") { self.guest.get().map(Box::as_ref) } else { None }
    }

    /// Runs `body` where the guest's API, if there is a guest, can be called.
    pub(crate) fn with_guest_entered(&self, body: impl FnOnce()) {
        let mut body = Some(body);
        let mut call = || body.take().into_iter().for_each(|body| body());
        match self.guest() {
            Some(guest) => guest.enter(&mut call),
            None => call(),
        }
    }

    /// Runs the guest's tasks, in `body`, which must not unwind.
    ///
    /// The loop is hidden meanwhile. Its first use then takes the path that "no current loop" takes,
    /// which tells the guest, so a loop that hosts nothing pays for no test of its own.
    #[cfg_attr(not(feature = "tokio"), expect(dead_code, reason = "only tokio is hosted"))]
    pub(crate) fn in_guest<R>(&self, body: impl FnOnce() -> R) -> R {
        let executor = &self.executor;
        let outer = (
            executor.budget.begin_guest(),
            executor.in_spawned_task.replace(true),
            executor.wake_cause.replace(WakeCause::Event),
        );
        executor.in_guest.set(true);
        let result = current::hide(body);
        executor.in_guest.set(false);
        executor.budget.end_poll(outer.0);
        executor.in_spawned_task.set(outer.1);
        executor.wake_cause.set(outer.2);
        result
    }
}
