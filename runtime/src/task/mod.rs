//! Futures that run on the loop, and closures that run on its pool.
//!
//! A task's first poll is a microtask, and so is each wake. Tasks that keep waking one another are
//! put off until after the next poll phase, so that they cannot starve I/O or timers.

mod blocking;
mod cancel;
mod join;
mod spawn;

pub use blocking::spawn_blocking;
pub(crate) use blocking::{offload, offload_then, submit};
pub use cancel::{
    CancelListener, CancellationToken, DropGuard, WaitForCancellationFuture, WaitForCancellationFutureOwned,
};
pub use join::{AbortHandle, JoinHandle};
#[cfg(feature = "http")]
pub(crate) use spawn::spawn_at;
pub use spawn::{spawn, spawn_named, yield_now};

pub use crate::tasks::JoinError;
