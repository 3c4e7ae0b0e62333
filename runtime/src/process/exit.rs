//! Tells a loop that a child has ended, by a descriptor that turns readable.

use std::os::fd::OwnedFd;
use std::process::Child;
use std::{io, thread};

use mio::Interest;

use crate::io::Source;
use crate::reactor::Label;
use crate::sys;
use crate::work::Site;

/// The thread makes one system call.
const WAITER_STACK: usize = 64 * 1024;

/// The cheap way, where the kernel allows it. It can fire before the child can be reaped: a
/// debugger that traces the child gets to see its end first.
pub(super) fn watch_by_pidfd(child: &Child, site: Site) -> io::Result<Source<OwnedFd>> {
    register(sys::process::open_pidfd(child)?, site)
}

/// The way that always works: a thread blocks until the child can be reaped, and then closes a pipe.
pub(super) fn watch_by_thread(child: &Child, site: Site) -> io::Result<Source<OwnedFd>> {
    let (reader, writer) = io::pipe()?;
    let (source, pid) = (register(reader.into(), site)?, child.id());
    thread::Builder::new().name("phaseloop-wait".into()).stack_size(WAITER_STACK).spawn(move || {
        sys::process::block_until_ended(pid);
        drop(writer);
    })?;
    Ok(source)
}

/// The descriptor is never read, so it may be a blocking one.
fn register(fd: OwnedFd, site: Site) -> io::Result<Source<OwnedFd>> {
    Source::new(fd, Interest::READABLE, Label { kind: &"child process", site })
}
