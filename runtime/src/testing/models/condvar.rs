//! loom's `Condvar`, with waits that can time out.

use std::cell::Cell;
use std::sync::LockResult;
use std::time::Duration;

use loom::sync::MutexGuard;

thread_local! {
    /// How many waits of this execution are still to time out. Loom runs it all on one OS thread.
    pub(super) static TIMEOUTS: Cell<u32> = const { Cell::new(0) };
}

pub(crate) struct Condvar(loom::sync::Condvar);

pub(crate) struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    pub(crate) fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    pub(crate) fn new() -> Self {
        Self(loom::sync::Condvar::new())
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    /// A wait that times out does so either at once, or just as it is notified.
    pub(crate) fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let left = TIMEOUTS.replace(TIMEOUTS.get().saturating_sub(1));
        let guard = if left == 1 { guard } else { self.0.wait(guard).unwrap() };
        Ok((guard, WaitTimeoutResult(left > 0)))
    }
}
