//! See inside the loop.

mod metrics;
mod settings;

pub use metrics::{Distribution, Metrics, Snapshot};
pub use settings::Diagnostics;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under these locks, so poison carries no meaning.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
