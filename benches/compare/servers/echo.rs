//! Echo servers with a task for each connection. An error ends its connection.

use std::io::{self, ErrorKind};
use std::net::TcpListener;

use super::BUFFER;
use crate::workloads::runtimes::{Runtime, Smol};

/// The runtimes name these calls alike, in different traits.
macro_rules! echo {
    ($stream:ident) => {
        async move {
            let mut buffer = vec![0; BUFFER];
            while let Ok(count @ 1..) = $stream.read(&mut buffer).await {
                let Ok(()) = $stream.write_all(&buffer[..count]).await else { return };
            }
        }
    };
}

/// Holds a buffer only from when there is something to read until it is written.
macro_rules! bufferless_echo {
    ($stream:ident) => {
        async move {
            while $stream.readable().await.is_ok() {
                let mut buffer = vec![0; 1024];
                match $stream.try_read(&mut buffer) {
                    Ok(count @ 1..) if $stream.write_all(&buffer[..count]).await.is_ok() => {}
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    _ => return,
                }
            }
        }
    };
}

pub(super) async fn on_phaseloop(listener: TcpListener) -> io::Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};
    let listener = phaseloop::net::TcpListener::from_std(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        phaseloop::spawn(echo!(stream));
    }
}

pub(super) async fn bufferless_on_phaseloop(listener: TcpListener) -> io::Result<()> {
    use futures::AsyncWriteExt;
    let listener = phaseloop::net::TcpListener::from_std(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        phaseloop::spawn(bufferless_echo!(stream));
    }
}

pub(super) async fn on_tokio(listener: TcpListener) -> io::Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        tokio::spawn(echo!(stream));
    }
}

pub(super) async fn bufferless_on_tokio(listener: TcpListener) -> io::Result<()> {
    use tokio::io::AsyncWriteExt;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        tokio::spawn(bufferless_echo!(stream));
    }
}

pub(super) async fn on_smol(listener: TcpListener) -> io::Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};
    let listener = smol::Async::new(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        Smol::spawn_detached(echo!(stream));
    }
}

pub(super) async fn on_monoio(listener: TcpListener) -> io::Result<()> {
    use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
    let listener = monoio::net::TcpListener::from_std(listener)?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        monoio::spawn(async move {
            let mut buffer = Vec::with_capacity(BUFFER);
            while let (Ok(1..), filled) = stream.read(buffer).await {
                let (Ok(_), written) = stream.write_all(filled).await else { return };
                buffer = written;
            }
        });
    }
}
