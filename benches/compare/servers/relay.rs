//! TCP proxies, which connect each client to the upstream and copy both ways.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

pub(super) async fn on_phaseloop(listener: TcpListener, port: u16) -> io::Result<()> {
    let listener = phaseloop::net::TcpListener::from_std(listener)?;
    loop {
        let (mut client, _) = listener.accept().await?;
        phaseloop::spawn(async move {
            let mut server = phaseloop::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            server.set_nodelay(true)?;
            phaseloop::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

/// Each direction holds `buffer` bytes for as long as it lives. `copy_bidirectional` takes 8 KiB.
pub(super) async fn on_tokio(listener: TcpListener, port: u16, buffer: usize) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (mut client, _) = listener.accept().await?;
        tokio::spawn(async move {
            let mut server = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            server.set_nodelay(true)?;
            tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, buffer, buffer).await
        });
    }
}
