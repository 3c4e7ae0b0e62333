//! What holds for TCP and for Unix sockets. The parent module says which of them this is.

mod chunking;
mod listening;
mod peer;
mod streaming;

use peer::{Peer, knock, with_peer};

use super::{Listener, Place, StdListener, StdStream, Stream, on_its_backends};

/// A connection, with std's socket at the far end.
async fn with_std_peer() -> std::io::Result<(Stream, StdStream)> {
    let (listener, place) = Place::listen()?;
    let peer = StdStream::connect(place.address())?;
    Ok((listener.accept().await?.0, peer))
}

pub(crate) async fn pair() -> std::io::Result<(Stream, Stream)> {
    let (listener, place) = Place::listen()?;
    let client = Stream::connect(place.address()).await?;
    Ok((client, listener.accept().await?.0))
}
