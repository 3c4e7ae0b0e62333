//! One queue of jobs, and the threads that work through it.
//!
//! Invariant: jobs start in the order in which they were submitted, also during a shutdown. So a job
//! may wait for an earlier one of its queue, which a thread already has.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::queued::QueuedJob;
use super::spin::Spinner;
use super::threads::Threads;
use crate::event_loop::work::discard;
use crate::util::slab::Key;
use crate::util::sync::{Condvar, Lock, Mutex, thread};

/// How long a thread waits for a job before it ends.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// The room for jobs that an idle queue keeps after a burst.
const KEPT_CAPACITY: usize = 64;

/// Tells the loop that a job is done.
pub(super) type ReportDone = Box<dyn Fn(Key) + Send + Sync>;

pub(crate) struct JobQueue {
    thread_name: &'static str,
    thread_limit: usize,
    shared: Arc<SharedQueue>,
}

struct SharedQueue {
    state: Mutex<QueueState>,
    /// Mirrors `!jobs.is_empty()` for the thread that spins. Only a hint: it takes the lock before it sleeps.
    has_jobs: AtomicBool,
    report: ReportDone,
}

#[derive(Default)]
struct QueueState {
    jobs: VecDeque<QueuedJob>,
    threads: Threads,
    closed: bool,
}

impl JobQueue {
    pub(crate) fn new(thread_name: &'static str, thread_limit: usize, report: ReportDone) -> Self {
        let shared = SharedQueue { state: Mutex::default(), has_jobs: AtomicBool::new(false), report };
        Self { thread_name, thread_limit, shared: Arc::new(shared) }
    }

    /// A refused thread is an error only where there is no other to take the job.
    pub(crate) fn submit(&self, job: QueuedJob) -> io::Result<()> {
        let mut state = self.shared.state.locked();
        let needs_thread = state.jobs.len() >= state.threads.free();
        let sleeper = if needs_thread { state.threads.wake_one() } else { None };
        if needs_thread && sleeper.is_none() && state.threads.len() < self.thread_limit {
            let (shared, builder) = (self.shared.clone(), thread::Builder::new().name(self.thread_name.into()));
            let started = state.threads.add(|key| builder.spawn(move || shared.serve(key)));
            if state.threads.len() == 0 {
                started?;
            }
        }
        state.jobs.push_back(job);
        self.shared.has_jobs.store(true, Ordering::Relaxed);
        drop(state);
        sleeper.inspect(|sleeper| sleeper.notify_one());
        Ok(())
    }

    /// Finishes the writes, drops the other queued jobs, and waits for every thread that is not in
    /// a call that may never return.
    pub(crate) fn close(self) {
        let threads = {
            let mut state = self.shared.state.locked();
            state.closed = true;
            state.threads.close()
        };
        // All the threads may be stuck, so the queue cannot be left to them.
        for job in std::iter::from_fn(|| self.shared.state.locked().jobs.pop_front()) {
            if job.kind.must_finish() { job.run() } else { discard(job) }
        }
        threads.into_iter().for_each(|thread| discard(thread.join()));
    }
}

impl SharedQueue {
    /// The life of one thread.
    fn serve(&self, this: Key) {
        let (condvar, spinner) = (Arc::new(Condvar::new()), Spinner::default());
        while let Some((job, wanted)) = self.next_job(this, &condvar, &spinner) {
            let key = job.key;
            let finish = if wanted { QueuedJob::run } else { discard };
            finish(job);
            // Before the report, so that the job which the report leads to finds this thread free.
            self.state.locked().threads.end_job(this);
            (self.report)(key);
        }
    }

    /// Waits for a job, and says whether it is to run. `None` ends the thread.
    fn next_job(&self, this: Key, condvar: &Arc<Condvar>, spinner: &Spinner) -> Option<(QueuedJob, bool)> {
        let mut state = self.state.locked();
        // One thread is enough to catch the next job of a loop that awaits each in turn.
        if state.jobs.is_empty() && !state.closed && state.threads.free() == 1 {
            drop(state);
            spinner.spin(std::thread::yield_now, || self.has_jobs.load(Ordering::Relaxed));
            state = self.state.locked();
        }
        loop {
            if let Some(job) = state.jobs.pop_front() {
                self.has_jobs.store(!state.jobs.is_empty(), Ordering::Relaxed);
                state.threads.begin_job(this, job.kind.must_finish());
                // A thread that the shutdown waits for must not get stuck in a job that may never end.
                let wanted = job.kind.must_finish() || !state.closed;
                return Some((job, wanted));
            }
            if state.closed {
                return None;
            }
            state.jobs.shrink_to(KEPT_CAPACITY);
            state.threads.fall_asleep(this, condvar.clone());
            while state.threads.is_asleep(this) {
                let sleep;
                (state, sleep) = condvar.wait_timeout(state, IDLE_LIMIT).unwrap_or_else(PoisonError::into_inner);
                if sleep.timed_out() && state.threads.retire(this) {
                    return None;
                }
            }
        }
    }
}
