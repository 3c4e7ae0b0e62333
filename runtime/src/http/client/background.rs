//! Tasks that outlive the request which happened to start them.

use crate::event_loop::state::State;

/// The task neither holds the loop alive nor keeps the request's task-local values and tracing span.
pub(super) fn spawn(name: &'static str, future: impl Future + 'static) {
    #[cfg(feature = "tracing")]
    let _no_span =
        tracing::dispatcher::has_been_set().then(|| tracing::dispatcher::set_default(&tracing::Dispatch::none()));
    State::with_locals(None, || crate::task::spawn_named(name, future).unref());
}
