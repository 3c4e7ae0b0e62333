//! The one way into a loop from another thread.

use std::collections::VecDeque;

use crate::util::slab::Key;
use crate::util::sync::{AtomicBool, AtomicUsize, Lock, Mutex, Ordering};

/// The part of a task's key that fits in a waker. A stale one that matches costs a needless poll.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct ShortKey {
    pub(crate) index: u32,
    pub(crate) generation: u16,
}

impl From<Key> for ShortKey {
    #[inline]
    fn from(key: Key) -> Self {
        Self { index: key.index(), generation: key.generation() as u16 }
    }
}

pub(crate) type SendCallback = Box<dyn FnOnce() + Send>;

pub(crate) enum Message {
    Wake(ShortKey),
    JobDone(Key),
    /// A user's closure, with the line that posted it.
    Post(SendCallback, crate::event_loop::work::Site),
    /// Bookkeeping for a handle that was used or dropped away from its loop.
    Control(SendCallback),
}

/// Ends the loop's current wait, or else its next one.
pub(crate) trait Notify {
    fn notify(&self);
}

pub(crate) enum Notifier {
    Poller(mio::Waker),
    /// Asks the simulation for a turn.
    #[cfg(feature = "sim")]
    Simulation(std::task::Waker),
}

impl Notify for Notifier {
    fn notify(&self) {
        match self {
            // A write to an open eventfd fails only on overflow, which mio handles.
            Self::Poller(waker) => _ = waker.wake(),
            #[cfg(feature = "sim")]
            Self::Simulation(waker) => waker.wake_by_ref(),
        }
    }
}

/// A turn runs at most this many closures, so that no thread can keep the loop from its other phases.
const CLOSURES_PER_TURN: usize = 1024;

#[derive(Default)]
struct Pending {
    messages: Vec<Message>,
    /// How many of `messages` are closures.
    closures: usize,
    /// Closures past the limit, in order. Wakes and completions do not wait behind them.
    backlog: VecDeque<Message>,
    /// By task index, the generation for which a wake is queued. However often a thread wakes a
    /// task while the loop is busy, that takes one message.
    queued_wakes: Vec<Option<u16>>,
    closed: bool,
}

pub(crate) struct Inbox<N = Notifier> {
    pending: Mutex<Pending>,
    /// Mirrors `!messages.is_empty()`, so that a turn with no messages takes no lock.
    has_messages: AtomicBool,
    keep_alives: AtomicUsize,
    notifier: N,
}

impl<N: Notify> Inbox<N> {
    pub(crate) fn new(notifier: N) -> Self {
        Self {
            pending: Mutex::default(),
            has_messages: AtomicBool::new(false),
            keep_alives: AtomicUsize::new(0),
            notifier,
        }
    }

    /// Queues `message`, or gives it back if the loop is gone.
    pub(crate) fn send(&self, message: Message) -> Result<(), Message> {
        let mut pending = self.pending.locked();
        if pending.closed {
            return Err(message);
        }
        if let Message::Wake(task) = message {
            let index = task.index as usize;
            if pending.queued_wakes.len() <= index {
                pending.queued_wakes.resize(index + 1, None);
            }
            if pending.queued_wakes[index].replace(task.generation) == Some(task.generation) {
                return Ok(());
            }
        }
        if matches!(message, Message::Post(..) | Message::Control(_)) {
            if pending.closures == CLOSURES_PER_TURN {
                pending.backlog.push_back(message);
                return Ok(());
            }
            pending.closures += 1;
        }
        pending.messages.push(message);
        // Whoever finds the inbox empty notifies, and the loop does not sleep until it is empty again.
        if pending.messages.len() == 1 {
            self.has_messages.store(true, Ordering::Relaxed);
            drop(pending);
            self.notifier.notify();
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        self.has_messages.load(Ordering::Relaxed)
    }

    /// Moves one turn's messages to the back of `into`.
    pub(crate) fn take(&self, into: &mut VecDeque<Message>) {
        let mut pending = self.pending.locked();
        let Pending { messages, closures, backlog, queued_wakes, .. } = &mut *pending;
        for message in messages.drain(..) {
            if let Message::Wake(task) = message {
                queued_wakes[task.index as usize] = None;
            }
            into.push_back(message);
        }
        *closures = backlog.len().min(CLOSURES_PER_TURN);
        messages.extend(backlog.drain(..*closures));
        if backlog.is_empty() {
            backlog.shrink_to_fit();
        }
        self.has_messages.store(*closures > 0, Ordering::Relaxed);
    }

    /// Moves every message to the back of `into`.
    pub(crate) fn take_all(&self, into: &mut VecDeque<Message>) {
        let backlog = std::mem::take(&mut self.pending.locked().backlog);
        self.take(into);
        into.extend(backlog);
    }

    /// Frees the room that a burst of wakes took.
    pub(crate) fn shrink(&self) {
        let mut pending = self.pending.locked();
        if pending.messages.is_empty() {
            (pending.messages, pending.queued_wakes) = (Vec::new(), Vec::new());
        }
    }

    /// Refuses all further messages, and returns what was never delivered.
    pub(crate) fn close(&self) -> Vec<Message> {
        let mut pending = self.pending.locked();
        self.has_messages.store(false, Ordering::Relaxed);
        let Pending { messages, backlog, .. } =
            std::mem::replace(&mut *pending, Pending { closed: true, ..Pending::default() });
        messages.into_iter().chain(backlog).collect()
    }

    /// Ends the loop's wait, without a message.
    pub(crate) fn notify(&self) {
        self.notifier.notify();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.pending.locked().closed
    }

    pub(crate) fn retain(&self) {
        self.keep_alives.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn release(&self) {
        // Release: a loop that reads zero also sees the messages that were sent before this.
        if self.keep_alives.fetch_sub(1, Ordering::Release) == 1 {
            self.notifier.notify();
        }
    }

    /// Whether a keep-alive exists or a message waits. The count is read first: see `release`.
    #[inline]
    pub(crate) fn holds_loop(&self) -> bool {
        self.keep_alives.load(Ordering::Acquire) > 0 || self.has_messages()
    }
}
