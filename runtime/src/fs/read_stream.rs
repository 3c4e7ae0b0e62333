//! A file as a stream of chunks.

use std::io::{self, SeekFrom};
use std::ops::{Bound, RangeBounds};
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::stream::{FusedStream, Stream};
use futures_io::AsyncSeek;

use super::{File, OpenOptions};
use crate::event_loop::work::Site;

/// Node's `highWaterMark` for files.
const DEFAULT_CHUNK_SIZE: usize = 64 * 1024;

/// A file, or a part of one, as a `Stream` of chunks: Node's `fs.createReadStream`. For Node's
/// callbacks, see [`events`](Self::events).
///
/// It reads a chunk only when one is asked for, so a slow consumer holds memory flat. No chunk is
/// empty. The file is closed at its end or at the first error, after which the stream is over.
/// Each chunk arrives in the poll phase, and cancelling the wait for one loses nothing.
///
/// ```
/// use futures::TryStreamExt;
/// use phaseloop::fs::ReadStream;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("digits");
/// std::fs::write(&path, "0123456789")?;
/// let chunks: Vec<Vec<u8>> = phaseloop::block_on(ReadStream::open(&path).range(2..7).chunk_size(3).try_collect())?;
/// assert_eq!(chunks, [&b"234"[..], b"56"]);
/// # std::io::Result::Ok(())
/// ```
#[must_use = "a stream reads nothing unless it is polled, or `events` is called"]
pub struct ReadStream {
    state: StreamState,
    seek_to: Option<u64>,
    remaining: u64,
    pub(super) chunk_size: usize,
    pub(super) site: Site,
}

enum StreamState {
    Opening(Pin<Box<dyn Future<Output = io::Result<File>> + Send + Sync>>),
    Open(File),
    Closed,
}

impl ReadStream {
    /// Creates a stream of the file at `path`. A failure to open it is the stream's only item.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Self {
        let mut options = OpenOptions::new();
        options.read(true);
        Self::new(StreamState::Opening(Box::pin(options.open_for(path.as_ref().to_owned(), Location::caller()))))
    }

    /// Sets the most bytes in one chunk. The default is 64 KiB.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[track_caller]
    pub fn chunk_size(mut self, size: usize) -> Self {
        assert!(size > 0, "a `ReadStream` needs a chunk size of at least one byte");
        self.chunk_size = size;
        self
    }

    /// Limits the stream to the bytes at these offsets, as far as the file has them. A range with no start
    /// needs no seek, and counts from where the cursor is.
    pub fn range(mut self, range: impl RangeBounds<u64>) -> Self {
        self.seek_to = match range.start_bound() {
            Bound::Included(&start) => Some(start),
            Bound::Excluded(&before) => Some(before.saturating_add(1)),
            Bound::Unbounded => None,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        self.remaining = end.saturating_sub(self.seek_to.unwrap_or(0));
        self
    }

    #[track_caller]
    fn new(state: StreamState) -> Self {
        Self { state, seek_to: None, remaining: u64::MAX, chunk_size: DEFAULT_CHUNK_SIZE, site: Location::caller() }
    }

    /// Returns whether the file had to be opened.
    pub(super) fn poll_open(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let StreamState::Opening(opening) = &mut self.state else { return Poll::Ready(Ok(false)) };
        self.state = StreamState::Open(ready!(opening.as_mut().poll(cx))?);
        Poll::Ready(Ok(true))
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Vec<u8>>>> {
        ready!(self.poll_open(cx))?;
        let (StreamState::Open(file), 1..) = (&mut self.state, self.remaining) else { return Poll::Ready(Ok(None)) };
        if let Some(start) = self.seek_to {
            ready!(Pin::new(&mut *file).poll_seek(cx, SeekFrom::Start(start)))?;
            self.seek_to = None;
        }
        let mut chunk = ready!(file.poll_chunk(cx, self.remaining.min(self.chunk_size as u64) as usize))?;
        self.remaining -= chunk.len() as u64;
        // A consumer that keeps many short chunks must not pay for a full one each time.
        if chunk.len() < chunk.capacity() / 2 {
            chunk.shrink_to_fit();
        }
        Poll::Ready(Ok(Some(chunk).filter(|chunk| !chunk.is_empty())))
    }
}

/// Streams an open file from its cursor on.
impl From<File> for ReadStream {
    #[track_caller]
    fn from(file: File) -> Self {
        Self::new(StreamState::Open(file))
    }
}

impl Stream for ReadStream {
    type Item = io::Result<Vec<u8>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let item = ready!(self.poll_chunk(cx)).transpose();
        if !matches!(item, Some(Ok(_))) {
            self.state = StreamState::Closed;
        }
        Poll::Ready(item)
    }
}

impl FusedStream for ReadStream {
    fn is_terminated(&self) -> bool {
        matches!(self.state, StreamState::Closed)
    }
}

impl std::fmt::Debug for ReadStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ReadStream").field("chunk_size", &self.chunk_size).finish_non_exhaustive()
    }
}
