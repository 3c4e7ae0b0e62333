//! What the platform's poller can report.

use mio::Interest;

/// Adds to `interest` the report of TCP urgent data, where the poller has one.
pub(crate) fn with_urgent_data(interest: Interest) -> Interest {
    #[cfg(target_os = "linux")]
    let interest = interest | Interest::PRIORITY;
    interest
}

/// Whether a short read proves that a TCP socket is drained. It takes a poller that reports
/// urgent data, because a read also stops short at the urgent mark.
pub(crate) const SHORT_READ_DRAINS: bool = cfg!(target_os = "linux");
