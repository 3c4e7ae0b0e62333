//! A TCP socket that accepts connections.

use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use mio::Interest;
use socket2::{Domain, SockRef};

use super::Seat;
use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::handle_methods;
use crate::net::accept::{Acceptor, accept_methods};
use crate::net::address::bind_first;
use crate::net::options::options;
use crate::net::{TcpStream, ToSocketAddrs};
use crate::sys;

/// A connection that is on no loop yet, and its peer.
pub(super) type Accepted = (mio::net::TcpStream, SocketAddr);

/// A TCP socket that accepts connections. The [module](crate::net) has the rules that all sockets keep.
///
/// ```
/// use futures::StreamExt;
/// use phaseloop::net::{TcpListener, TcpStream};
///
/// phaseloop::block_on(async {
///     let listener = TcpListener::inherit_or_bind("127.0.0.1:0")?;
///     let client = TcpStream::connect(listener.local_addr()?).await?;
///     let server = listener.incoming().next().await.unwrap()?;
///     assert_eq!(server.peer_addr()?, client.local_addr()?);
///     listener.close_then(|| println!("closed"));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct TcpListener {
    acceptor: Acceptor<mio::net::TcpListener>,
    /// In a cluster's worker, connections come from here and not from the socket.
    seat: Option<Seat>,
}

accept_methods!(TcpListener, TcpStream, SocketAddr);
handle_methods!(TcpListener, acceptor.source);
options!(TcpListener: ttl);

impl TcpListener {
    /// Listens on `address`, with the system's largest backlog. Port 0 picks a free port. For other
    /// options, use [`TcpSocket`](crate::net::TcpSocket).
    ///
    /// This is not async, so a host name is looked up in place, which blocks the loop. Where that
    /// matters, call [`lookup_host`](crate::net::lookup_host) first. Of several addresses, it takes
    /// the first that this machine has.
    ///
    /// # Errors
    ///
    /// `AddrInUse` if another socket listens there, and otherwise what the OS says.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = bind_first(address, std::net::TcpListener::bind)?;
        SockRef::from(&listener).listen(sys::socket::LARGEST_BACKLOG)?;
        Self::from_std(listener)
    }

    /// Takes the next TCP listener that a service manager passed to this process, by systemd's
    /// socket activation (`LISTEN_PID` and `LISTEN_FDS`). It gives `None` if nothing was passed, or
    /// all are taken.
    ///
    /// The manager keeps the socket open, so clients queue while the program restarts.
    ///
    /// # Errors
    ///
    /// If `LISTEN_FDS` is wrong, or none of the descriptors is a TCP listener.
    #[track_caller]
    pub fn inherit() -> io::Result<Option<Self>> {
        match sys::activation::take_listener(&[Domain::IPV4, Domain::IPV6], "TCP")? {
            Some(socket) => Self::from_std(socket.into()).map(Some),
            None => Ok(None),
        }
    }

    /// The listener of [`inherit`](Self::inherit) if there is one, or else that of [`bind`](Self::bind).
    #[track_caller]
    pub fn inherit_or_bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        match Self::inherit()? {
            Some(listener) => Ok(listener),
            None => Self::bind(address),
        }
    }

    /// Takes over a listener, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(listener: std::net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Self::register(listener, Interest::READABLE, Location::caller())
    }

    /// Takes it off the loop. It stays non-blocking.
    pub fn into_std(self) -> io::Result<std::net::TcpListener> {
        Ok(self.acceptor.source.into_inner().into())
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.acceptor.source.get_ref().local_addr()
    }

    /// A listener that accepts what is dealt to `seat`. `socket` gives it its address and options.
    pub(crate) fn seated(socket: std::net::TcpListener, seat: Seat, site: Site) -> io::Result<Self> {
        // A listener is never writable, so a client wakes only the dealer, and not every worker.
        let Self { acceptor, .. } = Self::register(socket, Interest::WRITABLE, site)?;
        seat.on_deal(acceptor.source.read_again_later());
        acceptor.source.set_ready(Direction::Read, true);
        Ok(Self { acceptor, seat: Some(seat) })
    }

    /// Accepts a connection that is meant for another loop.
    pub(super) async fn accept_unregistered(&self) -> io::Result<Accepted> {
        self.acceptor.source.io(Direction::Read, |_| self.accept_now()).await
    }

    #[track_caller]
    fn register(listener: std::net::TcpListener, interest: Interest, site: Site) -> io::Result<Self> {
        let label = Label { kind: &"TCP listener", site };
        Ok(Self { acceptor: Acceptor::new(mio::net::TcpListener::from_std(listener), interest, label)?, seat: None })
    }

    fn accept_now(&self) -> io::Result<Accepted> {
        match &self.seat {
            Some(seat) => seat.take().ok_or_else(|| io::ErrorKind::WouldBlock.into()),
            None => self.acceptor.outlast(self.acceptor.source.get_ref().accept()),
        }
    }

    fn adopt(&self, (stream, peer): Accepted) -> io::Result<(TcpStream, SocketAddr)> {
        Ok((TcpStream::connected(stream.into(), self.acceptor.site)?, peer))
    }
}
