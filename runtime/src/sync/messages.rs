//! What the two sides of a channel share: the messages, the room for more, and who waits.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard};
use std::task::{Poll, Waker};

use super::TryRecvError;
use super::closing::Closing;
use super::permits::{MOST, Permits};
use super::wait_list::WaitList;
use crate::util::slab::Key;
use crate::util::sync::Lock;

/// A queue that has grown past this many messages gives memory back as it empties.
const KEPT_CAPACITY: usize = 1024;

/// How a receiver waits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    /// It takes the message for which it is woken, or passes the wake on when it is dropped.
    Future,
    /// It may never be polled again, so the receiver behind it is woken too.
    Stream,
}

pub(super) struct Messages<T> {
    state: Mutex<State<T>>,
    /// A message keeps its permit until it is received. An unbounded channel has none.
    pub(super) room: Option<Permits>,
    pub(super) senders: AtomicUsize,
    pub(super) receivers: AtomicUsize,
}

struct State<T> {
    queue: VecDeque<T>,
    receivers: WaitList<Wait>,
    closing: Closing,
}

impl<T> State<T> {
    /// Whether a receiver would get a message or the end.
    fn is_ready(&self) -> bool {
        !self.queue.is_empty() || self.closing.is_closed()
    }
}

impl<T> Messages<T> {
    pub(super) fn new(room: Option<Permits>) -> Self {
        let state = State { queue: VecDeque::new(), receivers: WaitList::new(), closing: Closing::OPEN };
        Self { state: Mutex::new(state), room, senders: AtomicUsize::new(1), receivers: AtomicUsize::new(1) }
    }

    pub(super) fn len(&self) -> usize {
        self.state.locked().queue.len()
    }

    /// Gives the message back if the channel is closed.
    #[inline]
    pub(super) fn push(&self, message: T) -> Result<(), T> {
        let mut state = self.state.locked();
        if state.closing.is_closed() {
            return Err(message);
        }
        state.queue.push_back(message);
        if !state.receivers.is_empty() {
            self.wake_receivers(state);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn pop(&self) -> Result<T, TryRecvError> {
        self.pop_from(self.state.locked())
    }

    #[inline]
    fn pop_from(&self, mut state: MutexGuard<'_, State<T>>) -> Result<T, TryRecvError> {
        let Some(message) = state.queue.pop_front() else {
            return Err(if state.closing.is_closed() { TryRecvError::Disconnected } else { TryRecvError::Empty });
        };
        let capacity = state.queue.capacity();
        if capacity > KEPT_CAPACITY && state.queue.len() < capacity / 4 {
            state.queue.shrink_to(capacity / 2);
        }
        drop(state);
        self.room.iter().for_each(|room| room.add(1));
        Ok(message)
    }

    /// Takes the next message or the end. Until then, `key` is the receiver's place among those that wait.
    #[inline]
    pub(super) fn poll_pop(&self, key: &mut Option<Key>, wait: Wait, waker: &Waker) -> Poll<Option<T>> {
        let (waker, mut state) = (waker.clone(), self.state.locked());
        if !state.is_ready() {
            let replaced = state.receivers.wait(key, wait, waker);
            drop((state, replaced));
            return Poll::Pending;
        }
        let unused = key.take().and_then(|key| state.receivers.leave(key));
        let message = self.pop_from(state).ok();
        drop(unused);
        Poll::Ready(message)
    }

    /// Wakes `waker` as soon as there is a message or the end, and takes nothing.
    pub(super) fn watch(&self, key: &mut Option<Key>, waker: Waker) {
        let mut state = self.state.locked();
        let replaced = state.receivers.wait(key, Wait::Stream, waker);
        self.wake_receivers(state);
        drop(replaced);
    }

    /// Ends a receiver's wait, and passes on a wake that it may have had.
    pub(super) fn leave(&self, key: Key) {
        let mut state = self.state.locked();
        let waker = state.receivers.leave(key);
        self.wake_receivers(state);
        drop(waker);
    }

    /// Wakes enough receivers for one message, or all of them at the end.
    fn wake_receivers<'a>(&'a self, mut state: MutexGuard<'a, State<T>>) {
        while let Some(wait) = state.receivers.first_need().filter(|_| state.is_ready()) {
            let waker = state.receivers.call_first();
            let is_done = state.receivers.is_empty() || (wait == Wait::Future && !state.closing.is_closed());
            drop(state);
            waker.into_iter().for_each(Waker::wake);
            if is_done {
                return;
            }
            state = self.state.locked();
        }
    }

    pub(super) fn close(&self) {
        let mut state = self.state.locked();
        if state.closing.is_closed() {
            return;
        }
        let senders = state.closing.close();
        self.wake_receivers(state);
        senders.into_iter().for_each(Waker::wake);
        // With room for all, each sender fails by itself, even behind one that is no longer polled.
        self.room.iter().for_each(|room| room.add(MOST));
    }

    /// Drops the unread messages now, since a reply's sender may be among them.
    pub(super) fn discard(&self) {
        self.state.drop_unlocked(|state| std::mem::take(&mut state.queue));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.locked().closing.is_closed()
    }

    pub(super) async fn closed(&self) {
        Closing::wait(&self.state, |state| &mut state.closing).await;
    }
}
