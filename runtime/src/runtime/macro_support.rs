//! What the code made by `#[phaseloop::main]` calls. None of it is part of the API.

use super::Runtime;

/// Runs `body`, and then the loop until nothing is alive, unless `body` ends in a failure.
#[track_caller]
pub fn run_main<F: Future>(runtime: Runtime, body: F, is_failure: impl Fn(&F::Output) -> bool) -> F::Output {
    // With tokio, main itself may be the server, and its end is all that the loop sees of the stop.
    match runtime.state.guest() {
        Some(_) => runtime.run_root(crate::signal::watch_stop(body), is_failure),
        None => runtime.run_root(body, is_failure),
    }
}

/// Method lookup finds [`ResultOutput`] on this for a `Result`, and [`AnyOutput`] for all else.
pub struct Output<'a, T>(pub &'a T);

/// An `Err` is a failure.
pub trait ResultOutput {
    /// Whether the program is to exit at once.
    fn is_failure(&self) -> bool;
}

impl<T, E> ResultOutput for Output<'_, Result<T, E>> {
    fn is_failure(&self) -> bool {
        self.0.is_err()
    }
}

/// No other output is a failure.
pub trait AnyOutput {
    /// Whether the program is to exit at once.
    fn is_failure(&self) -> bool {
        false
    }
}

impl<T> AnyOutput for &Output<'_, T> {}
