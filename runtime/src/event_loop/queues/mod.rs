//! The queues in which work waits for a checkpoint or for its phase.

mod microtasks;
pub(crate) mod phase_queue;
mod rejection;

pub(crate) use microtasks::{DueReaction, Microtask, Microtasks};
pub(crate) use rejection::Rejection;
pub use rejection::UnhandledRejection;
