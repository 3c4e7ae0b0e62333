//! The types that the methods of TCP sockets return.

mod dealer;
mod halves;
pub(super) mod listener;
mod listening;
mod race;
pub(crate) mod shared;
pub(super) mod socket;
pub(super) mod stream;

pub(crate) use dealer::Dealer;
pub use halves::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
pub use listener::Incoming;
