//! The guards of the locks.
//!
//! A value sits in one of `spin`'s locks, which lends it to a guard that is `Send`. That lock never
//! spins: it is taken only with the permits in hand, and a guard's first field is dropped first.

use std::fmt;
use std::ops::{Deref, DerefMut};

use spin::mutex::SpinMutexGuard;

use super::permits::Taken;

macro_rules! guard {
    ($(#[$doc:meta])* $name:ident($inner:ty) $(, $mutable:ident)?) => {
        $(#[$doc])*
        #[must_use = "dropping a guard unlocks"]
        pub struct $name<'a, T: ?Sized + 'a> {
            pub(super) value: $inner,
            pub(super) _permits: Taken<'a>,
        }

        impl<T: ?Sized> Deref for $name<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.value
            }
        }

        $(impl<T: ?Sized> $mutable for $name<'_, T> {
            fn deref_mut(&mut self) -> &mut T {
                &mut self.value
            }
        })?

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, f)
            }
        }

        impl<T: ?Sized + fmt::Display> fmt::Display for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                T::fmt(self, f)
            }
        }
    };
}

guard! {
    /// Access to the value of a [`Mutex`](super::Mutex). Dropping it unlocks.
    MutexGuard(SpinMutexGuard<'a, T>), DerefMut
}

guard! {
    /// Shared access to the value of an [`RwLock`](super::RwLock). Dropping it unlocks.
    RwLockReadGuard(spin::RwLockReadGuard<'a, T>)
}

guard! {
    /// Exclusive access to the value of an [`RwLock`](super::RwLock). Dropping it unlocks.
    RwLockWriteGuard(spin::RwLockWriteGuard<'a, T>), DerefMut
}
