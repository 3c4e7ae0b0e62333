//! The table of a loop's tasks and pool jobs. The futures live here and never leave the thread.

mod body;
pub(crate) mod budget;
mod error;

use std::rc::Rc;
use std::task::Waker;

pub(crate) use body::{Body, BoxedBody, Failed, FutureBody, deliver};
pub use error::JoinError;

use crate::event_loop::clock::CreatedAt;
use crate::event_loop::observer::TaskOrigin;
use crate::event_loop::remote::inbox::ShortKey;
use crate::event_loop::work::{Hold, HoldDetail, Site};
use crate::util::slab::{FIRST_RESERVED_INDEX, Key};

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

/// A slot of the table. It is filled and emptied field by field, since moving it whole costs more
/// than the rest of a spawn. A vacant one counts as finished, and has no body and no joiner.
pub(crate) struct Task {
    /// Goes up each time the slot is vacated.
    generation: u32,
    /// `None` while it is being polled, and for the root.
    pub(crate) body: Option<BoxedBody>,
    pub(crate) joiner: Option<Waker>,
    site: Site,
    created_at: CreatedAt,
    /// The period of the budget during which it last woke itself.
    pub(crate) woke_itself_in: u32,
    pub(crate) kind: Kind,
    /// It is in the microtask queue or the deferred queue.
    pub(crate) queued: bool,
    /// Its next poll comes out of the turn's budget.
    pub(crate) needs_budget: bool,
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
    slots: Vec<Task>,
    vacant: Vec<u32>,
    names: foldhash::HashMap<Key, Rc<str>>,
    unfinished: usize,
    holding: usize,
    jobs_in_flight: usize,
}

impl Tasks {
    /// Adds a task. A spawned one counts as queued, and the caller queues it.
    #[inline(always)]
    pub(crate) fn insert(&mut self, kind: Kind, body: Option<BoxedBody>, site: Site, created_at: CreatedAt) -> Key {
        let index = self.vacant.pop().unwrap_or_else(|| self.grow(site, created_at));
        let task = &mut self.slots[index as usize];
        (task.kind, task.body, task.site, task.created_at, task.woke_itself_in) = (kind, body, site, created_at, 0);
        (task.queued, task.needs_budget) = (!kind.is_job(), kind == Kind::Spawned);
        (task.running, task.aborted, task.finished, task.named) = (false, false, false, false);
        (task.detached, task.has_ref) = (matches!(kind, Kind::AsyncCall | Kind::Root), kind != Kind::AsyncCall);
        self.unfinished += 1;
        self.holding += usize::from(task.has_ref);
        self.jobs_in_flight += usize::from(kind.is_job());
        Key::new(index, task.generation)
    }

    #[inline(never)]
    fn grow(&mut self, site: Site, created_at: CreatedAt) -> u32 {
        let index = self.slots.len() as u32;
        assert!(index < FIRST_RESERVED_INDEX, "a loop holds at most four billion tasks");
        self.slots.push(Task {
            generation: 0,
            body: None,
            joiner: None,
            site,
            created_at,
            woke_itself_in: 0,
            kind: Kind::Spawned,
            queued: false,
            needs_budget: false,
            running: false,
            aborted: false,
            detached: false,
            finished: true,
            has_ref: false,
            named: false,
        });
        index
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut Task> {
        find(&mut self.slots, key)
    }

    /// The task that a waker means, if it can still be woken.
    #[inline(always)]
    pub(crate) fn wakeable(&mut self, short: ShortKey) -> Option<(Key, &mut Task)> {
        let task = self.slots.get_mut(short.index as usize)?;
        let key = Key::new(short.index, task.generation);
        (ShortKey::from(key) == short && !task.finished && !task.kind.is_job()).then_some((key, task))
    }

    /// Marks a task as finished. Its slot stays, to hold the output.
    #[inline(always)]
    pub(crate) fn finish(&mut self, key: Key) -> Option<&mut Task> {
        let task = find(&mut self.slots, key).filter(|task| !task.finished)?;
        (task.finished, task.queued) = (true, false);
        self.unfinished -= 1;
        self.holding -= usize::from(task.has_ref);
        self.jobs_in_flight -= usize::from(task.kind.is_job());
        Some(task)
    }

    /// Frees a finished task's slot. The caller drops the body, once the table is no longer borrowed.
    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<BoxedBody> {
        let task = find(&mut self.slots, key)?;
        debug_assert!(task.finished && task.joiner.is_none());
        task.generation = task.generation.wrapping_add(1);
        if task.named {
            self.names.remove(&key);
        }
        self.vacant.push(key.index());
        task.body.take()
    }

    /// Frees every slot, and returns the user code that was in them.
    pub(crate) fn remove_all(&mut self) -> Vec<(Option<BoxedBody>, Option<Waker>)> {
        self.names.clear();
        (self.unfinished, self.holding, self.jobs_in_flight) = (0, 0, 0);
        self.vacant = (0..self.slots.len() as u32).rev().collect();
        let vacate = |task: &mut Task| {
            (task.generation, task.finished, task.queued) = (task.generation.wrapping_add(1), true, false);
            (task.body.take(), task.joiner.take())
        };
        self.slots.iter_mut().map(vacate).filter(|(body, joiner)| body.is_some() || joiner.is_some()).collect()
    }

    pub(crate) fn set_ref(&mut self, key: Key, has_ref: bool) {
        if let Some(task) = find(&mut self.slots, key).filter(|task| !task.finished) {
            self.holding = self.holding + usize::from(has_ref) - usize::from(task.has_ref);
            task.has_ref = has_ref;
        }
    }

    pub(crate) fn set_name(&mut self, key: Key, name: Rc<str>) {
        if let Some(task) = self.get_mut(key) {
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
        self.slots.len() - self.vacant.len()
    }

    pub(crate) fn origin(&self, key: Key) -> Option<TaskOrigin> {
        let task = self.slots.get(key.index() as usize).filter(|task| task.generation == key.generation())?;
        Some(TaskOrigin { key, kind: task.kind.noun(), site: task.site, name: self.names.get(&key).cloned() })
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = Hold> {
        let tasks = self.slots.iter().zip(0..).map(|(task, index)| (Key::new(index, task.generation), task));
        tasks.filter(|(_, task)| task.holds_loop()).map(|(key, task)| Hold {
            kind: task.kind.noun(),
            site: task.site,
            created_at: task.created_at,
            detail: self.names.get(&key).cloned().map_or(HoldDetail::None, HoldDetail::Name),
        })
    }
}

#[inline(always)]
fn find(slots: &mut [Task], key: Key) -> Option<&mut Task> {
    slots.get_mut(key.index() as usize).filter(|task| task.generation == key.generation())
}
