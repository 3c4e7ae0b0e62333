//! The open connections of one server, and which of them has been idle for longest.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use crate::event_loop::clock::{self, MILLISECOND, Nanos};
use crate::event_loop::state;
use crate::time;
use crate::util::list::{LinkedList, ListNodes};
use crate::util::slab::Key;

/// A client that was answered a moment ago is likely to have its next request on the way, which closing
/// would lose.
const EVICT_AFTER: Nanos = 250 * MILLISECOND;

struct Entry {
    waker: Option<Waker>,
    /// Set while the entry is in the list of idle connections.
    idle_since: Option<Nanos>,
}

struct Entries {
    all: ListNodes<Entry>,
    idle: LinkedList,
}

pub(super) struct Registry {
    entries: RefCell<Entries>,
    /// The connection that has been asked to make way, and has not yet done so or become busy.
    evicted: Cell<Option<Key>>,
    /// The last turn in which the acceptor let every event be delivered first.
    yielded_in: Cell<u64>,
    acceptor: Cell<Option<Waker>>,
}

impl Registry {
    pub(super) fn new() -> Self {
        let entries = RefCell::new(Entries { all: ListNodes::default(), idle: LinkedList::EMPTY });
        Self { entries, evicted: Cell::new(None), yielded_in: Cell::new(0), acceptor: Cell::new(None) }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.borrow().all.len()
    }

    pub(super) fn insert(&self) -> Key {
        self.entries.borrow_mut().all.insert(Entry { waker: None, idle_since: None })
    }

    /// Is called once for each connection.
    pub(super) fn set_waker(&self, key: Key, waker: Waker) {
        if let Some(entry) = self.entries.borrow_mut().all.get_mut(key) {
            entry.waker = Some(waker);
        }
    }

    pub(super) fn remove(&self, key: Key) {
        self.set_idle(key, None);
        let entry = self.entries.borrow_mut().all.remove(key);
        drop(entry);
        self.wake_acceptor();
    }

    pub(super) fn wake_all(&self) {
        let wakers: Vec<_> = self.entries.borrow().all.iter().filter_map(|(_, entry)| entry.waker.clone()).collect();
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Makes a connection the latest to become idle, or with `None` busy. Either cancels its eviction.
    #[inline]
    pub(super) fn set_idle(&self, key: Key, since: Option<Nanos>) {
        let mut entries = self.entries.borrow_mut();
        let Entries { all, idle } = &mut *entries;
        let none_was_idle = idle.is_empty();
        if all.get_mut(key).and_then(|entry| std::mem::replace(&mut entry.idle_since, since)).is_some() {
            all.unlink(idle, key);
        }
        if since.is_some() {
            all.push_back(idle, key);
        }
        drop(entries);
        if self.is_evicted(key) {
            self.evicted.set(None);
            self.wake_acceptor();
        } else if none_was_idle && since.is_some() {
            self.wake_acceptor();
        }
    }

    #[inline]
    pub(super) fn is_evicted(&self, key: Key) -> bool {
        self.evicted.get() == Some(key)
    }

    fn wake_acceptor(&self) {
        self.acceptor.take().into_iter().for_each(Waker::wake);
    }

    /// One task may wait.
    async fn until(&self, condition: impl Fn() -> bool) {
        poll_fn(|cx| {
            if condition() {
                return Poll::Ready(());
            }
            self.acceptor.set(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    pub(super) async fn until_empty(&self) {
        self.until(|| self.len() == 0).await;
    }

    /// Waits until fewer than `limit` connections are open, or one could make way.
    pub(super) async fn until_room_or_idle(&self, limit: usize) {
        self.until(|| self.len() < limit || !self.entries.borrow().idle.is_empty()).await;
    }

    /// Closes the longest idle connections, or waits, until fewer than `limit` are open.
    pub(super) async fn make_room(&self, limit: usize) {
        while self.len() >= limit {
            match self.next_eviction() {
                None => self.until_room_or_idle(limit).await,
                Some((due, _)) if due > now() => {
                    let _ = time::timeout_at(clock::to_instant(due), self.until(|| self.len() < limit)).await;
                }
                Some(_) => self.evict(1).await,
            }
        }
    }

    /// Asks up to `count` connections to close, of those that have been idle for long enough.
    pub(super) async fn evict(&self, count: usize) {
        let turn = || state::with("http::serve", |state| state.turn());
        if self.yielded_in.get() != turn() {
            // A connection looks idle until the event of its next request has been delivered, and a whole poll
            // phase lies between two check phases.
            crate::yield_now().await;
            crate::yield_now().await;
            self.yielded_in.set(turn());
        }
        for _ in 0..count {
            let Some((_, key)) = self.next_eviction().filter(|(due, _)| *due <= now()) else { return };
            self.evicted.set(Some(key));
            let waker = self.entries.borrow().all.get(key).and_then(|entry| entry.waker.clone());
            waker.into_iter().for_each(Waker::wake);
            self.until(|| self.evicted.get().is_none()).await;
        }
    }

    /// The longest idle connection, and from when it may be closed.
    fn next_eviction(&self) -> Option<(Nanos, Key)> {
        let Entries { all, idle } = &mut *self.entries.borrow_mut();
        all.front(*idle).and_then(|(key, entry)| Some((entry.idle_since? + EVICT_AFTER, key)))
    }
}

fn now() -> Nanos {
    state::with("http::serve", |state| state.clock().now())
}
