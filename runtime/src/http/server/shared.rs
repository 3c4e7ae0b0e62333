//! What the connections of one server share: its settings, its stage, and the count of them.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use slab::Slab;

use super::settings::Settings;
use crate::event_loop::work::Site;
use crate::http::body::ClientFault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Serving,
    Stopping,
    /// Every connection is to be cut.
    Stopped,
}

pub(super) struct Shared {
    pub(super) settings: Settings,
    /// Where `serve` was called. Diagnostics show it for the server's tasks.
    pub(super) site: Site,
    stage: Cell<Stage>,
    /// The waker of each connection's task.
    seats: RefCell<Slab<Waker>>,
    acceptor: Cell<Option<Waker>>,
}

impl Shared {
    pub(super) fn new(settings: Settings, site: Site) -> Self {
        Self { settings, site, stage: Cell::new(Stage::Serving), seats: RefCell::default(), acceptor: Cell::default() }
    }

    #[inline]
    pub(super) fn stage(&self) -> Stage {
        self.stage.get()
    }

    pub(super) fn enter(&self, stage: Stage) {
        self.stage.set(stage);
        let wakers: Vec<_> = self.seats.borrow().iter().map(|(_, waker)| waker.clone()).collect();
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
        self.seats.borrow().len()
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

    pub(super) fn take_seat(&self) -> usize {
        self.seats.borrow_mut().insert(Waker::noop().clone())
    }

    pub(super) fn set_waker(&self, seat: usize, waker: Waker) {
        self.seats.borrow_mut()[seat] = waker;
    }

    pub(super) fn leave_seat(&self, seat: usize) {
        self.seats.borrow_mut().remove(seat);
        self.acceptor.take().into_iter().for_each(Waker::wake);
    }
}
