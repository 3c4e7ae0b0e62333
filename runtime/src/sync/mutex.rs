//! A lock for one task at a time.

use std::fmt;

use super::MutexGuard;
use super::wait_list::WaitList;

/// A lock that can be held across an await. Tasks get it in the order in which they asked.
///
/// A panic does not poison it. Where no guard lives across an await, a `RefCell` or std's `Mutex` is
/// cheaper.
///
/// ```
/// let total = phaseloop::sync::Mutex::new(1);
/// phaseloop::block_on(async {
///     let mut guard = total.lock().await;
///     phaseloop::yield_now().await;
///     *guard += 1;
/// });
/// assert_eq!(total.into_inner(), 2);
/// ```
#[derive(Default)]
pub struct Mutex<T: ?Sized> {
    waiters: WaitList,
    inner: async_lock::Mutex<T>,
}

impl<T> Mutex<T> {
    /// Creates an unlocked mutex that holds `value`.
    pub const fn new(value: T) -> Self {
        Self { waiters: WaitList::new(), inner: async_lock::Mutex::new(value) }
    }

    /// Consumes the mutex, and returns its value.
    pub fn into_inner(self) -> T {
        self.inner.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. Cancelling the wait gives up only its place in the order.
    pub async fn lock(&self) -> MutexGuard<'_, T> {
        self.waiters.acquire(|| self.inner.try_lock(), || self.inner.lock()).await
    }

    /// Takes the lock, if it is free and nobody waits for it.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.waiters.try_acquire(|| self.inner.try_lock())
    }

    /// Returns the value without locking, which the exclusive borrow makes safe.
    pub fn get_mut(&mut self) -> &mut T {
        self.inner.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
