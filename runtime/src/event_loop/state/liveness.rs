//! Whether the loop goes on, and how long it may sleep.

use super::QueuedFor::{Check, Close, Pending, Poll};
use super::State;
use crate::event_loop::clock::{self, CreatedAt, NEVER, Nanos};
use crate::event_loop::work::{Hold, HoldDetail};
use crate::util::sync::Lock;

impl State {
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        self.executor.tasks.borrow().holds_loop() || self.is_alive_without_tasks()
    }

    pub(crate) fn is_alive_without_tasks(&self) -> bool {
        self.queues.of(Check).borrow().holds_loop()
            || self.timers.borrow().holds_loop()
            || self.reactor.borrow().holds_loop()
            || self.queues.of(Pending).borrow().holds_loop()
            || self.queues.of(Poll).borrow().holds_loop()
            || self.has_leftovers()
            || self.remote.inbox.holds_loop()
            || (self.has_extensions() && self.extensions().any(|extension| extension.holds_loop()))
    }

    /// Whether work waits that needs no event.
    #[inline]
    pub(crate) fn has_urgent_work(&self) -> bool {
        self.queues.of(Check).borrow().is_urgent()
            || self.queues.of(Pending).borrow().is_urgent()
            || self.queues.of(Poll).borrow().is_urgent()
            || self.has_leftovers()
            || self.has_events()
            || self.remote.inbox.has_messages()
    }

    /// The time by which a poll must end, if there is one.
    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        // Slack saves real wake-ups. Virtual time has none to save, and stays exact.
        let timers = if self.clock.is_virtual() { self.earliest_timer() } else { self.timers.borrow().wake_by() };
        let extensions = self.extensions().filter_map(|extension| extension.deadline(self));
        extensions.chain(timers).min().filter(|&deadline| deadline != NEVER)
    }

    /// Everything that holds the loop open.
    pub(crate) fn holds(&self) -> Vec<Hold> {
        let mut holds: Vec<Hold> = self.executor.tasks.borrow().holds().collect();
        holds.extend(self.timers.borrow().holds());
        holds.extend(self.reactor.borrow().holds());
        holds.extend(self.queues.of(Check).borrow().holds("immediate"));
        holds.extend(self.queues.of(Pending).borrow().holds("pending result"));
        holds.extend(self.queues.of(Poll).borrow().holds("file read"));
        holds.extend(self.queues.of(Close).borrow().holds("closing handle"));
        holds.extend(self.extensions().flat_map(|extension| extension.holds()));
        let keep_alives = self.remote.keep_alives.locked();
        holds.extend(keep_alives.iter().map(|(_, &(site, made))| {
            let created_at = CreatedAt::at(self.clock.now().saturating_sub(clock::span(made.elapsed())));
            Hold { kind: "keep-alive", site, created_at, detail: HoldDetail::None }
        }));
        holds
    }

    /// Work that both holds the loop and stops it from blocking.
    #[inline]
    fn has_leftovers(&self) -> bool {
        self.deferred_count() > 0
            || self.has_close_callbacks()
            || self.has_received_messages()
            || self.progress.checkpoint_owed.get()
    }
}
