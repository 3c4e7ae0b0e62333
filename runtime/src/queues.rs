//! The queues that a checkpoint drains.

use std::any::Any;
use std::fmt;
use std::rc::Rc;

use crate::key::{FIRST_RESERVED_INDEX, Key};
use crate::ring::Ring;
use crate::work::{Callback, Site, text_of};

pub(crate) enum Microtask {
    Call(Callback),
    React(Rc<dyn DueReaction>),
    Poll(Key),
}

/// A reaction whose promise has settled, without its types.
pub(crate) trait DueReaction {
    fn run(self: Rc<Self>);
}

/// Makes the report for a rejected promise, if it still has no handler.
pub(crate) type Rejection = Box<dyn FnOnce() -> Option<UnhandledRejection>>;

/// One FIFO of all three kinds. Each has a place of one word, so that a wake moves no more than that.
#[derive(Default)]
pub(crate) struct Microtasks {
    /// A task's key, or a mark that stands for the oldest of `calls` or of `reactions`.
    order: Ring<u64>,
    calls: Ring<Callback>,
    reactions: Ring<Rc<dyn DueReaction>>,
}

const CALL: u64 = FIRST_RESERVED_INDEX as u64;
const REACT: u64 = CALL + 1;

impl Microtasks {
    #[inline(always)]
    pub(crate) fn push_back(&mut self, microtask: Microtask) {
        let place = match microtask {
            Microtask::Poll(task) => task.to_bits(),
            Microtask::Call(callback) => {
                self.calls.push_back(callback);
                CALL
            }
            Microtask::React(reaction) => {
                self.reactions.push_back(reaction);
                REACT
            }
        };
        self.order.push_back(place);
    }

    pub(crate) fn poll_next(&mut self, task: Key) {
        self.order.push_front(task.to_bits());
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self) -> Option<Microtask> {
        match self.order.pop_front()? {
            CALL => self.calls.pop_front().map(Microtask::Call),
            REACT => self.reactions.pop_front().map(Microtask::React),
            task => Some(Microtask::Poll(Key::from_bits(task))),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}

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
    pub(crate) type_name: &'static str,
    pub(crate) site: Site,
}

impl UnhandledRejection {
    /// The value that the promise was rejected with, if it is an `E`.
    pub fn reason<E: 'static>(&self) -> Option<&E> {
        self.reason.downcast_ref()
    }

    /// Where the promise was made.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.site
    }
}

impl fmt::Display for UnhandledRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unhandled rejection of the promise made at {}: ", self.site)?;
        match text_of(&*self.reason) {
            Some(text) => f.write_str(text),
            None => write!(f, "a value of type {}", self.type_name),
        }
    }
}

impl fmt::Debug for UnhandledRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for UnhandledRejection {}
