//! What the server tells diagnostics about its tasks and its requests.

use std::rc::Rc;

use crate::event_loop::state::try_with;

/// Text that is made only if diagnostics follow the loop's work. It is one word, since every request carries one.
#[derive(Default)]
pub(super) struct Description(Option<Rc<String>>);

impl Description {
    #[inline(always)]
    pub(super) fn new(text: impl FnOnce() -> String) -> Self {
        let mut made = None;
        try_with(|state| state.observe_work(|_| made = Some(Rc::new(text()))));
        Self(made)
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        self.0.as_deref().map(String::as_str)
    }

    /// Runs `work` as the activity of the running poll.
    #[inline(always)]
    pub(super) fn during<R>(&self, work: impl FnOnce() -> R) -> R {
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
