//! The threads that run blocking calls: a lane for files, and one for calls that may never return.

mod crew;
mod job;
mod lane;
mod order;

use std::io;
use std::sync::Arc;

pub(crate) use job::Job;
pub(crate) use lane::Lane;
use lane::Report;
pub(crate) use order::{JobKind, Order};

use crate::event_loop::remote::Remote;
use crate::event_loop::remote::inbox::Message;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolLimits {
    pub(crate) file_threads: usize,
    pub(crate) blocking_threads: usize,
}

/// A lane exists from its first job on.
pub(crate) struct Pool {
    limits: PoolLimits,
    files: Option<Lane>,
    slow: Option<Lane>,
}

impl Pool {
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, files: None, slow: None }
    }

    /// Queues a job, which will be reported to `home`. Fails if no thread can be had for it.
    pub(crate) fn submit(&mut self, order: Order, home: &Arc<Remote>) -> io::Result<()> {
        let (lane, name, limit) = if order.kind.is_file() {
            (&mut self.files, "phaseloop-file", self.limits.file_threads)
        } else {
            (&mut self.slow, "phaseloop-slow", self.limits.blocking_threads)
        };
        lane.get_or_insert_with(|| Lane::new(name, limit, reporting_to(home))).submit(order)
    }

    /// Gives up the lanes, for the caller to close. Later jobs start new ones.
    pub(crate) fn take_lanes(&mut self) -> Vec<Lane> {
        self.files.take().into_iter().chain(self.slow.take()).collect()
    }
}

fn reporting_to(home: &Arc<Remote>) -> Report {
    // A stuck worker must not keep the descriptors of a loop that is gone.
    let home = Arc::downgrade(home);
    Arc::new(move |job| {
        if let Some(home) = home.upgrade() {
            let _ = home.inbox.send(Message::JobDone(job));
        }
    })
}
