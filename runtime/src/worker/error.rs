//! Why a worker has no output.

use std::any::Any;
use std::{fmt, io};

use crate::JoinError;
use crate::event_loop::work::{Payload, text_of};

/// A worker ended without an output: it was terminated, it panicked, or its loop could not start.
///
/// ```
/// phaseloop::block_on(async {
///     let worker = phaseloop::worker::spawn(async || panic!("out of cheese")).unwrap();
///     assert_eq!(worker.await.unwrap_err().to_string(), "the worker panicked: out of cheese");
/// });
/// ```
#[derive(Debug)]
pub struct WorkerError(Cause);

#[derive(Debug)]
enum Cause {
    Terminated,
    Panic { text: Option<String>, carrier: JoinError },
    NoLoop(io::Error),
}

impl WorkerError {
    pub(super) fn terminated() -> Self {
        Self(Cause::Terminated)
    }

    pub(super) fn panic(payload: Payload) -> Self {
        Self(Cause::Panic { text: text_of(&*payload).map(str::to_owned), carrier: JoinError::panic(payload) })
    }

    pub(super) fn no_loop(error: io::Error) -> Self {
        Self(Cause::NoLoop(error))
    }

    /// Returns whether the worker's loop was stopped, as by [`terminate`](super::Worker::terminate).
    pub fn is_terminated(&self) -> bool {
        matches!(self.0, Cause::Terminated)
    }

    /// Returns whether the worker's main future panicked, or a callback did and no hook took that.
    pub fn is_panic(&self) -> bool {
        matches!(self.0, Cause::Panic { .. })
    }

    /// Returns the payload of the panic, or the error itself if the worker did not panic.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        match self.0 {
            Cause::Panic { carrier, .. } => Ok(carrier.into_panic()),
            _ => Err(self),
        }
    }
}

impl fmt::Display for WorkerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Terminated => f.write_str("the worker was terminated"),
            Cause::Panic { text: Some(text), .. } => write!(f, "the worker panicked: {text}"),
            Cause::Panic { text: None, .. } => f.write_str("the worker panicked"),
            Cause::NoLoop(error) => write!(f, "the worker could not start its loop: {error}"),
        }
    }
}

impl std::error::Error for WorkerError {}

/// Where the loop could not start, this is that error, with its OS code.
impl From<WorkerError> for io::Error {
    fn from(error: WorkerError) -> Self {
        match error.0 {
            Cause::NoLoop(error) => error,
            _ => Self::other(error),
        }
    }
}
