//! Where the loop is, from which the recorder works out what scheduled each event.

use std::sync::Arc;
use std::time::Duration;

use super::event::shortened;
use super::log::{EventLog, Subject, draft};
use super::{Activity, CallSite, Event, EventKind, WokenBy};
use crate::event_loop::executor::Task;
use crate::event_loop::observer::TaskOrigin;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{self, State, WakeCause};
use crate::event_loop::work::Site;
use crate::util::slab::Key;

/// The entries of this many tasks are not worth giving back.
const FEW_TASKS: usize = 1024;

#[derive(Default)]
pub(super) struct LoopPosition {
    pub(super) callbacks_made: u64,
    pub(super) phase: Option<u64>,
    pub(super) sleep: Option<u64>,
    /// The events that are running, the outermost first.
    pub(super) running: Vec<(u64, Subject)>,
    /// An awaited task or job, and its event. If it has ended, the wake that follows is its doing.
    pub(super) handed_over: Option<(Key, u64)>,
    /// A job that nobody awaits: the line that made it, which made its callback too, and its event.
    pub(super) delivered: Option<(Site, u64)>,
    /// Tasks that are queued. An aborted one leaves its queue without a poll.
    pub(super) woken: foldhash::HashSet<Key>,
    /// What is waking tasks now, if no code of the program's is.
    pub(super) wake_source: Option<WokenBy>,
    /// What the running poll is at, and since when.
    activity: Option<(Arc<str>, Duration)>,
    tasks_seen: u64,
    /// By slot in the loop's task table.
    tasks: foldhash::HashMap<u32, SeenTask>,
    pub(super) closed: bool,
}

struct SeenTask {
    key: Key,
    number: u64,
    call_site: Option<Arc<CallSite>>,
}

impl LoopPosition {
    pub(super) fn current(&self) -> Option<u64> {
        self.running.last().map(|(id, _)| *id)
    }

    pub(super) fn leave_phase(&mut self, log: &mut EventLog) {
        (self.handed_over, self.delivered, self.wake_source) = (None, None, None);
        if !self.woken.is_empty() {
            let aborted = self.woken.extract_if(|&key| !task_is(key, |task| task.queued));
            aborted.for_each(|key| log.cancel(Subject::Task(key)));
            self.woken.shrink_to(self.woken.len() * 4);
        }
        self.forget_ended_tasks(log);
        self.phase.take().into_iter().for_each(|phase| log.end(phase));
    }

    /// Gives back what a burst of tasks has left, once most of them have ended.
    fn forget_ended_tasks(&mut self, log: &mut EventLog) {
        let known = log.last_run.len().max(self.tasks.len());
        if known <= FEW_TASKS || state::try_with(State::task_slots_in_use).is_none_or(|live| known < 4 * live) {
            return;
        }
        log.last_run.retain(|_, (key, _)| task_is(*key, |_| true));
        self.tasks.retain(|_, seen| task_is(seen.key, |_| true));
        log.last_run.shrink_to(FEW_TASKS);
        self.tasks.shrink_to(FEW_TASKS);
        log.waiting.shrink_to(FEW_TASKS);
    }

    /// A poll of `task` that has not begun.
    pub(super) fn poll_of(&mut self, task: &TaskOrigin) -> Event {
        let (key, slot) = (task.key, task.key.index());
        if self.tasks.get(&slot).is_none_or(|seen| seen.key != key) {
            self.tasks_seen += 1;
            self.tasks.insert(slot, SeenTask { key, number: self.tasks_seen, call_site: CallSite::entered() });
        }
        let SeenTask { number, call_site, .. } = &self.tasks[&slot];
        Event { task: Some(*number), call_site: call_site.clone(), ..task_draft(EventKind::Poll, task) }
    }

    /// The call in a script on whose behalf the running code works. A task works for the one that made it.
    pub(super) fn call_site(&self) -> Option<Arc<CallSite>> {
        CallSite::entered().or_else(|| match self.running.last()? {
            (_, Subject::Task(key)) => self.tasks.get(&key.index())?.call_site.clone(),
            _ => None,
        })
    }

    /// A poll keeps the activity that took longest. Until one has ended, it has the first.
    pub(super) fn change_activity(&mut self, next: Option<&str>, log: &mut EventLog) {
        let now = log.stamp();
        let ended = std::mem::replace(&mut self.activity, next.map(|name| (shortened(name), now)));
        let Some(poll) = self.current().and_then(|id| log.event(id)) else { return };
        for (name, since) in ended.iter().chain(&self.activity) {
            if poll.activity.as_ref().is_none_or(|longest| longest.time < now - *since) {
                poll.activity = Some(Activity { name: name.clone(), time: now - *since });
            }
        }
    }

    /// What woke a task, and what the task had been waiting for if that was an event.
    pub(super) fn waker_of(&mut self, task: Key, log: &EventLog) -> (Option<u64>, Option<Queue>) {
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

pub(super) fn task_draft(kind: EventKind, task: &TaskOrigin) -> Event {
    Event { api: task.kind, text: task.name.as_deref().map(shortened), location: Some(task.site), ..draft(kind) }
}

/// False for a task that is gone.
pub(super) fn task_is(key: Key, test: fn(&Task) -> bool) -> bool {
    state::try_with(|state| state.inspect_task(key, test)).flatten() == Some(true)
}
