//! Opens a file under a directory, in a way that no rename or link can lead out of it.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::check;

/// `O_PATH` gets through a directory that may be searched but not listed.
#[cfg(all(target_os = "linux", not(phaseloop_portable)))]
const SEARCHING: i32 = libc::O_DIRECTORY | libc::O_PATH;
#[cfg(not(all(target_os = "linux", not(phaseloop_portable))))]
const SEARCHING: i32 = libc::O_DIRECTORY;

/// Opens `relative`, which consists of plain names, for reading. It fails at any symbolic link, and
/// does not wait for the writer of a FIFO. It may block.
pub(crate) fn open(directory: &Path, relative: &Path) -> io::Result<File> {
    let mut names = relative.iter();
    let last = names.next_back().ok_or(io::ErrorKind::IsADirectory)?;
    let directory = File::options().read(true).custom_flags(SEARCHING).open(directory)?;
    let parent = names.try_fold(directory, |directory, name| open_entry(&directory, name, SEARCHING))?;
    open_entry(&parent, last, libc::O_NONBLOCK | libc::O_NOCTTY)
}

fn open_entry(directory: &File, name: &OsStr, flags: i32) -> io::Result<File> {
    let (name, flags) = (CString::new(name.as_bytes())?, flags | libc::O_RDONLY | libc::O_NOFOLLOW | libc::O_CLOEXEC);
    // SAFETY: `name` ends in a nul and outlives the call, and the descriptor is open.
    let fd = check(unsafe { libc::openat(directory.as_raw_fd(), name.as_ptr(), flags) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}
