//! The receiving side of a port: a channel that tells a loop of its next message.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use super::deliveries::RecipientId;
use crate::sync::{Receiver, TryRecvError};

pub(super) struct PortReceiver<T> {
    channel: Receiver<T>,
    /// A channel can be waited on only by taking from it, so a message that comes just as the wait
    /// begins is kept here. The mutex is never locked: it makes a port `Sync` if `T` is `Send`.
    early: Mutex<Option<T>>,
}

impl<T> Unpin for PortReceiver<T> {}

impl<T> PortReceiver<T> {
    pub(super) fn new(channel: Receiver<T>) -> Self {
        Self { channel, early: Mutex::new(None) }
    }

    pub(super) fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let Some(message) = self.early().take() else { return self.channel.try_recv() };
        self.channel.add_room();
        Ok(message)
    }

    /// Notifies `recipient` as soon as `try_recv` has a message or the end to give.
    pub(super) fn watch(&mut self, recipient: RecipientId) {
        if self.early().is_none() && self.channel.is_empty() {
            let waker = Waker::from(Arc::new(recipient));
            let Poll::Ready(message) = self.channel.poll_keeping_room(&mut Context::from_waker(&waker)) else { return };
            *self.early() = message;
        }
        recipient.notify();
    }

    fn early(&mut self) -> &mut Option<T> {
        self.early.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}
