//! Tells a stop by signal from one that the program asks for by itself.

use crate::event_loop::state;
use crate::sys::signal::stop_requests;

/// Awaits what stops a server. If `SIGTERM` or `SIGINT` came meanwhile, that begins the stop of the loop.
///
/// The signal may reach `stop` in any way: through a token, from another loop, or through tokio.
pub(crate) async fn watch_stop<T>(stop: impl Future<Output = T>) -> T {
    let requests_before = stop_requests();
    let output = stop.await;
    if stop_requests() != requests_before {
        state::with("a server", |state| state.begin_stop());
    }
    output
}
