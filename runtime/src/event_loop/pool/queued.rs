//! A job as it waits in a queue.

use std::sync::Arc;

use super::job::AnyJob;
use crate::event_loop::observer::JobObserver;
use crate::event_loop::work::discard;
use crate::util::slab::Key;

/// What a job does, which decides its queue and what a shutdown does with it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum JobKind {
    /// Looks at the file system. A shutdown leaves it behind.
    FileRead,
    /// Changes the file system. A shutdown finishes it.
    FileWrite,
    /// May block for ever, as a name lookup or a read of a terminal may. A shutdown leaves it behind.
    Slow,
}

impl JobKind {
    pub(crate) fn is_file(self) -> bool {
        matches!(self, Self::FileRead | Self::FileWrite)
    }

    pub(crate) fn must_finish(self) -> bool {
        self == Self::FileWrite
    }
}

pub(crate) struct QueuedJob {
    pub(crate) key: Key,
    pub(crate) kind: JobKind,
    pub(crate) job: Arc<dyn AnyJob>,
    pub(crate) observer: Option<Box<dyn JobObserver>>,
}

impl QueuedJob {
    pub(crate) fn run(mut self) {
        self.observer.iter_mut().for_each(|observer| observer.started());
        self.job.run();
        self.observer.iter_mut().for_each(|observer| observer.finished());
        // If the loop has let go of the job, its result is dropped here.
        discard(self);
    }
}
