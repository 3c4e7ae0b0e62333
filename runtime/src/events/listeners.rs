//! An ordered set of callbacks, which may add and remove one another while they are being called.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::event_loop::work::discard;

/// Names a listener for [`Emitter::off`](super::Emitter::off). Dropping it removes nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ListenerId(pub(super) u64);

impl ListenerId {
    /// Ids rise, and are unique in the process, so that one emitter's id means nothing to another.
    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

type Listener<T> = Rc<dyn Fn(&T)>;

/// A pass over the listeners that there were when it began, less those removed since.
#[derive(Clone, Default)]
pub(crate) struct Round(Range<u64>);

pub(crate) struct Listeners<T>(RefCell<BTreeMap<u64, Listener<T>>>);

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Listeners<T> {
    pub(crate) fn add(&self, id: ListenerId, listener: impl Fn(&T) + 'static) {
        self.0.borrow_mut().insert(id.0, Rc::new(listener));
    }

    pub(crate) fn remove(&self, id: ListenerId) -> bool {
        let removed = self.0.borrow_mut().remove(&id.0);
        removed.is_some()
    }

    pub(crate) fn clear(&self) {
        self.0.take().into_values().for_each(discard);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    /// Calls those that are there now, even one that is removed meanwhile. Returns whether there was any.
    pub(crate) fn call_all(&self, event: &T) -> bool {
        let listeners = self.0.borrow();
        let mut all = listeners.values().cloned();
        let Some(first) = all.next() else { return false };
        // The usual single listener needs no allocation.
        let rest = if all.len() == 0 { Vec::new() } else { all.collect() };
        drop(listeners);
        first(event);
        rest.iter().for_each(|listener| listener(event));
        true
    }

    pub(crate) fn round(&self) -> Round {
        Round(0..self.0.borrow().last_key_value().map_or(0, |(last, _)| last + 1))
    }

    pub(crate) fn next_in(&self, round: &mut Round) -> Option<Listener<T>> {
        let listeners = self.0.borrow();
        let (id, listener) = listeners.range(round.0.clone()).next()?;
        round.0.start = id + 1;
        Some(listener.clone())
    }
}
