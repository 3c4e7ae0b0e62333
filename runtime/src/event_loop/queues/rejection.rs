//! The report of a promise that was rejected with no handler.

use std::any::Any;
use std::fmt;

use crate::event_loop::work::{Site, text_of};

/// Makes the report for a rejected promise, if it still has no handler.
pub(crate) type Rejection = Box<dyn FnOnce() -> Option<UnhandledRejection>>;

/// A promise that was rejected, and had no handler when the checkpoint ended.
///
/// ```
/// use phaseloop::{Promise, Runtime};
///
/// let runtime = Runtime::builder()
///     .on_unhandled_rejection(|rejection| assert_eq!(rejection.reason::<u16>(), Some(&404)))
///     .build()?;
/// runtime.run(|| drop(Promise::<(), u16>::rejected(404)));
/// # std::io::Result::Ok(())
/// ```
pub struct UnhandledRejection {
    pub(crate) reason: Box<dyn Any>,
    /// What to show if the reason is not text.
    pub(crate) description: String,
    pub(crate) site: Site,
}

impl UnhandledRejection {
    /// Returns the value that the promise was rejected with, if it is an `E`.
    pub fn reason<E: 'static>(&self) -> Option<&E> {
        self.reason.downcast_ref()
    }

    /// Returns the line that made the promise.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.site
    }
}

impl fmt::Display for UnhandledRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unhandled rejection of the promise made at {}: ", self.site)?;
        f.write_str(text_of(&*self.reason).unwrap_or(&self.description))
    }
}

impl fmt::Debug for UnhandledRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for UnhandledRejection {}
