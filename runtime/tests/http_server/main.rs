//! The HTTP server, on real sockets.
#![cfg(feature = "http")]

#[path = "../support/mod.rs"]
mod support;

mod adapters;
mod bodies;
mod handlers;
mod harness;
mod limits;
mod pipelining;
mod stopping;
mod tcp;
mod timeouts;
#[cfg(feature = "tls")]
mod tls;
