//! What a `Corked` shares with the loop that sends for it.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use futures_io::AsyncWrite;

/// A buffer starts at this size, and one that has outgrown it is freed once it is empty.
const SMALL: usize = 1024;

/// Who sends what is buffered. A writer keeps one waker, so only one party may wait on it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Sender {
    /// There is nothing to send.
    Nobody,
    /// The end of this turn. Until then the `Corked` may use the writer too.
    EndOfTurn,
    /// A task that waits for the writer to have room. Nothing else may write.
    Task,
}

/// Why no more can be written.
struct Ended {
    kind: io::ErrorKind,
    /// The writer's own error, until a call has returned it.
    unreported: Option<io::Error>,
}

pub(super) struct Buffer<W> {
    pub(super) writer: W,
    unsent: VecDeque<u8>,
    /// Counts the writer's writes, so that a stall can be told from slowness.
    pub(super) writes: u64,
    needs_flush: bool,
    ended: Option<Ended>,
    pub(super) sender: Sender,
    /// The caller that waits for the sender.
    pub(super) caller: Option<Waker>,
    /// The sending task, which must hear that the `Corked` has been dropped.
    pub(super) task: Option<Waker>,
    pub(super) is_dropped: bool,
}

impl<W> Buffer<W> {
    pub(super) fn new(writer: W) -> Self {
        Self {
            writer,
            unsent: VecDeque::new(),
            writes: 0,
            needs_flush: false,
            ended: None,
            sender: Sender::Nobody,
            caller: None,
            task: None,
            is_dropped: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.unsent.len()
    }

    pub(super) fn has_work(&self) -> bool {
        self.needs_flush || !self.unsent.is_empty()
    }

    /// Fails once the writer has failed or has been closed.
    pub(super) fn check(&mut self) -> io::Result<()> {
        self.ended.as_mut().map_or(Ok(()), |ended| Err(ended.unreported.take().unwrap_or_else(|| ended.kind.into())))
    }

    pub(super) fn take_unreported(&mut self) -> Option<io::Error> {
        self.ended.as_mut()?.unreported.take()
    }

    /// Makes every later call fail, the first of them with `error`.
    pub(super) fn fail(&mut self, error: io::Error) {
        (self.unsent, self.needs_flush) = (VecDeque::new(), false);
        self.ended = Some(Ended { kind: error.kind(), unreported: Some(error) });
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.unsent.capacity() == 0 {
            self.unsent.reserve(bytes.len().max(SMALL));
        }
        self.unsent.extend(bytes);
    }
}

impl<W: AsyncWrite + Unpin> Buffer<W> {
    /// Writes what is buffered and flushes the writer. A failure is kept for [`check`](Self::check).
    pub(super) fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_write_and_flush(cx).map(|result| result.unwrap_or_else(|error| self.fail(error)))
    }

    fn poll_write_and_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.writer).poll_write(cx, self.unsent.as_slices().0)) {
                Ok(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                Ok(count) if count == self.unsent.len() => self.unsent.clear(),
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Poll::Ready(Err(error)),
            }
            (self.writes, self.needs_flush) = (self.writes + 1, true);
        }
        if self.needs_flush {
            ready!(Pin::new(&mut self.writer).poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    /// Writes past the buffer, which must be empty.
    pub(super) fn poll_write_through(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.writer).poll_write_vectored(cx, slices));
        match &written {
            Ok(_) => self.needs_flush = true,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => self.fail(error.kind().into()),
        }
        Poll::Ready(written)
    }

    /// Called when the sender has finished.
    pub(super) fn rest(&mut self) {
        self.sender = Sender::Nobody;
        if self.unsent.capacity() > SMALL {
            self.unsent = VecDeque::new();
        }
    }
}
