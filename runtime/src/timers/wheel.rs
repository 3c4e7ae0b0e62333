//! A hierarchical timer wheel that covers all of `u64`, exact to the nanosecond.
//!
//! Invariant: an entry whose deadline is after `elapsed` sits at the level of the highest 6-bit
//! digit in which the two differ, in the slot that this digit names. Every other entry is in `due`,
//! which is sorted. So an entry's place follows from its deadline, equal deadlines share a slot and
//! stay in FIFO order, and the first occupied slot of the lowest occupied level holds the earliest.
//!
//! A slot is an array of tickets, not a linked list, so that moving it down a level reads memory in
//! order and never touches an entry. A cancelled entry leaves a void ticket, to be swept in bulk.

use std::collections::VecDeque;

use crate::clock::{NEVER, Nanos};
use crate::key::{Key, Keyed};

const DIGIT_BITS: usize = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = 64usize.div_ceil(DIGIT_BITS);

/// A slot of at most this many tickets is sorted in one step, and keeps its memory when emptied.
const SMALL_SLOT: usize = 64;

/// It is valid while its entry has the same deadline and stamp.
#[derive(Clone, Copy)]
struct Ticket {
    deadline: Nanos,
    index: u32,
    stamp: u32,
}

struct Slot {
    tickets: Vec<Ticket>,
    /// How many of the tickets are valid.
    live: usize,
    /// No entry of the slot is earlier. It is exact unless the earliest was cancelled.
    earliest: Nanos,
}

struct Entry<T> {
    /// `NEVER` while the entry has no ticket.
    deadline: Nanos,
    stamp: u32,
    value: T,
}

pub(crate) struct Wheel<T> {
    entries: Keyed<Entry<T>>,
    slots: Vec<Slot>,
    due: VecDeque<Ticket>,
    occupied_slots: [u64; LEVELS],
    occupied_levels: u16,
    elapsed: Nanos,
    last_stamp: u32,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            entries: Keyed::default(),
            slots: Vec::new(),
            due: VecDeque::new(),
            occupied_slots: [0; LEVELS],
            occupied_levels: 0,
            elapsed: 0,
            last_stamp: 0,
        }
    }
}

impl Slot {
    const EMPTY: Self = Self { tickets: Vec::new(), live: 0, earliest: NEVER };

    #[cold]
    fn sweep<T>(&mut self, entries: &mut Keyed<Entry<T>>) {
        self.tickets.retain(|ticket| ticket.holder(entries).is_some());
    }
}

impl Ticket {
    #[inline]
    fn holder<T>(self, entries: &mut Keyed<Entry<T>>) -> Option<(Key, &mut Entry<T>)> {
        entries.tenant(self.index).filter(|(_, entry)| entry.stamp == self.stamp && entry.deadline == self.deadline)
    }
}

impl<T> Wheel<T> {
    /// A deadline that the wheel has already passed counts as the time that it has reached.
    #[inline(always)]
    pub(crate) fn insert(&mut self, deadline: Nanos, value: T) -> Key {
        let (deadline, stamp) = (deadline.max(self.elapsed), self.new_stamp());
        let key = self.entries.insert(Entry { deadline, stamp, value });
        self.file(deadline, key.index, stamp);
        key
    }

    /// Gives an entry a new deadline, behind the entries that already have that one.
    pub(crate) fn reschedule(&mut self, key: Key, deadline: Nanos) {
        let (deadline, stamp) = (deadline.max(self.elapsed), self.new_stamp());
        if let Some(entry) = self.entries.get_mut(key) {
            entry.stamp = stamp;
            let old = std::mem::replace(&mut entry.deadline, deadline);
            self.count_void(old);
            self.file(deadline, key.index, stamp);
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        let deadline = std::mem::replace(&mut self.entries.get_mut(key)?.deadline, NEVER);
        self.count_void(deadline);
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
        let first_due = self.due.front().map(|ticket| ticket.deadline);
        first_due.or_else(|| self.first_slot().map(|place| self.slots[place].earliest))
    }

    /// The earliest entry that is due at `now`, with its deadline. It stays stored, with no
    /// deadline, until it is rescheduled or removed.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<(Key, Nanos)> {
        loop {
            while let Some(ticket) = self.due.pop_front() {
                if let Some((key, entry)) = ticket.holder(&mut self.entries) {
                    return Some((key, std::mem::replace(&mut entry.deadline, NEVER)));
                }
            }
            let place = self.first_slot().filter(|&place| self.slots[place].earliest <= now)?;
            self.cascade(place, now);
        }
    }

    /// Moves `elapsed` into the first slot, which changes the place of no entry outside that slot.
    #[inline(never)]
    fn cascade(&mut self, place: usize, now: Nanos) {
        let slot = &mut self.slots[place];
        if slot.live < slot.tickets.len() {
            slot.sweep(&mut self.entries);
        }
        let mut tickets = std::mem::take(&mut slot.tickets);
        self.elapsed = slot.earliest;
        if tickets.len() <= SMALL_SLOT {
            tickets.sort_by_key(|ticket| ticket.deadline);
            self.elapsed = tickets.last().map_or(self.elapsed, |last| last.deadline.min(now));
        }
        tickets.iter().for_each(|ticket| self.file(ticket.deadline, ticket.index, ticket.stamp));
        self.slots[place].tickets = tickets;
        self.vacate(place);
    }

    #[inline(always)]
    fn file(&mut self, deadline: Nanos, index: u32, stamp: u32) {
        let ticket = Ticket { deadline, index, stamp };
        if deadline <= self.elapsed {
            return self.due.push_back(ticket);
        }
        if deadline == NEVER {
            return;
        }
        let place = self.place_of(deadline);
        if place >= self.slots.len() {
            self.slots.resize_with((place + 1).next_multiple_of(SLOTS), || Slot::EMPTY);
        }
        let slot = &mut self.slots[place];
        slot.tickets.push(ticket);
        slot.live += 1;
        slot.earliest = slot.earliest.min(deadline);
        if slot.live == 1 {
            self.occupied_slots[place / SLOTS] |= 1 << (place % SLOTS);
            self.occupied_levels |= 1 << (place / SLOTS);
        }
    }

    /// A ticket for `deadline` has just become void. A sweep costs little more than one step for
    /// each ticket that it drops, so cancelling takes constant time on average.
    #[inline]
    fn count_void(&mut self, deadline: Nanos) {
        if deadline == NEVER || deadline <= self.elapsed {
            return;
        }
        let place = self.place_of(deadline);
        let slot = &mut self.slots[place];
        slot.live -= 1;
        if slot.live == 0 {
            self.vacate(place);
        } else if slot.tickets.len() > (4 * slot.live).max(SMALL_SLOT / 2) {
            slot.sweep(&mut self.entries);
        }
    }

    fn vacate(&mut self, place: usize) {
        let slot = &mut self.slots[place];
        if slot.tickets.capacity() > SMALL_SLOT {
            slot.tickets = Vec::new();
        }
        slot.tickets.clear();
        (slot.live, slot.earliest) = (0, NEVER);
        let level = place / SLOTS;
        self.occupied_slots[level] &= !(1 << (place % SLOTS));
        if self.occupied_slots[level] == 0 {
            self.occupied_levels &= !(1 << level);
        }
    }

    #[inline]
    fn first_slot(&self) -> Option<usize> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        Some(level * SLOTS + self.occupied_slots.get(level)?.trailing_zeros() as usize)
    }

    #[inline]
    fn place_of(&self, deadline: Nanos) -> usize {
        let level = ((self.elapsed ^ deadline) | 1).ilog2() as usize / DIGIT_BITS;
        level * SLOTS + (deadline >> (level * DIGIT_BITS)) as usize % SLOTS
    }

    #[inline]
    fn new_stamp(&mut self) -> u32 {
        self.last_stamp = self.last_stamp.wrapping_add(1);
        self.last_stamp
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
            for step in (0..500).map(|step| step * 1000) {
                let span = random.u64(..) >> (64 - random.u32(1..=widest));
                let some_entry = model.keys().nth(random.usize(..=model.len())).copied();
                match (random.u8(..8), some_entry) {
                    (0, Some(place)) => assert!(wheel.remove(model.remove(&place).unwrap()).is_some()),
                    (1, Some(place)) => {
                        let key = model.remove(&place).unwrap();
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
                    (4, _) if step % 32_000 == 0 => {
                        // A crowd fills one slot past the size that is sorted whole, or is mostly swept.
                        let survivors = random.u8(1..=8);
                        let mut join = |order| {
                            let deadline = now.saturating_add(span).saturating_add(random.u64(..=span / 64));
                            ((deadline, order), wheel.insert(deadline, ()))
                        };
                        for (place, key) in (step..step + 200).map(&mut join).collect::<Vec<_>>() {
                            if random.u8(..8) < survivors {
                                _ = model.insert(place, key)
                            } else {
                                _ = wheel.remove(key)
                            }
                        }
                    }
                    _ => {
                        let deadline = now.saturating_add(span);
                        model.insert((deadline, step), wheel.insert(deadline, ()));
                    }
                }
                let first = model.keys().next().map_or(NEVER, |place| place.0);
                assert!(wheel.earliest().unwrap_or(NEVER) <= first, "seed {seed}: would oversleep");
            }
        }
    }
}
