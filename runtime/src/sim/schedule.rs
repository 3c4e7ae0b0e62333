//! Things that happen at a simulated time.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::event_loop::clock::Nanos;

/// Gives up its items by time, and those of one time in the order in which they were added.
pub(super) struct Schedule<T> {
    entries: BinaryHeap<Entry<T>>,
    added: u64,
}

struct Entry<T> {
    place: (Nanos, u64),
    item: T,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self { entries: BinaryHeap::new(), added: 0 }
    }
}

impl<T> Schedule<T> {
    pub(super) fn add(&mut self, time: Nanos, item: T) {
        self.added += 1;
        self.entries.push(Entry { place: (time, self.added), item });
    }

    pub(super) fn earliest(&self) -> Option<Nanos> {
        self.entries.peek().map(|entry| entry.place.0)
    }

    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<T> {
        if self.earliest()? > now { None } else { self.entries.pop().map(|entry| entry.item) }
    }
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.place.cmp(&self.place)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl<T> Eq for Entry<T> {}
