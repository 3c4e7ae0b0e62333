//! An open file as the pool sees it. Every call here may block.

use std::io::{self, Seek, SeekFrom};

use super::lane::may_never_answer;
use crate::event_loop::pool::JobKind;
use crate::sys::cached_read;

/// The most that is copied out of the page cache on the loop's thread, in one go.
pub(super) const INLINE_LIMIT: usize = 256 * 1024;

/// The most that one pool job reads or writes.
pub(super) const JOB_LIMIT: usize = 2 * 1024 * 1024;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Nature {
    /// A regular file on a local disk, so a read of cached pages cannot block.
    Local,
    /// Any other file that answers in the end.
    Stored,
    /// A device with a cursor. It may never answer.
    Device,
    /// A pipe or a terminal. It may never answer, and its reads and writes share no cursor.
    Pipe,
}

impl Nature {
    pub(super) fn may_never_answer(self) -> bool {
        matches!(self, Self::Device | Self::Pipe)
    }
}

#[derive(Debug)]
pub(super) struct Descriptor {
    pub(super) file: std::fs::File,
    pub(super) nature: Nature,
}

impl Descriptor {
    /// `uses_cache` is false where the file is not read, or may have `O_DIRECT`, whose reads always wait.
    pub(super) fn inspect(file: std::fs::File, uses_cache: bool) -> Self {
        let nature = if uses_cache && cached_read::local_mount(&file).is_some() {
            Nature::Local
        } else if file.metadata().is_ok_and(|metadata| !may_never_answer(metadata.file_type())) {
            Nature::Stored
        } else if (&file).stream_position().is_ok() {
            Nature::Device
        } else {
            Nature::Pipe
        };
        Self { file, nature }
    }

    pub(super) fn lane(&self, usual: JobKind) -> JobKind {
        if self.nature.may_never_answer() { JobKind::Slow } else { usual }
    }

    /// Moves the cursor back over bytes that were read ahead. Returns whether it could.
    pub(super) fn rewind(&self, unread: usize) -> bool {
        unread == 0 || (&self.file).seek(SeekFrom::Current(-(unread as i64))).is_ok()
    }
}

pub(super) fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Calls `read` with `length` bytes of `buffer`, and keeps what it filled.
pub(super) fn fill(
    mut buffer: Vec<u8>,
    length: usize,
    mut read: impl FnMut(&mut [u8]) -> io::Result<usize>,
) -> io::Result<Vec<u8>> {
    buffer.resize(length, 0);
    let count = uninterrupted(|| read(&mut buffer))?;
    buffer.truncate(count);
    Ok(buffer)
}
