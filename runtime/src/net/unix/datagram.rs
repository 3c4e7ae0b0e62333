//! A Unix datagram socket.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;

use crate::event_loop::reactor::Direction;
use crate::io::Source;
use crate::net::connect::Backoff;
use crate::net::datagram::datagram_methods;
use crate::net::options::options;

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

datagram_methods!(UnixDatagram, net::UnixDatagram, SocketAddr, "Unix datagram socket");
options!(UnixDatagram: buffer_sizes);

impl UnixDatagram {
    /// Receives at `path`, with the rules of [`UnixListener::bind`](crate::net::UnixListener::bind).
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::bind(path)?)
    }

    /// A socket with no address, which can send but cannot be answered.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Self::from_std(net::UnixDatagram::unbound()?)
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixDatagram::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Sends to and receives from the socket at `path` alone.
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

    /// [`send_to`](Self::send_to), but it fails with `WouldBlock` where that would wait.
    pub fn try_send_to(&self, datagram: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.source.try_io(Direction::Write, |socket| Ok(socket.send_to(datagram, path)))?
    }

    /// Shuts down one direction, or both.
    pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
        self.source.get_ref().shutdown(how)
    }
}
