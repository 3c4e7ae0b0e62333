//! Work that is ready, and waits for a checkpoint or for its phase.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::task::Waker;

use super::{State, with_part};
use crate::event_loop::observer::WakeSource;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::phase_queue::{Action, Item, ItemId, PhaseQueue};
use crate::event_loop::queues::{Microtask, Microtasks, Rejection};
use crate::event_loop::remote::inbox::Message;
use crate::event_loop::work::{Callback, Site};
use crate::util::shrink::Shrink;
use crate::util::slab::Key;

/// A phase that work can be queued for. Futures wait only for the first three.
#[derive(Clone, Copy, Debug)]
pub(crate) enum QueuedFor {
    Pending,
    /// For results that needed no pool, and report as if they had.
    Poll,
    Check,
    Close,
    BeforeExit,
}

impl QueuedFor {
    pub(crate) const ALL: [Self; 5] = [Self::Pending, Self::Poll, Self::Check, Self::Close, Self::BeforeExit];

    /// The queue that programs are told their code came from.
    #[inline]
    pub(crate) fn queue(self) -> Queue {
        match self {
            Self::Pending => Queue::Pending,
            Self::Poll => Queue::Io,
            Self::Check => Queue::Immediate,
            Self::Close => Queue::Close,
            Self::BeforeExit => Queue::BeforeExit,
        }
    }
}

#[derive(Default)]
pub(super) struct Queues {
    ticks: RefCell<VecDeque<Callback>>,
    pub(super) microtasks: RefCell<Microtasks>,
    /// Promises that were rejected with no handler during this checkpoint.
    rejections: RefCell<Vec<Rejection>>,
    /// Tasks that have been put off until after the next poll.
    pub(super) deferred: RefCell<VecDeque<Key>>,
    phases: [RefCell<PhaseQueue>; QueuedFor::ALL.len()],
    /// The close phase's snapshot, which it runs from the back.
    closing: RefCell<Vec<Callback>>,
    /// Messages that have been taken from the inbox, and not yet delivered.
    received: RefCell<VecDeque<Message>>,
}

impl Queues {
    #[inline(always)]
    pub(super) fn of(&self, phase: QueuedFor) -> &RefCell<PhaseQueue> {
        &self.phases[phase as usize]
    }

    #[inline]
    pub(super) fn for_each_container(&self, visit: &mut impl FnMut(&mut dyn Shrink)) {
        visit(&mut *self.ticks.borrow_mut());
        self.microtasks.borrow_mut().for_each_container(visit);
        visit(&mut *self.deferred.borrow_mut());
        self.phases.iter().for_each(|queue| visit(queue.borrow_mut().container()));
        visit(&mut *self.received.borrow_mut());
    }
}

/// The checkpoint's queues.
impl State {
    #[inline(always)]
    pub(crate) fn push_tick(&self, callback: Callback) {
        self.queues.ticks.borrow_mut().push_back(callback);
    }

    #[inline(always)]
    pub(crate) fn push_microtask(&self, microtask: Microtask) {
        self.queues.microtasks.borrow_mut().push_back(microtask);
    }

    pub(crate) fn push_rejection(&self, rejection: Rejection) {
        self.queues.rejections.borrow_mut().push(rejection);
    }

    /// Whether a checkpoint has anything to do.
    pub(crate) fn has_checkpoint_work(&self) -> bool {
        self.has_ticks() || self.has_microtasks() || self.has_rejections()
    }

    #[inline(always)]
    pub(in crate::event_loop) fn pop_tick(&self) -> Option<Callback> {
        self.queues.ticks.borrow_mut().pop_front()
    }

    #[inline(always)]
    pub(in crate::event_loop) fn pop_microtask(&self) -> Option<Microtask> {
        self.queues.microtasks.borrow_mut().pop_front()
    }

    pub(in crate::event_loop) fn take_rejections(&self) -> Vec<Rejection> {
        self.queues.rejections.take()
    }

    #[inline(always)]
    pub(in crate::event_loop) fn has_ticks(&self) -> bool {
        !self.queues.ticks.borrow().is_empty()
    }

    #[inline(always)]
    pub(in crate::event_loop) fn has_microtasks(&self) -> bool {
        !self.queues.microtasks.borrow().is_empty()
    }

    #[inline(always)]
    pub(in crate::event_loop) fn has_rejections(&self) -> bool {
        !self.queues.rejections.borrow().is_empty()
    }
}

/// The phases' queues.
impl State {
    #[inline(always)]
    pub(crate) fn push_item(&self, phase: QueuedFor, action: Action, holds_loop: bool, site: Site) -> ItemId {
        self.queues.of(phase).borrow_mut().push(Item::new(action, holds_loop, site, self.clock.created_at()))
    }

    pub(crate) fn cancel_item(&self, phase: QueuedFor, item: ItemId) {
        drop(with_part(self.queues.of(phase), |queue| queue.cancel(item)));
    }

    pub(crate) fn set_item_ref(&self, phase: QueuedFor, item: ItemId, has_ref: bool) {
        self.queues.of(phase).borrow_mut().set_ref(item, has_ref);
    }

    pub(crate) fn item_has_ref(&self, phase: QueuedFor, item: ItemId) -> bool {
        self.queues.of(phase).borrow_mut().has_ref(item)
    }

    /// Has `item` wake `waker` in place of the one that it has. Returns whether it still waits.
    #[inline]
    pub(crate) fn renew_item_waker(&self, phase: QueuedFor, item: ItemId, waker: &Waker) -> bool {
        let queue = self.queues.of(phase);
        match with_part(queue, |queue| queue.waker(item).map(|queued| queued.will_wake(waker))) {
            None => return false,
            Some(true) => {}
            Some(false) => {
                let mut waker = waker.clone();
                with_part(queue, |queue| queue.waker(item).map(|queued| std::mem::swap(queued, &mut waker)));
            }
        }
        true
    }

    /// The end of a snapshot of the phase's queue, unless that is empty.
    #[inline(always)]
    pub(in crate::event_loop) fn snapshot(&self, phase: QueuedFor) -> Option<ItemId> {
        let queue = self.queues.of(phase).borrow();
        (!queue.is_empty()).then(|| queue.end())
    }

    #[inline(always)]
    pub(in crate::event_loop) fn pop_item_before(&self, phase: QueuedFor, end: ItemId) -> Option<Action> {
        self.note_wake_source(|| {
            let kind = match phase {
                QueuedFor::Check => "yield_now",
                QueuedFor::Poll => "file call",
                _ => "call",
            };
            Some(WakeSource { kind, site: Some(self.queues.of(phase).borrow().next_site(end)?) })
        });
        self.queues.of(phase).borrow_mut().pop_before(end)
    }

    #[inline]
    pub(in crate::event_loop) fn has_close_callbacks(&self) -> bool {
        !self.queues.of(QueuedFor::Close).borrow().is_empty() || !self.queues.closing.borrow().is_empty()
    }

    /// Takes the close phase's snapshot. One that a stop broke off is finished first.
    pub(in crate::event_loop) fn snapshot_close_callbacks(&self) {
        let mut closing = self.queues.closing.borrow_mut();
        if closing.is_empty()
            && let Some(end) = self.snapshot(QueuedFor::Close)
        {
            while let Some(Action::Call(callback)) = self.pop_item_before(QueuedFor::Close, end) {
                closing.push(callback);
            }
        }
    }

    /// Newest first, as in libuv.
    pub(in crate::event_loop) fn pop_close_callback(&self) -> Option<Callback> {
        self.queues.closing.borrow_mut().pop()
    }

    #[inline]
    pub(in crate::event_loop) fn deferred_count(&self) -> usize {
        self.queues.deferred.borrow().len()
    }

    #[inline]
    pub(in crate::event_loop) fn pop_deferred(&self) -> Option<Key> {
        self.queues.deferred.borrow_mut().pop_front()
    }
}

/// Messages from other threads.
impl State {
    /// Moves what is in the inbox to the messages that wait for delivery.
    pub(in crate::event_loop) fn receive_messages(&self) {
        self.remote.inbox.take(&mut self.queues.received.borrow_mut());
    }

    /// The same, past the limit for one turn.
    pub(in crate::event_loop) fn receive_all_messages(&self) {
        self.remote.inbox.take_all(&mut self.queues.received.borrow_mut());
    }

    /// Refuses all further messages. Those that came before wait for the shutdown to drop them.
    pub(crate) fn close_inbox(&self) {
        let undelivered = self.remote.inbox.close();
        self.queues.received.borrow_mut().extend(undelivered);
    }

    #[inline]
    pub(in crate::event_loop) fn has_received_messages(&self) -> bool {
        !self.queues.received.borrow().is_empty()
    }

    #[inline]
    pub(in crate::event_loop) fn pop_message(&self) -> Option<Message> {
        self.queues.received.borrow_mut().pop_front()
    }
}
