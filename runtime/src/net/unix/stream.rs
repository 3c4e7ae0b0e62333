//! A Unix stream connection.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::panic::Location;
use std::path::Path;

use mio::Interest;

use crate::callbacks::{PhaseWait, Slot};
use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::Source;
use crate::net::connect::{Backoff, fail_in_pending_phase};
use crate::net::options::options;
use crate::net::stream::stream_methods;
use crate::sys;

/// A connection between processes of one machine. It and `&UnixStream` are `AsyncRead` and
/// `AsyncWrite`. The [module](crate::net) has the rules that all sockets keep.
///
/// ```
/// use futures::{AsyncReadExt, AsyncWriteExt};
///
/// phaseloop::block_on(async {
///     let (near, mut far) = phaseloop::net::UnixStream::pair()?;
///     let (_reader, mut writer) = near.into_split();
///     writer.write_all(b"ping").await?;
///     drop(writer);
///     let mut text = String::new();
///     far.read_to_string(&mut text).await?;
///     assert_eq!(text, "ping");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UnixStream {
    source: Source<net::UnixStream>,
}

stream_methods!(UnixStream, net::UnixStream, SocketAddr);
options!(UnixStream: buffer_sizes);

impl UnixStream {
    /// Connects to the listener at `path`, and waits while that listener's backlog is full.
    ///
    /// # Errors
    ///
    /// `NotFound` if there is no such file, and `ConnectionRefused` if nothing listens on it.
    #[track_caller]
    pub fn connect(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        Self::connect_to(SocketAddr::from_pathname(path), Location::caller())
    }

    /// [`connect`](Self::connect), to an address that may be one of Linux's abstract names.
    #[track_caller]
    pub fn connect_addr(address: &SocketAddr) -> impl Future<Output = io::Result<Self>> + use<> {
        Self::connect_to(Ok(address.clone()), Location::caller())
    }

    /// Two ends of one connection.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixStream::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    async fn connect_to(address: io::Result<SocketAddr>, site: Site) -> io::Result<Self> {
        let connected = async {
            let (address, mut backoff) = (address?, Backoff::new());
            loop {
                match mio::net::UnixStream::connect_addr(&address) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => backoff.wait().await,
                    result => break Self::connected(result?.into(), site),
                }
            }
        };
        match connected.await {
            Ok(stream) => {
                // The kernel connects at once, but the result comes in the same phase as TCP's.
                PhaseWait::new(Slot::Poll, site).await;
                Ok(stream)
            }
            Err(error) => fail_in_pending_phase(error, site).await,
        }
    }

    #[track_caller]
    pub(super) fn connected(stream: net::UnixStream, site: Site) -> io::Result<Self> {
        let label = Label { kind: &"Unix stream", site };
        Ok(Self { source: Source::writable(stream, Interest::READABLE | Interest::WRITABLE, label)? })
    }

    /// A short read proves nothing here: one also stops at data that came with descriptors.
    fn note_read(&self, count: usize, _room: usize) -> usize {
        count
    }
}
