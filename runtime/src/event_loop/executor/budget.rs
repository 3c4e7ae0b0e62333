//! The two counters that keep tasks from starving I/O and timers. Both count work, never time, so
//! that the order is reproducible.

use std::cell::Cell;

/// How many polls tasks may cause one another in one turn.
const POLLS_PER_TURN: u32 = 1024;

/// How many operations that need no waiting one poll of a task may do.
const OPERATIONS_PER_POLL: i64 = 128;

/// After this many refusals to wakers that are not the loop's, the poll is taken to hold an executor
/// of its own, which answers every refusal with another attempt.
/// It gets a new budget, because it would never return otherwise.
const REFUSALS_BEFORE_RENEWAL: i64 = 256;

pub(crate) struct Budget {
    polls: Cell<u32>,
    /// Counts the renewals. Never zero, which a new task starts with.
    period: Cell<u32>,
    /// Below zero, this counts refusals.
    operations: Cell<i64>,
}

impl Default for Budget {
    /// Outside a poll there is no task to yield, and so no limit.
    fn default() -> Self {
        Self { polls: Cell::new(0), period: Cell::new(0), operations: Cell::new(i64::MAX) }
    }
}

impl Budget {
    /// Starts the budget of a turn, or of the main script.
    #[inline]
    pub(crate) fn renew(&self) {
        self.polls.set(POLLS_PER_TURN);
        self.period.set(self.period.get().wrapping_add(1).max(1));
    }

    #[inline]
    pub(crate) fn period(&self) -> u32 {
        self.period.get()
    }

    /// Pays for one poll, if the turn has budget left.
    #[inline]
    pub(crate) fn spend_poll(&self) -> bool {
        self.polls.get().checked_sub(1).map(|left| self.polls.set(left)).is_some()
    }

    /// Starts a poll's budget, and returns that of the poll around it.
    #[inline]
    pub(crate) fn begin_poll(&self) -> i64 {
        self.operations.replace(OPERATIONS_PER_POLL)
    }

    /// As `begin_poll`, with no budget at all: a guest's tasks pay from their own.
    pub(crate) fn begin_guest(&self) -> i64 {
        self.operations.replace(0)
    }

    #[inline]
    pub(crate) fn end_poll(&self, outer: i64) {
        self.operations.set(outer);
    }

    /// Pays for one operation, if the poll has budget left.
    #[inline]
    pub(crate) fn spend_operation(&self) -> bool {
        let left = self.operations.get();
        self.operations.set(left - i64::from(left > 0));
        left > 0
    }

    #[inline]
    pub(crate) fn has_operation(&self) -> bool {
        self.operations.get() > 0
    }

    pub(crate) fn count_foreign_refusal(&self) {
        let left = self.operations.get() - 1;
        self.operations.set(if left <= -REFUSALS_BEFORE_RENEWAL { OPERATIONS_PER_POLL } else { left });
    }
}
