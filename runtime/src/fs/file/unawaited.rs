//! The changes to one open file that nobody may be waiting for: cancelled ones, and any write at the
//! cursor, whose caller can go without a word. Later calls wait for them, and inherit their errors.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::fs::order::Call;
use crate::util::sync::Lock;

#[derive(Default)]
pub(super) struct Unawaited(Mutex<UnawaitedList>);

#[derive(Default)]
struct UnawaitedList {
    changes: VecDeque<Arc<Call>>,
    /// How many have ended, and left the front of `changes`.
    removed: usize,
    /// The first error of those that has not been reported.
    failure: Option<io::Error>,
}

impl Unawaited {
    /// Adds a change whose job has been submitted.
    pub(super) fn push(&self, change: Arc<Call>) {
        change.cancel();
        self.0.locked().changes.push_back(change);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unfinished().changes.is_empty()
    }

    /// Marks the changes so far, for [`wait`](Self::wait). `None` if they have all ended.
    pub(super) fn mark(&self) -> Option<usize> {
        let list = self.unfinished();
        (!list.changes.is_empty()).then(|| list.removed + list.changes.len())
    }

    /// For the pool. Each change is ahead in the same queue, so a thread already has it.
    pub(super) fn wait(&self, mark: usize) {
        let oldest = || Some(self.unfinished()).filter(|list| list.removed < mark)?.changes.front().cloned();
        std::iter::from_fn(oldest).for_each(|change| _ = change.wait());
    }

    /// Fails once for the changes that have failed since the last time.
    pub(super) fn check(&self) -> io::Result<()> {
        self.unfinished().failure.take().map_or(Ok(()), Err)
    }

    fn unfinished(&self) -> MutexGuard<'_, UnawaitedList> {
        let mut list = self.0.locked();
        while let Some(change) = list.changes.front().filter(|change| change.has_ended()) {
            let failure = change.wait();
            list.failure = list.failure.take().or(failure);
            list.changes.pop_front();
            list.removed += 1;
        }
        list
    }
}
