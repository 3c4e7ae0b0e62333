//! Socket calls whose flags or errors depend on the platform.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;

use socket2::SockRef;

/// The kernel cuts this down to its own limit.
pub(crate) const LARGEST_BACKLOG: i32 = i32::MAX;

/// `IOV_MAX`: a longer list fails as a whole, where a short write would do.
const MOST_SLICES: usize = 1024;

/// Writes without raising `SIGPIPE`.
#[inline]
pub(crate) fn send(socket: &impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    SockRef::from(socket).send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

/// Writes several slices without raising `SIGPIPE`, as `writev` would.
pub(crate) fn send_vectored(socket: &impl AsFd, slices: &[IoSlice<'_>]) -> io::Result<usize> {
    // Empty slices must not use up the limit: a count of zero would read as a closed stream.
    let slices = &slices[slices.iter().take_while(|slice| slice.is_empty()).count()..];
    let slices = &slices[..slices.len().min(MOST_SLICES)];
    SockRef::from(socket).send_vectored_with_flags(slices, libc::MSG_NOSIGNAL)
}

/// Whether `accept` reported the failure of one queued connection, not of the listener.
pub(crate) fn is_connection_error(error: &io::Error) -> bool {
    #[cfg(target_os = "linux")]
    if error.raw_os_error() == Some(libc::ENONET) {
        return true;
    }
    matches!(
        error.raw_os_error(),
        Some(
            libc::ECONNABORTED
                | libc::ECONNRESET
                | libc::EPROTO
                | libc::ENOPROTOOPT
                | libc::ENETDOWN
                | libc::ENETUNREACH
                | libc::EHOSTDOWN
                | libc::EHOSTUNREACH
        )
    )
}

/// Whether the process or the system is out of descriptors or of memory for sockets.
pub(crate) fn is_exhaustion(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

/// Whether a non-blocking `connect` has begun, and will finish later.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EINPROGRESS)
}
