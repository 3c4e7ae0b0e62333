//! What a timeline holds.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::event_loop::phase::{Phase, Queue};

/// A copy of what a [`Timeline`](super::Timeline) has recorded. That type has an example.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(super) events: Vec<Event>,
    pub(super) dropped: u64,
    /// When the copy was made, or when the loop last stopped.
    pub(super) end: Duration,
    /// The program went on after this was saved. If the file stays so, the program was killed.
    pub(in crate::diagnostics) is_interim: bool,
}

impl Recording {
    /// Returns the events in the order of their starts, and after them what was still waiting.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Returns the number of events that did not fit in the timeline.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Returns the event that scheduled `event`, unless it has been dropped.
    pub fn cause_of(&self, event: &Event) -> Option<&Event> {
        self.events.get(self.index_of(event.cause?)?)
    }

    pub(super) fn index_of(&self, id: u64) -> Option<usize> {
        usize::try_from(id.checked_sub(self.events.first()?.id)?).ok()
    }

    pub(super) fn end_of(&self, event: &Event) -> Duration {
        event.end.unwrap_or(self.end)
    }
}

/// One thing that happened in a loop. Times count from the making of the
/// [`Timeline`](super::Timeline), which has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The event's number. Events are numbered without gaps.
    pub id: u64,
    /// The kind of the event.
    pub kind: EventKind,
    /// The call that made a callback, such as "set_timeout", or the kind of a task or a job, such
    /// as "file job". Empty for the rest.
    pub api: &'static str,
    /// A task's name, or a mark's text.
    pub text: Option<Arc<str>>,
    /// A mark's note.
    pub note: Option<Arc<str>>,
    /// The line that made the callback, task or job.
    pub location: Option<&'static Location<'static>>,
    /// The turn in which the event began.
    pub turn: u64,
    /// The phase in which the event began.
    pub phase: Phase,
    /// The queue that the work waited in.
    pub queue: Option<Queue>,
    /// For a poll that an event led to, the queue of what the task had been waiting for.
    pub awaited: Option<Queue>,
    /// When the work entered its queue, or the pool's.
    pub queued: Option<Duration>,
    /// When the event began.
    pub start: Duration,
    /// When the event ended, if it has.
    pub end: Option<Duration>,
    /// The `id` of the event that scheduled this one.
    ///
    /// For a task that a timer or a socket woke, that is the poll
    /// which began the wait. For a mark, it is what was running.
    pub cause: Option<u64>,
    /// Zero on the loop's thread. Jobs that run at the same time have different lanes.
    pub(super) lane: usize,
}

/// What an [`Event`] is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum EventKind {
    /// A phase that had something to do, or a poll phase.
    Phase,
    /// The part of a poll phase in which the loop slept.
    Sleep,
    /// One call of a callback.
    Callback,
    /// One poll of a future.
    Poll,
    /// A job on a pool thread.
    Job,
    /// A line from [`mark`](super::mark).
    Mark,
    /// Queued work was cleared, aborted or dropped.
    Cancelled,
    /// Work that was still queued when the recording was taken.
    Waiting,
}

impl Event {
    /// The name that the page and the trace show.
    pub(super) fn label(&self) -> String {
        match (self.kind, &self.text) {
            (EventKind::Phase, _) => self.phase.to_string(),
            (EventKind::Sleep, _) => "asleep".into(),
            (EventKind::Mark, Some(text)) => text.to_string(),
            (_, Some(name)) => format!("{} “{name}”", self.api),
            (_, None) => self.api.into(),
        }
    }
}

impl EventKind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Phase => "phase",
            Self::Sleep => "sleep",
            Self::Callback => "callback",
            Self::Poll => "poll",
            Self::Job => "job",
            Self::Mark => "mark",
            Self::Cancelled => "cancelled",
            Self::Waiting => "waiting",
        }
    }
}
