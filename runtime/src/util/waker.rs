//! Wakers that are only a number: cloning and dropping one costs nothing.
//!
//! With an `Arc` for each task in their place, a wake takes twice as long, and a spawn and its join 1.6 times.

use std::marker::PhantomData;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

#[cfg(not(target_pointer_width = "64"))]
compile_error!("phaseloop needs a 64-bit target: a waker packs its loop and its task into one word");

/// What a word waker does. It may be called on any thread, at any time, with a stale word.
pub(crate) trait WakeWord {
    fn wake(word: usize);
}

/// The functions behind the wakers of `W`. Keep it in a `static`: `Waker::will_wake` compares
/// its address.
pub(crate) struct WordWakers<W>(RawWakerVTable, PhantomData<fn(W)>);

/// Says where the one [`WordWakers`] of a type is.
pub(crate) trait HasWordWakers: WakeWord + Sized + 'static {
    fn wakers() -> &'static WordWakers<Self>;
}

impl<W: HasWordWakers> WordWakers<W> {
    pub(crate) const fn new() -> Self {
        Self(RawWakerVTable::new(Self::clone_raw, Self::wake_raw, Self::wake_raw, |_| {}), PhantomData)
    }

    #[inline]
    pub(crate) fn waker(word: usize) -> Waker {
        // SAFETY: the data pointer is never dereferenced and owns nothing, so clone, wake and drop
        // have nothing to keep valid. Waking calls a safe function with a plain integer, which is
        // sound on every thread.
        unsafe { Waker::from_raw(Self::clone_raw(ptr::without_provenance(word))) }
    }

    pub(crate) fn made(waker: &Waker) -> bool {
        ptr::eq(waker.vtable(), &W::wakers().0)
    }

    #[inline]
    fn clone_raw(data: *const ()) -> RawWaker {
        RawWaker::new(data, &W::wakers().0)
    }

    fn wake_raw(data: *const ()) {
        W::wake(data.addr());
    }
}
