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
    /// Once the slot has been split, this is never empty, and the other fields are unused.
    pub(super) finer: Option<Box<Level>>,
    pub(super) tickets: Vec<Ticket>,
    /// How many tickets are valid.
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
        let Some(first) = self.slots.get(self.occupied.trailing_zeros() as usize) else { return NEVER };
        first.finer.as_ref().map_or(first.earliest, |finer| finer.earliest())
    }

    #[inline(always)]
    pub(super) fn slot(&mut self, time: Nanos) -> &mut Slot {
        &mut self.slots[self.digit(time)]
    }

    #[inline(always)]
    pub(super) fn file<T>(&mut self, ticket: Ticket, entries: &Keyed<T>) {
        let level = self.finest(ticket.deadline);
        let digit = level.digit(ticket.deadline);
        let slot = &mut level.slots[digit];
        if ticket.deadline < slot.earliest {
            slot.earliest = ticket.deadline;
            level.occupied |= 1 << digit;
        }
        slot.live += 1;
        slot.tickets.push(ticket);
        if slot.tickets.len() == CROWDED && level.rank > 0 {
            slot.split(level.rank, entries);
        }
    }

    /// A ticket for `deadline` has just become void. A sweep costs little more than one step for
    /// each ticket that it drops, so cancelling takes constant time on average.
    #[inline(always)]
    pub(super) fn count_void<T>(&mut self, deadline: Nanos, entries: &Keyed<T>) {
        let slot = self.finest(deadline).slot(deadline);
        slot.live -= 1;
        if slot.live == 0 {
            self.prune(deadline);
        } else if slot.tickets.len() > (8 * slot.live).max(SMALL / 2) {
            slot.sweep(entries);
        }
    }

    /// The level whose slot for `time` has not been split.
    #[inline(always)]
    fn finest(&mut self, time: Nanos) -> &mut Self {
        let mut level = self;
        while level.slot(time).finer.is_some() {
            level = level.slot(time).finer.as_mut().expect("it was just seen");
        }
        level
    }

    /// Vacates the finest slot for `time`, and each one above that this leaves empty.
    fn prune(&mut self, time: Nanos) {
        let finer = &mut self.slot(time).finer;
        finer.iter_mut().for_each(|finer| finer.prune(time));
        if finer.as_ref().is_none_or(|finer| finer.is_empty()) {
            self.vacate(time);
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
