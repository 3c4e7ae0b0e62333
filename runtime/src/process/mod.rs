//! Child processes, and a message channel like that of Node's `fork`.
//!
//! ```
//! use phaseloop::process::Command;
//!
//! # phaseloop::block_on(async {
//! let output = Command::new("echo").arg("hello").output().await?;
//! assert_eq!(output.stdout, b"hello\n");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```
//!
//! Every child is reaped, even one that is dropped while it runs, and even after its runtime is
//! gone. No other process is reaped, and no handler for `SIGCHLD` is installed.

mod channel;
mod child;
mod command;
mod exit;
mod message;
mod orphans;
mod parent;
mod pipes;

#[doc(no_inline)]
pub use std::process::{ExitStatus, Output, Stdio};

pub use channel::Channel;
pub use child::Child;
pub use command::Command;
pub use parent::parent_channel;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};
