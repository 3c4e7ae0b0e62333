//! Writes to a shared descriptor without waiting, and without changing its flags.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileTypeExt;

use crate::sys::stdio::{SURE_WRITE, reopen_nonblocking, send_now};

/// The most that one write gives to a file, which bounds the time that it takes from the loop.
const FILE_WRITE: usize = 64 * 1024;

#[derive(Debug)]
pub(super) enum Sink {
    Socket(File),
    /// A pipe or a terminal, opened again with flags of its own.
    Reopened(File),
    /// A file; or a pipe or terminal that cannot be opened again, and gets no more than is sure to fit.
    Blocking {
        file: File,
        most: usize,
    },
}

impl Sink {
    pub(super) fn open(shared: BorrowedFd<'_>) -> io::Result<Self> {
        let file = File::from(shared.try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        Ok(if kind.is_socket() {
            Self::Socket(file)
        } else if kind.is_fifo() || file.is_terminal() {
            reopen_nonblocking(&file).map_or(Self::Blocking { file, most: SURE_WRITE }, Self::Reopened)
        } else {
            Self::Blocking { file, most: FILE_WRITE }
        })
    }

    /// To be called only when the descriptor has just called itself writable.
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Socket(socket) => send_now(socket, bytes),
            Self::Reopened(file) => file.write(bytes),
            Self::Blocking { file, most } => file.write(&bytes[..bytes.len().min(*most)]),
        }
    }
}
