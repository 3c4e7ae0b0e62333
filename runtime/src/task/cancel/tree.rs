//! What the tokens share: a tree of flags, each with those who wait for it.
//!
//! A parent owns its children, so a cancellation passes through a node whose own tokens are gone. A
//! node leaves its parent once it has neither tokens nor waiters. No two locks are held at once, and
//! none while a waiter is woken or dropped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};

use crate::util::list::{LinkedList, ListNodes};
use crate::util::slab::Key;
use crate::util::sync::Lock;

pub(super) enum Waiter {
    Task(Waker),
    Listener(Box<dyn FnOnce() + Send>),
    Child(Arc<TokenNode>),
}

pub(super) struct TokenNode {
    /// Set only under the lock, so a waiter that was let in is always found.
    cancelled: AtomicBool,
    inner: Mutex<NodeState>,
}

struct NodeState {
    waiters: ListNodes<Waiter>,
    order: LinkedList,
    has_tokens: bool,
    parent: Option<(Weak<TokenNode>, Key)>,
}

impl NodeState {
    fn take_waiters(&mut self) -> impl Iterator<Item = Waiter> + use<> {
        let mut waiters = std::mem::take(&mut self.waiters);
        let mut order = std::mem::replace(&mut self.order, LinkedList::EMPTY);
        std::iter::from_fn(move || {
            let (key, _) = waiters.drain_next(&mut order)?;
            waiters.remove(key)
        })
    }

    /// The place to give up in the parent, if nothing can see this node any more.
    fn unused_place(&mut self) -> Option<(Arc<TokenNode>, Key)> {
        let unused = !self.has_tokens && self.order.is_empty();
        let (parent, place) = self.parent.take_if(|_| unused)?;
        Some((parent.upgrade()?, place))
    }
}

impl TokenNode {
    pub(super) fn root() -> Arc<Self> {
        let inner =
            NodeState { waiters: ListNodes::default(), order: LinkedList::EMPTY, has_tokens: true, parent: None };
        Arc::new(Self { cancelled: AtomicBool::new(false), inner: Mutex::new(inner) })
    }

    pub(super) fn child(self: &Arc<Self>) -> Arc<Self> {
        let child = Self::root();
        match self.add(Waiter::Child(child.clone())) {
            Ok(place) => child.inner.locked().parent = Some((Arc::downgrade(self), place)),
            Err(_) => child.cancel(),
        }
        child
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Acquire)
    }

    /// Gives the waiter back if the node is cancelled.
    pub(super) fn add(&self, waiter: Waiter) -> Result<Key, Waiter> {
        let NodeState { waiters, order, .. } = &mut *self.inner.locked();
        if self.is_cancelled() {
            return Err(waiter);
        }
        let place = waiters.insert(waiter);
        waiters.push_back(order, place);
        Ok(place)
    }

    /// Has `waker` woken by the cancellation, in place of the one at `place`.
    pub(super) fn poll(&self, place: &mut Option<Key>, waker: &Waker) -> Poll<()> {
        if self.is_cancelled() {
            *place = None;
            return Poll::Ready(());
        }
        let mut waiter = Waiter::Task(waker.clone());
        *place = match *place {
            Some(key) => {
                self.inner.locked().waiters.get_mut(key).map(|old| std::mem::swap(old, &mut waiter)).map(|()| key)
            }
            None => self.add(waiter).ok(),
        };
        if place.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }

    pub(super) fn remove(&self, place: Key) {
        leave(self.remove_one(place));
    }

    /// The last token of this node has been dropped.
    pub(super) fn release(&self) {
        let mut inner = self.inner.locked();
        inner.has_tokens = false;
        let place = inner.unused_place();
        drop(inner);
        leave(place);
    }

    /// Marks the whole subtree before it tells anyone, so no waiter finds a descendant uncancelled.
    pub(super) fn cancel(&self) {
        let mut waiters = Vec::new();
        self.mark(&mut waiters);
        let mut next = 0;
        while let Some(waiter) = waiters.get(next) {
            if let Waiter::Child(child) = waiter {
                child.clone().mark(&mut waiters);
            }
            next += 1;
        }
        for waiter in waiters {
            match waiter {
                Waiter::Task(waker) => waker.wake(),
                Waiter::Listener(notify) => notify(),
                Waiter::Child(_) => {}
            }
        }
    }

    fn mark(&self, waiters: &mut Vec<Waiter>) {
        let mut inner = self.inner.locked();
        self.cancelled.store(true, Ordering::Release);
        waiters.extend(inner.take_waiters());
    }

    fn remove_one(&self, place: Key) -> Option<(Arc<Self>, Key)> {
        let mut inner = self.inner.locked();
        let NodeState { waiters, order, .. } = &mut *inner;
        waiters.get(place)?;
        waiters.unlink(order, place);
        let removed = waiters.remove(place);
        let own_place = inner.unused_place();
        drop((inner, removed));
        own_place
    }
}

/// Gives up a place, and that of each ancestor which this leaves unused.
fn leave(mut place: Option<(Arc<TokenNode>, Key)>) {
    while let Some((parent, key)) = place {
        place = parent.remove_one(key);
    }
}

/// Takes the tree apart in a loop, because a long line of descendants would overflow the stack.
impl Drop for TokenNode {
    fn drop(&mut self) {
        let mut orphans: Vec<Waiter> = self.inner.locked().take_waiters().collect();
        while let Some(orphan) = orphans.pop() {
            if let Waiter::Child(child) = orphan
                && let Some(child) = Arc::into_inner(child)
            {
                orphans.extend(child.inner.locked().take_waiters());
            }
        }
    }
}
