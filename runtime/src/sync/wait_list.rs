//! Serves those who wait for a lock in the order in which they came.
//!
//! async-lock lets a newcomer overtake: for ever on its semaphore, and on its mutex until some real
//! time has passed, which would make the order of tasks depend on the clock. So only the first in this
//! list waits on the lock itself.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};

use crate::task::cooperative;
use crate::util::sync::Lock;

#[derive(Default)]
pub(super) struct WaitList {
    /// Changes only under the lock. It decides the order and guards no data.
    has_waiters: AtomicBool,
    /// By order of arrival. No waker is cloned, woken or dropped under the lock.
    wakers: Mutex<BTreeMap<u64, Option<Waker>>>,
}

impl WaitList {
    pub(super) const fn new() -> Self {
        Self { has_waiters: AtomicBool::new(false), wakers: Mutex::new(BTreeMap::new()) }
    }

    /// Makes `attempt`, unless that would overtake someone.
    pub(super) fn try_acquire<T>(&self, attempt: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.has_waiters.load(Ordering::Relaxed) { None } else { attempt() }
    }

    /// Makes `attempt`, or else runs `wait` once all who came earlier are done. It spends the budget.
    pub(super) fn acquire<F: Future>(
        &self,
        attempt: impl FnOnce() -> Option<F::Output>,
        wait: impl FnOnce() -> F,
    ) -> impl Future<Output = F::Output> {
        cooperative(async {
            if let Some(acquired) = self.try_acquire(attempt) {
                return acquired;
            }
            let position = self.join();
            poll_fn(|cx| position.poll_first(cx)).await;
            wait().await
        })
    }

    fn join(&self) -> Position<'_> {
        let mut wakers = self.wakers.locked();
        let number = wakers.last_key_value().map_or(0, |(last, _)| last + 1);
        wakers.insert(number, None);
        self.has_waiters.store(true, Ordering::Relaxed);
        Position { list: self, number }
    }
}

/// Dropping it lets the next waiter go on.
struct Position<'a> {
    list: &'a WaitList,
    number: u64,
}

impl Position<'_> {
    fn poll_first(&self, cx: &Context<'_>) -> Poll<()> {
        let waker = cx.waker().clone();
        let mut wakers = self.list.wakers.locked();
        if wakers.keys().next() == Some(&self.number) {
            return Poll::Ready(());
        }
        let replaced = wakers.insert(self.number, Some(waker));
        drop((wakers, replaced));
        Poll::Pending
    }
}

impl Drop for Position<'_> {
    fn drop(&mut self) {
        let mut wakers = self.list.wakers.locked();
        let own = wakers.remove(&self.number);
        self.list.has_waiters.store(!wakers.is_empty(), Ordering::Relaxed);
        let next = wakers.values_mut().next().and_then(Option::take);
        drop((wakers, own));
        next.into_iter().for_each(Waker::wake);
    }
}
