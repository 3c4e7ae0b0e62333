//! Reading the loop's clock, and Node's rule for delays.

use std::time::{Duration, Instant};

use crate::event_loop::clock;
use crate::event_loop::state;

/// Returns a fresh reading of the loop's clock, or of the real clock outside a runtime.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::block_on(async {
///     let start = time::now();
///     time::sleep(Duration::from_micros(300)).await;
///     assert!(time::now() - start >= Duration::from_micros(300));
/// });
/// ```
pub fn now() -> Instant {
    state::try_with(|state| clock::to_instant(state.clock().now())).unwrap_or_else(Instant::now)
}

/// Returns how far the loop's clock has moved since `start`, which came from [`now`].
///
/// Unlike [`Instant::elapsed`], it counts virtual time. See [`pause`](super::pause) for an example.
pub fn elapsed(start: Instant) -> Duration {
    now().saturating_duration_since(start)
}

/// Returns the delay that Node makes of a number: its whole milliseconds, or 1 ms for anything outside
/// 1 to 2³¹ − 1.
///
/// ```
/// use phaseloop::time::{Duration, js_delay};
///
/// assert_eq!(js_delay(2.9), Duration::from_millis(2));
/// assert_eq!(js_delay(f64::NAN), Duration::from_millis(1));
/// assert_eq!(js_delay(2_147_483_648.0), Duration::from_millis(1));
/// ```
pub fn js_delay(ms: f64) -> Duration {
    Duration::from_millis(if (1.0..=f64::from(i32::MAX)).contains(&ms) { ms as u64 } else { 1 })
}
