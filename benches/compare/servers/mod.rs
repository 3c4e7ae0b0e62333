//! The servers under test, in Rust. Each prints its port and serves until it is killed.

mod echo;
mod floor;
mod http;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Result, bail};
use socket2::{Domain, Socket, Type};

use crate::workloads::runtimes::{Monoio, Phaseloop, Runtime, Smol, Tokio};

pub(crate) const GREETING: &str = "Hello, World!";

/// More than the longest message, so that a short read tells every runtime that the socket is drained.
const BUFFER: usize = 32 * 1024;

pub(crate) fn serve(service: &str, runtime: &str) -> Result<()> {
    let server: fn(TcpListener) -> std::io::Result<()> = match (service, runtime) {
        ("echo", "phaseloop") => |listener| Phaseloop::PLAIN.run(echo::on_phaseloop(listener)),
        ("echo", "tokio") => |listener| Tokio.run(echo::on_tokio(listener)),
        ("echo", "smol") => |listener| Smol.run(echo::on_smol(listener)),
        ("echo", "monoio") => |listener| Monoio.run(echo::on_monoio(listener)),
        ("echo", "floor") => floor::echo,
        ("idle", "phaseloop") => |listener| Phaseloop::PLAIN.run(echo::bufferless_on_phaseloop(listener)),
        ("idle", "tokio") => |listener| Tokio.run(echo::bufferless_on_tokio(listener)),
        ("http", "phaseloop") => |listener| Phaseloop::PLAIN.run(http::on_phaseloop(listener)),
        ("http", "tokio") => |listener| Tokio.run(http::on_tokio(listener, false)),
        ("http", "tokio+flush") => |listener| Tokio.run(http::on_tokio(listener, true)),
        ("http", "floor") => floor::http,
        _ => bail!("there is no {service} server on {runtime}"),
    };
    let listener = listen()?;
    println!("{}", listener.local_addr()?.port());
    Ok(server(listener)?)
}

/// Accepted sockets inherit `TCP_NODELAY`.
fn listen() -> Result<TcpListener> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    socket.listen(4096)?;
    Ok(socket.into())
}
