//! What the server tells diagnostics about its tasks and its requests.

use std::cell::Cell;
use std::rc::Rc;

use crate::event_loop::state::try_with;
use crate::util::on_drop::OnDrop;

/// Text that is made only if diagnostics follow the loop's work. It is one word, since every request carries one.
#[derive(Default)]
pub(super) struct Description(Option<Rc<Described>>);

struct Described {
    text: String,
    has_begun: Cell<bool>,
}

impl Description {
    #[inline(always)]
    pub(super) fn new(text: impl FnOnce() -> String) -> Self {
        let mut made = None;
        try_with(|state| {
            state.observe_work(|_| made = Some(Rc::new(Described { text: text(), has_begun: Cell::new(false) })))
        });
        Self(made)
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        self.0.as_deref().map(|described| &*described.text)
    }

    /// Runs `work` as the activity of the running poll.
    #[inline(always)]
    pub(super) fn during<R>(&self, work: impl FnOnce() -> R) -> R {
        let _end = self.0.as_deref().map(|activity| {
            begin_activity(activity);
            OnDrop(end_activity)
        });
        work()
    }
}

#[cold]
fn begin_activity(Described { text, has_begun }: &Described) {
    try_with(|state| {
        state.observe_work(|observer| {
            if has_begun.replace(true) {
                observer.activity_resumes(text);
            }
            observer.activity_changes(Some(text));
        })
    });
}

#[cold]
fn end_activity() {
    try_with(|state| state.observe_work(|observer| observer.activity_changes(None)));
}
