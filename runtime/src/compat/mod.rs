//! What lets crates that were written for tokio run here.

#[cfg(feature = "tokio-io")]
mod tokio_io;
