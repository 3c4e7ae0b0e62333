//! Keeps a change whose caller has gone ahead of later calls on the same file.

use std::sync::{Arc, Mutex, OnceLock};

use crate::util::sync::Lock;

/// Set when a job has ended.
type Flag = Arc<OnceLock<()>>;

/// The changes that later calls must wait for.
#[derive(Default)]
pub(super) struct Unfinished(Mutex<Vec<Flag>>);

impl Unfinished {
    /// A change that is waited for from now on. Its job must own the `Ending`.
    pub(super) fn add(&self) -> Ending {
        let flag = Flag::default();
        self.0.locked().push(flag.clone());
        Ending(flag)
    }

    /// A change that runs side by side with other calls until its caller drops the guard.
    pub(super) fn add_if_abandoned(&self) -> (Ending, Guard<'_>) {
        let flag = Flag::default();
        (Ending(flag.clone()), Guard { list: self, flag })
    }

    pub(super) fn snapshot(&self) -> Earlier {
        let mut flags = self.0.locked();
        flags.retain(|flag| flag.get().is_none());
        Earlier(flags.clone())
    }
}

/// The changes that were unfinished when a call began.
pub(super) struct Earlier(Vec<Flag>);

impl Earlier {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For the pool. Each change is ahead in the same queue, so a thread already has it.
    pub(super) fn wait(&self) {
        self.0.iter().for_each(|flag| *flag.wait());
    }
}

/// Sets its flag whether the job runs or is dropped.
pub(super) struct Ending(Flag);

impl Drop for Ending {
    fn drop(&mut self) {
        let _ = self.0.set(());
    }
}

pub(super) struct Guard<'a> {
    list: &'a Unfinished,
    flag: Flag,
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        if self.flag.get().is_none() {
            self.list.0.locked().push(self.flag.clone());
        }
    }
}
