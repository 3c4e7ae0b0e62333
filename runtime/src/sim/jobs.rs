//! The pool's stand-in. A job runs whole on the simulation's thread, and its loop hears of that at a drawn time.
//!
//! Jobs run in the order of their submission, as they start on the pool, because one may wait for an earlier one.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use fastrand::Rng;

use super::schedule::Schedule;
use super::trace::HostId;
use crate::event_loop::clock::{MILLISECOND, Nanos};
use crate::event_loop::pool::QueuedJob;
use crate::event_loop::remote::LoopId;
use crate::util::slab::Key;

/// From a job's submission until it runs.
const WAIT: RangeInclusive<Nanos> = MILLISECOND / 100..=MILLISECOND / 10;
/// From then until it is reported.
const DURATION: RangeInclusive<Nanos> = 0..=MILLISECOND;

/// Whom a job is for. By its end, the host may have another loop.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub(super) host: HostId,
    pub(super) event_loop: LoopId,
}

/// It gives its jobs up, and never runs or drops one: they hold user code.
pub(super) struct Jobs {
    random: Rng,
    waiting: VecDeque<(Nanos, Owner, QueuedJob)>,
    reports: Schedule<(Owner, Key)>,
}

impl Jobs {
    pub(super) fn new(random: Rng) -> Self {
        Self { random, waiting: VecDeque::new(), reports: Schedule::default() }
    }

    pub(super) fn submit(&mut self, owner: Owner, job: QueuedJob, now: Nanos) {
        self.waiting.push_back((now.saturating_add(self.random.u64(WAIT)), owner, job));
    }

    /// When the next job runs or is reported.
    pub(super) fn earliest(&self) -> Option<Nanos> {
        self.waiting.front().map(|(time, ..)| *time).into_iter().chain(self.reports.earliest()).min()
    }

    /// The next job to run, whose report is scheduled by this.
    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<(Owner, QueuedJob)> {
        self.waiting.front().filter(|(time, ..)| *time <= now)?;
        let (_, owner, job) = self.waiting.pop_front()?;
        self.reports.add(now.saturating_add(self.random.u64(DURATION)), (owner, job.key));
        Some((owner, job))
    }

    pub(super) fn pop_report(&mut self, now: Nanos) -> Option<(Owner, Key)> {
        self.reports.pop_due(now)
    }

    /// Takes out the jobs of a loop that have not run, except those that are to be kept.
    pub(super) fn withdraw(&mut self, event_loop: LoopId, keeps: impl Fn(&QueuedJob) -> bool) -> Vec<QueuedJob> {
        let (kept, withdrawn): (VecDeque<_>, _) =
            self.waiting.drain(..).partition(|(_, owner, job)| owner.event_loop != event_loop || keeps(job));
        self.waiting = kept;
        withdrawn.into_iter().map(|(.., job)| job).collect()
    }
}
