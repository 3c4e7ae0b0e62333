//! What the connections of one server share: its settings, its state, and the count of them.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::settings::Settings;
use crate::event_loop::work::Site;
use crate::http::body::ClientFault;
use crate::util::slab::{Key, Slab};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ServerState {
    Serving,
    Stopping,
    /// Every connection is to be cut.
    Stopped,
}

pub(super) struct Shared {
    pub(super) settings: Settings,
    /// Where `serve` was called. Diagnostics show it for the server's tasks.
    pub(super) site: Site,
    state: Cell<ServerState>,
    /// The waker of each connection's task.
    connections: RefCell<Slab<Waker>>,
    acceptor: Cell<Option<Waker>>,
}

impl Shared {
    pub(super) fn new(settings: Settings, site: Site) -> Self {
        Self {
            settings,
            site,
            state: Cell::new(ServerState::Serving),
            connections: RefCell::default(),
            acceptor: Cell::default(),
        }
    }

    #[inline]
    pub(super) fn state(&self) -> ServerState {
        self.state.get()
    }

    pub(super) fn enter(&self, state: ServerState) {
        self.state.set(state);
        let wakers: Vec<_> = self.connections.borrow().iter().map(|(_, waker)| waker.clone()).collect();
        wakers.into_iter().for_each(Waker::wake);
    }

    /// The client's fault behind `error`. Any other error is reported.
    pub(super) fn blame<'a>(&self, error: &'a (dyn Error + 'static)) -> Option<&'a ClientFault> {
        let fault = ClientFault::behind(error);
        if fault.is_none() {
            (self.settings.on_error)(error);
        }
        fault
    }

    pub(super) fn connections(&self) -> usize {
        self.connections.borrow().len()
    }

    /// Waits until fewer than `count` connections are open. One task may wait.
    pub(super) async fn fewer_than(&self, count: usize) {
        poll_fn(|cx| {
            if self.connections() < count {
                return Poll::Ready(());
            }
            self.acceptor.set(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    pub(super) fn register(&self) -> Key {
        self.connections.borrow_mut().insert(Waker::noop().clone())
    }

    pub(super) fn set_waker(&self, key: Key, waker: Waker) {
        let replaced = self.connections.borrow_mut().get_mut(key).map(|stored| std::mem::replace(stored, waker));
        drop(replaced);
    }

    pub(super) fn deregister(&self, key: Key) {
        self.connections.borrow_mut().remove(key);
        self.acceptor.take().into_iter().for_each(Waker::wake);
    }
}
