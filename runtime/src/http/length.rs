//! Holds a body to the `content-length` that its sender set. hyper would cut a longer one off without a word, or send
//! the header and the body as they are, so that the peer loses track of where the next message begins.

use std::io;

use super::header::HeaderValue;

/// How many more bytes the header promises.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeclaredLength(u64);

impl DeclaredLength {
    /// `known` is the body's own length, if it has one.
    pub(super) fn new(header: &HeaderValue, known: Option<u64>) -> io::Result<Self> {
        match header.to_str().ok().and_then(|text| text.parse().ok()) {
            None => Err(invalid(format!("the content-length {header:?} is not a number"))),
            Some(declared) if known.is_some_and(|known| known != declared) => Err(wrong_length()),
            Some(declared) => Ok(Self(declared)),
        }
    }

    pub(super) fn exactly(length: u64) -> Self {
        Self(length)
    }

    /// Whether every byte that was promised has been counted.
    pub(super) fn is_met(self) -> bool {
        self.0 == 0
    }

    /// Counts the next chunk, or with `None` the end of the data.
    pub(super) fn count(&mut self, chunk: Option<usize>) -> io::Result<()> {
        self.0 = match chunk {
            Some(length) => self.0.checked_sub(length as u64),
            None => (self.0 == 0).then_some(0),
        }
        .ok_or_else(wrong_length)?;
        Ok(())
    }
}

fn wrong_length() -> io::Error {
    invalid("the body is not as long as its content-length header says".to_owned())
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
