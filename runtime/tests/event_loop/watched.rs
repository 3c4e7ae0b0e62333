//! Values that tell a test when, where and how often they were dropped.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

/// The threads on which its [`Witness`]es were dropped.
#[derive(Clone, Default)]
pub(crate) struct Drops(Arc<Mutex<Vec<ThreadId>>>);

pub(crate) struct Witness(Drops);

impl Drops {
    pub(crate) fn witness(&self) -> Witness {
        Witness(self.clone())
    }

    pub(crate) fn threads(&self) -> Vec<ThreadId> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn count(&self) -> usize {
        self.threads().len()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().push(thread::current().id());
    }
}

/// Runs a closure when it is dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// The message of the panic in which `body` must end.
pub(crate) fn panic_of(body: impl FnOnce()) -> String {
    text(&*std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).expect_err("it did not panic"))
}

pub(crate) fn text(payload: &dyn std::any::Any) -> String {
    payload.downcast_ref::<&str>().map(ToString::to_string).or_else(|| payload.downcast_ref().cloned()).unwrap()
}

/// A flag, and the callback that sets it.
pub(crate) fn flag() -> (Rc<Cell<bool>>, impl FnOnce() + 'static) {
    let flag = Rc::new(Cell::new(false));
    (flag.clone(), move || flag.set(true))
}
