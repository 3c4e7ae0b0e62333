//! Says what failed, in front of an I/O error.

use std::error::Error;
use std::{fmt, io};

#[derive(Debug)]
struct WithContext {
    context: String,
    cause: io::Error,
}

/// The result has the kind of `cause`, which is its `source`.
pub(crate) fn with_context(context: impl fmt::Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), WithContext { context: context.to_string(), cause })
}

impl fmt::Display for WithContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.context, self.cause)
    }
}

impl Error for WithContext {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}
