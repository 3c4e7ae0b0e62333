//! Telling diagnostics what the loop does.

use std::rc::Rc;

use super::{State, try_with};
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

/// Text for diagnostics, which is made only if an observer follows the current loop's work. It is one
/// word, since every request carries one.
#[derive(Default)]
pub(crate) struct Description(Option<Rc<String>>);

#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the server describes its work"))]
impl Description {
    #[inline(always)]
    pub(crate) fn new(text: impl FnOnce() -> String) -> Self {
        let mut made = None;
        try_with(|state| state.observe_work(|_| made = Some(Rc::new(text()))));
        Self(made)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        self.0.as_deref().map(String::as_str)
    }

    /// Runs `work` as the activity of the running poll.
    #[inline(always)]
    pub(crate) fn during<R>(&self, work: impl FnOnce() -> R) -> R {
        struct End;
        impl Drop for End {
            fn drop(&mut self) {
                change_activity(None);
            }
        }
        let _end = self.as_str().map(|activity| {
            change_activity(Some(activity));
            End
        });
        work()
    }
}

#[cold]
fn change_activity(activity: Option<&str>) {
    try_with(|state| state.observe_work(|observer| observer.activity_changes(activity)));
}

#[cold]
#[inline(never)]
fn out_of_line(observer: &dyn Observer, tell: impl FnOnce(&dyn Observer)) {
    tell(observer);
}
