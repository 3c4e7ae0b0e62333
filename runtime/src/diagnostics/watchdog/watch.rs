//! The loop notes what it runs, and the watchdog's thread looks at the notes.
//!
//! Only a callback that does not return needs that thread's eyes. A chain keeps coming back to the
//! loop, which notices it there.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Stall, StallKind, Watchdog};
use crate::diagnostics::lock;
use crate::observer::{Observer, Origin, TaskOrigin};
use crate::phase::{Phase, Queue};
use crate::state::{self, WakeCause};
use crate::work::{catch, discard};

/// The report that the work would get, and when it began.
type Running = (Stall, Instant);

#[derive(Default)]
struct Notes {
    /// The outermost first: an async call is first polled inside its caller.
    running: Vec<Running>,
    /// The outermost work has had its report.
    reported: bool,
    /// Work has begun since the thread last looked.
    stirred: bool,
    /// The thread waits with no timeout.
    parked: bool,
    closed: bool,
    outbox: Vec<Stall>,
}

impl Notes {
    /// Reports the running work if it is overdue, or else says how soon it will be.
    fn check(&mut self, threshold: Duration, has_ended: bool) -> Option<Duration> {
        let (_, began) = self.running.first().filter(|_| !self.reported)?;
        let elapsed = began.elapsed();
        if elapsed < threshold {
            return Some(threshold - elapsed);
        }
        let (culprit, _) = self.running.iter().rfind(|(_, inner)| *inner - *began <= elapsed / 2)?;
        self.outbox.push(Stall { elapsed, has_ended, ..culprit.clone() });
        self.reported = true;
        None
    }
}

/// The ticks and microtasks of one checkpoint.
#[derive(Clone, Copy)]
struct Chain {
    began: Instant,
    length: u64,
    reported: bool,
}

pub(super) struct Watch {
    notes: Arc<Mutex<Notes>>,
    thread: RefCell<Option<JoinHandle<()>>>,
    threshold: Duration,
    phase: Cell<Phase>,
    chain: Cell<Option<Chain>>,
}

impl Watch {
    pub(super) fn start(watchdog: Watchdog) -> io::Result<Self> {
        let (notes, threshold) = (Arc::<Mutex<Notes>>::default(), watchdog.threshold);
        let shared = notes.clone();
        let thread = thread::Builder::new().name("phaseloop-watch".into()).spawn(move || patrol(&shared, &watchdog))?;
        Ok(Self { notes, thread: Some(thread).into(), threshold, phase: Phase::Main.into(), chain: None.into() })
    }

    fn begin(&self, work: Stall, queue: Queue) {
        let now = Instant::now();
        self.note(|notes| {
            if notes.running.is_empty() {
                notes.reported = false;
                notes.outbox.extend(self.extend_chain(&work, queue, now));
            }
            notes.running.push((work, now));
            notes.stirred = true;
        });
    }

    fn extend_chain(&self, work: &Stall, queue: Queue, now: Instant) -> Option<Stall> {
        let mut chain = self.chain.take().unwrap_or(Chain { began: now, length: 0, reported: false });
        chain.length += 1;
        let kind = match queue {
            Queue::Tick => StallKind::TickChain { length: chain.length },
            Queue::Microtask => StallKind::MicrotaskChain { length: chain.length },
            _ => return None,
        };
        let elapsed = now - chain.began;
        let overdue = elapsed >= self.threshold && !std::mem::replace(&mut chain.reported, true);
        self.chain.set(Some(chain));
        overdue.then(|| Stall { kind, elapsed, ..work.clone() })
    }

    fn note(&self, write: impl FnOnce(&mut Notes)) {
        let mut notes = lock(&self.notes);
        write(&mut notes);
        let is_needed = std::mem::take(&mut notes.parked) || !notes.outbox.is_empty() || notes.closed;
        drop(notes);
        if is_needed && let Some(patrol) = &*self.thread.borrow() {
            patrol.thread().unpark();
        }
    }

    fn work(&self, kind: StallKind, api: &'static str, location: crate::work::Site, name: Option<String>) -> Stall {
        Stall { kind, api, name, location, phase: self.phase.get(), elapsed: Duration::ZERO, has_ended: false }
    }
}

impl Observer for Watch {
    fn follows_work(&self) -> bool {
        true
    }

    fn phase_begins(&self, phase: Phase) {
        self.phase.set(phase);
        self.chain.set(None);
    }

    fn callback_begins(&self, _: u64, origin: Origin) {
        self.begin(self.work(StallKind::Callback, origin.api, origin.site, None), origin.queue);
    }

    /// A task that an event wakes runs as a microtask, but in a checkpoint of its own.
    fn task_queued(&self, _: TaskOrigin, queue: Queue) {
        let by_promise = state::try_with(|state| state.wake_cause.get() == WakeCause::Promise) == Some(true);
        if queue == Queue::Microtask && !by_promise && lock(&self.notes).running.is_empty() {
            self.chain.set(None);
        }
    }

    fn poll_begins(&self, task: TaskOrigin) {
        let work = self.work(StallKind::Poll, task.kind, task.site, task.name.as_deref().map(String::from));
        self.begin(work, state::try_with(|state| state.queue.get()).unwrap_or(Queue::Script));
    }

    fn work_ends(&self) {
        self.note(|notes| {
            notes.check(self.threshold, notes.running.len() == 1);
            notes.running.pop();
            // That time has had its report, and must not get a second as part of a chain.
            if notes.reported && self.chain.get().is_some_and(|chain| !chain.reported) {
                self.chain.set(None);
            }
        });
    }

    fn closing(&self) {
        self.note(|notes| notes.closed = true);
        discard(self.thread.take().map(JoinHandle::join));
    }
}

/// A runtime that could not be built never closes.
impl Drop for Watch {
    fn drop(&mut self) {
        self.closing();
    }
}

fn patrol(notes: &Mutex<Notes>, Watchdog { threshold, hook }: &Watchdog) {
    loop {
        let mut notes = lock(notes);
        let until_overdue = notes.check(*threshold, false);
        let stalls = std::mem::take(&mut notes.outbox);
        if !stalls.is_empty() {
            drop(notes);
            stalls.into_iter().for_each(|stall| discard(catch(|| hook(stall))));
            continue;
        }
        if notes.closed {
            return;
        }
        // Parking only after a whole quiet threshold keeps a busy loop from having to unpark it often.
        let pause = until_overdue.or(std::mem::take(&mut notes.stirred).then_some(*threshold));
        notes.parked = pause.is_none();
        drop(notes);
        pause.map_or_else(thread::park, thread::park_timeout);
    }
}
