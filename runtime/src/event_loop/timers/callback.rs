//! A timer with a callback, shared between its handles and the list that it waits in.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::event_loop::clock::Nanos;
use crate::event_loop::work::{Payload, Site, catch};
use crate::util::slab::Key;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Repeat {
    /// Fires once, and its closure is gone.
    Never,
    /// Fires once for each time that it is started.
    OnRefresh,
    Always,
}

/// A user's closure, stored inside its timer so that a timer is one allocation.
pub(crate) trait TimerFn {
    fn call(&mut self);
    fn release(&mut self);
}

impl<F: FnMut()> TimerFn for Option<F> {
    fn call(&mut self) {
        if let Some(callback) = self {
            callback();
        }
    }

    fn release(&mut self) {
        *self = None;
    }
}

/// The [`TimerFn`] of a closure that can be called only once.
pub(crate) struct Once<F>(pub(crate) Option<F>);

impl<F: FnOnce()> TimerFn for Once<F> {
    fn call(&mut self) {
        if let Some(callback) = self.0.take() {
            callback();
        }
    }

    fn release(&mut self) {
        self.0 = None;
    }
}

pub(crate) type TimerRef = Rc<CallbackTimer<dyn TimerFn>>;

pub(crate) struct CallbackTimer<F: ?Sized> {
    /// Whole milliseconds, in nanoseconds.
    pub(super) duration: Nanos,
    pub(super) site: Site,
    /// Its item in a list, while `armed`.
    pub(super) member: Cell<Key>,
    pub(super) armed: Cell<bool>,
    pub(super) has_ref: Cell<bool>,
    /// It can never fire again.
    pub(super) ended: Cell<bool>,
    pub(super) repeat: Repeat,
    /// How many timers deep it was armed, for the browser's clamp.
    pub(super) nesting: Cell<u8>,
    /// Borrowed while the closure runs, which is how a `clear` from inside knows to leave it.
    callback: RefCell<F>,
}

impl<F: TimerFn + 'static> CallbackTimer<F> {
    #[inline]
    pub(crate) fn share(duration: Nanos, repeat: Repeat, site: Site, callback: F) -> TimerRef {
        Rc::new(Self {
            duration,
            site,
            member: Cell::new(Key::from_bits(0)),
            armed: Cell::new(false),
            has_ref: Cell::new(true),
            ended: Cell::new(false),
            repeat,
            nesting: Cell::new(0),
            callback: RefCell::new(callback),
        })
    }
}

impl CallbackTimer<dyn TimerFn> {
    pub(crate) fn has_ref(&self) -> bool {
        self.has_ref.get()
    }

    /// For a timer that is in no list, as one at rest is even after its loop has gone.
    pub(crate) fn end(&self) {
        self.ended.set(true);
    }

    pub(crate) fn repeats(&self) -> bool {
        self.repeat == Repeat::Always
    }

    pub(crate) fn call(&self) -> Result<(), Payload> {
        let called = catch(|| self.callback.borrow_mut().call());
        called.and(catch(|| self.release_if_ended()))
    }

    /// Drops the closure of a timer that can never fire again. Closures often hold their own
    /// timer's handle, and this breaks that cycle.
    pub(crate) fn release_if_ended(&self) {
        if self.ended.get()
            && let Ok(mut callback) = self.callback.try_borrow_mut()
        {
            callback.release();
        }
    }
}
