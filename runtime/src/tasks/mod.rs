//! The table of a loop's tasks and pool jobs. The futures live here and never leave the thread.

mod body;
mod error;

use std::rc::Rc;
use std::task::Waker;

pub(crate) use body::{Body, BoxedBody, Failed, Stage, deliver};
pub use error::JoinError;

use crate::clock::Born;
use crate::inbox::ShortKey;
use crate::key::{Key, Keyed};
use crate::observer::TaskOrigin;
use crate::work::{Hold, HoldDetail, Site};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    Spawned,
    /// `Promise::from_async`.
    AsyncCall,
    /// The future given to `block_on`, which stays on the caller's stack.
    Root,
    FileJob,
    BlockingJob,
}

impl Kind {
    #[inline]
    pub(crate) fn is_job(self) -> bool {
        matches!(self, Self::FileJob | Self::BlockingJob)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Spawned => "task",
            Self::AsyncCall => "async call",
            Self::Root => "main future",
            Self::FileJob => "file job",
            Self::BlockingJob => "blocking job",
        }
    }
}

pub(crate) struct Task {
    /// `None` while it is being polled, and for the root.
    pub(crate) body: Option<BoxedBody>,
    pub(crate) joiner: Option<Waker>,
    site: Site,
    born: Born,
    /// The filling of the fuel during which it last woke itself.
    pub(crate) woke_itself_in: u32,
    pub(crate) kind: Kind,
    /// It is in the microtask queue or the deferred queue.
    pub(crate) queued: bool,
    pub(crate) running: bool,
    pub(crate) aborted: bool,
    /// No join handle is left.
    pub(crate) detached: bool,
    finished: bool,
    has_ref: bool,
    named: bool,
}

impl Task {
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.finished
    }

    #[inline]
    pub(crate) fn holds_loop(&self) -> bool {
        self.has_ref && !self.finished
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    table: Keyed<Task>,
    names: foldhash::HashMap<Key, Rc<str>>,
    unfinished: usize,
    holding: usize,
    jobs_in_flight: usize,
}

impl Tasks {
    /// Adds a task. A spawned one counts as queued, and the caller queues it.
    #[inline]
    pub(crate) fn insert(&mut self, kind: Kind, body: Option<BoxedBody>, site: Site, born: Born) -> Key {
        let has_ref = kind != Kind::AsyncCall;
        self.unfinished += 1;
        self.holding += usize::from(has_ref);
        self.jobs_in_flight += usize::from(kind.is_job());
        self.table.insert(Task {
            body,
            joiner: None,
            site,
            born,
            woke_itself_in: 0,
            kind,
            queued: !kind.is_job(),
            running: false,
            aborted: false,
            detached: matches!(kind, Kind::AsyncCall | Kind::Root),
            finished: false,
            has_ref,
            named: false,
        })
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut Task> {
        self.table.get_mut(key)
    }

    /// The task that a waker means, if it can still be woken.
    #[inline]
    pub(crate) fn wakeable(&mut self, short: ShortKey) -> Option<(Key, &mut Task)> {
        let tenant = self.table.tenant(short.index);
        tenant.filter(|(key, task)| ShortKey::from(*key) == short && !task.finished && !task.kind.is_job())
    }

    /// Marks a task as finished. Its slot stays, to hold the output.
    #[inline]
    pub(crate) fn finish(&mut self, key: Key) -> Option<&mut Task> {
        let task = self.table.get_mut(key).filter(|task| !task.finished)?;
        (task.finished, task.queued) = (true, false);
        self.unfinished -= 1;
        self.holding -= usize::from(task.has_ref);
        self.jobs_in_flight -= usize::from(task.kind.is_job());
        Some(task)
    }

    /// Frees a finished task's slot. The caller drops it, once the table is no longer borrowed.
    #[inline]
    pub(crate) fn remove(&mut self, key: Key) -> Option<Task> {
        let task = self.table.remove(key)?;
        debug_assert!(task.finished);
        if task.named {
            self.names.remove(&key);
        }
        Some(task)
    }

    pub(crate) fn remove_all(&mut self) -> Vec<Task> {
        self.names.clear();
        (self.unfinished, self.holding, self.jobs_in_flight) = (0, 0, 0);
        self.table.drain().collect()
    }

    pub(crate) fn set_ref(&mut self, key: Key, has_ref: bool) {
        if let Some(task) = self.table.get_mut(key).filter(|task| !task.finished) {
            self.holding = self.holding + usize::from(has_ref) - usize::from(task.has_ref);
            task.has_ref = has_ref;
        }
    }

    pub(crate) fn set_name(&mut self, key: Key, name: Rc<str>) {
        if let Some(task) = self.table.get_mut(key) {
            task.named = true;
            self.names.insert(key, name);
        }
    }

    #[inline]
    pub(crate) fn holds_loop(&self) -> bool {
        self.holding > 0
    }

    pub(crate) fn jobs_in_flight(&self) -> usize {
        self.jobs_in_flight
    }

    /// The number of unfinished tasks, without pool jobs.
    pub(crate) fn len(&self) -> usize {
        self.unfinished - self.jobs_in_flight
    }

    pub(crate) fn slots_in_use(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn origin(&self, key: Key) -> Option<TaskOrigin> {
        let task = self.table.get(key)?;
        Some(TaskOrigin { key, kind: task.kind.noun(), site: task.site, name: self.names.get(&key).cloned() })
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = Hold> {
        self.table.iter().filter(|(_, task)| task.holds_loop()).map(|(key, task)| Hold {
            kind: task.kind.noun(),
            site: task.site,
            born: task.born,
            detail: self.names.get(&key).cloned().map_or(HoldDetail::None, HoldDetail::Name),
        })
    }
}
