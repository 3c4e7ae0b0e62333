//! The part of crossbeam's channel that a lane uses, made of loom's locks.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use crossbeam_channel::RecvTimeoutError;
use loom::sync::{Condvar, Mutex};

thread_local! {
    /// How many waits of this execution are still to time out. Loom runs it all on one OS thread.
    pub(super) static TIMEOUTS: Cell<u32> = const { Cell::new(0) };
}

struct Channel<T> {
    /// The queue, and whether the sender is gone.
    state: Mutex<(VecDeque<T>, bool)>,
    changed: Condvar,
}

pub(crate) struct Sender<T>(Arc<Channel<T>>);
pub(crate) struct Receiver<T>(Arc<Channel<T>>);

pub(crate) fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let channel = Arc::new(Channel { state: Mutex::new((VecDeque::new(), false)), changed: Condvar::new() });
    (Sender(channel.clone()), Receiver(channel))
}

impl<T> Sender<T> {
    pub(crate) fn send(&self, item: T) -> Result<(), T> {
        self.0.state.lock().unwrap().0.push_back(item);
        self.0.changed.notify_one();
        Ok(())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.state.lock().unwrap().1 = true;
            self.0.changed.notify_all();
        }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Receiver<T> {
    pub(crate) fn try_recv(&self) -> Result<T, ()> {
        self.0.state.lock().unwrap().0.pop_front().ok_or(())
    }

    pub(crate) fn recv_timeout(&self, _: Duration) -> Result<T, RecvTimeoutError> {
        let mut state = self.0.state.lock().unwrap();
        loop {
            match (state.0.pop_front(), state.1, TIMEOUTS.get()) {
                (Some(item), _, _) => return Ok(item),
                (None, true, _) => return Err(RecvTimeoutError::Disconnected),
                (None, false, 0) => state = self.0.changed.wait(state).unwrap(),
                (None, false, left) => {
                    TIMEOUTS.set(left - 1);
                    return Err(RecvTimeoutError::Timeout);
                }
            }
        }
    }
}
