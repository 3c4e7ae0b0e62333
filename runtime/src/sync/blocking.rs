//! Waits for a channel on a thread that has no loop.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::event_loop::{simulation, state};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Runs `future` on behalf of the public function `api`.
#[track_caller]
pub(super) fn wait<F: Future>(api: &str, future: F) -> F::Output {
    assert!(!state::is_inside_runtime(), "`{api}` would block the loop: await the channel, or use `spawn_blocking`");
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            // A simulation runs its jobs on its one thread, so nothing could end the wait.
            Poll::Pending if simulation::is_running() => {
                panic!("{}", simulation::refusal(&format!("a wait in `{api}`")))
            }
            Poll::Pending => thread::park(),
        }
    }
}
