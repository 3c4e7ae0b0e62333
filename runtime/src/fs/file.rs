//! An open file, read and written as a stream.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::whole::INLINE_LIMIT;
use crate::pool::JobKind;
use crate::schedule::{PhaseWait, Slot};
use crate::state;
use crate::sys::cached_read;
use crate::task::{JoinHandle, offload, submit};
use crate::work::Site;

/// The most that one pool job reads or writes.
const JOB_LIMIT: usize = 2 * 1024 * 1024;

/// An open file. It implements `AsyncRead`, `AsyncWrite` and `AsyncSeek`, and resumes in the poll phase.
///
/// Nothing is written behind: when a write returns, the OS has the bytes, so there is no need to flush.
///
/// # Cancel safety
///
/// A cancelled read loses nothing: the next read gets its bytes. A cancelled write or seek still
/// happens. If the next call repeats it, that call takes its result and nothing happens twice.
/// Otherwise the error of a cancelled write goes to the next write or flush.
///
/// ```
/// use futures::{AsyncReadExt, AsyncWriteExt};
/// use phaseloop::fs::File;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("greeting");
/// phaseloop::block_on(async {
///     File::create(&path).await?.write_all(b"hello").await?;
///     let mut text = String::new();
///     File::open(&path).await?.read_to_string(&mut text).await?;
///     assert_eq!(text, "hello");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct File {
    file: Arc<std::fs::File>,
    /// It is on a local file system, so a read of cached pages cannot block.
    is_local: bool,
    site: Site,
    /// A read of the page cache waits for the poll phase first, and so reports where a job would.
    turn: Option<PhaseWait>,
    job: Option<JoinHandle<Finished>>,
    /// Read from the OS, and not yet asked for. The OS's position is ahead by this much.
    unread: VecDeque<u8>,
    /// The error of a write that was cancelled.
    write_error: Option<io::Error>,
}

/// What a job did. Its caller may be gone, so it says what was asked too.
#[derive(Debug)]
enum Finished {
    Read(io::Result<Vec<u8>>),
    Write { bytes: Vec<u8>, written: io::Result<usize>, rewound: bool },
    Seek { target: SeekFrom, position: io::Result<u64>, rewound: bool },
}

impl File {
    /// Opens a file for reading.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        let (path, site) = (path.as_ref().to_owned(), Location::caller());
        offload(JobKind::FileRead, site, move || Ok(Self::inspect(std::fs::File::open(path)?, site)))
    }

    /// Creates a file for writing, or empties the one that is there.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        let (path, site) = (path.as_ref().to_owned(), Location::caller());
        offload(JobKind::FileWrite, site, move || Ok(Self::new(std::fs::File::create(path)?, false, site)))
    }

    /// Takes over an open file. All its reads go through the pool.
    #[track_caller]
    pub fn from_std(file: std::fs::File) -> Self {
        Self::new(file, false, Location::caller())
    }

    /// Waits until the file's content and metadata are on the device.
    pub async fn sync_all(&self) -> io::Result<()> {
        let file = self.file.clone();
        offload(JobKind::FileWrite, self.site, move || file.sync_all()).await
    }

    /// Waits until the file's content is on the device.
    pub async fn sync_data(&self) -> io::Result<()> {
        let file = self.file.clone();
        offload(JobKind::FileWrite, self.site, move || file.sync_data()).await
    }

    /// May block, so it is called on the pool. Not for `O_DIRECT`, whose reads always wait.
    pub(super) fn inspect(file: std::fs::File, site: Site) -> Self {
        let is_local = cached_read::local_mount(&file).is_some();
        Self::new(file, is_local, site)
    }

    fn new(file: std::fs::File, is_local: bool, site: Site) -> Self {
        Self { file: Arc::new(file), is_local, site, turn: None, job: None, unread: VecDeque::new(), write_error: None }
    }

    fn start(&mut self, kind: JobKind, work: impl FnOnce(&std::fs::File) -> Finished + Send + 'static) {
        let file = self.file.clone();
        self.turn = None;
        self.job = Some(state::with("fs::File", |state| submit(state, kind, self.site, move || work(&file))));
    }

    /// Waits for the job in flight, if there is one, and keeps `unread` in step with it.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Finished>>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let finished = ready!(Pin::new(job).poll(cx));
        self.job = None;
        let mut finished = finished?;
        match &mut finished {
            Finished::Read(Ok(bytes)) => self.unread = std::mem::take(bytes).into(),
            Finished::Write { rewound: true, .. } | Finished::Seek { rewound: true, .. } => self.unread.clear(),
            _ => {}
        }
        Poll::Ready(Ok(Some(finished)))
    }

    /// Keeps the error of a write whose caller is gone.
    fn file_away(&mut self, finished: Option<Finished>) {
        if let Some(Finished::Write { written: Err(error), .. }) = finished {
            self.write_error = Some(error);
        }
    }
}

/// Moves the OS's position back over bytes that were read ahead. A pipe cannot, and keeps them.
fn rewind(mut file: &std::fs::File, unread: usize) -> bool {
    unread == 0 || file.seek(SeekFrom::Current(-(unread as i64))).is_ok()
}

fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

impl AsyncRead for File {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        loop {
            match ready!(this.poll_job(cx))? {
                Some(Finished::Read(result)) => return Poll::Ready(result.and_then(|_| this.unread.read(buffer))),
                other => this.file_away(other),
            }
            if !this.unread.is_empty() || buffer.is_empty() {
                return Poll::Ready(this.unread.read(buffer));
            }
            if this.is_local {
                ready!(Pin::new(this.turn.get_or_insert_with(|| PhaseWait::new(Slot::Poll, this.site))).poll(cx));
                this.turn = None;
                let length = buffer.len().min(INLINE_LIMIT);
                if let Some(count) = cached_read::read_at_position(&this.file, &mut buffer[..length]) {
                    return Poll::Ready(Ok(count));
                }
            }
            let length = buffer.len().min(JOB_LIMIT);
            this.start(JobKind::FileRead, move |mut file| {
                let mut bytes = vec![0; length];
                Finished::Read(uninterrupted(|| file.read(&mut bytes)).map(|count| {
                    bytes.truncate(count);
                    bytes
                }))
            });
        }
    }
}

impl AsyncWrite for File {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, new: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let new = &new[..new.len().min(JOB_LIMIT)];
        loop {
            match ready!(this.poll_job(cx))? {
                Some(Finished::Write { bytes, written, .. }) if bytes == new => return Poll::Ready(written),
                other => this.file_away(other),
            }
            if let Some(error) = this.write_error.take() {
                return Poll::Ready(Err(error));
            }
            let (bytes, unread) = (new.to_vec(), this.unread.len());
            this.start(JobKind::FileWrite, move |mut file| {
                let rewound = rewind(file, unread);
                Finished::Write { written: uninterrupted(|| file.write(&bytes)), bytes, rewound }
            });
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let finished = ready!(self.poll_job(cx))?;
        self.file_away(finished);
        Poll::Ready(self.write_error.take().map_or(Ok(()), Err))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(self: Pin<&mut Self>, cx: &mut Context<'_>, wanted: SeekFrom) -> Poll<io::Result<u64>> {
        let this = self.get_mut();
        loop {
            match ready!(this.poll_job(cx))? {
                Some(Finished::Seek { target, position, .. }) if target == wanted => return Poll::Ready(position),
                other => this.file_away(other),
            }
            let unread = this.unread.len();
            this.start(JobKind::FileRead, move |mut file| {
                let rewound = rewind(file, unread);
                Finished::Seek { target: wanted, position: file.seek(wanted), rewound }
            });
        }
    }
}
