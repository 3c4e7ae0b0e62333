//! The bookkeeping of one lane's threads: when to start one, when one may leave, and which of them
//! a shutdown waits for. The lane keeps it under one lock.

use slab::Slab;

struct Worker<Thread> {
    thread: Option<Thread>,
    /// It runs a job that may never end, and that nothing is lost by leaving.
    abandonable: bool,
}

pub(super) struct Crew<Thread> {
    workers: Slab<Worker<Thread>>,
    limit: usize,
    /// Jobs that are queued or running.
    outstanding: usize,
    closed: bool,
}

impl<Thread> Crew<Thread> {
    pub(super) fn new(limit: usize) -> Self {
        Self { workers: Slab::new(), limit, outstanding: 0, closed: false }
    }

    /// Counts a new job, and calls `start` with a worker's number if no worker is free for it.
    /// A refused thread is an error only where there is no other worker to take the job.
    pub(super) fn admit<E>(&mut self, start: impl FnOnce(usize) -> Result<Thread, E>) -> Result<(), E> {
        if self.outstanding >= self.workers.len() && self.workers.len() < self.limit {
            match start(self.workers.vacant_key()) {
                Ok(thread) => drop(self.workers.insert(Worker { thread: Some(thread), abandonable: false })),
                Err(error) if self.workers.is_empty() => return Err(error),
                Err(_) => {}
            }
        }
        self.outstanding += 1;
        Ok(())
    }

    /// Whether `worker` is to run the job that it has received. After `close`, only jobs that must
    /// finish start, so a worker that the shutdown waits for cannot get stuck in another kind.
    pub(super) fn begin(&mut self, worker: usize, must_finish: bool) -> bool {
        self.workers[worker].abandonable = !must_finish;
        must_finish || !self.closed
    }

    pub(super) fn end(&mut self, worker: usize) {
        self.workers[worker].abandonable = false;
        self.outstanding -= 1;
    }

    /// Lets an idle worker leave, unless a job has just been admitted that counts on it.
    pub(super) fn retire(&mut self, worker: usize) -> bool {
        let spare = self.outstanding < self.workers.len();
        if spare {
            self.workers.remove(worker);
        }
        spare
    }

    /// Returns the threads to wait for.
    pub(super) fn close(&mut self) -> Vec<Thread> {
        self.closed = true;
        let awaited = self.workers.iter_mut().filter(|(_, worker)| !worker.abandonable);
        awaited.filter_map(|(_, worker)| worker.thread.take()).collect()
    }
}
