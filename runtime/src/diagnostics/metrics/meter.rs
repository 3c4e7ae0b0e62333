//! The loop's side of the metrics.

use std::cell::Cell;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Snapshot;
use crate::diagnostics::invalid;
use crate::event_loop::observer::{JobObserver, Observer, TaskOrigin};
use crate::event_loop::phase::Phase;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, State};
use crate::util::sync::Lock;

#[derive(Clone, Copy)]
enum Activity {
    Stopped,
    Asleep,
    In(Phase),
}

/// The totals, and the stretch of time that is not in them yet. A reader adds that itself, so it
/// needs nothing of a loop that is blocked or asleep.
pub(super) struct Ledger {
    totals: Snapshot,
    activity: Activity,
    activity_began: Instant,
    /// When the loop last looked for events.
    polled: Instant,
    attached: bool,
    owner: Option<LoopId>,
}

impl Default for Ledger {
    fn default() -> Self {
        let (totals, now) = (Snapshot::zero(), Instant::now());
        Self { totals, activity: Activity::Stopped, activity_began: now, polled: now, attached: false, owner: None }
    }
}

impl Ledger {
    pub(super) fn read(&mut self) -> Snapshot {
        self.owner.and_then(|owner| state::with_current_if(owner, |state| self.count(state)));
        let (mut snapshot, now) = (self.totals.clone(), Instant::now());
        charge(&mut snapshot, self.activity, now - self.activity_began);
        if let Activity::In(_) = self.activity {
            snapshot.current_delay = now - self.polled;
        }
        snapshot
    }

    fn switch_to(&mut self, activity: Activity) {
        let now = Instant::now();
        charge(&mut self.totals, self.activity, now - self.activity_began);
        (self.activity, self.activity_began) = (activity, now);
    }

    fn resume(&mut self, phase: Phase) {
        self.switch_to(Activity::In(phase));
        self.polled = self.activity_began;
    }

    /// It follows a `switch_to` so closely that the clock need not be read again.
    fn end_delay(&mut self) {
        self.totals.loop_delay.record_stretch(self.activity_began - self.polled);
        self.polled = self.activity_began;
        state::try_with(|state| self.count(state));
    }

    fn count(&mut self, state: &State) {
        self.totals.tasks = state.task_count();
        self.totals.timers = state.timer_count();
        self.totals.handles = state.source_count();
    }
}

fn charge(totals: &mut Snapshot, activity: Activity, time: Duration) {
    match activity {
        Activity::Stopped => {}
        Activity::Asleep => {
            totals.idle += time;
            totals.loop_delay.record_gap(time);
        }
        Activity::In(phase) => totals.phases[phase as usize] += time,
    }
}

pub(super) struct Meter {
    ledger: Arc<Mutex<Ledger>>,
    /// These two are counted without the lock, and booked with the next phase.
    turns: Cell<u64>,
    deferred_polls: Cell<u64>,
    asleep: Cell<bool>,
    closed: Cell<bool>,
}

impl Meter {
    pub(super) fn attach(ledger: Arc<Mutex<Ledger>>) -> io::Result<Self> {
        if std::mem::replace(&mut ledger.locked().attached, true) {
            return Err(invalid("these `Metrics` already belong to a runtime: make one `Metrics` for each"));
        }
        Ok(Self { ledger, turns: 0.into(), deferred_polls: 0.into(), asleep: false.into(), closed: false.into() })
    }

    fn book(&self, entry: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.ledger.locked();
        ledger.totals.turns += self.turns.take();
        ledger.totals.deferred_polls += self.deferred_polls.take();
        entry(&mut ledger);
    }
}

impl Observer for Meter {
    fn driving(&self, driving: bool) {
        self.book(|ledger| {
            if driving {
                ledger.owner = state::try_with(|state| state.id());
                ledger.resume(Phase::Main);
            } else {
                ledger.switch_to(Activity::Stopped);
                ledger.end_delay();
            }
        });
    }

    fn closing(&self) {
        if !self.closed.replace(true) {
            self.book(|ledger| {
                (ledger.attached, ledger.owner) = (false, None);
                (ledger.totals.tasks, ledger.totals.timers, ledger.totals.handles) = (0, 0, 0);
            });
        }
    }

    fn turn_begins(&self, _: u64) {
        self.turns.set(self.turns.get() + 1);
    }

    fn phase_begins(&self, phase: Phase) {
        self.book(|ledger| ledger.switch_to(Activity::In(phase)));
    }

    fn wait_begins(&self, timeout: Option<Duration>) {
        self.asleep.set(timeout != Some(Duration::ZERO));
        self.book(|ledger| {
            ledger.end_delay();
            if self.asleep.get() {
                ledger.activity = Activity::Asleep;
            }
        });
    }

    fn wait_ends(&self) {
        if self.asleep.take() {
            self.book(|ledger| ledger.resume(Phase::Poll));
        }
    }

    fn timer_is_late(&self, by: Duration) {
        self.book(|ledger| ledger.totals.timer_delay.record(by));
    }

    fn task_deferred(&self) {
        self.deferred_polls.set(self.deferred_polls.get() + 1);
    }

    fn job_queued(&self, _: TaskOrigin) -> Box<dyn JobObserver> {
        self.book(|ledger| ledger.totals.pool_queued += 1);
        Box::new(JobMeter { ledger: self.ledger.clone(), queued: Some(Instant::now()) })
    }
}

/// A runtime that could not be built never closes.
impl Drop for Meter {
    fn drop(&mut self) {
        self.closing();
    }
}

struct JobMeter {
    ledger: Arc<Mutex<Ledger>>,
    queued: Option<Instant>,
}

impl JobObserver for JobMeter {
    fn started(&mut self) {
        let waited = self.queued.take().map_or(Duration::ZERO, |queued| queued.elapsed());
        let totals = &mut self.ledger.locked().totals;
        totals.pool_wait.record(waited);
        totals.pool_queued -= 1;
        totals.pool_running += 1;
    }

    fn finished(&mut self) {
        self.ledger.locked().totals.pool_running -= 1;
    }
}

impl Drop for JobMeter {
    fn drop(&mut self) {
        if self.queued.is_some() {
            self.ledger.locked().totals.pool_queued -= 1;
        }
    }
}
