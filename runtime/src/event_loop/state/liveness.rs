//! Whether the loop goes on, and how long it may sleep.

use super::State;
use crate::event_loop::clock::{self, CreatedAt, NEVER, Nanos};
use crate::event_loop::work::{Hold, HoldDetail};
use crate::util::sync::Lock;

impl State {
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        self.tasks.borrow().holds_loop() || self.is_alive_without_tasks()
    }

    pub(crate) fn is_alive_without_tasks(&self) -> bool {
        self.immediates.borrow().holds_loop()
            || self.timers.borrow().holds_loop()
            || self.reactor.borrow().holds_loop()
            || self.pending.borrow().holds_loop()
            || self.completed.borrow().holds_loop()
            || self.has_leftovers()
            || self.shared.inbox.holds_loop()
            || (self.has_extensions() && self.extensions().any(|extension| extension.holds_loop()))
    }

    /// Whether work waits that needs no event.
    #[inline]
    pub(crate) fn has_urgent_work(&self) -> bool {
        self.immediates.borrow().is_urgent()
            || self.pending.borrow().is_urgent()
            || self.completed.borrow().is_urgent()
            || self.has_leftovers()
            || self.reactor.borrow().has_events()
            || self.shared.inbox.has_mail()
    }

    /// The time by which a poll must end, if there is one.
    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        let timers = self.timers.borrow().earliest();
        let extensions = self.extensions().filter_map(|extension| extension.deadline(self));
        extensions.chain(timers).min().filter(|&deadline| deadline != NEVER)
    }

    /// Everything that holds the loop open.
    pub(crate) fn holds(&self) -> Vec<Hold> {
        let mut holds: Vec<Hold> = self.tasks.borrow().holds().collect();
        holds.extend(self.timers.borrow().holds());
        holds.extend(self.reactor.borrow().holds());
        holds.extend(self.immediates.borrow().holds("immediate"));
        holds.extend(self.pending.borrow().holds("pending result"));
        holds.extend(self.completed.borrow().holds("file read"));
        holds.extend(self.closing.borrow().holds("closing handle"));
        holds.extend(self.extensions().flat_map(|extension| extension.holds()));
        let keep_alives = self.shared.keep_alives.locked();
        holds.extend(keep_alives.iter().map(|(_, &(site, made))| {
            let created_at = CreatedAt::at(self.clock.now().saturating_sub(clock::span(made.elapsed())));
            Hold { kind: "keep-alive", site, created_at, detail: HoldDetail::None }
        }));
        holds
    }

    /// Work that both holds the loop and stops it from blocking.
    #[inline]
    fn has_leftovers(&self) -> bool {
        !self.deferred.borrow().is_empty()
            || !self.closing.borrow().is_empty()
            || !self.closing_now.borrow().is_empty()
            || !self.mail.borrow().is_empty()
            || self.checkpoint_owed.get()
    }
}
