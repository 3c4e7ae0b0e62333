//! What a connection has in flight.

use std::cell::{Cell, OnceCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use super::activity::Activity;
use super::shared::Shared;

pub(super) struct Connection {
    pub(super) server: Rc<Shared>,
    pub(super) peer: Option<SocketAddr>,
    pub(super) activity: Arc<Activity>,
    /// Requests whose response has not been produced in full.
    pub(super) requests: Cell<usize>,
    /// Chunks of responses that hyper has taken, and has not written in full.
    pub(super) chunks: Cell<usize>,
    pub(super) supervisor: OnceCell<Waker>,
    /// While this is set, the supervisor is about to look anyway.
    pub(super) in_poll: Cell<bool>,
}

impl Connection {
    pub(super) fn new(server: Rc<Shared>, peer: Option<SocketAddr>) -> Self {
        let (requests, chunks, in_poll) = Default::default();
        Self { server, peer, activity: Arc::default(), requests, chunks, supervisor: OnceCell::new(), in_poll }
    }

    /// A stream of HTTP/2 is a task of its own, and must say when a deadline begins to apply.
    #[inline]
    fn alert_supervisor(&self) {
        if !self.in_poll.get()
            && let Some(waker) = self.supervisor.get()
        {
            waker.wake_by_ref();
        }
    }

    /// Requests that come and go are no progress for a response that is stuck.
    #[inline]
    fn note_change(&self) {
        if self.chunks.get() == 0 {
            self.activity.progressed.set(true);
        }
    }
}

/// Counts one request.
pub(super) struct InFlight(pub(super) Rc<Connection>);

impl InFlight {
    #[inline]
    pub(super) fn new(connection: &Rc<Connection>) -> Self {
        connection.note_change();
        connection.requests.update(|count| count + 1);
        Self(connection.clone())
    }
}

impl Drop for InFlight {
    #[inline]
    fn drop(&mut self) {
        self.0.note_change();
        self.0.requests.update(|count| count - 1);
        if self.0.requests.get() == 0 {
            self.0.alert_supervisor();
        }
    }
}

/// Counts one chunk.
pub(super) struct Unsent(Rc<Connection>);

impl Unsent {
    #[inline]
    pub(super) fn new(connection: &Rc<Connection>) -> Self {
        if connection.chunks.get() == 0 {
            connection.note_change();
            connection.alert_supervisor();
        }
        connection.chunks.update(|count| count + 1);
        Self(connection.clone())
    }

    #[inline]
    pub(super) fn note_progress(&self) {
        self.0.activity.progressed.set(true);
    }
}

impl Drop for Unsent {
    #[inline]
    fn drop(&mut self) {
        self.0.chunks.update(|count| count - 1);
        if self.0.chunks.get() == 0 {
            self.0.note_change();
            self.0.alert_supervisor();
        }
    }
}
