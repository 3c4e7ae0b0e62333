//! What hyper asks of a runtime: I/O, a timer and an executor.
//!
//! ```no_run
//! use hyper::{server::conn::http2, service::service_fn};
//! use phaseloop::http::rt::{Executor, Io, Timer};
//! use phaseloop::http::{Body, Response};
//!
//! # phaseloop::block_on(async {
//! let (stream, _) = phaseloop::net::TcpListener::bind("127.0.0.1:8080")?.accept().await?;
//! let hello = service_fn(async |_| std::io::Result::Ok(Response::new(Body::from("hello"))));
//! http2::Builder::new(Executor).timer(Timer).serve_connection(Io::new(stream), hello).await?;
//! # Ok::<_, phaseloop::http::BoxError>(()) }).unwrap();
//! ```

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::{ReadBuf, ReadBufCursor};

use crate::time::{self, Sleep};

/// Runs hyper's background futures as tasks of the current loop. They need not be `Send`.
#[derive(Clone, Copy, Default, Debug)]
pub struct Executor;

impl<F: Future + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        crate::spawn(future);
    }
}

/// Gives hyper the current loop's clock, real or virtual. Without a timer, hyper's timeouts are off.
#[derive(Clone, Copy, Default, Debug)]
pub struct Timer;

impl hyper::rt::Sleep for Sleep {}

impl hyper::rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(time::sleep_until(deadline))
    }

    fn now(&self) -> Instant {
        time::now()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn hyper::rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(sleep) => sleep.reset(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

/// Gives a futures-io stream hyper's I/O traits, or one of hyper's streams those of futures-io.
#[derive(Debug)]
pub struct Io<T>(T);

impl<T> Io<T> {
    /// Wraps `stream` in the adapter.
    pub fn new(stream: T) -> Self {
        Self(stream)
    }

    /// Returns the wrapped stream.
    pub fn get_ref(&self) -> &T {
        &self.0
    }

    /// Returns the wrapped stream mutably.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.0
    }

    /// Unwraps the stream. Nothing is buffered here, so nothing is lost.
    pub fn into_inner(self) -> T {
        self.0
    }
}

type Scratch = [u8; 64 * 1024];

/// Up to this size, copying slices together costs less than the kernel's handling of a list of them.
const JOIN_UP_TO: usize = 2048;

/// Lends the thread's buffer. A nested call gets one of its own.
#[inline]
pub(super) fn with_scratch<R>(body: impl FnOnce(&mut Scratch) -> R) -> R {
    thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    SCRATCH.with(|slot| {
        let mut scratch = slot.take().unwrap_or_else(new_scratch);
        let result = body(&mut scratch);
        slot.set(Some(scratch));
        result
    })
}

#[cold]
fn new_scratch() -> Box<Scratch> {
    Box::new([0; size_of::<Scratch>()])
}

impl<T: AsyncRead + Unpin> hyper::rt::Read for Io<T> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        poll_read_into(&mut self.0, cx, &mut cursor).map_ok(drop)
    }
}

/// hyper's buffer is uninitialised, and futures-io cannot read into that. Copying costs only as much as has
/// arrived, where zeroing would cost the whole buffer at every attempt.
#[inline]
pub(super) fn poll_read_into(
    stream: &mut (impl AsyncRead + Unpin),
    cx: &mut Context<'_>,
    cursor: &mut ReadBufCursor<'_>,
) -> Poll<io::Result<usize>> {
    with_scratch(|scratch| {
        let room = cursor.remaining().min(scratch.len());
        let count = ready!(Pin::new(stream).poll_read(cx, &mut scratch[..room]))?;
        cursor.put_slice(&scratch[..count]);
        Poll::Ready(Ok(count))
    })
}

impl<T: AsyncWrite + Unpin> hyper::rt::Write for Io<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > JOIN_UP_TO {
            return Pin::new(&mut self.0).poll_write_vectored(cx, slices);
        }
        with_scratch(|scratch| {
            let mut end = 0;
            for slice in slices {
                scratch[end..end + slice.len()].copy_from_slice(slice);
                end += slice.len();
            }
            self.poll_write(cx, &scratch[..end])
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_close(cx)
    }
}

impl<T: hyper::rt::Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        ready!(Pin::new(&mut self.0).poll_read(cx, buffer.unfilled()))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }
}

impl<T: hyper::rt::Write + Unpin> AsyncWrite for Io<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
