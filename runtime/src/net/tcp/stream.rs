//! A TCP connection.

use std::io;
use std::net::SocketAddr;
use std::panic::Location;

use mio::Interest;
use socket2::Socket;

use super::race::first_to_connect;
use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::Source;
use crate::net::address::{ToSocketAddrs, resolve};
use crate::net::connect::fail_in_pending_phase;
use crate::net::options::options;
use crate::net::stream::stream_methods;
use crate::sys;

/// A TCP connection. It and `&TcpStream` are `AsyncRead` and `AsyncWrite`; the [module](crate::net)
/// has an example of that, and the rules that all sockets keep.
///
/// A connection that is mostly idle need not hold a buffer while it waits:
///
/// ```
/// use phaseloop::net::{TcpListener, TcpStream};
///
/// phaseloop::block_on(async {
///     let listener = TcpListener::bind("127.0.0.1:0")?;
///     let client = TcpStream::connect(listener.local_addr()?).await?;
///     let (server, _) = listener.accept().await?;
///     client.try_write(b"!")?;
///     loop {
///         server.readable().await?;
///         match server.try_read(&mut [0; 4096]) {
///             Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => continue,
///             read => break read.map(|count| assert_eq!(count, 1)),
///         }
///     }
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct TcpStream {
    source: Source<std::net::TcpStream>,
}

stream_methods!(TcpStream, std::net::TcpStream, SocketAddr);
options!(TcpStream: nodelay, keepalive, zero_linger, ttl, buffer_sizes);

impl TcpStream {
    /// Connects to `address`.
    ///
    /// With several addresses, as a name may have, it alternates between IPv6 and IPv4, and starts
    /// on the next when one fails or has been silent for 250 ms. The first to connect wins, and the
    /// others are closed, as all are if this is cancelled. For a deadline, use
    /// [`timeout`](crate::time::timeout).
    ///
    /// # Errors
    ///
    /// If the name is not known or every address fails. The error is then a refusal, if there was
    /// one, or else the last.
    #[track_caller]
    pub fn connect(address: impl ToSocketAddrs) -> impl Future<Output = io::Result<Self>> {
        let (target, site) = (address.target(), Location::caller());
        async move {
            let attempt = |address| {
                let socket = sys::socket::open(socket2::Domain::for_address(address), socket2::Type::STREAM);
                Self::connect_socket(socket, address, site)
            };
            first_to_connect(resolve(target, site).await?, attempt).await
        }
    }

    pub(super) async fn connect_socket(socket: io::Result<Socket>, to: SocketAddr, site: Site) -> io::Result<Self> {
        let begun = socket.and_then(|socket| match socket.connect(&to.into()) {
            Err(error) if !sys::socket::is_in_progress(&error) => Err(error),
            _ => Source::new(std::net::TcpStream::from(socket), Self::interest(), Self::label(site)),
        });
        let source = match begun {
            Ok(source) => source,
            Err(error) => return fail_in_pending_phase(error, site).await,
        };
        // The error is asked for second, so that one which comes between the two calls is seen.
        let connected = source.io(Direction::Write, |socket| match socket.peer_addr() {
            Ok(_) => Ok(()),
            Err(_) => Err(socket.take_error()?.unwrap_or_else(|| io::ErrorKind::WouldBlock.into())),
        });
        connected.await?;
        Ok(Self { source })
    }

    #[track_caller]
    pub(super) fn connected(stream: std::net::TcpStream, site: Site) -> io::Result<Self> {
        Ok(Self { source: Source::writable(stream, Self::interest(), Self::label(site))? })
    }

    fn interest() -> Interest {
        sys::poll::with_urgent_data(Interest::READABLE | Interest::WRITABLE)
    }

    fn label(site: Site) -> Label {
        Label { kind: &"TCP stream", site }
    }

    /// A short read saves the call that would only say `WouldBlock`.
    #[inline]
    fn note_read(&self, count: usize, room: usize) -> usize {
        if count > 0 && count < room {
            self.source.note_short_read();
        }
        count
    }
}
