//! Standard input, output and error, on a terminal, a pipe, a socket or a file.
//!
//! These descriptors are shared with other programs, so their flags are never changed.
//!
//! ```no_run
//! use futures::AsyncWriteExt;
//! use phaseloop::stdio::{stdin, stdout};
//!
//! #[phaseloop::main]
//! async fn main() -> std::io::Result<()> {
//!     let (mut input, mut output) = (stdin(), stdout());
//!     while let Some(line) = input.next_line().await? {
//!         output.write_all(format!("{}\n", line.to_uppercase()).as_bytes()).await?;
//!     }
//!     Ok(())
//! }
//! ```

mod input;
mod output;
mod reader;
mod ready_wait;
mod splitter;

pub use input::{Lines, Stdin, stdin};
pub use output::{Stderr, Stdout, stderr, stdout};
pub(crate) use splitter::{LineSplitter, TooLong};
