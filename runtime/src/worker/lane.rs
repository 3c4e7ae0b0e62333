//! One direction between two ports: a queue that any thread can fill, and one receiver empties.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::sync::mpsc::{SendError, TryRecvError, TrySendError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};

use super::deliveries::Address;
use crate::event_loop::state;
use crate::util::sync::Lock;

/// Messages and wakers are dropped, and wakers woken, only once the lock is released.
struct Lane<T> {
    messages: VecDeque<T>,
    capacity: usize,
    senders: usize,
    has_receiver: bool,
    /// Is rung once, for the next message or for the end.
    watcher: Option<Address>,
    /// Sends that wait for room, by ticket. Only the first may take it.
    blocked: BTreeMap<u64, Arc<Waker>>,
    next_ticket: u64,
}

impl<T> Lane<T> {
    fn admits(&self, ticket: Option<u64>) -> bool {
        self.messages.len() < self.capacity && self.blocked.keys().next().is_none_or(|&first| Some(first) == ticket)
    }
}

/// Unlocks the lane, and tells whoever can now go on.
fn release<T>(mut lane: MutexGuard<'_, Lane<T>>) {
    let has_news = !lane.messages.is_empty() || lane.senders == 0;
    let watcher = lane.watcher.take_if(|_| has_news);
    let sender = lane.blocked.values().next().filter(|_| lane.messages.len() < lane.capacity).cloned();
    drop(lane);
    watcher.into_iter().for_each(Address::ring);
    sender.into_iter().for_each(|waker| waker.wake_by_ref());
}

pub(super) fn lane<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let lane = Arc::new(Mutex::new(Lane {
        messages: VecDeque::new(),
        capacity,
        senders: 1,
        has_receiver: true,
        watcher: None,
        blocked: BTreeMap::new(),
        next_ticket: 0,
    }));
    (Sender(lane.clone()), Receiver(lane))
}

/// The sending side of a [`Port`](super::Port). It can be cloned, and works on any thread, with or
/// without a loop. See [`Port::on_message`](super::Port::on_message) for an example.
pub struct Sender<T>(Arc<Mutex<Lane<T>>>);

impl<T> Sender<T> {
    /// Sends `message`, and waits first while a bounded port is full. Those who wait go in order.
    ///
    /// Cancelling it drops the message unsent.
    ///
    /// # Errors
    ///
    /// If the other port is closed. The error gives the message back.
    pub async fn send(&self, message: T) -> Result<(), SendError<T>> {
        let (mut place, mut message) = (Place { lane: &self.0, ticket: None }, Some(message));
        poll_fn(|cx| {
            ready!(state::try_with(|state| state.spend_budget(cx)).unwrap_or(Poll::Ready(())));
            place.poll_send(cx, &mut message)
        })
        .await
    }

    /// Sends `message` without waiting: Node's `postMessage`.
    ///
    /// # Errors
    ///
    /// If a bounded port is full, or the other port is closed. The error gives the message back.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let mut lane = self.0.locked();
        if !lane.has_receiver {
            return Err(TrySendError::Disconnected(message));
        }
        if !lane.admits(None) {
            return Err(TrySendError::Full(message));
        }
        lane.messages.push_back(message);
        release(lane);
        Ok(())
    }

    /// Whether the other port is closed.
    pub fn is_closed(&self) -> bool {
        !self.0.locked().has_receiver
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.locked().senders += 1;
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut lane = self.0.locked();
        lane.senders -= 1;
        release(lane);
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("closed", &self.is_closed()).finish()
    }
}

/// A send's place among those that wait. Dropping it lets the next one go.
struct Place<'a, T> {
    lane: &'a Mutex<Lane<T>>,
    ticket: Option<u64>,
}

impl<T> Place<'_, T> {
    fn poll_send(&mut self, cx: &Context<'_>, message: &mut Option<T>) -> Poll<Result<(), SendError<T>>> {
        // Cloning a waker may run user code, so it is done between two looks, and only for a wait.
        let mut waker = None;
        loop {
            let mut lane = self.lane.locked();
            if !lane.has_receiver {
                return Poll::Ready(message.take().map(SendError).map_or(Ok(()), Err));
            }
            if lane.admits(self.ticket) {
                lane.messages.extend(message.take());
                let _own = self.ticket.take().and_then(|ticket| lane.blocked.remove(&ticket));
                release(lane);
                return Poll::Ready(Ok(()));
            }
            if let Some(waker) = waker.take() {
                lane.next_ticket += 1;
                let ticket = *self.ticket.get_or_insert(lane.next_ticket);
                let _displaced = lane.blocked.insert(ticket, waker);
                drop(lane);
                return Poll::Pending;
            }
            drop(lane);
            waker = Some(Arc::new(cx.waker().clone()));
        }
    }
}

impl<T> Drop for Place<'_, T> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let mut lane = self.lane.locked();
            let _own = lane.blocked.remove(&ticket);
            release(lane);
        }
    }
}

pub(super) struct Receiver<T>(Arc<Mutex<Lane<T>>>);

impl<T> Receiver<T> {
    pub(super) fn take(&self) -> Result<T, TryRecvError> {
        let mut lane = self.0.locked();
        let nothing = if lane.senders == 0 { TryRecvError::Disconnected } else { TryRecvError::Empty };
        let message = lane.messages.pop_front().ok_or(nothing)?;
        release(lane);
        Ok(message)
    }

    /// Rings `watcher` once, as soon as `take` has a message or the end to give.
    pub(super) fn watch(&self, watcher: Address) {
        let mut lane = self.0.locked();
        lane.watcher = Some(watcher);
        release(lane);
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let mut lane = self.0.locked();
        (lane.has_receiver, lane.watcher) = (false, None);
        let (_unread, blocked) = (std::mem::take(&mut lane.messages), std::mem::take(&mut lane.blocked));
        drop(lane);
        blocked.values().for_each(|waker| waker.wake_by_ref());
    }
}
