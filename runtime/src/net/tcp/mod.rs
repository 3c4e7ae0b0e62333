//! The types that the methods of TCP sockets return.

mod dealer;
pub(super) mod listener;
mod race;
pub(super) mod socket;
pub(super) mod stream;

pub(crate) use dealer::{Dealer, Seat};
pub use listener::Incoming;
pub use stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
