//! A channel for one value, such as a reply.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::{RecvError, TryRecvError, blocking};
use crate::task::{cooperative, poll_cooperative};

/// Creates a channel for one value. Await the receiver to get it.
///
/// ```
/// let (sender, receiver) = phaseloop::sync::oneshot();
/// std::thread::spawn(|| sender.send("from a thread"));
/// assert_eq!(phaseloop::block_on(receiver), Ok("from a thread"));
/// ```
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    // A bound of one allocates for one value, where an unbounded queue would for dozens.
    let (sender, receiver) = async_channel::bounded(1);
    (Sender(sender), Receiver(Box::pin(receiver)))
}

/// Sends the one value of a [`channel`]. Dropping it unused gives the receiver an error.
pub struct Sender<T>(async_channel::Sender<T>);

impl<T> Sender<T> {
    /// Sends `value`, without waiting.
    ///
    /// # Errors
    ///
    /// If the receiver is gone. The error is the value.
    pub fn send(self, value: T) -> Result<(), T> {
        self.0.try_send(value).map_err(async_channel::TrySendError::into_inner)
    }

    /// Returns whether the receiver is gone.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Waits until the receiver is gone. Cancelling it loses nothing.
    pub async fn closed(&self) {
        cooperative(self.0.closed()).await;
    }
}

/// A future of the one value of a [`channel`], or of an error if the sender was dropped unused.
///
/// Awaiting `&mut receiver` can be cancelled without losing the value.
#[must_use = "a future does nothing unless it is awaited"]
pub struct Receiver<T>(Pin<Box<async_channel::Receiver<T>>>);

impl<T> Receiver<T> {
    /// Takes the value without waiting.
    ///
    /// # Errors
    ///
    /// If it is not there yet, or will never come.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        self.0.try_recv().map_err(super::queue::to_std_error)
    }

    /// Blocks a thread that has no loop until the value is there.
    ///
    /// # Errors
    ///
    /// If the sender was dropped unused.
    ///
    /// # Panics
    ///
    /// Inside a runtime.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        blocking::wait("blocking_recv", self)
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        poll_cooperative(cx, |cx| self.0.as_mut().poll_next(cx)).map(|value| value.ok_or(RecvError))
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("closed", &self.is_closed()).finish()
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").finish_non_exhaustive()
    }
}
