//! Reads one version of a file, or fails.
//!
//! The bytes are copied and then checked. `sendfile` would hand the socket the file's own pages, which a
//! write or a cut can still change after the response looks whole, and it waits for a cold disk.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use crate::callbacks::PhaseWait;
use crate::event_loop::pool::JobKind;
use crate::event_loop::state::{self, QueuedFor};
use crate::event_loop::work::Site;
use crate::sys::cached_read::{self, FileVersion};
use crate::task::{offload, submit};

/// The most that is read at a time for one response. A file up to this size is read when it is opened.
const CHUNK_SIZE: u64 = 128 * 1024;

pub(super) struct OpenFile {
    /// `None` only during the drop.
    file: Option<File>,
    pub(super) version: FileVersion,
    /// The loop may read its cached pages.
    is_local: bool,
    site: Site,
}

impl OpenFile {
    pub(super) fn new(file: File, version: FileVersion, is_local: bool, site: Site) -> Self {
        Self { file: Some(file), version, is_local, site }
    }

    fn file(&self) -> &File {
        self.file.as_ref().expect("only the drop takes the file")
    }

    pub(super) fn is_small(&self) -> bool {
        self.version.size <= CHUNK_SIZE
    }

    /// Reads the start of `range`, as far as it is cached.
    pub(super) fn read_cached(&self, range: Range<u64>) -> Option<Bytes> {
        let length = self.is_local.then_some((range.end - range.start) as usize)?;
        let bytes = cached_read::read_new(self.file(), length, Some(range.start))?;
        (self.check().is_ok() && (length == 0 || !bytes.is_empty())).then(|| bytes.into())
    }

    /// Reads all of `range`. It may block.
    pub(super) fn read_blocking(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let read = self.file().read_exact_at(&mut bytes, range.start);
        self.check().and(read).map(|()| bytes.into())
    }

    pub(super) async fn read_on_pool(self: Arc<Self>, range: Range<u64>) -> io::Result<Bytes> {
        offload(JobKind::FileRead, self.site, move || self.read_blocking(range)).await
    }

    /// A write or a cut changes the times or the size before it changes a byte, so what was read before
    /// a check that passes is of the first version. A writer can put `modified` back, as `cp -p` does,
    /// but not `changed`. That one also moves when the file gains or loses a name, which is harmless.
    fn check(&self) -> io::Result<()> {
        let (now, first) = (FileVersion::from(&self.file().metadata()?), self.version);
        let is_explained = now.changed == first.changed || now.links != first.links;
        if is_explained && (now.size, now.modified) == (first.size, first.modified) {
            return Ok(());
        }
        Err(io::Error::other("a file was changed while it was being sent: replace it by a rename"))
    }
}

/// Closing can block: on a server, or on the disk while it frees a large file that has been removed.
impl Drop for OpenFile {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        if !self.is_local || (!self.is_small() && file.metadata().is_ok_and(|now| now.nlink() == 0)) {
            state::try_with(|state| drop(submit(state, JobKind::FileRead, self.site, move || drop(file))));
        }
    }
}

type NextChunk = Pin<Box<dyn Future<Output = io::Result<Bytes>> + Send>>;

/// A body that reads a chunk when one is asked for, and at most one in a turn.
pub(super) struct FileBody {
    file: Arc<OpenFile>,
    rest: Range<u64>,
    next: Option<NextChunk>,
}

impl FileBody {
    pub(super) fn new(file: Arc<OpenFile>, range: Range<u64>) -> Self {
        Self { file, rest: range, next: None }
    }
}

async fn read_chunk(file: Arc<OpenFile>, rest: Range<u64>) -> io::Result<Bytes> {
    let range = rest.start..rest.end.min(rest.start + CHUNK_SIZE);
    if file.is_local {
        PhaseWait::new(QueuedFor::Poll, file.site).await;
    }
    match file.read_cached(range.clone()) {
        Some(chunk) => Ok(chunk),
        None => file.read_on_pool(range).await,
    }
}

impl HttpBody for FileBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { file, rest, next } = self.get_mut();
        if rest.is_empty() {
            return Poll::Ready(None);
        }
        let reading = next.get_or_insert_with(|| Box::pin(read_chunk(file.clone(), rest.clone())));
        let chunk = ready!(reading.as_mut().poll(cx));
        *next = None;
        Poll::Ready(Some(chunk.inspect(|chunk| rest.start += chunk.len() as u64).map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.end - self.rest.start)
    }
}
