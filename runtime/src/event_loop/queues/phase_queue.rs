//! A FIFO of work for one phase, which runs it as a snapshot. An item's id finds it in O(1).

use std::collections::VecDeque;
use std::task::Waker;

use crate::event_loop::clock::CreatedAt;
use crate::event_loop::work::{Callback, Hold, HoldDetail, Site};
use crate::util::shrink::Shrink;

/// What is to happen when something is due.
pub(crate) enum Action {
    Call(Callback),
    Wake(Waker),
}

/// The number of an item. Items are numbered in order, and no number is used twice.
pub(crate) type ItemId = u64;

pub(crate) struct Item {
    /// `None` once cancelled.
    action: Option<Action>,
    holds_loop: bool,
    site: Site,
    created_at: CreatedAt,
}

impl Item {
    #[inline]
    pub(crate) fn new(action: Action, holds_loop: bool, site: Site, created_at: CreatedAt) -> Self {
        Self { action: Some(action), holds_loop, site, created_at }
    }
}

#[derive(Default)]
pub(crate) struct PhaseQueue {
    items: VecDeque<Item>,
    first: ItemId,
    holding: usize,
    /// A waiting future stops the poll from blocking, even where it does not hold the loop.
    wakers: usize,
}

impl PhaseQueue {
    #[inline(always)]
    pub(crate) fn push(&mut self, item: Item) -> ItemId {
        self.holding += usize::from(item.holds_loop);
        self.wakers += usize::from(matches!(item.action, Some(Action::Wake(_))));
        self.items.push_back(item);
        self.end() - 1
    }

    /// The id that the next item will get, which is the bound of a snapshot taken now.
    #[inline]
    pub(crate) fn end(&self) -> ItemId {
        self.first + self.items.len() as ItemId
    }

    /// The next action of the snapshot that ends at `end`.
    #[inline(always)]
    pub(crate) fn pop_before(&mut self, end: ItemId) -> Option<Action> {
        while self.first < end {
            let action = self.cancel(self.first);
            self.items.pop_front()?;
            self.first += 1;
            if action.is_some() {
                return action;
            }
        }
        None
    }

    /// The line that queued the next item of the snapshot that ends at `end`.
    pub(crate) fn next_site(&self, end: ItemId) -> Option<Site> {
        self.items.iter().zip(self.first..end).find(|(item, _)| item.action.is_some()).map(|(item, _)| item.site)
    }

    /// Takes an item's action out. The caller drops it, once the queue is no longer borrowed.
    #[inline(always)]
    pub(crate) fn cancel(&mut self, item_id: ItemId) -> Option<Action> {
        let item = self.waiting(item_id)?;
        let (action, held) = (item.action.take(), std::mem::take(&mut item.holds_loop));
        self.holding -= usize::from(held);
        self.wakers -= usize::from(matches!(action, Some(Action::Wake(_))));
        action
    }

    /// The waker of a future that still waits.
    #[inline]
    pub(crate) fn waker(&mut self, item_id: ItemId) -> Option<&mut Waker> {
        match &mut self.waiting(item_id)?.action {
            Some(Action::Wake(waker)) => Some(waker),
            _ => None,
        }
    }

    pub(crate) fn set_ref(&mut self, item_id: ItemId, holds_loop: bool) {
        if let Some(item) = self.waiting(item_id) {
            let held = std::mem::replace(&mut item.holds_loop, holds_loop);
            self.holding = self.holding + usize::from(holds_loop) - usize::from(held);
        }
    }

    pub(crate) fn has_ref(&mut self, item_id: ItemId) -> bool {
        self.waiting(item_id).is_some_and(|item| item.holds_loop)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub(crate) fn holds_loop(&self) -> bool {
        self.holding > 0
    }

    /// Whether the poll must not block.
    #[inline]
    pub(crate) fn is_urgent(&self) -> bool {
        self.holding + self.wakers > 0
    }

    #[inline]
    pub(crate) fn container(&mut self) -> &mut dyn Shrink {
        &mut self.items
    }

    pub(crate) fn holds(&self, kind: &'static str) -> impl Iterator<Item = Hold> {
        let holding = self.items.iter().filter(|item| item.holds_loop);
        holding.map(move |item| Hold { kind, site: item.site, created_at: item.created_at, detail: HoldDetail::None })
    }

    #[inline]
    fn waiting(&mut self, item_id: ItemId) -> Option<&mut Item> {
        self.items.get_mut(item_id.checked_sub(self.first)? as usize).filter(|item| item.action.is_some())
    }
}
