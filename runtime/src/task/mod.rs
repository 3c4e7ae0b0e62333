//! Futures that run on the loop, and closures that run on its pool.
//!
//! A task's first poll is a microtask, and so is each wake. Tasks that keep waking one another are
//! put off until after the next poll phase, so that they cannot starve I/O or timers.
//!
//! | To | Use |
//! |---|---|
//! | run a group of tasks, and end them together | [`JoinSet`] |
//! | ask work to stop, from any thread | [`CancellationToken`] |
//! | carry a value through all that a request schedules | [`LocalKey`] |
//!
//! # Channels and locks
//!
//! This crate has none of its own. Those of [`futures`](https://docs.rs/futures) (`channel`, `lock`)
//! and of [`tokio::sync`](https://docs.rs/tokio/latest/tokio/sync) work as they are, also between
//! threads and loops. The second needs only tokio's `sync` feature, and not its runtime; only its
//! `send_timeout` does need that, so use [`timeout`](crate::time::timeout) instead.
//!
//! ```
//! phaseloop::block_on(async {
//!     let (sender, mut receiver) = tokio::sync::mpsc::channel(16);
//!     std::thread::spawn(move || sender.blocking_send("from a thread"));
//!     assert_eq!(receiver.recv().await, Some("from a thread"));
//! });
//! ```

mod blocking;
mod cancel;
mod join;
mod join_set;
mod local;
mod spawn;

pub use blocking::spawn_blocking;
pub(crate) use blocking::{offload, offload_then, submit};
pub use cancel::{
    CancelListener, CancellationToken, DropGuard, WaitForCancellationFuture, WaitForCancellationFutureOwned,
};
pub use join::{AbortHandle, JoinHandle};
pub use join_set::JoinSet;
pub use local::{AccessError, LocalKey, TaskLocalFuture};
pub(crate) use spawn::spawn_at;
pub use spawn::{spawn, spawn_named, yield_now};

pub use crate::event_loop::executor::JoinError;
