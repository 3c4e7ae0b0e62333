//! The writers of one loop that have something to send when the turn ends.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::event_loop::clock::{CreatedAt, Nanos};
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{Extension, ExtensionPoint, State, Step};
use crate::event_loop::work::{Callback, Hold, HoldDetail, Site};

struct Entry {
    send: Callback,
    site: Site,
    created_at: CreatedAt,
}

#[derive(Default)]
struct EndOfTurn {
    entries: RefCell<VecDeque<Entry>>,
    /// A turn, and how many entries are still due in it. One that they add waits for the next, so a
    /// writer that never runs out cannot keep a turn from ending.
    due: Cell<(u64, usize)>,
}

/// Calls `send` at the end of this turn, or as the loop shuts down if that comes first.
pub(super) fn schedule(state: &State, site: Site, send: Callback) {
    let entry = Entry { send, site, created_at: state.clock().created_at() };
    state.extension::<EndOfTurn>().entries.borrow_mut().push_back(entry);
}

impl Extension for EndOfTurn {
    fn next_step(&self, state: &State, point: ExtensionPoint) -> Option<Step> {
        if point != ExtensionPoint::End {
            return None;
        }
        let mut entries = self.entries.borrow_mut();
        let (turn, due) = self.due.get();
        let due = if turn == state.turn() { due } else { entries.len() };
        self.due.set((state.turn(), due.saturating_sub(1)));
        let entry = if due > 0 { entries.pop_front()? } else { return None };
        Some(Step { phase: Phase::Close, queue: Queue::Close, callback: entry.send })
    }

    fn deadline(&self, _: &State) -> Option<Nanos> {
        self.holds_loop().then_some(0)
    }

    fn holds_loop(&self) -> bool {
        !self.entries.borrow().is_empty()
    }

    fn holds(&self) -> Vec<Hold> {
        let hold = |entry: &Entry| Hold {
            kind: "corked write",
            site: entry.site,
            created_at: entry.created_at,
            detail: HoldDetail::None,
        };
        self.entries.borrow().iter().map(hold).collect()
    }

    fn abandon(&self) {
        self.entries.take().into_iter().for_each(|entry| (entry.send)());
    }
}
