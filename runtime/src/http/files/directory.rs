//! Finds a file under the directory: in the cache, in the kernel's caches, or on the pool.
//!
//! Invariant: a file is only ever opened by a walk from the directory that follows no link. A plain
//! lookup serves only to confirm that a path still leads to such a file, unchanged.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use hyper::header::HeaderValue;

use super::cache::Cache;
use super::content::OpenFile;
use super::names;
use super::snapshot::Snapshot;
use crate::event_loop::pool::JobKind;
use crate::event_loop::simulation;
use crate::event_loop::work::Site;
use crate::fs::mounts;
use crate::sys::beneath;
use crate::sys::cached_read::{FileVersion, Located, MountKind};
use crate::task::offload;

/// How often a small file is read before one that keeps changing is given up.
const ATTEMPTS: usize = 3;

#[derive(Clone)]
pub(super) struct Directory {
    pub(super) path: PathBuf,
    pub(super) index: Option<String>,
    pub(super) dotfiles: bool,
    pub(super) precompressed: bool,
    pub(super) cache_control: Option<HeaderValue>,
    pub(super) cache: Cache,
    pub(super) site: Site,
}

pub(super) struct Found {
    pub(super) snapshot: Arc<Snapshot>,
    /// `None` if the file is small, or the snapshot came from the cache.
    pub(super) file: Option<Arc<OpenFile>>,
}

enum Opened {
    /// It has been read and closed.
    Small(FileVersion, Bytes),
    Large(OpenFile),
}

impl Directory {
    /// The file that `path` leads to now. A directory is the error `IsADirectory`.
    pub(super) async fn find(self: &Arc<Self>, path: &Path) -> io::Result<Found> {
        if let Some(snapshot) = self.cache.get(path)
            && snapshot.lookups.confirm(self.site, || self.is_current(&snapshot)).await
        {
            return Ok(Found { snapshot, file: None });
        }
        Box::pin(self.open(path)).await
    }

    /// [`find`](Self::find), with either the content or the open file.
    pub(super) async fn open(self: &Arc<Self>, path: &Path) -> io::Result<Found> {
        let now = SystemTime::now();
        let opened = match self.open_cached(path)? {
            Some(opened) => opened,
            None => {
                let (directory, path) = (self.clone(), path.to_owned());
                offload(JobKind::FileRead, self.site, move || directory.open_blocking(&path)).await?
            }
        };
        let (version, content, file) = match opened {
            Opened::Small(version, content) => (version, Some(content), None),
            Opened::Large(file) => (file.version, None, Some(Arc::new(file))),
        };
        let known = self.cache.get(path).filter(|snapshot| snapshot.version == version);
        let snapshot =
            known.unwrap_or_else(|| self.cache.offer(Snapshot::new(self, path.to_owned(), version, content), now));
        Ok(Found { snapshot, file })
    }

    fn is_current(&self, snapshot: &Snapshot) -> bool {
        Located::new(&self.path.join(&snapshot.path), true).is_ok_and(|Located { status, .. }| {
            status.version == snapshot.version && mounts::kind(status.mount) != MountKind::Other
        })
    }

    /// `None` where only the pool can tell.
    fn open_cached(&self, path: &Path) -> io::Result<Option<Opened>> {
        // No run may depend on whether the kernel remembers that a name is missing.
        if simulation::is_running() {
            return Ok(None);
        }
        let located = match Located::beneath(&self.path, path) {
            Ok(located) if mounts::kind(located.status.mount) == MountKind::Local => located,
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(error),
            _ => return Ok(None),
        };
        let Some(file) = located.open() else { return Ok(None) };
        let file = OpenFile::new(file, located.status.version, true, self.site);
        if !file.is_small() {
            return Ok(Some(Opened::Large(file)));
        }
        let content = file.read_cached(0..file.version.size).filter(|read| read.len() as u64 == file.version.size);
        Ok(content.map(|content| Opened::Small(file.version, content)))
    }

    fn open_blocking(&self, path: &Path) -> io::Result<Opened> {
        let mut attempts = 1..;
        loop {
            let file = self.open_regular(path)?;
            if !file.is_small() {
                return Ok(Opened::Large(file));
            }
            match file.read_blocking(0..file.version.size) {
                Err(_) if attempts.next() < Some(ATTEMPTS) => {}
                content => return Ok(Opened::Small(file.version, content?)),
            }
        }
    }

    fn open_regular(&self, path: &Path) -> io::Result<OpenFile> {
        // Opening a FIFO or a device has effects, so the type is looked at first, and again afterwards.
        let file = match self.path.join(path).metadata() {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Err(ErrorKind::NotFound.into()),
            Ok(_) => beneath::open(&self.path, path).or_else(|_| self.open_through_links(path))?,
            Err(error) => return Err(error),
        };
        let metadata = Some(file.metadata()?).filter(|found| found.is_file()).ok_or(ErrorKind::NotFound)?;
        let is_local = mounts::learn_from_file(&file) == MountKind::Local;
        Ok(OpenFile::new(file, (&metadata).into(), is_local, self.site))
    }

    fn open_through_links(&self, path: &Path) -> io::Result<std::fs::File> {
        let directory = self.path.canonicalize()?;
        match directory.join(path).canonicalize()?.strip_prefix(&directory) {
            Ok(target) if self.dotfiles || !names::is_hidden_target(target) => beneath::open(&directory, target),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }
}
