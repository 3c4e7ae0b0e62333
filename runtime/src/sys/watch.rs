//! Reports of changes to a directory's entries, from inotify.

use std::ffi::OsString;

pub(crate) use platform::{Notifier, WatchId};

/// What happened to a watched path.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Change {
    /// The name is new: it was created, or something was moved to it, perhaps over an older file.
    Created,
    /// The content was written or cut. One save can give several of these.
    Modified,
    /// The permissions, the owner or the times were changed.
    Metadata,
    /// The name is gone: it was removed, or moved elsewhere.
    Removed,
    /// Changes came faster than they were read, and the OS has dropped some. Look at the path afresh.
    Overflow,
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Report {
    /// A change to an entry, or with no name, to the directory itself.
    Changed(WatchId, Option<OsString>, Change),
    /// The directory was removed, moved or unmounted.
    Gone(WatchId),
    Overflow,
}

#[cfg(target_os = "linux")]
mod platform {
    use std::ffi::OsStr;
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd};
    use std::path::Path;

    use inotify::{Event, EventMask, Inotify, WatchMask};

    use super::{Change, Report};

    pub(crate) type WatchId = inotify::WatchDescriptor;

    /// Non-blocking, and readable while it has reports.
    #[derive(Debug)]
    pub(crate) struct Notifier(Inotify);

    impl Notifier {
        pub(crate) fn new() -> io::Result<Self> {
            Inotify::init().map(Self)
        }

        /// A directory that is already watched, under any name, keeps its id.
        pub(crate) fn add(&self, directory: &Path) -> io::Result<WatchId> {
            let names = WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE | WatchMask::MOVE_SELF;
            let changes = WatchMask::MODIFY | WatchMask::ATTRIB;
            self.0.watches().add(directory, names | changes | WatchMask::ONLYDIR | WatchMask::EXCL_UNLINK)
        }

        pub(crate) fn remove(&self, id: WatchId) {
            // This fails only if the kernel has already ended the watch.
            let _ = self.0.watches().remove(id);
        }

        /// Reads one batch, or fails with `WouldBlock`.
        pub(crate) fn read(&mut self) -> io::Result<Vec<Report>> {
            Ok(self.0.read_events(&mut [0; 4096])?.filter_map(report).collect())
        }
    }

    fn report(event: Event<&OsStr>) -> Option<Report> {
        let changes = [
            (EventMask::CREATE | EventMask::MOVED_TO, Change::Created),
            (EventMask::DELETE | EventMask::MOVED_FROM, Change::Removed),
            (EventMask::MODIFY, Change::Modified),
            (EventMask::ATTRIB, Change::Metadata),
        ];
        if event.mask.contains(EventMask::Q_OVERFLOW) {
            Some(Report::Overflow)
        } else if event.mask.intersects(EventMask::IGNORED | EventMask::MOVE_SELF) {
            Some(Report::Gone(event.wd))
        } else {
            let (_, change) = changes.into_iter().find(|(mask, _)| event.mask.intersects(*mask))?;
            Some(Report::Changed(event.wd, event.name.map(OsStr::to_owned), change))
        }
    }

    impl AsFd for Notifier {
        fn as_fd(&self) -> BorrowedFd<'_> {
            self.0.as_fd()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, BorrowedFd};
    use std::path::Path;

    use super::Report;

    #[derive(Clone, PartialEq, Eq, Hash, Debug)]
    pub(crate) struct WatchId;

    #[derive(Debug)]
    pub(crate) enum Notifier {}

    impl Notifier {
        pub(crate) fn new() -> io::Result<Self> {
            Err(io::Error::new(io::ErrorKind::Unsupported, "file watching needs Linux"))
        }

        pub(crate) fn add(&self, _: &Path) -> io::Result<WatchId> {
            match *self {}
        }

        pub(crate) fn remove(&self, _: WatchId) {
            match *self {}
        }

        pub(crate) fn read(&mut self) -> io::Result<Vec<Report>> {
            match *self {}
        }
    }

    impl AsFd for Notifier {
        fn as_fd(&self) -> BorrowedFd<'_> {
            match *self {}
        }
    }
}
