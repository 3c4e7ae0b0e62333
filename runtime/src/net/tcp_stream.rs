//! A TCP connection.

use std::io::{self, IoSlice, Read};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};
use mio::Interest;

use crate::io::Source;
use crate::reactor::{Direction, Label};
use crate::schedule::{PhaseWait, Slot};
use crate::sys;
use crate::work::Site;

/// A TCP connection.
#[derive(Debug)]
pub struct TcpStream {
    source: Source<std::net::TcpStream>,
}

impl TcpStream {
    /// Connects to `address`.
    #[track_caller]
    pub fn connect(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<Self>> {
        let site = Location::caller();
        async move {
            let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::InvalidInput)?;
            let stream =
                match mio::net::TcpStream::connect(address).and_then(|stream| Self::register(stream.into(), site)) {
                    Ok(stream) => stream,
                    Err(error) => {
                        PhaseWait::new(Slot::Pending, site).await;
                        return Err(error);
                    }
                };
            let connected =
                stream.source.io(Direction::Write, |socket| match (socket.take_error()?, socket.peer_addr()) {
                    (Some(error), _) => Err(error),
                    (None, Err(error)) if error.kind() == io::ErrorKind::NotConnected => {
                        Err(io::ErrorKind::WouldBlock.into())
                    }
                    (None, peer) => peer,
                });
            connected.await?;
            Ok(stream)
        }
    }

    /// Takes over a connection, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(stream: std::net::TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Self::connected(stream, Location::caller())
    }

    pub(super) fn connected(stream: std::net::TcpStream, site: Site) -> io::Result<Self> {
        Self::register(stream, site).inspect(|stream| stream.source.set_ready(Direction::Write, true))
    }

    fn register(stream: std::net::TcpStream, site: Site) -> io::Result<Self> {
        let interest = sys::poll::with_urgent_data(Interest::READABLE | Interest::WRITABLE);
        Ok(Self { source: Source::new(stream, interest, Label { kind: &"TCP stream", site })? })
    }

    /// The address of this end.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.source.get_ref().local_addr()
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.source.get_ref().peer_addr()
    }

    /// Sets `TCP_NODELAY`.
    pub fn set_nodelay(&self, on: bool) -> io::Result<()> {
        self.source.get_ref().set_nodelay(on)
    }

    /// Shuts down one direction, or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.source.get_ref().shutdown(how)
    }

    /// Waits until a read may succeed, without holding a buffer.
    pub async fn readable(&self) -> io::Result<()> {
        self.source.ready(Direction::Read).await
    }

    /// Reads what is there, or fails with `WouldBlock`.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.try_io(Direction::Read, |mut socket| socket.read(buffer))?;
        if count > 0 && count < buffer.len() {
            self.source.note_short_read();
        }
        Ok(count)
    }

    /// Closes it now, and runs `callback` in the close phase.
    #[track_caller]
    pub fn close_then(self, callback: impl FnOnce() + 'static) {
        self.source.close_then(callback);
    }

    /// Lets it hold the loop alive while something waits on it.
    pub fn ref_(&self) {
        self.source.set_ref(true);
    }

    /// Stops it from holding the loop alive.
    pub fn unref(&self) {
        self.source.set_ref(false);
    }
}

impl std::os::fd::AsFd for TcpStream {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.source.get_ref().as_fd()
    }
}

impl AsyncRead for TcpStream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let count = ready!(self.source.poll_io(cx, Direction::Read, |mut socket| socket.read(buffer)))?;
        if count > 0 && count < buffer.len() {
            self.source.note_short_read();
        }
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for TcpStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Write, |socket| sys::socket::send(socket, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Write, |socket| sys::socket::send_vectored(socket, slices))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.shutdown(Shutdown::Write))
    }
}
