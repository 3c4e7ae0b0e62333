//! Turns what the loop tells an observer into events.

use std::cell::RefCell;
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::cursor::{Cursor, task_draft, task_is};
use super::event::shortened;
use super::job::JobRecorder;
use super::log::{Log, Subject, draft};
use super::{Event, EventKind, WokenBy};
use crate::diagnostics::invalid;
use crate::event_loop::observer::{JobObserver, Observer, Origin, TaskOrigin, WakeSource};
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state;
use crate::event_loop::work::Site;
use crate::util::slab::Key;
use crate::util::sync::Lock;

pub(super) struct Recorder {
    log: Arc<Mutex<Log>>,
    cursor: RefCell<Cursor>,
}

impl Recorder {
    pub(super) fn attach(log: Arc<Mutex<Log>>) -> io::Result<Self> {
        if log.locked().loop_name.is_some() {
            return Err(invalid("this `Timeline` already belongs to a runtime: make one `Timeline` for each"));
        }
        let thread = std::thread::current();
        log.locked().loop_name = Some(thread.name().map_or_else(|| format!("{:?}", thread.id()).into(), shortened));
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
            let (call_site, cause) = (cursor.call_site(), cursor.current());
            let callback = Event { api, location, call_site, queue, cause, ..draft(EventKind::Callback) };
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

    fn callback_has_delay(&self, delay: Duration) {
        self.record(|cursor, log| {
            log.waiting.entry(Subject::Callback(cursor.callbacks_made)).and_modify(|timer| timer.delay = Some(delay));
        });
    }

    fn callback_takes_over(&self, id: u64) {
        self.record(|cursor, log| {
            let Some(other) = log.waiting.remove(&Subject::Callback(id)) else { return };
            let Some(running) = cursor.current().and_then(|id| log.event(id)) else { return };
            running.call_site = other.call_site;
            if other.queued.is_some_and(|queued| queued < running.start) {
                (running.queued, running.cause) = (other.queued, other.cause);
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
            cursor.wake_source = None;
            cursor.running.push((log.begin(call), subject));
        });
    }

    fn callback_dropped(&self, id: u64) {
        self.record(|_, log| log.cancel(Subject::Callback(id)));
    }

    fn wakes_come_from(&self, WakeSource { kind, site }: WakeSource) {
        self.cursor.borrow_mut().wake_source = Some(WokenBy { kind, location: site });
    }

    fn task_queued(&self, task: TaskOrigin, queue: Queue) {
        self.record(|cursor, log| {
            let subject = Subject::Task(task.key);
            match log.waiting.get_mut(&subject) {
                Some(poll) => poll.queue = Some(queue),
                None => {
                    let ((cause, awaited), queued) = (cursor.waker_of(task.key, log), Some(log.stamp()));
                    let (queue, woken_by) = (Some(queue), cursor.wake_source);
                    let poll = Event { queue, queued, cause, awaited, woken_by, ..cursor.poll_of(&task) };
                    log.waiting.insert(subject, poll);
                    cursor.woken.insert(task.key);
                }
            }
        });
    }

    fn poll_begins(&self, task: TaskOrigin) {
        self.record(|cursor, log| {
            let subject = Subject::Task(task.key);
            let unqueued = || Event { cause: cursor.current(), ..cursor.poll_of(&task) };
            let poll = log.waiting.remove(&subject).unwrap_or_else(unqueued);
            let id = log.begin(poll);
            log.last_run.insert(task.key.index(), (task.key, id));
            cursor.woken.remove(&task.key);
            (cursor.handed_over, cursor.wake_source) = (None, None);
            cursor.running.push((id, subject));
        });
    }

    fn activity_changes(&self, activity: Option<&str>) {
        self.record(|cursor, log| cursor.change_activity(activity, log));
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
            let (queued, cause, call_site) = (Some(log.stamp()), cursor.current(), cursor.call_site());
            let waiting = Event { queued, cause, call_site, ..task_draft(EventKind::Job, &job) };
            log.waiting.insert(Subject::Job(job.key), waiting);
        });
        Box::new(JobRecorder::new(self.log.clone(), job.key))
    }

    fn job_delivered(&self, key: Key) {
        self.record(|cursor, log| {
            let job = state::try_with(|state| state.task_origin(key)).flatten();
            cursor.wake_source = job.as_ref().map(|job| WokenBy { kind: job.kind, location: Some(job.site) });
            let Some(id) = log.last_run_of(key) else { return };
            if task_is(key, |job| job.joiner.is_some()) {
                cursor.handed_over = Some((key, id));
            } else {
                cursor.delivered = job.map(|job| (job.site, id));
            }
        });
    }

    fn mark(&self, text: &dyn Display, note: Option<&dyn Display>, site: Site) {
        // Formatting is user code, so it comes before the lock.
        let (text, note) = (Some(shortened(&text.to_string())), note.map(|note| shortened(&note.to_string())));
        self.record(|cursor, log| {
            let (location, call_site, cause) = (Some(site), cursor.call_site(), cursor.current());
            log.begin(Event { text, note, location, call_site, cause, ..draft(EventKind::Mark) });
        });
    }
}
