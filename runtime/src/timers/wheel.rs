//! A hierarchical timer wheel that covers all of `u64`, exact to the nanosecond.
//!
//! Invariant: an entry whose deadline is after `elapsed` sits at the level of the highest 6-bit
//! digit in which the two differ, in the slot that this digit names. Every other entry is in `due`,
//! which is sorted. So an entry's place follows from its deadline, equal deadlines share a slot and
//! stay in FIFO order, and the first occupied slot of the lowest occupied level holds the earliest.

use std::collections::VecDeque;

use super::level::{DIGIT_BITS, Level, SMALL, Ticket};
use crate::clock::{NEVER, Nanos};
use crate::key::{Key, Keyed};

const LEVELS: usize = 64usize.div_ceil(DIGIT_BITS);

struct Entry<T> {
    /// `NEVER` while the entry has no ticket.
    deadline: Nanos,
    value: T,
}

pub(crate) struct Wheel<T> {
    entries: Keyed<Entry<T>>,
    levels: [Box<Level>; LEVELS],
    occupied_levels: u16,
    due: VecDeque<Ticket>,
    elapsed: Nanos,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        let levels = std::array::from_fn(Level::new);
        Self { entries: Keyed::default(), levels, occupied_levels: 0, due: VecDeque::new(), elapsed: 0 }
    }
}

impl<T> Wheel<T> {
    /// A deadline that the wheel has already passed counts as the time that it has reached.
    #[inline(always)]
    pub(crate) fn insert(&mut self, deadline: Nanos, value: T) -> Key {
        let deadline = deadline.max(self.elapsed);
        let key = self.entries.insert(Entry { deadline, value });
        self.file(Ticket { deadline, key });
        key
    }

    /// Gives a deadline to an entry that `pop_due` has returned, behind those that have the same.
    pub(crate) fn put_back(&mut self, key: Key, deadline: Nanos) {
        let deadline = deadline.max(self.elapsed);
        if let Some(entry) = self.entries.get_mut(key) {
            debug_assert_eq!(entry.deadline, NEVER);
            entry.deadline = deadline;
            self.file(Ticket { deadline, key });
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        let Entry { deadline, value } = self.entries.remove(key)?;
        if self.elapsed < deadline && deadline != NEVER {
            let rank = self.rank_of(deadline);
            self.levels[rank].count_void(deadline, &self.entries);
            self.recount(rank);
        }
        Some(value)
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
        first_due.or_else(|| self.levels.get(self.lowest_rank()).map(|level| level.earliest()))
    }

    /// The earliest entry that is due at `now`, with its deadline. It stays stored, with no
    /// deadline, until it is put back or removed.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<(Key, Nanos)> {
        loop {
            while let Some(Ticket { key, .. }) = self.due.pop_front() {
                if let Some(entry) = self.entries.get_mut(key) {
                    return Some((key, std::mem::replace(&mut entry.deadline, NEVER)));
                }
            }
            self.elapsed = self.earliest().filter(|&earliest| earliest <= now)?;
            self.cascade(now);
        }
    }

    /// Empties the first slot, into which `elapsed` has moved. No other entry's place has changed.
    #[inline(never)]
    fn cascade(&mut self, now: Nanos) {
        let (mut rank, start) = (self.lowest_rank(), self.elapsed);
        // The level below is empty, so a slot that was split simply becomes it.
        while let Some(finer) = self.levels[rank].slot(start).finer.take() {
            self.levels[rank].vacate(start);
            self.recount(rank);
            rank -= 1;
            self.levels[rank] = finer;
            self.occupied_levels |= 1 << rank;
        }
        let slot = self.levels[rank].slot(start);
        // Sweeping a small slot also fetches its entries into the cache, all at once.
        if slot.has_void_tickets() || slot.tickets.len() <= SMALL {
            slot.sweep(&self.entries);
        }
        let mut tickets = std::mem::take(&mut slot.tickets);
        if tickets.len() <= SMALL {
            tickets.sort_by_key(|ticket| ticket.deadline);
            self.elapsed = tickets.last().map_or(start, |last| last.deadline.min(now));
        }
        tickets.iter().for_each(|&ticket| self.file(ticket));
        self.levels[rank].slot(start).tickets = tickets;
        self.levels[rank].vacate(start);
        self.recount(rank);
    }

    #[inline(always)]
    fn file(&mut self, ticket: Ticket) {
        if ticket.deadline <= self.elapsed {
            self.due.push_back(ticket);
        } else if ticket.deadline != NEVER {
            let rank = self.rank_of(ticket.deadline);
            self.levels[rank].file(ticket, &self.entries);
            self.occupied_levels |= 1 << rank;
        }
    }

    #[inline]
    fn recount(&mut self, rank: usize) {
        if self.levels[rank].is_empty() {
            self.occupied_levels &= !(1 << rank);
        }
    }

    #[inline]
    fn lowest_rank(&self) -> usize {
        self.occupied_levels.trailing_zeros() as usize
    }

    #[inline]
    fn rank_of(&self, deadline: Nanos) -> usize {
        ((self.elapsed ^ deadline) | 1).ilog2() as usize / DIGIT_BITS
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
                    (0 | 1, Some(place)) => assert!(wheel.remove(model.remove(&place).unwrap()).is_some()),
                    (2, _) => {
                        now = now.saturating_add(span / 16).min(NEVER - 1);
                        while let Some((key, deadline)) = wheel.pop_due(now) {
                            let ((expected, _), expected_key) = model.pop_first().unwrap();
                            assert_eq!((key, deadline), (expected_key, expected), "seed {seed}");
                            assert!(deadline <= now, "seed {seed}: early");
                            if random.u8(..8) == 0 && now < NEVER - 1 && !model.contains_key(&(now + 1, step)) {
                                wheel.put_back(key, now + 1);
                                model.insert((now + 1, step), key);
                            } else {
                                wheel.remove(key);
                            }
                        }
                        assert!(model.keys().all(|&(deadline, _)| deadline > now), "seed {seed}: missed");
                        assert!(wheel.earliest().is_none_or(|time| time > now), "seed {seed}: would spin");
                    }
                    (3, Some((tie, _))) => drop(model.insert((tie, step), wheel.insert(tie, ()))),
                    (4, _) if step % 32_000 == 0 => {
                        // A crowd fills one slot until it is split, and part of it leaves.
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
