//! The sockets that a server can listen on.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::transport::Duplex;
use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use crate::sys;

/// The kernel takes no more than this for a client that is not reading. Behind a send buffer of
/// megabytes, a slow but steady reader would look stalled.
const MOST_UNSENT: u32 = 128 * 1024;

/// No timeout applies to an upgraded connection or a quiet stream. Without probes, a client that
/// vanished from one would keep its place for ever.
const PROBE_AFTER: Duration = Duration::from_secs(60);

/// What [`serve`](super::serve) listens on: a [`TcpListener`] or a [`UnixListener`].
pub trait Listener: Accept {}

impl<L: Accept> Listener for L {}

pub trait Accept: 'static {
    type Stream: Duplex;

    fn next_connection(&self, nodelay: bool) -> impl Future<Output = io::Result<(Self::Stream, Option<SocketAddr>)>>;
}

impl Accept for TcpListener {
    type Stream = TcpStream;

    async fn next_connection(&self, nodelay: bool) -> io::Result<(TcpStream, Option<SocketAddr>)> {
        let (stream, peer) = self.accept().await?;
        // If these fail, the connection is dead already, and its first read will say so.
        let _ = stream.set_nodelay(nodelay);
        let _ = stream.set_keepalive_after(PROBE_AFTER);
        let _ = sys::socket::limit_unsent(&stream, MOST_UNSENT);
        Ok((stream, Some(peer)))
    }
}

impl Accept for UnixListener {
    type Stream = UnixStream;

    async fn next_connection(&self, _: bool) -> io::Result<(UnixStream, Option<SocketAddr>)> {
        Ok((self.accept().await?.0, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tcp_connection_is_probed_and_has_nodelay_as_set() {
        crate::block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            for nodelay in [true, false] {
                let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
                let (stream, _) = listener.next_connection(nodelay).await.unwrap();
                assert_eq!((stream.nodelay().unwrap(), stream.keepalive().unwrap()), (nodelay, true));
                assert_eq!(socket2::SockRef::from(&stream).tcp_keepalive_time().unwrap(), PROBE_AFTER);
            }
        });
    }
}
