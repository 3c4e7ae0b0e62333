//! Lets the two halves of a split file wait for one job.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use crate::event_loop::reactor::Direction;
use crate::util::sync::Lock;

/// The waker that each half gave last.
#[derive(Default)]
pub(super) struct Halves(Mutex<[Option<Waker>; 2]>);

impl Halves {
    /// Notes `waker`, and returns one that wakes both halves.
    pub(super) fn join(self: &Arc<Self>, half: Direction, waker: &Waker) -> Waker {
        let waker = waker.clone();
        let replaced = self.0.locked()[half as usize].replace(waker);
        // A waker's destructor is foreign code, so it runs after the lock has been released.
        drop(replaced);
        self.clone().into()
    }
}

impl Wake for Halves {
    fn wake(self: Arc<Self>) {
        let wakers = std::mem::take(&mut *self.0.locked());
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}
