//! The loop records what it runs, and the watchdog's thread looks at the status.
//!
//! Only code that does not return needs that thread. A chain keeps coming back to the loop,
//! which notices it there.
//!
//! Work is timed from its start to the start of the next, or to the next look for events. So each
//! costs one clock reading and one lock, and the destructors and hooks in between are timed too.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::status::{RunningWork, WatchStatus};
use super::{StallKind, Watchdog};
use crate::event_loop::observer::{Observer, Origin, TaskOrigin};
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{self, WakeCause};
use crate::event_loop::work::{Site, catch, discard};
use crate::util::sync::Lock;

#[derive(Default)]
struct SharedStatus {
    status: Mutex<WatchStatus>,
    /// The outer work has returned. It is set without the lock, and cleared under it.
    has_returned: AtomicBool,
}

/// The ticks and microtasks of one checkpoint. A length of zero is no chain.
#[derive(Default)]
struct Checkpoint {
    length: Cell<u64>,
    elapsed: Cell<Duration>,
    reported: Cell<bool>,
}

pub(super) struct StallDetector {
    shared: Arc<SharedStatus>,
    thread: RefCell<Option<JoinHandle<()>>>,
    threshold: Duration,
    /// How many callbacks and polls are running, one inside the other.
    depth: Cell<usize>,
    is_timing: Cell<bool>,
    chain: Checkpoint,
}

impl StallDetector {
    pub(super) fn start(watchdog: Watchdog) -> io::Result<Self> {
        let (shared, threshold) = (Arc::<SharedStatus>::default(), watchdog.threshold);
        let watched = shared.clone();
        let thread =
            thread::Builder::new().name("phaseloop-watch".into()).spawn(move || monitor(&watched, &watchdog))?;
        let thread = Some(thread).into();
        Ok(Self { shared, thread, threshold, depth: 0.into(), is_timing: false.into(), chain: Checkpoint::default() })
    }

    #[inline]
    fn begin(&self, is_poll: bool, api: &'static str, site: Site, name: Option<&str>) {
        let place = state::try_with(|state| (state.phase(), state.queue()));
        let (phase, queue) = place.unwrap_or((Phase::Main, Queue::Script));
        let work = RunningWork { is_poll, api, site, phase, began: Instant::now() };
        if self.depth.replace(self.depth.get() + 1) > 0 {
            return self.update(|status| status.inner.push(work));
        }
        self.update(|status| {
            self.end_outer(status, work.began);
            status.begin(work, name);
            self.shared.has_returned.store(false, Ordering::Relaxed);
            self.extend_chain(status, queue);
        });
        self.is_timing.set(true);
    }

    #[inline]
    fn end_outer(&self, status: &mut WatchStatus, now: Instant) {
        let Some(outer) = &status.outer else { return };
        let elapsed = now - outer.began;
        if elapsed < self.threshold && !status.reported {
            return self.chain.elapsed.set(self.chain.elapsed.get() + elapsed);
        }
        if !status.reported {
            status.report(None, elapsed, true);
        }
        // That time has had its report, and must not get a second as part of a chain.
        self.chain.elapsed.take();
    }

    #[inline]
    fn extend_chain(&self, status: &mut WatchStatus, queue: Queue) {
        let Checkpoint { length, elapsed, reported } = &self.chain;
        let kind = match queue {
            Queue::Tick => StallKind::TickChain { length: length.get() + 1 },
            Queue::Microtask => StallKind::MicrotaskChain { length: length.get() + 1 },
            _ => return length.set(0),
        };
        if length.replace(length.get() + 1) == 0 {
            elapsed.take();
            reported.set(false);
        } else if elapsed.get() >= self.threshold && !reported.replace(true) {
            status.report(Some(kind), elapsed.get(), false);
        }
    }

    /// No user code runs from here until the next work begins.
    fn stop_timing(&self) {
        self.chain.length.set(0);
        if self.is_timing.take() {
            self.update(|status| {
                self.end_outer(status, Instant::now());
                status.outer = None;
            });
        }
    }

    #[inline]
    fn update(&self, write: impl FnOnce(&mut WatchStatus)) {
        let mut status = self.shared.status.locked();
        write(&mut status);
        let is_needed = (status.parked && status.has_new_work) || !status.reports.is_empty() || status.closed;
        if is_needed {
            status.parked = false;
            drop(status);
            self.thread.borrow().iter().for_each(|monitor| monitor.thread().unpark());
        }
    }
}

impl Observer for StallDetector {
    fn follows_work(&self) -> bool {
        true
    }

    fn driving(&self, _: bool) {
        self.stop_timing();
    }

    fn phase_begins(&self, _: Phase) {
        self.chain.length.set(0);
    }

    fn wait_begins(&self, _: Option<Duration>) {
        self.stop_timing();
    }

    fn callback_begins(&self, _: u64, origin: Origin) {
        self.begin(false, origin.api, origin.site, None);
    }

    /// A task that an event wakes runs as a microtask, but in a checkpoint of its own.
    fn task_queued(&self, _: TaskOrigin, queue: Queue) {
        let by_promise = || state::try_with(|state| state.wake_cause() == WakeCause::Promise) == Some(true);
        if self.depth.get() == 0 && queue == Queue::Microtask && !by_promise() {
            self.chain.length.set(0);
        }
    }

    fn poll_begins(&self, task: TaskOrigin) {
        self.begin(true, task.kind, task.site, task.name.as_deref());
    }

    fn activity_changes(&self, activity: Option<&str>) {
        self.update(|status| {
            // The thread may not have looked yet, and afterwards it would name the wrong activity.
            status.check(self.threshold, false);
            activity.unwrap_or_default().clone_into(&mut status.activity);
        });
    }

    fn work_ends(&self) {
        if self.depth.replace(self.depth.get() - 1) == 1 {
            return self.shared.has_returned.store(true, Ordering::Relaxed);
        }
        self.update(|status| {
            status.check(self.threshold, false);
            status.inner.pop();
        });
    }

    fn closing(&self) {
        self.update(|status| status.closed = true);
        discard(self.thread.take().map(JoinHandle::join));
    }
}

/// A runtime that could not be built never closes.
impl Drop for StallDetector {
    fn drop(&mut self) {
        self.closing();
    }
}

fn monitor(shared: &SharedStatus, Watchdog { threshold, hook }: &Watchdog) {
    loop {
        let mut status = shared.status.locked();
        let until_overdue = status.check(*threshold, shared.has_returned.load(Ordering::Relaxed));
        let stalls = std::mem::take(&mut status.reports);
        if !stalls.is_empty() {
            drop(status);
            stalls.into_iter().for_each(|stall| discard(catch(|| hook(stall))));
            continue;
        }
        if status.closed {
            return;
        }
        // Parking only after a whole quiet threshold keeps a busy loop from having to unpark it often.
        let pause = until_overdue.or(std::mem::take(&mut status.has_new_work).then_some(*threshold));
        status.parked = pause.is_none();
        drop(status);
        pause.map_or_else(thread::park, thread::park_timeout);
    }
}
