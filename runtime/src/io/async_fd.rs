//! Any descriptor on the loop.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::AsFd;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use mio::Interest;

use super::{Source, impl_as_fd, ref_methods};
use crate::event_loop::reactor::{Direction, Label};
use crate::sys;

/// Puts any descriptor that the OS can poll on the loop: a pipe, a terminal, a device, a raw socket.
///
/// Give [`read_with`](Self::read_with) or [`write_with`](Self::write_with) the call to make. If `&T`
/// is [`Read`] or [`Write`], this is also [`AsyncRead`] or [`AsyncWrite`]. Closing it as a writer
/// only flushes: the other end of a pipe sees the end when this is dropped. The calls are those of
/// `T`, so a write to a broken pipe raises `SIGPIPE`, which Rust programs ignore by default.
///
/// Phases, cancel safety and threads are as for [sockets](crate::net).
///
/// ```
/// use std::io::{Read, Write};
///
/// phaseloop::block_on(async {
///     let (reader, mut writer) = std::io::pipe()?;
///     let reader = phaseloop::io::AsyncFd::new(reader)?;
///     writer.write_all(b"ping")?;
///     let mut buffer = [0; 16];
///     let count = reader.read_with(|mut pipe| pipe.read(&mut buffer)).await?;
///     assert_eq!(&buffer[..count], b"ping");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct AsyncFd<T> {
    source: Source<T>,
}

ref_methods!(AsyncFd<T>, source);
impl_as_fd!(AsyncFd<T>, source);

impl<T: AsFd> AsyncFd<T> {
    /// Registers `io` with the current loop and makes it non-blocking, a mode that its duplicates
    /// share. For the standard streams, use [`stdio`](crate::stdio), which leaves them as they are.
    ///
    /// # Errors
    ///
    /// If the OS cannot poll it, as with a regular file, or the loop already watches it.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        let label = Label { kind: &"descriptor", site: Location::caller() };
        let source = Source::new(io, Interest::READABLE | Interest::WRITABLE, label)?;
        sys::poll::set_nonblocking(source.get_ref().as_fd(), true)?;
        Ok(Self { source })
    }

    /// Returns the wrapped value.
    pub fn get_ref(&self) -> &T {
        self.source.get_ref()
    }

    /// Takes the descriptor off the loop, and returns the wrapped value. It stays non-blocking.
    pub fn into_inner(self) -> T {
        self.source.into_inner()
    }

    /// Calls `read` whenever the descriptor is readable, until it gives something other than
    /// `WouldBlock` or `Interrupted`.
    pub async fn read_with<R>(&self, read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.io(Direction::Read, read).await
    }

    /// Calls `write` whenever the descriptor is writable, until it gives something other than
    /// `WouldBlock` or `Interrupted`.
    pub async fn write_with<R>(&self, write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.io(Direction::Write, write).await
    }

    /// Calls `read` if the descriptor is readable, or waits for that. Only the last caller is woken.
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        read: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source.poll_io(cx, Direction::Read, read)
    }

    /// Calls `write` if the descriptor is writable, or waits for that. Only the last caller is woken.
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        write: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.source.poll_io(cx, Direction::Write, write)
    }

    /// Waits until a read may succeed. It stays so until a read made through this handle, as with
    /// [`try_read_with`](Self::try_read_with), gives `WouldBlock`.
    pub async fn readable(&self) -> io::Result<()> {
        self.source.ready(Direction::Read).await
    }

    /// Waits until a write may succeed. It stays so until a write made through this handle, as with
    /// [`try_write_with`](Self::try_write_with), gives `WouldBlock`.
    pub async fn writable(&self) -> io::Result<()> {
        self.source.ready(Direction::Write).await
    }

    /// Calls `read` once. After a `WouldBlock`, [`readable`](Self::readable) waits again.
    pub fn try_read_with<R>(&self, read: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.try_io(Direction::Read, read)
    }

    /// Calls `write` once. After a `WouldBlock`, [`writable`](Self::writable) waits again.
    pub fn try_write_with<R>(&self, write: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.source.try_io(Direction::Write, write)
    }
}

impl<T: AsFd> AsyncRead for AsyncFd<T>
where
    for<'a> &'a T: Read,
{
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll_read_with(cx, |mut io| io.read(buffer))
    }

    fn poll_read_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_read_with(cx, |mut io| io.read_vectored(sys::socket::readable_slices(buffers)))
    }
}

impl<T: AsFd> AsyncWrite for AsyncFd<T>
where
    for<'a> &'a T: Write,
{
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_with(cx, |mut io| io.write(bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_with(cx, |mut io| io.write_vectored(sys::socket::writable_slices(slices)))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Most have nothing to flush, and must not wait for room that they do not need.
        match self.try_write_with(|mut io| io.flush()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.poll_write_with(cx, |mut io| io.flush()),
            result => Poll::Ready(result),
        }
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
