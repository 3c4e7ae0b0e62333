//! Telling diagnostics what the loop does.

use std::rc::Rc;

use super::State;
use crate::event_loop::observer::{Observer, WakeSource};

pub(super) struct Observers {
    of_loop: Option<Rc<dyn Observer>>,
    /// The same observer, if it follows every callback and poll.
    pub(super) of_work: Option<Rc<dyn Observer>>,
}

impl Observers {
    pub(super) fn new(observer: Option<Rc<dyn Observer>>) -> Self {
        Self { of_work: observer.clone().filter(|observer| observer.follows_work()), of_loop: observer }
    }
}

impl State {
    #[cfg(feature = "tokio")]
    pub(crate) fn is_observed(&self) -> bool {
        self.observers.of_loop.is_some()
    }

    /// Tells the observer something, if there is one.
    #[inline(always)]
    pub(crate) fn observe(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observers.of_loop {
            out_of_line(&**observer, tell);
        }
    }

    /// Tells the observer of a callback or a poll, if it follows those.
    #[inline(always)]
    pub(crate) fn observe_work(&self, tell: impl FnOnce(&dyn Observer)) {
        if let Some(observer) = &self.observers.of_work {
            out_of_line(&**observer, tell);
        }
    }

    /// Tells the observer what the wakes that follow come from.
    #[inline(always)]
    pub(in crate::event_loop) fn note_wake_source(&self, source: impl FnOnce() -> Option<WakeSource>) {
        self.observe_work(|observer| source().into_iter().for_each(|source| observer.wakes_come_from(source)));
    }
}

#[cold]
#[inline(never)]
fn out_of_line(observer: &dyn Observer, tell: impl FnOnce(&dyn Observer)) {
    tell(observer);
}
