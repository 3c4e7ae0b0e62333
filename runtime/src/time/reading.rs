//! Reading the loop's clock, moving a virtual one, and Node's rule for delays.

use std::time::{Duration, Instant};

use crate::event_loop::clock;
use crate::event_loop::state;

/// A fresh reading of the loop's clock. Outside a runtime, this is the real clock.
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

/// Moves a virtual clock forward, as if the running code had blocked for `duration`. It runs
/// nothing: timers that fall due fire in the next timers phase.
///
/// # Panics
///
/// Outside a runtime, or on one that uses the real clock.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::Runtime::builder().virtual_time(true).build()?.run(|| {
///     let start = time::now();
///     time::advance(Duration::from_secs(3600));
///     assert_eq!(time::now() - start, Duration::from_secs(3600));
/// });
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn advance(duration: Duration) {
    let is_virtual = state::with("time::advance", |state| state.clock().is_virtual());
    assert!(is_virtual, "`time::advance` needs virtual time: build the runtime with `.virtual_time(true)`");
    state::try_with(|state| state.clock().jump_to(state.clock().now().saturating_add(clock::span(duration))));
}

/// The delay that Node makes of a number: its whole milliseconds, or 1 ms for anything outside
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
