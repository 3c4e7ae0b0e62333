//! An I/O error that a promise can be rejected with.

use std::error::Error;
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, io};

/// An `io::Error` that can be cloned, as the rejection of a [`Promise`](crate::Promise) must be.
///
/// It dereferences to the error, and `?` converts it back, with its kind, text and OS code.
/// [`Promise::from_io`](crate::Promise::from_io) has an example.
#[derive(Clone)]
pub struct SharedIoError(Arc<io::Error>);

impl Deref for SharedIoError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        &self.0
    }
}

impl From<io::Error> for SharedIoError {
    fn from(error: io::Error) -> Self {
        // An error that passes through a chain of promises is not wrapped once for each.
        error.downcast().unwrap_or_else(|error| Self(Arc::new(error)))
    }
}

impl From<SharedIoError> for io::Error {
    fn from(error: SharedIoError) -> Self {
        Arc::try_unwrap(error.0).unwrap_or_else(|shared| match shared.raw_os_error() {
            Some(code) => Self::from_raw_os_error(code),
            None => Self::new(shared.kind(), SharedIoError(shared)),
        })
    }
}

impl fmt::Debug for SharedIoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for SharedIoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error for SharedIoError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
