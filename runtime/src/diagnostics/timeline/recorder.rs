//! Turns what the loop tells an observer into events, and works out what scheduled each.

use std::cell::RefCell;
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::log::{Log, Subject, draft};
use super::{Event, EventKind};
use crate::diagnostics::invalid;
use crate::event_loop::executor::Task;
use crate::event_loop::observer::{JobObserver, Observer, Origin, TaskOrigin};
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{self, WakeCause};
use crate::event_loop::work::Site;
use crate::util::slab::Key;
use crate::util::sync::Lock;

/// Without it, a bound on the number of events would be no bound on memory.
const LONGEST_TEXT: usize = 1000;

pub(super) struct Recorder {
    log: Arc<Mutex<Log>>,
    cursor: RefCell<Cursor>,
}

/// Where the loop is.
#[derive(Default)]
struct Cursor {
    callbacks_made: u64,
    phase: Option<u64>,
    sleep: Option<u64>,
    /// The events that are running, the outermost first.
    running: Vec<(u64, Subject)>,
    /// An awaited task or job, and its event. If it has ended, the wake that follows is its doing.
    handed_over: Option<(Key, u64)>,
    /// A job that nobody awaits: the line that made it, which made its callback too, and its event.
    delivered: Option<(Site, u64)>,
    /// Tasks that are queued. An aborted one leaves its queue without a poll.
    woken: foldhash::HashSet<Key>,
    closed: bool,
}

impl Cursor {
    fn current(&self) -> Option<u64> {
        self.running.last().map(|(id, _)| *id)
    }

    fn leave_phase(&mut self, log: &mut Log) {
        (self.handed_over, self.delivered) = (None, None);
        if !self.woken.is_empty() {
            let aborted = self.woken.extract_if(|&key| !task_is(key, |task| task.queued));
            aborted.for_each(|key| log.cancel(Subject::Task(key)));
            self.woken.shrink_to(self.woken.len() * 4);
        }
        self.phase.take().into_iter().for_each(|phase| log.end(phase));
    }

    /// What woke a task, and what the task had been waiting for if that was an event.
    fn waker_of(&mut self, task: Key, log: &Log) -> (Option<u64>, Option<Queue>) {
        let ended = self.handed_over.take().filter(|&(key, _)| !task_is(key, |task| !task.is_finished()));
        if let Some(cause) = self.current().or(ended.map(|(_, id)| id)) {
            return (Some(cause), None);
        }
        let by_promise = state::try_with(|state| state.wake_cause() == WakeCause::Promise) == Some(true);
        let awaited = match log.phase {
            _ if by_promise => None,
            Phase::Timers => Some(Queue::Timer),
            Phase::Check => Some(Queue::Immediate),
            Phase::Pending => Some(Queue::Pending),
            Phase::Poll => Some(Queue::Io),
            _ => None,
        };
        (log.last_run_of(task), awaited)
    }
}

impl Recorder {
    pub(super) fn attach(log: Arc<Mutex<Log>>) -> io::Result<Self> {
        if std::mem::replace(&mut log.locked().is_attached, true) {
            return Err(invalid("this `Timeline` already belongs to a runtime: make one `Timeline` for each"));
        }
        Ok(Self { log, cursor: RefCell::default() })
    }

    fn record(&self, change: impl FnOnce(&mut Cursor, &mut Log)) {
        let mut cursor = self.cursor.borrow_mut();
        if !cursor.closed {
            change(&mut cursor, &mut self.log.locked());
        }
    }
}

impl Observer for Recorder {
    fn follows_work(&self) -> bool {
        true
    }

    fn driving(&self, driving: bool) {
        self.record(|cursor, log| {
            cursor.leave_phase(log);
            log.is_driven = driving;
        });
    }

    /// What the shutdown drops stays on the record as waiting.
    fn closing(&self) {
        self.cursor.borrow_mut().closed = true;
    }

    fn turn_begins(&self, turn: u64) {
        self.record(|cursor, log| {
            cursor.leave_phase(log);
            log.turn = turn;
        });
    }

    fn phase_begins(&self, phase: Phase) {
        self.record(|cursor, log| {
            if cursor.phase.is_none() || log.phase != phase {
                cursor.leave_phase(log);
                log.phase = phase;
                cursor.phase = Some(log.begin(draft(EventKind::Phase)));
            }
        });
    }

    fn wait_begins(&self, timeout: Option<Duration>) {
        if timeout != Some(Duration::ZERO) {
            self.record(|cursor, log| cursor.sleep = Some(log.begin(draft(EventKind::Sleep))));
        }
    }

    fn wait_ends(&self) {
        self.record(|cursor, log| cursor.sleep.take().into_iter().for_each(|sleep| log.end(sleep)));
    }

    fn callback_made(&self, origin: Origin) -> u64 {
        self.cursor.borrow_mut().callbacks_made += 1;
        let id = self.cursor.borrow().callbacks_made;
        self.record(|cursor, log| {
            let (api, location, queue) = (origin.api, Some(origin.site), Some(origin.queue));
            let callback = Event { api, location, queue, cause: cursor.current(), ..draft(EventKind::Callback) };
            log.waiting.insert(Subject::Callback(id), callback);
        });
        id
    }

    fn callback_queued(&self, id: u64, _: Origin) {
        self.record(|cursor, log| {
            let now = log.stamp();
            if let Some(callback) = log.waiting.get_mut(&Subject::Callback(id)) {
                (callback.queued, callback.cause) = (Some(now), cursor.current().or(callback.cause));
            }
        });
    }

    fn callback_begins(&self, id: u64, origin: Origin) {
        self.record(|cursor, log| {
            let subject = Subject::Callback(id);
            // The draft stays, for a callback that runs again.
            let waiting = log.waiting.get_mut(&subject);
            let mut call =
                waiting.map_or(draft(EventKind::Callback), |it| Event { queued: it.queued.take(), ..it.clone() });
            if let Some((_, job)) = cursor.delivered.take().filter(|&(site, _)| site == origin.site) {
                call.cause = Some(job);
            }
            cursor.running.push((log.begin(call), subject));
        });
    }

    fn callback_dropped(&self, id: u64) {
        self.record(|_, log| log.cancel(Subject::Callback(id)));
    }

    fn task_queued(&self, task: TaskOrigin, queue: Queue) {
        self.record(|cursor, log| {
            let subject = Subject::Task(task.key);
            match log.waiting.get_mut(&subject) {
                Some(poll) => poll.queue = Some(queue),
                None => {
                    let ((cause, awaited), queued) = (cursor.waker_of(task.key, log), Some(log.stamp()));
                    let poll =
                        Event { queue: Some(queue), queued, cause, awaited, ..task_draft(EventKind::Poll, &task) };
                    log.waiting.insert(subject, poll);
                    cursor.woken.insert(task.key);
                }
            }
        });
    }

    fn poll_begins(&self, task: TaskOrigin) {
        self.record(|cursor, log| {
            let subject = Subject::Task(task.key);
            let unqueued = || Event { cause: cursor.current(), ..task_draft(EventKind::Poll, &task) };
            let poll = log.waiting.remove(&subject).unwrap_or_else(unqueued);
            let id = log.begin(poll);
            log.last_run.insert(task.key.index(), (task.key, id));
            cursor.woken.remove(&task.key);
            cursor.handed_over = None;
            cursor.running.push((id, subject));
        });
    }

    fn work_ends(&self) {
        self.record(|cursor, log| {
            let Some((id, subject)) = cursor.running.pop() else { return };
            log.end(id);
            match subject {
                Subject::Task(key) if task_is(key, |task| task.joiner.is_some()) => {
                    cursor.handed_over = Some((key, id))
                }
                Subject::Callback(_) if log.waiting.get(&subject).is_some_and(|it| it.api == "set_interval") => {
                    let now = log.stamp();
                    log.waiting.entry(subject).and_modify(|interval| interval.queued = Some(now));
                }
                _ => {}
            }
        });
    }

    fn job_queued(&self, job: TaskOrigin) -> Box<dyn JobObserver> {
        self.record(|cursor, log| {
            let waiting =
                Event { queued: Some(log.stamp()), cause: cursor.current(), ..task_draft(EventKind::Job, &job) };
            log.waiting.insert(Subject::Job(job.key), waiting);
        });
        Box::new(JobRecorder { log: self.log.clone(), key: job.key, running: None })
    }

    fn job_delivered(&self, key: Key) {
        self.record(|cursor, log| {
            let Some(id) = log.last_run_of(key) else { return };
            if task_is(key, |job| job.joiner.is_some()) {
                cursor.handed_over = Some((key, id));
            } else {
                let job = state::try_with(|state| state.task_origin(key)).flatten();
                cursor.delivered = job.map(|job| (job.site, id));
            }
        });
    }

    fn mark(&self, text: &dyn Display, note: Option<&dyn Display>) {
        // Formatting is user code, so it comes before the lock.
        let (text, note) = (Some(shortened(&text.to_string())), note.map(|note| shortened(&note.to_string())));
        self.record(|cursor, log| {
            log.begin(Event { text, note, cause: cursor.current(), ..draft(EventKind::Mark) });
        });
    }
}

struct JobRecorder {
    log: Arc<Mutex<Log>>,
    key: Key,
    /// Its event and its lane.
    running: Option<(u64, usize)>,
}

impl JobObserver for JobRecorder {
    fn started(&mut self) {
        let mut log = self.log.locked();
        let Some(job) = log.waiting.remove(&Subject::Job(self.key)) else { return };
        let lane = log.lanes.insert(());
        let id = log.begin(Event { lane: lane + 1, ..job });
        log.last_run.insert(self.key.index(), (self.key, id));
        self.running = Some((id, lane));
    }

    fn finished(&mut self) {
        if let Some((id, lane)) = self.running {
            let mut log = self.log.locked();
            log.end(id);
            log.lanes.remove(lane);
        }
    }
}

impl Drop for JobRecorder {
    fn drop(&mut self) {
        if self.running.is_none() {
            self.log.locked().cancel(Subject::Job(self.key));
        }
    }
}

fn task_draft(kind: EventKind, task: &TaskOrigin) -> Event {
    Event { api: task.kind, text: task.name.as_deref().map(shortened), location: Some(task.site), ..draft(kind) }
}

/// False for a task that is gone.
fn task_is(key: Key, test: fn(&Task) -> bool) -> bool {
    state::try_with(|state| state.inspect_task(key, test)).flatten() == Some(true)
}

fn shortened(text: &str) -> Arc<str> {
    text.char_indices().nth(LONGEST_TEXT).map_or_else(|| text.into(), |(cut, _)| format!("{}…", &text[..cut]).into())
}
