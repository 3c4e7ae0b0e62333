//! A hierarchical timer wheel that covers all of `u64`, exact to the nanosecond.
//!
//! Invariant: an entry sits at the level of the highest byte in which its deadline differs
//! from `elapsed`, in the slot that this byte names. So an entry's slot follows from its
//! deadline, equal deadlines share a slot and stay in FIFO order, and the first occupied slot of
//! the lowest occupied level holds the earliest entry.

use crate::event_loop::clock::{NEVER, Nanos};
use crate::util::list::{LinkedList, ListNodes};
use crate::util::slab::Key;

const DIGIT_BITS: usize = 8;
const SLOTS: usize = 1 << DIGIT_BITS;
const ALL_SLOTS: usize = 64 / DIGIT_BITS * SLOTS;

#[derive(Clone, Copy)]
struct Slot {
    entries: LinkedList,
    /// No entry of the slot is earlier. It is exact unless the earliest was cancelled.
    earliest: Nanos,
}

const EMPTY_SLOT: Slot = Slot { entries: LinkedList::EMPTY, earliest: NEVER };

struct Entry<T> {
    /// `NEVER` while the entry is in no slot.
    deadline: Nanos,
    value: T,
}

pub(crate) struct Wheel<T> {
    entries: ListNodes<Entry<T>>,
    /// Level by level, from the lowest.
    slots: Box<[Slot; ALL_SLOTS]>,
    /// A bit for each slot, and a bit for each word of those.
    occupied: [u64; ALL_SLOTS / 64],
    occupied_words: u32,
    elapsed: Nanos,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            entries: ListNodes::default(),
            slots: Box::new([EMPTY_SLOT; ALL_SLOTS]),
            occupied: [0; ALL_SLOTS / 64],
            occupied_words: 0,
            elapsed: 0,
        }
    }
}

impl<T> Wheel<T> {
    #[inline(always)]
    pub(crate) fn insert(&mut self, deadline: Nanos, value: T) -> Key {
        let deadline = deadline.max(self.elapsed);
        let key = self.entries.insert(Entry { deadline, value });
        self.link(key, deadline);
        key
    }

    /// Gives an entry a new deadline, behind the entries that already have that one.
    pub(crate) fn reschedule(&mut self, key: Key, deadline: Nanos) {
        let deadline = deadline.max(self.elapsed);
        if let Some(entry) = self.entries.get_mut(key) {
            let old = std::mem::replace(&mut entry.deadline, deadline);
            self.unlink(key, old);
            self.link(key, deadline);
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        self.unlink(key, self.entries.get(key)?.deadline);
        self.entries.remove(key).map(|entry| entry.value)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.entries.get_mut(key).map(|entry| &mut entry.value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, Nanos, &T)> {
        self.entries.iter().map(|(key, entry)| (key, entry.deadline, &entry.value))
    }

    /// Nothing is due before this time.
    #[inline]
    pub(crate) fn earliest(&self) -> Option<Nanos> {
        self.first_slot().map(|index| self.slots[index].earliest)
    }

    /// The earliest entry that is due at `now`, with its deadline. It stays stored, with no
    /// deadline, until it is rescheduled or removed.
    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<(Key, Nanos)> {
        loop {
            let index = self.first_slot()?;
            let Slot { mut entries, earliest } = self.slots[index];
            if earliest > now {
                return None;
            }
            let (key, first) = self.entries.front(entries)?;
            // The head needs no sorting if nothing in its slot can be earlier.
            if first.deadline == earliest || (entries.has_one_item() && first.deadline <= now) {
                let deadline = std::mem::replace(&mut first.deadline, NEVER);
                self.unlink(key, deadline);
                return Some((key, deadline));
            }
            // `earliest` lies within this slot, so the move changes the slot of no other entry.
            self.vacate(index);
            self.elapsed = earliest;
            while let Some((key, entry)) = self.entries.drain_next(&mut entries) {
                let deadline = entry.deadline;
                self.link(key, deadline);
            }
        }
    }

    #[inline]
    fn first_slot(&self) -> Option<usize> {
        let word = self.occupied_words.trailing_zeros() as usize;
        Some(word * 64 + self.occupied.get(word)?.trailing_zeros() as usize % 64)
    }

    #[inline]
    fn slot_of(&self, deadline: Nanos) -> usize {
        let level = ((self.elapsed ^ deadline) | 1).ilog2() as usize / DIGIT_BITS;
        level * SLOTS + (deadline >> (level * DIGIT_BITS)) as usize % SLOTS
    }

    #[inline(always)]
    fn link(&mut self, key: Key, deadline: Nanos) {
        if deadline == NEVER {
            return;
        }
        let index = self.slot_of(deadline);
        let slot = &mut self.slots[index];
        self.entries.push_back(&mut slot.entries, key);
        if deadline < slot.earliest {
            slot.earliest = deadline;
            self.occupied[index / 64] |= 1 << (index % 64);
            self.occupied_words |= 1 << (index / 64);
        }
    }

    #[inline(always)]
    fn unlink(&mut self, key: Key, deadline: Nanos) {
        if deadline == NEVER {
            return;
        }
        let index = self.slot_of(deadline);
        let slot = &mut self.slots[index];
        self.entries.unlink(&mut slot.entries, key);
        if slot.entries.is_empty() {
            self.vacate(index);
        }
    }

    #[inline]
    fn vacate(&mut self, index: usize) {
        self.slots[index] = EMPTY_SLOT;
        self.occupied[index / 64] &= !(1 << (index % 64));
        if self.occupied[index / 64] == 0 {
            self.occupied_words &= !(1 << (index / 64));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn fires_like_a_sorted_list() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut wheel = Wheel::default();
            let mut model: BTreeMap<(Nanos, u32), Key> = BTreeMap::new();
            let widest = random.u32(1..=64);
            let mut now: Nanos = 0;
            for step in 0..500 {
                let span = random.u64(..) >> (64 - random.u32(1..=widest));
                let some_entry = model.keys().nth(random.usize(..=model.len())).copied();
                match (random.u8(..8), some_entry) {
                    (0, Some(index)) => assert!(wheel.remove(model.remove(&index).unwrap()).is_some()),
                    (1, Some(index)) => {
                        let key = model.remove(&index).unwrap();
                        wheel.reschedule(key, now.saturating_add(span));
                        model.insert((now.saturating_add(span), step), key);
                    }
                    (2, _) => {
                        now = now.saturating_add(span / 16).min(NEVER - 1);
                        while let Some((key, deadline)) = wheel.pop_due(now) {
                            let ((expected, _), expected_key) = model.pop_first().unwrap();
                            assert_eq!((key, deadline), (expected_key, expected), "seed {seed}");
                            assert!(deadline <= now, "seed {seed}: early");
                            wheel.remove(key);
                        }
                        assert!(model.keys().all(|&(deadline, _)| deadline > now), "seed {seed}: missed");
                        assert!(wheel.earliest().is_none_or(|time| time > now), "seed {seed}: would spin");
                    }
                    (3, Some((tie, _))) => drop(model.insert((tie, step), wheel.insert(tie, ()))),
                    _ => {
                        let deadline = now.saturating_add(span);
                        model.insert((deadline, step), wheel.insert(deadline, ()));
                    }
                }
                let first = model.keys().next().map_or(NEVER, |index| index.0);
                assert!(wheel.earliest().unwrap_or(NEVER) <= first, "seed {seed}: would oversleep");
            }
        }
    }
}
