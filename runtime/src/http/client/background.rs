//! Tasks that outlive the request which happened to start them.

use crate::event_loop::state::State;
use crate::task::{JoinHandle, spawn_named};

/// The task neither holds the loop alive nor keeps the request's task-local values and tracing span.
pub(super) fn spawn<T: 'static>(name: &'static str, future: impl Future<Output = T> + 'static) -> JoinHandle<T> {
    #[cfg(feature = "tracing")]
    let _no_span =
        tracing::dispatcher::has_been_set().then(|| tracing::dispatcher::set_default(&tracing::Dispatch::none()));
    let task = State::with_locals(None, || spawn_named(name, future));
    task.unref();
    task
}
