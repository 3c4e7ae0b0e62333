//! The types that the methods of TCP sockets return.

mod halves;
pub(super) mod listener;
pub(crate) mod listening;
mod race;
pub(crate) mod shared;
pub(super) mod socket;
pub(super) mod stream;

pub use halves::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
pub use listener::Incoming;
