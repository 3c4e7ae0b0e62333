//! A TCP socket that accepts connections.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::Location;
use std::time::Duration;

use mio::Interest;

use super::TcpStream;
use crate::io::Source;
use crate::reactor::{Direction, Label};
use crate::sys;
use crate::work::Site;

/// How long a listener that is out of descriptors waits before it tries again.
const RETRY_AFTER: Duration = Duration::from_millis(25);

/// A TCP socket that accepts connections.
#[derive(Debug)]
pub struct TcpListener {
    source: Source<mio::net::TcpListener>,
    site: Site,
}

impl TcpListener {
    /// Listens on `address`, with the system's largest backlog.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        socket2::SockRef::from(&listener).listen(sys::socket::LARGEST_BACKLOG)?;
        Self::from_std(listener)
    }

    /// Takes over a listener, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(listener: std::net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let site = Location::caller();
        let label = Label { kind: &"TCP listener", site };
        Ok(Self { source: Source::new(mio::net::TcpListener::from_std(listener), Interest::READABLE, label)?, site })
    }

    /// Waits for a connection. While the process is out of descriptors, it keeps waiting.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let accepted = self.source.io(Direction::Read, |listener| match listener.accept() {
            Err(error) if sys::socket::is_connection_error(&error) => Err(io::ErrorKind::Interrupted.into()),
            Err(error) if sys::socket::is_exhaustion(&error) => {
                // The backlog is not empty, so no new edge will come when descriptors are freed.
                crate::set_timeout(RETRY_AFTER, self.source.read_again_later()).unref();
                Err(io::ErrorKind::WouldBlock.into())
            }
            other => other,
        });
        let (stream, peer) = accepted.await?;
        Ok((TcpStream::connected(stream.into(), self.site)?, peer))
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.source.get_ref().local_addr()
    }

    /// Closes it now, and runs `callback` in the close phase.
    #[track_caller]
    pub fn close_then(self, callback: impl FnOnce() + 'static) {
        self.source.close_then(callback);
    }

    /// Stops it from holding the loop alive.
    pub fn unref(&self) {
        self.source.set_ref(false);
    }
}
