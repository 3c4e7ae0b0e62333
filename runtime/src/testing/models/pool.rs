//! Cancelling a job, a thread's retirement, and shutdown.

use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering};

use super::{Signal, channel};
use crate::event_loop::pool::{Job, JobKind, Lane, Order};
use crate::util::slab::Key;

/// A lane of one thread, and the signal that it raises for each job that is done.
fn lane(timeouts: u32) -> (Lane, Signal) {
    channel::TIMEOUTS.set(timeouts);
    let done = Signal::default();
    let report = done.clone();
    (Lane::new("model", 1, Arc::new(move |_| report.raise())), done)
}

fn submit(lane: &Lane, kind: JobKind, work: impl FnOnce() + Send + 'static) -> Arc<Job<()>> {
    let job = Arc::new(Job::new(Box::new(work)));
    lane.submit(Order { key: Key::from_bits(0), kind, job: job.clone(), observer: None }).unwrap();
    job
}

fn counter() -> (Arc<AtomicUsize>, impl Fn() + Send + Clone) {
    let count = Arc::new(AtomicUsize::new(0));
    (count.clone(), move || _ = count.fetch_add(1, Ordering::Relaxed))
}

#[test]
fn a_cancelled_job_either_runs_and_keeps_its_result_or_never_runs() {
    loom::model(|| {
        let ((lane, done), (runs, work)) = (lane(0), counter());
        let job = submit(&lane, JobKind::Slow, work);
        let withdrawn = job.withdraw().is_some();
        done.wait();
        assert_eq!(runs.load(Ordering::Relaxed), usize::from(!withdrawn));
        assert_eq!(job.take_result().is_ok(), !withdrawn);
        lane.close();
    });
}

#[test]
fn a_job_is_not_stranded_by_a_thread_that_retires() {
    loom::model(|| {
        let (lane, done) = lane(2);
        for _ in 0..2 {
            submit(&lane, JobKind::Slow, || ());
            done.wait();
        }
        lane.close();
    });
}

#[test]
fn a_shutdown_finishes_every_write() {
    loom::model(|| {
        let ((lane, _), (writes, write)) = (lane(0), counter());
        submit(&lane, JobKind::FileWrite, write.clone());
        submit(&lane, JobKind::FileWrite, write);
        lane.close();
        assert_eq!(writes.load(Ordering::Relaxed), 2);
    });
}

#[test]
fn a_shutdown_never_waits_for_a_stuck_read() {
    loom::model(|| {
        let ((lane, _), (writes, write), input) = (lane(0), counter(), Signal::default());
        let stuck = input.clone();
        submit(&lane, JobKind::FileRead, move || stuck.wait());
        submit(&lane, JobKind::FileWrite, write);
        lane.close();
        assert_eq!(writes.load(Ordering::Relaxed), 1);
        input.raise();
    });
}
