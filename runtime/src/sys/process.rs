//! Children: learning of their end, signalling them, and the descriptor that they inherit.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem};

use socket2::{SockRef, Type};

use super::check;

/// A descriptor that turns readable when `child` ends. Old kernels and some sandboxes refuse it.
#[cfg(target_os = "linux")]
pub(crate) fn open_pidfd(child: &Child) -> io::Result<OwnedFd> {
    // SAFETY: the call takes two integers, and returns a new descriptor that nothing else owns.
    unsafe { check(libc::syscall(libc::SYS_pidfd_open, child.id(), 0)).map(|fd| OwnedFd::from_raw_fd(fd as RawFd)) }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn open_pidfd(_: &Child) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Blocks until the child `pid` can be reaped or is gone. It reaps nothing.
pub(crate) fn block_until_ended(pid: u32) {
    // SAFETY: all zeros are a valid `siginfo_t`, and the call writes only to that.
    let wait = || check(unsafe { libc::waitid(libc::P_PID, pid, &mut mem::zeroed(), libc::WEXITED | libc::WNOWAIT) });
    while wait().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
}

/// `child` must not have been reaped, or its number may be another process's by now.
pub(crate) fn send_signal(child: &Child, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes two integers.
    check(unsafe { libc::kill(child.id() as libc::pid_t, signal) }).map(drop)
}

/// Lets one child of a command inherit a descriptor. In this process the descriptor stays
/// close-on-exec, so a child that another thread starts meanwhile does not get it.
#[derive(Debug)]
pub(crate) struct Bequest(Arc<AtomicI32>);

impl Bequest {
    const NOTHING: RawFd = -1;

    /// A command cannot forget a hook, so it gets one, which serves all its children.
    pub(crate) fn install(command: &mut Command) -> Self {
        let shared = Arc::new(AtomicI32::new(Self::NOTHING));
        let bequest = Self(shared.clone());
        // SAFETY: between fork and exec, the hook only loads an atomic and calls `fcntl`, which is
        // async-signal-safe. `during` keeps the descriptor open.
        unsafe {
            command.pre_exec(move || match shared.load(Ordering::Relaxed) {
                Self::NOTHING => Ok(()),
                fd => check(libc::fcntl(fd, libc::F_SETFD, 0)).map(drop),
            });
        }
        bequest
    }

    pub(crate) fn during<R>(&self, fd: BorrowedFd<'_>, spawn: impl FnOnce() -> R) -> R {
        self.0.store(fd.as_raw_fd(), Ordering::Relaxed);
        let spawned = spawn();
        self.0.store(Self::NOTHING, Ordering::Relaxed);
        spawned
    }
}

/// Takes over `fd` and makes it close-on-exec, if it is a Unix stream socket that this process
/// inherited. The caller must keep two calls from running at once.
pub(crate) fn adopt_inherited_socket(fd: RawFd) -> Option<UnixStream> {
    // SAFETY: asking for the flags of any number is harmless.
    if fd <= libc::STDERR_FILENO || check(unsafe { libc::fcntl(fd, libc::F_GETFD) }).ok()? & libc::FD_CLOEXEC != 0 {
        return None;
    }
    // SAFETY: it is open. Whatever std and this crate open or adopt is close-on-exec, so it came
    // through exec and has no owner here that could close it.
    let borrowed = unsafe { BorrowedFd::borrow_raw(fd) };
    let socket = SockRef::from(&borrowed);
    if socket.r#type().ok()? != Type::STREAM || !socket.local_addr().ok()?.is_unix() {
        return None;
    }
    socket.set_cloexec(true).ok()?;
    // SAFETY: as above, it has no owner, and the flag keeps it from being adopted again.
    Some(unsafe { UnixStream::from_raw_fd(fd) })
}

/// Removes environment variables, unless another thread could be reading the environment.
pub(crate) fn remove_variables_if_alone(names: &[&str]) {
    if std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
        // SAFETY: this is the only thread, so no other can start either.
        names.iter().for_each(|name| unsafe { std::env::remove_var(name) });
    }
}
