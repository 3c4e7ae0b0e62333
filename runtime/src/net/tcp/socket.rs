//! A TCP socket that neither listens nor is connected yet.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::Location;

use socket2::{Domain, Socket, Type};

use crate::net::options::options;
use crate::net::{TcpListener, TcpStream};
use crate::sys;

/// A TCP socket whose options are set before it listens or connects. Connections take their
/// options from the listener that accepts them.
///
/// It is on no loop yet. For an option that is not here, give it to `socket2::SockRef::from`.
///
/// ```
/// phaseloop::block_on(async {
///     let socket = phaseloop::net::TcpSocket::new_v4()?;
///     socket.set_reuseaddr(true)?;
///     socket.set_nodelay(true)?;
///     socket.bind(([127, 0, 0, 1], 0).into())?;
///     let listener = socket.listen(1024)?;
///     println!("listening on {}", listener.local_addr()?);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct TcpSocket(Socket);

options!(TcpSocket: nodelay, keepalive, zero_linger, buffer_sizes, reuse, only_v6);

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        sys::socket::open(Domain::IPV4, Type::STREAM).map(Self)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        sys::socket::open(Domain::IPV6, Type::STREAM).map(Self)
    }

    /// Gives it its own address.
    pub fn bind(&self, address: SocketAddr) -> io::Result<()> {
        self.0.bind(&address.into())
    }

    /// Its own address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()?.as_socket().ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    /// Listens, with room for `backlog` connections that wait to be accepted, or the system's limit
    /// if that is lower.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog.try_into().unwrap_or(sys::socket::LARGEST_BACKLOG))?;
        TcpListener::from_std(self.0.into())
    }

    /// Connects to `address`. Cancelling it closes the socket.
    #[track_caller]
    pub fn connect(self, address: SocketAddr) -> impl Future<Output = io::Result<TcpStream>> {
        TcpStream::connect_socket(Ok(self.0), address, Location::caller())
    }
}

impl AsFd for TcpSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for TcpSocket {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
