//! The bounded buffer, and the work that waits to enter it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Event, EventKind, Recording};
use crate::event_loop::phase::Phase;
use crate::util::slab::{Key, Slab};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Callback(u64),
    Task(Key),
    Job(Key),
}

pub(super) struct EventLog {
    events: VecDeque<Event>,
    capacity: usize,
    next_id: u64,
    began: Instant,
    latest: Duration,
    /// The drafts of events that may yet begin. They live only as long as the work itself does.
    pub(super) waiting: foldhash::HashMap<Subject, Event>,
    /// By slot in the loop's task table, the key and the latest event of the task in it.
    pub(super) last_run: foldhash::HashMap<u32, (Key, u64)>,
    pub(super) pool_tracks: Slab<()>,
    pub(super) turn: u64,
    pub(super) phase: Phase,
    pub(super) is_driven: bool,
    /// It has one once it belongs to a runtime.
    pub(super) loop_name: Option<Arc<str>>,
    pub(super) on_change: Option<crossbeam_channel::Sender<()>>,
    has_changed: bool,
}

impl EventLog {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            events: VecDeque::new(),
            capacity,
            next_id: 0,
            began: Instant::now(),
            latest: Duration::ZERO,
            waiting: Default::default(),
            last_run: Default::default(),
            pool_tracks: Slab::default(),
            turn: 0,
            phase: Phase::Main,
            is_driven: false,
            loop_name: None,
            on_change: None,
            has_changed: false,
        }
    }

    /// The time of a change. No two are equal, so the times alone give the order.
    pub(super) fn stamp(&mut self) -> Duration {
        if !std::mem::replace(&mut self.has_changed, true) {
            self.on_change.iter().for_each(|listener| _ = listener.try_send(()));
        }
        self.latest = self.began.elapsed().max(self.latest + Duration::from_nanos(1));
        self.latest
    }

    pub(super) fn begin(&mut self, draft: Event) -> u64 {
        let (id, start) = (self.next_id, self.stamp());
        let end = matches!(draft.kind, EventKind::Mark | EventKind::Cancelled).then_some(start);
        self.next_id += 1;
        if self.events.len() == self.capacity {
            self.events.pop_front();
        }
        if self.capacity > 0 {
            self.events.push_back(Event { id, start, end, turn: self.turn, phase: self.phase, ..draft });
        }
        id
    }

    pub(super) fn end(&mut self, id: u64) {
        let end = Some(self.stamp());
        self.event(id).into_iter().for_each(|event| event.end = end);
    }

    /// An event that has begun, unless it has been dropped.
    pub(super) fn event(&mut self, id: u64) -> Option<&mut Event> {
        self.events.get_mut(id.checked_sub(self.dropped())? as usize)
    }

    pub(super) fn cancel(&mut self, subject: Subject) {
        if let Some(draft) = self.waiting.remove(&subject).filter(|draft| draft.queued.is_some()) {
            self.begin(Event { kind: EventKind::Cancelled, ..draft });
        }
    }

    pub(super) fn last_run_of(&self, key: Key) -> Option<u64> {
        self.last_run.get(&key.index()).filter(|(task, _)| *task == key).map(|(_, id)| *id)
    }

    pub(super) fn recording(&mut self, limit: usize) -> Recording {
        let limit = limit.min(self.capacity);
        let left_out = self.events.len().saturating_sub(limit);
        self.has_changed = false;
        let end = if self.is_driven { self.began.elapsed().max(self.latest) } else { self.latest };
        let mut queued: Vec<_> = self.waiting.values().filter(|draft| draft.queued.is_some()).collect();
        queued.sort_unstable_by_key(|draft| draft.queued);
        let dropped = self.dropped() + (left_out + queued.len().saturating_sub(limit)) as u64;
        let (kind, turn, phase) = (EventKind::Waiting, self.turn, self.phase);
        let waiting = queued.into_iter().take(limit).zip(self.next_id..);
        let waiting = waiting.map(|(draft, id)| Event { id, kind, turn, phase, start: end, ..draft.clone() });
        let events = self.events.range(left_out..).cloned().chain(waiting).collect();
        let loop_name = self.loop_name.clone().unwrap_or_default();
        Recording { events, dropped, loop_name, began: self.began, end, is_interim: false }
    }

    fn dropped(&self) -> u64 {
        self.next_id - self.events.len() as u64
    }
}

/// An event that has not begun.
pub(super) fn draft(kind: EventKind) -> Event {
    Event {
        id: 0,
        kind,
        api: "",
        text: None,
        note: None,
        location: None,
        call_site: None,
        task: None,
        activity: None,
        resumes: None,
        delay: None,
        woken_by: None,
        turn: 0,
        phase: Phase::Main,
        queue: None,
        awaited: None,
        queued: None,
        start: Duration::ZERO,
        end: None,
        cause: None,
        track: 0,
    }
}
