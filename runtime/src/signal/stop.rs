//! Tells a server's stop by signal from one that the program asks for by itself.

use std::future::poll_fn;
use std::pin::pin;

use crate::event_loop::state;
use crate::sys::signal::{SignalSubscription, stop_requests};

/// Awaits what stops a server. If `SIGTERM` or `SIGINT` came meanwhile, that begins the stop of the loop.
///
/// The signal may reach `stop` in any way: through a token, from another loop, or through tokio.
pub(crate) async fn watch_stop(stop: impl Future<Output = ()>) {
    let (requests_before, mut stop) = (stop_requests(), pin!(stop));
    let mut joining = pin!(join_guest_handlers());
    poll_fn(|cx| {
        let _ = joining.as_mut().poll(cx);
        stop.as_mut().poll(cx)
    })
    .await;
    if stop_requests() != requests_before {
        state::with("a server", |state| state.begin_stop());
    }
}

/// Never ends. Meanwhile, the signals that a hosted tokio listens for are counted too.
async fn join_guest_handlers() {
    let mut _subscription = None;
    if state::with("a server", |state| state.guest().is_some()) {
        // tokio installs a handler when its listener is first polled, which may be in a task of its own.
        crate::task::yield_now().await;
        _subscription = SignalSubscription::beside_other_handlers().ok();
    }
    std::future::pending().await
}
