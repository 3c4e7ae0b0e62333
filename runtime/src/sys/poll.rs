//! What the platform's poller can report.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use mio::Interest;

use super::check;

/// Adds to `interest` the report of TCP urgent data, where the poller has one.
pub(crate) fn with_urgent_data(interest: Interest) -> Interest {
    #[cfg(target_os = "linux")]
    let interest = interest | Interest::PRIORITY;
    interest
}

/// Whether a short read proves that a TCP socket is drained. It takes a poller that reports
/// urgent data, because a read also stops short at the urgent mark.
pub(crate) const SHORT_READ_DRAINS: bool = cfg!(target_os = "linux");

/// Whether calls on any kind of descriptor fail with `WouldBlock` where they would wait. Its duplicates
/// share that mode, even in other programs.
pub(crate) fn set_nonblocking(fd: BorrowedFd<'_>, on: bool) -> io::Result<()> {
    // SAFETY: `fd` is open, and this command takes no argument.
    let flags = check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) })?;
    let flags = if on { flags | libc::O_NONBLOCK } else { flags & !libc::O_NONBLOCK };
    // SAFETY: `fd` is open, and this command takes an integer.
    check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags) }).map(drop)
}
