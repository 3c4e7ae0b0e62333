//! Stopping the loop's clock, moving it by hand, and letting it run again.

use std::time::Duration;

use crate::event_loop::clock::{self, Clock};
use crate::event_loop::simulation;
use crate::event_loop::state;

/// Switches the current loop to [virtual time](crate::Builder::virtual_time), from now on.
///
/// A hosted tokio's clock stops with it. On a clock that is virtual already, this does nothing.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::block_on(async {
///     // Connect to a real database here.
///     time::pause();
///     let start = time::now();
///     time::sleep(Duration::from_secs(3600)).await;
///     assert_eq!(time::elapsed(start), Duration::from_secs(3600));
///     time::resume();
/// });
/// ```
#[track_caller]
pub fn pause() {
    change_clock("time::pause", Clock::pause);
}

/// Lets the current loop's clock run at the real rate again, from the time that it has reached.
///
/// Do this before a test waits for a real server: virtual time would jump to the test's timeouts
/// instead. On a clock that is running, this does nothing. See [`pause`] for an example.
///
/// # Panics
///
/// Outside a runtime, and in a simulation.
#[track_caller]
pub fn resume() {
    assert!(!simulation::is_running(), "{}", simulation::refusal("the real clock"));
    change_clock("time::resume", Clock::resume);
}

/// Moves a virtual clock forward, as if the running code had blocked for `duration`.
///
/// It runs nothing: timers that fall due fire in the next timers phase.
///
/// # Panics
///
/// Outside a runtime, or on one whose clock is running.
///
/// ```
/// use phaseloop::time::{self, Duration};
///
/// phaseloop::Runtime::builder().virtual_time(true).build()?.run(|| {
///     let start = time::now();
///     time::advance(Duration::from_secs(3600));
///     assert_eq!(time::elapsed(start), Duration::from_secs(3600));
/// });
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn advance(duration: Duration) {
    let is_virtual = state::with("time::advance", |state| state.clock().is_virtual());
    assert!(is_virtual, "`time::advance` needs virtual time: call `time::pause`, or build with `.virtual_time(true)`");
    change_clock("time::advance", |clock| clock.jump_to(clock.now().saturating_add(clock::span(duration))));
}

#[track_caller]
fn change_clock(api: &'static str, change: impl FnOnce(&Clock)) {
    state::with(api, |state| {
        let sync = || state.guest().into_iter().for_each(|guest| guest.sync_clock(state));
        sync();
        change(state.clock());
        sync();
    });
}
