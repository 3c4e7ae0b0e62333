//! How tests wait, and tell that something else does.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::time::Duration;

use futures::future::{Either, select};

/// Runs a test on a loop of its own. The deadline only turns a hang into a failure: it wins a tie, so
/// that its own wake cannot stand in for a lost one.
pub(crate) fn test(body: impl Future<Output = std::io::Result<()>>) {
    phaseloop::block_on(async {
        match select(pin!(phaseloop::time::sleep(Duration::from_secs(30))), pin!(body)).await {
            Either::Left(_) => panic!("the test hangs"),
            Either::Right((result, _)) => result.unwrap(),
        }
    });
}

thread_local!(static IS_SIMULATED: Cell<bool> = const { Cell::new(false) });

/// Runs a test on real sockets, and then with some seeds on simulated ones.
pub(crate) fn on_both_backends(body: impl AsyncFn() -> std::io::Result<()>) {
    test(body());
    #[cfg(feature = "sim")]
    {
        IS_SIMULATED.set(true);
        let explored = phaseloop::sim::explore(0..3, |sim| sim.run(async |_| body().await));
        IS_SIMULATED.set(false);
        explored.unwrap();
    }
}

/// Stands for [`on_both_backends`] where the same test is compiled for Unix sockets.
pub(crate) fn on_real_sockets(body: impl AsyncFn() -> std::io::Result<()>) {
    test(body());
}

pub(crate) fn is_simulated() -> bool {
    IS_SIMULATED.get()
}

/// Lets the loop see every event that is due.
pub(crate) async fn settle() {
    for _ in 0..3 {
        phaseloop::yield_now().await;
    }
}

/// Asserts that `future` waits, even after the loop has looked for events.
pub(crate) async fn assert_waits(mut future: Pin<&mut impl Future>) {
    assert!(futures::poll!(future.as_mut()).is_pending());
    settle().await;
    assert!(futures::poll!(future).is_pending());
}
