//! A callback for the messages of a port.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::sync::mpsc::TryRecvError;

use super::deliveries::{Address, Taker};
use super::lane::Receiver;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::state;

/// The callback of [`Port::on_message`](super::Port::on_message), which has an example. Like a
/// timer's handle, it can be cloned, and dropping it cancels nothing.
#[derive(Clone, Debug)]
pub struct Subscription {
    address: Address,
    has_ref: Rc<Cell<bool>>,
}

impl Subscription {
    #[track_caller]
    pub(super) fn start<R: 'static>(receiver: Receiver<R>, has_ref: bool, callback: impl FnMut(R) + 'static) -> Self {
        let origin = Origin { api: "on_message", queue: Queue::Io, site: Location::caller() };
        state::with(origin.api, |state| {
            let (address, ambient) = (Address::new(state), state.capture(origin));
            // A step never runs inside another, so this borrow is never contended.
            let callback = RefCell::new(callback);
            receiver.watch(address);
            let step = move || match receiver.take() {
                Ok(message) => {
                    // First, so that the next message still comes if the callback panics.
                    receiver.watch(address);
                    let call = || callback.borrow_mut()(message);
                    match &ambient {
                        Some(ambient) => ambient.run(call),
                        None => call(),
                    }
                }
                Err(TryRecvError::Empty) => receiver.watch(address),
                Err(TryRecvError::Disconnected) => address.withdraw(),
            };
            address.enlist(state, Taker::Callback(Rc::new(step)), has_ref, origin.site);
            Self { address, has_ref: Rc::new(Cell::new(has_ref)) }
        })
    }

    /// Closes the port. The callback is not called again, and messages that wait are dropped.
    pub fn close(&self) {
        self.address.withdraw();
    }

    /// Lets it hold the loop alive until the end of the messages, which is the default.
    pub fn ref_(&self) {
        self.has_ref.set(true);
        self.address.set_ref(true);
    }

    /// Stops it from holding the loop alive.
    pub fn unref(&self) {
        self.has_ref.set(false);
        self.address.set_ref(false);
    }

    /// Whether it holds the loop alive until the end of the messages.
    pub fn has_ref(&self) -> bool {
        self.has_ref.get()
    }
}
