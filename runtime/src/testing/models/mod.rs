//! Model checks: loom runs the real inbox, job and queue through every interleaving.
//!
//! Only the OS's wake-up and the timeout of a wait, which loom cannot see into, have stand-ins.
//! `.ci/models` runs the checks, and shows that each one fails when its code is weakened.

pub(crate) mod condvar;
mod inbox;
mod pool;

use std::sync::Arc;

use loom::sync::{Condvar, Mutex};

/// Keeps one signal until it is waited for, as an eventfd does. A wait that no signal ends is a
/// deadlock, which loom reports.
#[derive(Clone, Default)]
struct Signal(Arc<(Mutex<bool>, Condvar)>);

impl Signal {
    fn raise(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_one();
    }

    fn wait(&self) {
        let mut raised = self.0.0.lock().unwrap();
        while !std::mem::take(&mut *raised) {
            raised = self.0.1.wait(raised).unwrap();
        }
    }
}
