//! A Unix socket that accepts connections.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::panic::Location;
use std::path::Path;

use mio::Interest;
use socket2::{Domain, SockRef};

use crate::event_loop::reactor::Label;
use crate::io::handle_methods;
use crate::net::UnixStream;
use crate::net::accept::{Acceptor, accept_methods};
use crate::net::options::options;
use crate::sys;

type Accepted = (mio::net::UnixStream, SocketAddr);

/// A Unix socket that accepts connections. The [module](crate::net) has the rules that all sockets keep.
///
/// ```
/// use phaseloop::net::{UnixListener, UnixStream};
///
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("control");
/// phaseloop::block_on(async {
///     let listener = UnixListener::bind(&path)?;
///     let client = UnixStream::connect(&path).await?;
///     let (_server, _) = listener.accept().await?;
///     assert_eq!(client.peer_addr()?.as_pathname(), Some(&*path));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UnixListener {
    acceptor: Acceptor<mio::net::UnixListener>,
}

accept_methods!(UnixListener, UnixStream, SocketAddr);
handle_methods!(UnixListener, acceptor.source);
options!(UnixListener:);

impl UnixListener {
    /// Listens at `path`, with the system's largest backlog. As in std, the file that this makes
    /// stays when the listener is dropped.
    ///
    /// # Errors
    ///
    /// `AddrInUse` if the file exists, and `InvalidInput` if the path is too long for a socket.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&SocketAddr::from_pathname(path)?)
    }

    /// [`bind`](Self::bind), to an address that may be one of Linux's abstract names.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        let listener = net::UnixListener::bind_addr(address)?;
        SockRef::from(&listener).listen(sys::socket::LARGEST_BACKLOG)?;
        Self::from_std(listener)
    }

    /// As [`TcpListener::inherit`](crate::net::TcpListener::inherit), for a Unix listener.
    #[track_caller]
    pub fn inherit() -> io::Result<Option<Self>> {
        match sys::activation::take_listener(&[Domain::UNIX], "Unix")? {
            Some(socket) => Self::from_std(socket.into()).map(Some),
            None => Ok(None),
        }
    }

    /// Takes over a listener, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(listener: net::UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let label = Label { kind: &"Unix listener", site: Location::caller() };
        Ok(Self { acceptor: Acceptor::new(mio::net::UnixListener::from_std(listener), Interest::READABLE, label)? })
    }

    /// Takes it off the loop. It stays non-blocking.
    pub fn into_std(self) -> io::Result<net::UnixListener> {
        Ok(self.acceptor.source.into_inner().into())
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.acceptor.source.get_ref().local_addr()
    }

    fn accept_now(&self) -> io::Result<Accepted> {
        self.acceptor.outlast(self.acceptor.source.get_ref().accept())
    }

    fn adopt(&self, (stream, peer): Accepted) -> io::Result<(UnixStream, SocketAddr)> {
        Ok((UnixStream::connected(stream.into(), self.acceptor.site)?, peer))
    }
}
