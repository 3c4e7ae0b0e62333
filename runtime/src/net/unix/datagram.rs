//! A Unix datagram socket.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::panic::Location;
use std::path::Path;
use std::task::{Context, Poll};

use mio::Interest;

use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::simulation;
use crate::io::MaybeSimulated;
use crate::io::{Source, impl_as_fd, ref_methods};
use crate::net::connect::Backoff;
use crate::net::options;
use crate::net::raw::RawSocket;

/// A socket for datagrams between processes of one machine. They arrive whole and in order, and a
/// sender waits for a receiver that is behind. The [module](crate::net) has the rules that all
/// sockets keep.
///
/// ```
/// phaseloop::block_on(async {
///     let (near, far) = phaseloop::net::UnixDatagram::pair()?;
///     near.send(b"one").await?;
///     near.send(b"two").await?;
///     assert_eq!(far.recv(&mut [0; 64]).await?, 3);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UnixDatagram {
    source: Source<net::UnixDatagram>,
}

impl UnixDatagram {
    /// Binds a socket to `path`, with the rules of [`UnixListener::bind`](crate::net::UnixListener::bind).
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        simulation::refuse("a Unix socket")?;
        Self::from_std(net::UnixDatagram::bind(path)?)
    }

    /// Makes a socket with no address, which can send but cannot be answered.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::unbound()?)
    }

    /// Makes two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixDatagram::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Puts a socket of std on the current loop, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(socket: net::UnixDatagram) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let label = Label { kind: net::UnixDatagram::KIND, site: Location::caller() };
        Ok(Self { source: Source::writable(socket, Interest::READABLE | Interest::WRITABLE, label)? })
    }

    /// Takes this socket off the loop. It stays non-blocking.
    pub fn into_std(self) -> io::Result<net::UnixDatagram> {
        Ok(self.source.into_inner())
    }

    /// Returns the local address of this socket.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.source.get_ref().local_addr()
    }

    /// Returns the address that this socket is connected to.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.source.get_ref().peer_addr()
    }

    /// Makes this socket send to and receive from the one at `path` alone.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.source.get_ref().connect(path)
    }

    /// Sends one datagram to the socket at `path`.
    ///
    /// While that socket's queue is full, this tries again on a timer, and so resumes in the timers
    /// phase. To send much, [`connect`](Self::connect) and [`send`](Self::send), which needs no timer.
    pub async fn send_to(&self, datagram: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let (address, mut backoff) = (SocketAddr::from_pathname(path)?, Backoff::new());
        loop {
            // The inner result keeps `WouldBlock` from the reactor, which has no event to wait for.
            match self.source.io(Direction::Write, |socket| Ok(socket.send_to_addr(datagram, &address))).await? {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => backoff.wait().await,
                result => return result,
            }
        }
    }

    /// Sends one datagram to the socket at `path`, or fails with `WouldBlock`.
    pub fn try_send_to(&self, datagram: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.source.try_io(Direction::Write, |socket| Ok(socket.send_to(datagram, path)))?
    }

    /// Sends one datagram to the address that this socket is connected to.
    pub async fn send(&self, datagram: &[u8]) -> io::Result<usize> {
        self.source.io(Direction::Write, |socket| RawSocket::send(socket, datagram)).await
    }

    /// Sends one datagram to the connected address, or fails with `WouldBlock`.
    pub fn try_send(&self, datagram: &[u8]) -> io::Result<usize> {
        self.source.try_io(Direction::Write, |socket| RawSocket::send(socket, datagram))
    }

    /// Polls to send one datagram to the connected address. Only the last caller is woken.
    pub fn poll_send(&self, cx: &mut Context<'_>, datagram: &[u8]) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Write, |socket| RawSocket::send(socket, datagram))
    }

    /// Waits for one datagram. What does not fit in `buffer` is lost.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.io(Direction::Read, |socket| RawSocket::recv(socket, buffer)).await
    }

    /// Receives one datagram that has arrived, or fails with `WouldBlock`.
    pub fn try_recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.try_io(Direction::Read, |socket| RawSocket::recv(socket, buffer))
    }

    /// Polls for one datagram. Only the last caller is woken.
    pub fn poll_recv(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Read, |socket| RawSocket::recv(socket, buffer))
    }

    /// Waits for one datagram and its sender's address. What does not fit in `buffer` is lost.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.source.io(Direction::Read, |socket| socket.recv_from(buffer)).await
    }

    /// Receives one datagram and its sender's address, or fails with `WouldBlock`.
    pub fn try_recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.source.try_io(Direction::Read, |socket| socket.recv_from(buffer))
    }

    /// Polls for one datagram and its sender's address. Only the last caller is woken.
    pub fn poll_recv_from(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<(usize, SocketAddr)>> {
        self.source.poll_io(cx, Direction::Read, |socket| socket.recv_from(buffer))
    }

    /// Waits until a receive may succeed, without holding a buffer.
    ///
    /// Follow it with [`try_recv`](Self::try_recv), which may still find nothing.
    pub async fn readable(&self) -> io::Result<()> {
        self.source.ready(Direction::Read).await
    }

    /// Waits until a send may succeed.
    ///
    /// Follow it with [`try_send`](Self::try_send), which may still find no room.
    pub async fn writable(&self) -> io::Result<()> {
        self.source.ready(Direction::Write).await
    }

    /// Waits for one datagram and copies it, but leaves it for the next receive.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.io(Direction::Read, |socket| RawSocket::peek(socket, buffer)).await
    }

    /// Shuts down one direction of this socket, or both.
    pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
        self.source.get_ref().shutdown(how)
    }
}

/// Socket options.
impl UnixDatagram {
    /// Returns the size of the kernel's send buffer (`SO_SNDBUF`), on Linux twice what was asked for.
    pub fn send_buffer_size(&self) -> io::Result<u32> {
        options::SEND_BUFFER_SIZE.get(self)
    }

    /// Asks the kernel for a send buffer of `size` bytes (`SO_SNDBUF`), within the system's limits.
    pub fn set_send_buffer_size(&self, size: u32) -> io::Result<()> {
        options::SEND_BUFFER_SIZE.set(self, size)
    }

    /// Returns the size of the kernel's receive buffer (`SO_RCVBUF`), on Linux twice what was asked for.
    pub fn recv_buffer_size(&self) -> io::Result<u32> {
        options::RECV_BUFFER_SIZE.get(self)
    }

    /// Asks the kernel for a receive buffer of `size` bytes (`SO_RCVBUF`), within the system's limits.
    pub fn set_recv_buffer_size(&self, size: u32) -> io::Result<()> {
        options::RECV_BUFFER_SIZE.set(self, size)
    }

    /// Takes the socket's pending error, if it has one (`SO_ERROR`).
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        options::take_error(self)
    }
}

ref_methods!(UnixDatagram, source);
impl_as_fd!(UnixDatagram, source);

impl TryFrom<net::UnixDatagram> for UnixDatagram {
    type Error = io::Error;

    /// Converts as [`UnixDatagram::from_std`] does.
    #[track_caller]
    fn try_from(socket: net::UnixDatagram) -> io::Result<Self> {
        Self::from_std(socket)
    }
}

impl MaybeSimulated for UnixDatagram {}
