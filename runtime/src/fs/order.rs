//! Keeps a loop's changes to one file in the order in which they began, although several threads
//! run them and although their callers may be gone.
//!
//! A call waits on the pool for the earlier changes that it overlaps. Jobs start in order, so each
//! of those already has a thread, and there are never more to compare with than there are threads.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::target::Target;
use crate::util::sync::Lock;

#[derive(Default, Debug)]
struct Changes {
    last_number: AtomicU64,
    unfinished: Mutex<BTreeMap<u64, Arc<Call>>>,
    /// How many of `unfinished` are cancelled changes to paths. It is written under that lock.
    cancelled: AtomicUsize,
}

thread_local! {
    static CHANGES: Arc<Changes> = Arc::default();
}

/// Whether a change to a path is still under way although its caller has gone.
pub(super) fn has_cancelled_change() -> bool {
    CHANGES.try_with(|changes| changes.cancelled.load(Ordering::Acquire) > 0).unwrap_or(false)
}

/// What a call's caller, its job and later calls all know of it.
#[derive(Debug)]
pub(super) struct Call {
    changes: Arc<Changes>,
    number: u64,
    target: Target,
    is_cancelled: AtomicBool,
    /// Set when the job has ended or was dropped, to a copy of its error.
    failure: OnceLock<Option<io::Error>>,
}

impl Call {
    /// Notes that nobody may be waiting for the call any more.
    pub(super) fn cancel(&self) {
        if self.has_ended() {
            return;
        }
        let unfinished = self.changes.unfinished.locked();
        if unfinished.contains_key(&self.number) && !self.is_cancelled.swap(true, Ordering::Relaxed) {
            self.changes.cancelled.fetch_add(self.target.is_paths().into(), Ordering::Relaxed);
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Waits for the end of the call, and returns its error.
    pub(super) fn wait(&self) -> Option<io::Error> {
        self.failure.wait().as_ref().map(duplicate)
    }
}

/// A call's place in the order. Its job must own it, and be submitted before the next place is taken.
pub(super) struct Place(Arc<Call>);

impl Place {
    pub(super) fn take(target: Target) -> Self {
        let changes = CHANGES.try_with(Arc::clone).unwrap_or_default();
        let number = changes.last_number.fetch_add(1, Ordering::Relaxed);
        let call = Arc::new(Call { changes, number, target, is_cancelled: false.into(), failure: OnceLock::new() });
        if call.target.is_changed() {
            call.changes.unfinished.locked().insert(number, call.clone());
        }
        Self(call)
    }

    pub(super) fn call(&self) -> Arc<Call> {
        self.0.clone()
    }

    /// For the pool: runs `work` after the earlier changes that it must follow.
    pub(super) fn run<T>(self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let Call { changes, number, target, .. } = &*self.0;
        if target.is_changed() || (target.is_paths() && changes.cancelled.load(Ordering::Acquire) > 0) {
            let earlier: Vec<_> = changes.unfinished.locked().range(..number).map(|(_, call)| call.clone()).collect();
            for call in earlier.iter().filter(|call| !call.has_ended()) {
                if target.must_follow(&call.target, call.is_cancelled.load(Ordering::Relaxed)) {
                    call.wait();
                }
            }
        }
        work().inspect_err(|error| _ = self.0.failure.set(Some(duplicate(error))))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Call { changes, number, target, is_cancelled, failure } = &*self.0;
        if target.is_changed() {
            let mut unfinished = changes.unfinished.locked();
            unfinished.remove(number);
            if is_cancelled.load(Ordering::Relaxed) {
                changes.cancelled.fetch_sub(target.is_paths().into(), Ordering::Release);
            }
        }
        let _ = failure.set(None);
    }
}

fn duplicate(error: &io::Error) -> io::Error {
    error.raw_os_error().map_or_else(|| io::Error::new(error.kind(), error.to_string()), io::Error::from_raw_os_error)
}
