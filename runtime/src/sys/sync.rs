//! What threads share. The model checks swap these for loom's, and so run on the real code.

#[cfg(not(all(test, phaseloop_loom)))]
use std as backend;

#[cfg(all(test, phaseloop_loom))]
use loom as backend;

#[cfg(all(test, phaseloop_loom))]
pub(crate) use crate::models::channel;
#[cfg(not(all(test, phaseloop_loom)))]
pub(crate) use crossbeam_channel as channel;

pub(crate) use backend::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
pub(crate) use backend::sync::{Mutex, MutexGuard};
pub(crate) use backend::thread;

/// Locks `mutex`. No user code runs under this crate's locks, so poison carries no meaning.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
