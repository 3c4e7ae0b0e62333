//! The far end of a connection, whose calls take no turn of the loop: std's socket, unless the test is simulated.

use std::any::Any;
use std::io::{self, Read, Write};
use std::net::Shutdown;

use futures::FutureExt;

use super::{Place, StdStream, Stream};
use crate::is_simulated;

pub(super) enum Peer {
    Std(StdStream),
    /// What a simulated host sends to itself arrives within the call.
    Simulated(Stream),
}

impl Peer {
    pub(super) async fn connect(place: &Place) -> io::Result<Self> {
        match is_simulated() {
            false => StdStream::connect(place.address()).map(Self::Std),
            true => Stream::connect(place.address()).await.map(Self::Simulated),
        }
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        match self {
            Self::Std(stream) => stream.shutdown(how),
            Self::Simulated(stream) => stream.shutdown(how),
        }
    }
}

impl Read for Peer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Std(stream) => stream.read(buffer),
            Self::Simulated(stream) => stream.try_read(buffer),
        }
    }
}

impl Write for Peer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Std(stream) => stream.write(bytes),
            Self::Simulated(stream) => stream.try_write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) async fn with_peer() -> io::Result<(Stream, Peer)> {
    let (listener, place) = Place::listen()?;
    let peer = Peer::connect(&place).await?;
    Ok((listener.accept().await?.0, peer))
}

/// Puts a connection in the listener's backlog at once. It stays open for as long as the result lives.
pub(super) fn knock(place: &Place) -> io::Result<Box<dyn Any>> {
    if !is_simulated() {
        return Ok(Box::new(StdStream::connect(place.address())?));
    }
    let mut connecting = Box::pin(Stream::connect(place.address()));
    let connected = connecting.as_mut().now_or_never().transpose()?;
    Ok(Box::new((connecting, connected)))
}
