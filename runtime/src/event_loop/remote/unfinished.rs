//! Which of a loop's tasks are unfinished, in a form that other threads can read.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use crate::util::slab::Key;
use crate::util::sync::Lock;

/// By task index, the generation of the unfinished task, or zero, which no key has.
type Generations = Arc<[AtomicU32]>;

/// The side that any thread reads.
#[derive(Clone, Default)]
pub(crate) struct Unfinished(Arc<Mutex<Generations>>);

impl Unfinished {
    pub(crate) fn contains(&self, task: Key) -> bool {
        // Acquire: whoever sees that a task has ended also sees what it did.
        self.0.locked().get(task.index() as usize).is_some_and(|it| it.load(Ordering::Acquire) == task.generation())
    }
}

/// The side that the loop writes. It takes the lock only to put a table of another size in place.
pub(crate) struct UnfinishedWriter {
    generations: Generations,
    shared: Unfinished,
}

impl UnfinishedWriter {
    pub(crate) fn new(shared: Unfinished) -> Self {
        Self { generations: Generations::default(), shared }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, task: Key) {
        let index = task.index() as usize;
        if index >= self.generations.len() {
            self.resize(2 * index + 64);
        }
        self.generations[index].store(task.generation(), Ordering::Release);
    }

    #[inline(always)]
    pub(crate) fn remove(&self, task: Key) {
        self.generations[task.index() as usize].store(0, Ordering::Release);
    }

    /// Every unfinished task must have an index below `len`.
    #[cold]
    #[inline(never)]
    pub(crate) fn resize(&mut self, len: usize) {
        let generation = |index| self.generations.get(index).map_or(0, |it: &AtomicU32| it.load(Ordering::Relaxed));
        self.generations = (0..len).map(generation).map(AtomicU32::new).collect();
        *self.shared.0.locked() = self.generations.clone();
    }
}
