//! The sockets that a server can listen on.

use std::io;
use std::net::SocketAddr;

use super::transport::Duplex;
use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use crate::sys;

/// The kernel takes no more than this for a client that is not reading. Behind a send buffer of
/// megabytes, a slow but steady reader would look stalled.
const MOST_UNSENT: u32 = 128 * 1024;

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
