//! The HTTP server.
//!
//! `accept` starts a task for each connection, and `protocol` hands it to hyper. hyper's own timeouts
//! stay off: `transport` and `outgoing` note what moves, and `supervisor` turns that into one lazy
//! deadline, so that a request arms no timer and reads no clock.

mod accept;
mod activity;
mod builder;
mod connection;
mod exchange;
mod handler;
mod listener;
mod outgoing;
mod protocol;
mod settings;
mod shared;
mod supervisor;
mod transport;
mod upload;

pub use builder::{Server, serve};
pub use exchange::peer_addr;
pub use handler::{Handler, Reply};
pub use listener::Listener;
