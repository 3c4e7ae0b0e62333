//! The threads that run blocking calls: one queue for files, and one for calls that may never return.

mod job;
mod queue;
mod queued;
mod spin;
mod threads;

use std::io;
use std::sync::Arc;

pub(crate) use job::Job;
pub(crate) use queue::JobQueue;
use queue::ReportDone;
pub(crate) use queued::{JobKind, QueuedJob};
use spin::Spinner;

use crate::event_loop::remote::Remote;
use crate::event_loop::remote::inbox::Message;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolLimits {
    pub(crate) file_threads: usize,
    pub(crate) blocking_threads: usize,
}

/// A queue exists from its first job on.
pub(crate) struct Pool {
    limits: PoolLimits,
    files: Option<JobQueue>,
    slow: Option<JobQueue>,
    /// A job has been submitted since the loop last waited for one.
    has_new_job: bool,
    spinner: Spinner,
}

impl Pool {
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, files: None, slow: None, has_new_job: false, spinner: Spinner::default() }
    }

    /// Queues a job, which will be reported to `owner`. Fails if no thread can be had for it.
    pub(crate) fn submit(&mut self, job: QueuedJob, owner: &Arc<Remote>) -> io::Result<()> {
        let (queue, name, limit) = if job.kind.is_file() {
            (&mut self.files, "phaseloop-file", self.limits.file_threads)
        } else {
            (&mut self.slow, "phaseloop-slow", self.limits.blocking_threads)
        };
        self.has_new_job = true;
        queue.get_or_insert_with(|| JobQueue::new(name, limit, reporting_to(owner))).submit(job)
    }

    /// Waits a moment for a new job before the loop sleeps. Returns whether `owner` has a message.
    pub(crate) fn spin_for_result(&mut self, owner: &Remote) -> bool {
        if std::mem::take(&mut self.has_new_job) {
            // Yielding could cost the loop a whole time slice of some other process.
            self.spinner.spin(std::hint::spin_loop, || owner.inbox.has_messages());
        }
        owner.inbox.has_messages()
    }

    /// Gives up the queues, for the caller to close. Later jobs start new ones.
    pub(crate) fn take_queues(&mut self) -> Vec<JobQueue> {
        self.files.take().into_iter().chain(self.slow.take()).collect()
    }
}

fn reporting_to(owner: &Arc<Remote>) -> ReportDone {
    // A stuck thread must not keep the descriptors of a loop that is gone.
    let owner = Arc::downgrade(owner);
    Box::new(move |job| {
        if let Some(owner) = owner.upgrade() {
            let _ = owner.inbox.send(Message::JobDone(job));
        }
    })
}
