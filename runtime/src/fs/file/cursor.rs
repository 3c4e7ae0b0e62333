//! Reading, writing and seeking at a file's cursor, one job at a time. A pipe has no cursor, so its
//! writes go on while a read waits.
//!
//! A `poll_` method is never told that its caller has gone. So a job's result says what was asked,
//! and the next caller decides whether the result is its own.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::File;
use super::halves::Halves;
use super::order::Earlier;
use crate::callbacks::{PhaseWait, Slot};
use crate::event_loop::pool::JobKind;
use crate::event_loop::reactor::Direction;
use crate::fs::descriptor::{Descriptor, INLINE_LIMIT, JOB_LIMIT, Nature, fill, uninterrupted};
use crate::fs::lane::Job;
use crate::sys::cached_read;

#[derive(Default)]
pub(super) struct Cursor {
    /// A read of the page cache waits for the poll phase first, and so reports where a job would.
    turn: Option<PhaseWait>,
    /// By [`Track`].
    jobs: [Option<Job<Finished>>; 2],
    halves: Option<Arc<Halves>>,
    /// A write that a read found finished. If its caller is the other half of a split file, that comes
    /// for it before the read ends.
    unclaimed: Option<Box<Finished>>,
    is_unrefed: AtomicBool,
    /// What the last job read. The OS's cursor is ahead by the part that has not been taken.
    read: Vec<u8>,
    taken: usize,
    /// The content has been changed since the last job began, so what that found or wrote is stale.
    edited: AtomicBool,
    /// The error of a write that was cancelled.
    write_error: Option<io::Error>,
}

enum Finished {
    Read(io::Result<Vec<u8>>),
    Write { bytes: Vec<u8>, written: io::Result<usize>, rewound: bool },
    Seek { target: SeekFrom, position: io::Result<u64>, rewound: bool },
}

/// A sequence of jobs, of which one runs at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Track {
    Main,
    PipeWrites,
}

impl Cursor {
    pub(super) fn note_edit(&self) {
        self.edited.store(true, Ordering::Relaxed);
    }

    pub(super) fn set_ref(&self, has_ref: bool) {
        self.is_unrefed.store(!has_ref, Ordering::Relaxed);
        self.jobs.iter().flatten().for_each(|job| if has_ref { job.handle.ref_() } else { job.handle.unref() });
    }

    pub(super) fn has_ref(&self) -> bool {
        !self.is_unrefed.load(Ordering::Relaxed)
    }

    fn unread(&self) -> &[u8] {
        &self.read[self.taken..]
    }

    /// Waits for the job in flight, if there is one, and keeps `read` in step with it.
    fn poll_job(&mut self, cx: &Context<'_>, track: Track, half: Direction) -> Poll<io::Result<Option<Finished>>> {
        let Some(job) = &mut self.jobs[track as usize] else { return Poll::Ready(Ok(None)) };
        let waker = self.halves.get_or_insert_default().join(half, cx.waker());
        let finished = ready!(Pin::new(job).poll(&mut Context::from_waker(&waker)));
        self.jobs[track as usize] = None;
        let mut finished = finished?;
        match &mut finished {
            Finished::Read(Ok(bytes)) => (self.read, self.taken) = (std::mem::take(bytes), 0),
            Finished::Write { rewound: true, .. } | Finished::Seek { rewound: true, .. } => {
                self.taken = self.read.len()
            }
            _ => {}
        }
        Poll::Ready(Ok(Some(finished)))
    }

    /// Keeps the error of a write whose caller is gone.
    fn file_away(&mut self, finished: Option<Finished>) {
        for finished in [self.unclaimed.take().map(|write| *write), finished] {
            if let Some(Finished::Write { written: Err(error), .. }) = finished {
                self.write_error = Some(error);
            }
        }
    }
}

impl File {
    /// Reads up to `length` bytes into a vector of their own, which is empty at the end of the file.
    pub(in crate::fs) fn poll_chunk(&mut self, cx: &mut Context<'_>, length: usize) -> Poll<io::Result<Vec<u8>>> {
        let from_cache = |file: &std::fs::File| cached_read::read_new(file, length.min(INLINE_LIMIT));
        if let Some(chunk) = ready!(self.poll_fill(cx, length, from_cache))? {
            return Poll::Ready(Ok(chunk));
        }
        let cursor = &mut self.cursor;
        if cursor.taken == 0 && cursor.read.len() <= length {
            return Poll::Ready(Ok(std::mem::take(&mut cursor.read)));
        }
        let chunk = cursor.unread()[..length.min(cursor.unread().len())].to_vec();
        cursor.taken += chunk.len();
        Poll::Ready(Ok(chunk))
    }

    /// Leaves the OS's cursor where the caller believes it to be.
    pub(super) async fn settle(&mut self) -> io::Result<()> {
        std::future::poll_fn(|cx| Pin::new(&mut *self).poll_flush(cx)).await?;
        // A read that still waits on a pipe would take bytes from the next owner.
        if self.cursor.jobs[Track::Main as usize].is_some() {
            return Err(io::Error::new(io::ErrorKind::NotSeekable, "a pipe cannot take back a cancelled read"));
        }
        if !self.cursor.unread().is_empty() {
            std::future::poll_fn(|cx| Pin::new(&mut *self).poll_seek(cx, SeekFrom::Current(0))).await?;
        }
        Ok(())
    }

    /// Gives what `from_cache` read, or `None` when the answer is in `unread`.
    #[inline]
    fn poll_fill<T>(
        &mut self,
        cx: &mut Context<'_>,
        length: usize,
        from_cache: impl FnOnce(&std::fs::File) -> Option<T>,
    ) -> Poll<io::Result<Option<T>>> {
        let filled = ready!(self.poll_fetch(cx, length, from_cache));
        self.cursor.file_away(None);
        Poll::Ready(filled)
    }

    #[inline]
    fn poll_fetch<T>(
        &mut self,
        cx: &mut Context<'_>,
        length: usize,
        from_cache: impl FnOnce(&std::fs::File) -> Option<T>,
    ) -> Poll<io::Result<Option<T>>> {
        let mut from_cache = Some(from_cache).filter(|_| self.descriptor.nature == Nature::Local);
        loop {
            let answered = match ready!(self.cursor.poll_job(cx, Track::Main, Direction::Read))? {
                Some(Finished::Read(result)) => result.map(|_| true)?,
                Some(write @ Finished::Write { .. }) => {
                    self.cursor.unclaimed = Some(Box::new(write));
                    !self.cursor.unread().is_empty()
                }
                _ => !self.cursor.unread().is_empty(),
            };
            if answered && self.is_current() {
                return Poll::Ready(Ok(None));
            }
            let unread = self.cursor.unread().len();
            if let Some(from_cache) = from_cache.take().filter(|_| unread == 0 && self.earlier().is_empty()) {
                let turn = self.cursor.turn.get_or_insert_with(|| PhaseWait::new(Slot::Poll, self.site));
                ready!(Pin::new(turn).poll(cx));
                self.cursor.turn = None;
                if let Some(output) = from_cache(&self.descriptor.file) {
                    return Poll::Ready(Ok(Some(output)));
                }
            }
            let buffer = std::mem::take(&mut self.cursor.read);
            self.cursor.taken = 0;
            self.start_on(Track::Main, JobKind::FileRead, self.earlier(), move |descriptor| {
                descriptor.rewind(unread);
                Finished::Read(fill(buffer, length.min(JOB_LIMIT), |bytes| (&descriptor.file).read(bytes)))
            });
        }
    }

    /// Whether the result of the last job still holds.
    fn is_current(&mut self) -> bool {
        !*self.cursor.edited.get_mut() || self.descriptor.nature.may_never_answer()
    }

    fn write_track(&self) -> Track {
        if self.descriptor.nature == Nature::Pipe { Track::PipeWrites } else { Track::Main }
    }

    fn start_on(
        &mut self,
        track: Track,
        kind: JobKind,
        earlier: Earlier,
        work: impl FnOnce(&Descriptor) -> Finished + Send + 'static,
    ) {
        self.cursor.turn = None;
        if std::mem::take(self.cursor.edited.get_mut()) {
            self.cursor.file_away(None);
        }
        self.cursor.jobs[track as usize] = Some(self.start(kind, earlier, work));
    }
}

impl AsyncRead for File {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let (this, length) = (self.get_mut(), buffer.len());
        if length == 0 {
            return Poll::Ready(Ok(0));
        }
        let from_cache = |file: &std::fs::File| cached_read::read(file, &mut buffer[..length.min(INLINE_LIMIT)], None);
        if let Some(count) = ready!(this.poll_fill(cx, length, from_cache))? {
            return Poll::Ready(Ok(count));
        }
        let count = this.cursor.unread().read(buffer)?;
        this.cursor.taken += count;
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for File {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, new: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let track = this.write_track();
        loop {
            let finished = match this.cursor.unclaimed.take() {
                None => ready!(this.cursor.poll_job(cx, track, Direction::Write))?,
                Some(write) => Some(*write),
            };
            match finished {
                // Buffered writers and copy loops add to their buffer while a write is pending. If this
                // is another caller, the file is as if the cancelled write had never begun.
                Some(Finished::Write { bytes, written, .. }) if new.starts_with(&bytes) && this.is_current() => {
                    return Poll::Ready(written);
                }
                other => this.cursor.file_away(other),
            }
            if let Some(error) = this.cursor.write_error.take() {
                return Poll::Ready(Err(error));
            }
            if this.cursor.jobs[track as usize].is_some() {
                continue;
            }
            if new.is_empty() {
                return Poll::Ready(Ok(0));
            }
            let (bytes, unread) = (new[..new.len().min(JOB_LIMIT)].to_vec(), this.cursor.unread().len());
            let (earlier, ending) = (this.earlier(), this.unfinished.add());
            this.start_on(track, JobKind::FileWrite, earlier, move |descriptor| {
                let (_ending, rewound) = (ending, track == Track::Main && descriptor.rewind(unread));
                Finished::Write { written: uninterrupted(|| (&descriptor.file).write(&bytes)), bytes, rewound }
            });
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let track = self.write_track();
        let finished = ready!(self.cursor.poll_job(cx, track, Direction::Write))?;
        self.cursor.file_away(finished);
        Poll::Ready(self.cursor.write_error.take().map_or(Ok(()), Err))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(self: Pin<&mut Self>, cx: &mut Context<'_>, wanted: SeekFrom) -> Poll<io::Result<u64>> {
        let this = self.get_mut();
        loop {
            match ready!(this.cursor.poll_job(cx, Track::Main, Direction::Read))? {
                Some(Finished::Seek { target, position, .. }) if target == wanted && this.is_current() => {
                    return Poll::Ready(position);
                }
                other => this.cursor.file_away(other),
            }
            let unread = this.cursor.unread().len();
            this.start_on(Track::Main, JobKind::FileRead, this.earlier(), move |descriptor| {
                let rewound = descriptor.rewind(unread);
                Finished::Seek { target: wanted, position: (&descriptor.file).seek(wanted), rewound }
            });
        }
    }
}
