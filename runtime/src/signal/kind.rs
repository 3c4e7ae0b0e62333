//! The names of signals.

use std::ffi::c_int;
use std::io;

/// A signal to listen for, or to send to a child.
///
/// ```
/// use phaseloop::signal::SignalKind;
///
/// assert_eq!(SignalKind::terminate(), SignalKind::from_raw(15));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SignalKind(c_int);

impl SignalKind {
    /// Returns the signal with this number.
    pub const fn from_raw(number: c_int) -> Self {
        Self(number)
    }

    /// Returns the number of this signal.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    /// `SIGALRM`: a real-time timer has run out.
    pub const fn alarm() -> Self {
        Self(libc::SIGALRM)
    }

    /// `SIGCHLD`: a child has ended, stopped or gone on.
    pub const fn child() -> Self {
        Self(libc::SIGCHLD)
    }

    /// `SIGHUP`: the terminal has gone. Servers take it as a request to reload.
    pub const fn hangup() -> Self {
        Self(libc::SIGHUP)
    }

    /// `SIGINT`: Ctrl-C was pressed.
    pub const fn interrupt() -> Self {
        Self(libc::SIGINT)
    }

    /// `SIGIO`: I/O is possible on a descriptor.
    pub const fn io() -> Self {
        Self(libc::SIGIO)
    }

    /// `SIGKILL`: ends a process. It can be sent, but not listened for.
    pub const fn kill() -> Self {
        Self(libc::SIGKILL)
    }

    /// `SIGPIPE`: a pipe without a reader was written to.
    pub const fn pipe() -> Self {
        Self(libc::SIGPIPE)
    }

    /// `SIGQUIT`: Ctrl-\\ was pressed.
    pub const fn quit() -> Self {
        Self(libc::SIGQUIT)
    }

    /// `SIGTERM`: a request to end.
    pub const fn terminate() -> Self {
        Self(libc::SIGTERM)
    }

    /// `SIGUSR1`: it means what the program wants.
    pub const fn user_defined1() -> Self {
        Self(libc::SIGUSR1)
    }

    /// `SIGUSR2`: it means what the program wants.
    pub const fn user_defined2() -> Self {
        Self(libc::SIGUSR2)
    }

    /// `SIGWINCH`: the terminal has a new size.
    pub const fn window_change() -> Self {
        Self(libc::SIGWINCH)
    }

    /// Its number, if a program can listen for it.
    pub(super) fn catchable(self) -> io::Result<c_int> {
        let reason = match self.0 {
            libc::SIGKILL | libc::SIGSTOP => "no process can catch SIGKILL or SIGSTOP",
            libc::SIGSEGV | libc::SIGBUS | libc::SIGILL | libc::SIGFPE => {
                "it reports a fault, and the instruction that caused it would run again for ever"
            }
            number if !(1..=crate::sys::signal::highest()).contains(&number) => "there is no such signal",
            number => return Ok(number),
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, format!("cannot listen for signal {}: {reason}", self.0)))
    }
}

impl From<c_int> for SignalKind {
    fn from(number: c_int) -> Self {
        Self(number)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> Self {
        kind.0
    }
}
