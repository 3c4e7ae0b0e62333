//! The HTTP client, TLS, and tokio's I/O traits.

#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "tls")]
mod authority;
#[cfg(feature = "http")]
mod bodies;
#[cfg(feature = "http")]
mod http2;
#[cfg(all(feature = "http", feature = "tls"))]
mod https;
#[cfg(feature = "http")]
mod peers;
#[cfg(feature = "http")]
mod pooling;
#[cfg(feature = "http")]
mod redirects;
#[cfg(feature = "http")]
mod requests;
#[cfg(feature = "http")]
mod timeouts;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tokio-io")]
mod tokio_io;
