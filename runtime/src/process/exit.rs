//! Tells a loop that a child has ended, by a descriptor that turns readable.

use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use mio::Interest;

use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::Source;
use crate::sys;

/// The thread makes one system call.
const WAITER_STACK: usize = 64 * 1024;

#[derive(Debug)]
pub(super) struct ExitWatch {
    source: Option<Source<OwnedFd>>,
    has_ref: AtomicBool,
    site: Site,
}

impl ExitWatch {
    /// Starts with a pidfd, where the kernel allows one.
    pub(super) fn new(child: &Child, site: Site) -> Self {
        let source = sys::process::open_pidfd(child).and_then(|pidfd| register(pidfd, site)).ok();
        Self { source, has_ref: AtomicBool::new(true), site }
    }

    /// A pidfd can fire before the child can be reaped, since a debugger that traces the child gets to
    /// see its end first. The next call then waits on a thread.
    pub(super) async fn wait(&mut self, child: &Child) -> io::Result<()> {
        let source = match &mut self.source {
            Some(source) => source,
            none => none.insert(watch_by_thread(child, self.site)?),
        };
        source.set_ref(*self.has_ref.get_mut());
        source.ready(Direction::Read).await?;
        self.source = None;
        Ok(())
    }

    pub(super) fn set_ref(&self, has_ref: bool) {
        self.has_ref.store(has_ref, Ordering::Relaxed);
    }

    pub(super) fn has_ref(&self) -> bool {
        self.has_ref.load(Ordering::Relaxed)
    }
}

/// The way that always works: a thread blocks until the child can be reaped, and then closes a pipe.
fn watch_by_thread(child: &Child, site: Site) -> io::Result<Source<OwnedFd>> {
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
