//! A reference that is lent to everything below one stack frame.

use std::cell::Cell;
use std::ptr;
use std::thread::LocalKey;

/// Made for a thread-local. It has no destructor, so reading it is one load, and it still works
/// while other thread-locals are being destroyed.
pub(crate) struct Scoped<T>(Cell<*const T>);

impl<T> Scoped<T> {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    /// Lends `value` for as long as `body` runs.
    pub(crate) fn lend<R>(&self, value: &T, body: impl FnOnce() -> R) -> R {
        struct Restore<'a, T>(&'a Cell<*const T>, *const T);
        impl<T> Drop for Restore<'_, T> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let _restore = Restore(&self.0, self.0.replace(value));
        body()
    }

    /// Calls `body` with the innermost value on loan on this thread.
    #[inline(always)]
    pub(crate) fn with<R>(key: &'static LocalKey<Self>, body: impl FnOnce(Option<&T>) -> R) -> R {
        // Inside `LocalKey::with`, `body` would not be inlined into its caller.
        let on_loan = key.with(|scoped| scoped.0.get());
        // SAFETY: the pointer is non-null only while a `lend` that borrows its target is on this
        // thread's stack (`Scoped` is neither `Send` nor `Sync`, and `lend` restores it on unwind
        // too). That frame outlives this call, and the reference cannot escape `body`.
        body(unsafe { on_loan.as_ref() })
    }
}
