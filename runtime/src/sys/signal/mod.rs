//! The process's signal handler. It writes a byte to the socket of each subscriber, so that every
//! loop hears a signal as an ordinary event of its own.

mod handlers;
mod subscribers;

#[cfg(feature = "tokio")]
pub(crate) use handlers::count_stop_requests;
pub(crate) use handlers::{STOP_SIGNALS, SignalSubscription, stop_requests};

/// The highest number that a signal has.
pub(crate) fn highest() -> std::ffi::c_int {
    #[cfg(target_os = "linux")]
    return libc::SIGRTMAX();
    #[cfg(not(target_os = "linux"))]
    return libc::SIGUSR2;
}
