//! One level of the wheel: 64 slots, one for each value of a 6-bit digit of the deadline.
//!
//! A slot is an array of tickets, not a linked list, so that moving it down a level reads memory in
//! order. A cancelled entry leaves a void ticket, to be swept out in bulk. A slot that gets crowded
//! is split into a finer level of its own, so no step ever handles more than `CROWDED` tickets,
//! however many timers there are, unless they all have one deadline.

use crate::clock::{NEVER, Nanos};
use crate::key::{Key, Keyed};

pub(super) const DIGIT_BITS: usize = 6;
const SLOTS: usize = 1 << DIGIT_BITS;

/// A slot of at most this many tickets is sorted in one step, and keeps its memory when emptied.
pub(super) const SMALL: usize = 64;
const CROWDED: usize = if cfg!(test) { 128 } else { 64 * 1024 };

/// It is void once its key is stale.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) deadline: Nanos,
    pub(super) key: Key,
}

pub(super) struct Slot {
    /// Empty once the slot has been split.
    pub(super) tickets: Vec<Ticket>,
    pub(super) finer: Option<Box<Level>>,
    /// How many tickets are valid, here or in `finer`.
    live: usize,
    /// No entry of the slot is earlier. It is exact unless the earliest was cancelled.
    earliest: Nanos,
}

pub(super) struct Level {
    /// Which digit it sorts by, from the lowest.
    rank: usize,
    occupied: u64,
    slots: [Slot; SLOTS],
}

impl Slot {
    pub(super) fn sweep<T>(&mut self, entries: &Keyed<T>) {
        self.tickets.retain(|ticket| entries.get(ticket.key).is_some());
    }

    pub(super) fn has_void_tickets(&self) -> bool {
        self.live < self.tickets.len()
    }

    #[cold]
    fn split<T>(&mut self, rank: usize, entries: &Keyed<T>) {
        if self.has_void_tickets() {
            self.sweep(entries);
        }
        let mut finer = Level::new(rank - 1);
        std::mem::take(&mut self.tickets).into_iter().for_each(|ticket| finer.file(ticket, entries));
        self.finer = Some(finer);
    }
}

impl Level {
    pub(super) fn new(rank: usize) -> Box<Self> {
        let slots = [const { Slot { tickets: Vec::new(), finer: None, live: 0, earliest: NEVER } }; SLOTS];
        Box::new(Self { rank, occupied: 0, slots })
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    /// No entry of this level is earlier.
    #[inline]
    pub(super) fn earliest(&self) -> Nanos {
        self.slots.get(self.occupied.trailing_zeros() as usize).map_or(NEVER, |slot| slot.earliest)
    }

    pub(super) fn slot(&mut self, time: Nanos) -> &mut Slot {
        &mut self.slots[self.digit(time)]
    }

    #[inline(always)]
    pub(super) fn file<T>(&mut self, ticket: Ticket, entries: &Keyed<T>) {
        let mut level = self;
        loop {
            let digit = level.digit(ticket.deadline);
            level.occupied |= 1 << digit;
            let slot = &mut level.slots[digit];
            slot.live += 1;
            slot.earliest = slot.earliest.min(ticket.deadline);
            if slot.finer.is_none() {
                slot.tickets.push(ticket);
                if slot.tickets.len() == CROWDED && level.rank > 0 {
                    slot.split(level.rank, entries);
                }
                return;
            }
            let Some(finer) = &mut slot.finer else { return };
            level = finer;
        }
    }

    /// A ticket for `deadline` has just become void. A sweep costs little more than one step for
    /// each ticket that it drops, so cancelling takes constant time on average.
    #[inline]
    pub(super) fn count_void<T>(&mut self, deadline: Nanos, entries: &Keyed<T>) {
        let slot = self.slot(deadline);
        slot.live -= 1;
        if slot.live == 0 {
            self.vacate(deadline);
        } else if let Some(finer) = &mut slot.finer {
            finer.count_void(deadline, entries);
        } else if slot.tickets.len() > (4 * slot.live).max(SMALL / 2) {
            slot.sweep(entries);
        }
    }

    pub(super) fn vacate(&mut self, time: Nanos) {
        self.occupied &= !(1 << self.digit(time));
        let slot = self.slot(time);
        if slot.tickets.capacity() > SMALL {
            slot.tickets = Vec::new();
        }
        slot.tickets.clear();
        (slot.finer, slot.live, slot.earliest) = (None, 0, NEVER);
    }

    #[inline]
    fn digit(&self, time: Nanos) -> usize {
        (time >> (self.rank * DIGIT_BITS)) as usize % SLOTS
    }
}
