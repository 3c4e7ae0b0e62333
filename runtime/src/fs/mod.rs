//! Files: the async twin of [`std::fs`], file watching, and Node's `ReadStream`.
//!
//! ```
//! use phaseloop::fs;
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! phaseloop::block_on(async {
//!     fs::create_dir_all(folder.join("notes")).await?;
//!     fs::write(folder.join("draft"), "hello").await?;
//!     fs::rename(folder.join("draft"), folder.join("notes/first")).await?;
//!     assert_eq!(fs::metadata(folder.join("notes/first")).await?.len(), 5);
//!     assert_eq!(fs::read_to_string(folder.join("notes/first")).await?, "hello");
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! What follows holds for everything here, unless its own page says otherwise.
//!
//! # Phase
//!
//! A call runs on the pool, holds the loop alive, and resumes in a later poll phase. On Linux 6.8 and
//! later, a read of cached pages on a local disk skips the pool, and still resumes there. Pipes and
//! devices take the pool's slow lane, so one that never answers delays no other file.
//!
//! # Cancel safety
//!
//! Nothing happens before a future's first poll. From then on, a change to the file system is
//! finished even if its future or the runtime is dropped, in no fixed order with later calls. Only
//! a call on a pipe or a device, which may never end, is left behind.
//!
//! # Errors
//!
//! Those of the same call in [`std::fs`], with the OS's code.
//!
//! # Panics
//!
//! If polled outside a runtime.

mod descriptor;
mod directory;
mod file;
mod lane;
mod open_options;
mod paths;
mod read_events;
mod read_stream;
mod watch;
mod whole;

pub use directory::{DirBuilder, DirEntry, ReadDir, create_dir, create_dir_all, read_dir, remove_dir, remove_dir_all};
pub use file::File;
pub use open_options::OpenOptions;
pub use paths::{
    canonicalize, chown, copy, hard_link, metadata, read_link, remove_file, rename, set_permissions, symlink,
    symlink_metadata, try_exists,
};
pub use read_events::ReadEvents;
pub use read_stream::ReadStream;
pub use watch::{WatchEvent, Watcher, watch};
pub use whole::{read, read_file, read_to_string, write};

pub use crate::sys::watch::Change;
