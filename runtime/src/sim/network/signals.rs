//! A process's listeners for signals. Like real ones, each is a socket that turns readable.

use std::io;

use super::Network;
use super::socket::Role;
use crate::event_loop::simulation::Protocol;
use crate::sim::trace::HostId;
use crate::util::slab::Key;

pub(super) struct Subscription {
    signals: Vec<i32>,
    pub(super) is_pending: bool,
}

impl Subscription {
    /// Takes the signals that have arrived, which count as one.
    pub(super) fn take(&mut self) -> io::Result<usize> {
        if std::mem::take(&mut self.is_pending) { Ok(1) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }
}

impl Network {
    pub(in crate::sim) fn subscribe(&mut self, host: HostId, signals: &[i32]) -> Key {
        let key = self.open(host, Protocol::Tcp, false);
        if let Some(socket) = self.sockets.get_mut(key) {
            socket.role = Role::Signals(Subscription { signals: signals.to_vec(), is_pending: false });
        }
        key
    }

    /// Tells the host's listeners for `signal`. Returns whether it has any.
    pub(in crate::sim) fn raise(&mut self, host: HostId, signal: i32) -> bool {
        let mut is_caught = false;
        for key in self.sockets_of(host) {
            if let Some(Role::Signals(subscription)) = self.sockets.get_mut(key).map(|socket| &mut socket.role)
                && subscription.signals.contains(&signal)
            {
                (subscription.is_pending, is_caught) = (true, true);
                self.notify(key);
            }
        }
        is_caught
    }
}
