//! A channel for many messages.
//!
//! The queue itself has no bound, and a semaphore counts its room. async-channel's own bound would
//! allocate all of its capacity at once, and let one sender overtake the others.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::{Semaphore, SemaphorePermit, SendError, TryRecvError, TrySendError, blocking};
use crate::task::{consume_budget, cooperative, poll_cooperative};

/// Creates a channel that holds at most `capacity` messages. A sender waits while it is full.
///
/// Memory is taken as messages come, whatever the capacity. The [module](super) has an example.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a bounded channel needs a capacity of at least 1");
    with_room(Some(Arc::new(Semaphore::new(capacity))))
}

/// Creates a channel that is never full, so a sender that outruns its receiver fills memory.
///
/// ```
/// let (sender, receiver) = phaseloop::sync::unbounded();
/// sender.try_send("needs no await").unwrap();
/// assert_eq!(phaseloop::block_on(receiver.recv()), Some("needs no await"));
/// ```
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    with_room(None)
}

fn with_room<T>(room: Option<Arc<Semaphore>>) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = async_channel::unbounded();
    let end = Arc::new(ReceivingEnd { queue: receiver, room: room.clone() });
    (Sender { queue: sender, room }, Receiver { end, stream: None })
}

/// The sending side of a [`channel`] or of a [`Port`](crate::worker::Port).
///
/// It can be cloned, and works on any thread, with or without a loop. Once every clone is dropped,
/// receivers get what was sent and then the end.
pub struct Sender<T> {
    queue: async_channel::Sender<T>,
    room: Option<Arc<Semaphore>>,
}

impl<T> Sender<T> {
    /// Sends `message`, and waits first while the channel is full. Those who wait go in order.
    ///
    /// Cancelling it drops the message unsent.
    ///
    /// # Errors
    ///
    /// If the channel is closed. The error gives the message back.
    pub async fn send(&self, message: T) -> Result<(), SendError<T>> {
        let permit = match &self.room {
            Some(room) => Some(room.acquire().await),
            None => {
                consume_budget().await;
                None
            }
        };
        self.push(message, permit).map_err(SendError)
    }

    /// Sends `message` without waiting, as Node's `postMessage` does.
    ///
    /// # Errors
    ///
    /// If the channel is full or closed. The error gives the message back.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        match self.room.as_ref().map(|room| room.try_acquire()) {
            Some(None) if !self.is_closed() => Err(TrySendError::Full(message)),
            permit => self.push(message, permit.flatten()).map_err(TrySendError::Disconnected),
        }
    }

    /// Sends `message` from a thread that has no loop, and blocks it while the channel is full.
    ///
    /// # Errors
    ///
    /// If the channel is closed. The error gives the message back.
    ///
    /// # Panics
    ///
    /// Inside a runtime.
    #[track_caller]
    pub fn blocking_send(&self, message: T) -> Result<(), SendError<T>> {
        blocking::wait("blocking_send", self.send(message))
    }

    /// Returns whether the receiving side has closed the channel, or is gone.
    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    /// Waits until the receiving side has closed the channel, or is gone. Cancelling it loses nothing.
    pub async fn closed(&self) {
        cooperative(self.queue.closed()).await;
    }

    /// A message that is queued keeps its permit until it is received.
    fn push(&self, message: T, permit: Option<SemaphorePermit<'_>>) -> Result<(), T> {
        self.queue.try_send(message).map_err(async_channel::TrySendError::into_inner)?;
        permit.into_iter().for_each(SemaphorePermit::forget);
        Ok(())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), room: self.room.clone() }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("closed", &self.is_closed()).finish()
    }
}

/// The receiving side of a [`channel`]. It is a `Stream`.
///
/// It can be cloned to share work: each message goes to one receiver. Dropping the last clone closes
/// the channel, and drops the messages in it.
pub struct Receiver<T> {
    end: Arc<ReceivingEnd<T>>,
    /// Made by the first poll as a stream.
    stream: Option<Pin<Box<async_channel::Receiver<T>>>>,
}

/// What all the receivers share.
struct ReceivingEnd<T> {
    queue: async_channel::Receiver<T>,
    room: Option<Arc<Semaphore>>,
}

impl<T> ReceivingEnd<T> {
    fn add_room(&self) {
        self.room.iter().for_each(|room| room.add_permits(1));
    }

    fn close(&self) {
        if self.queue.close() {
            // Each sender that waits takes this permit, fails, and passes it on.
            self.add_room();
        }
    }
}

/// async-channel keeps unread messages while a sender lives, and a reply's sender may be among them.
impl<T> Drop for ReceivingEnd<T> {
    fn drop(&mut self) {
        self.close();
        while self.queue.try_recv().is_ok() {}
    }
}

impl<T> Receiver<T> {
    /// Waits for the next message, or returns `None` at the end. Cancelling it loses nothing.
    pub async fn recv(&self) -> Option<T> {
        cooperative(self.end.queue.recv()).await.ok().inspect(|_| self.add_room())
    }

    /// Takes a message without waiting.
    ///
    /// # Errors
    ///
    /// If there is none now, or none will come.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.end.queue.try_recv().map_err(to_std_error).inspect(|_| self.add_room())
    }

    /// Blocks a thread that has no loop until the next message, or returns `None` at the end.
    ///
    /// # Panics
    ///
    /// Inside a runtime.
    #[track_caller]
    pub fn blocking_recv(&self) -> Option<T> {
        blocking::wait("blocking_recv", self.recv())
    }

    /// Closes the channel to senders. What has been sent can still be received.
    pub fn close(&self) {
        self.end.close();
    }

    /// Returns the number of messages in the channel.
    pub fn len(&self) -> usize {
        self.end.queue.len()
    }

    /// Returns whether the channel holds no message.
    pub fn is_empty(&self) -> bool {
        self.end.queue.is_empty()
    }

    /// Takes the next message, which counts against the capacity until [`add_room`](Self::add_room).
    pub(crate) fn poll_keeping_room(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.stream.get_or_insert_with(|| Box::pin(self.end.queue.clone())).as_mut().poll_next(cx)
    }

    pub(crate) fn add_room(&self) {
        self.end.add_room();
    }
}

pub(super) fn to_std_error(error: async_channel::TryRecvError) -> TryRecvError {
    if error.is_closed() { TryRecvError::Disconnected } else { TryRecvError::Empty }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        poll_cooperative(cx, |cx| self.poll_keeping_room(cx)).map(|message| message.inspect(|_| self.add_room()))
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self { end: self.end.clone(), stream: None }
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("len", &self.len()).finish()
    }
}
