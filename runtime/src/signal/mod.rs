//! Unix signals as streams.
//!
//! Any number of listeners, on any number of loops, can wait for one signal, and each of them hears
//! it. While a signal has a listener, its default action is off, but another library's handler still
//! runs. When the last one is dropped, the signal acts as it did before, unless other code has
//! installed a handler since.
//!
//! ```no_run
//! #[phaseloop::main]
//! async fn main() -> std::io::Result<()> {
//!     phaseloop::signal::ctrl_c().await?;
//!     println!("cleaning up; a second Ctrl-C ends the program at once");
//!     Ok(())
//! }
//! ```

mod kind;
mod listener;

pub use kind::SignalKind;
pub use listener::{Signal, ctrl_c, signal, termination};
