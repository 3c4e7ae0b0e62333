//! TCP, UDP, TLS and Unix sockets on this machine. Both ends are on one runtime, and both are counted.

use std::time::Duration;

use futures::join;

use super::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, RUNTIME, TcpListener, TcpStream};
use super::{UnixStream, lookup_host, tcp_listener, tls_connect, tls_ends, udp_socket};
use crate::workloads::identity::Identity;
use crate::workloads::{Runtime, Sample, Size, Stopwatch, pattern, repeat};

pub(super) const BLOCK: usize = 64 * 1024;

async fn tcp_pair(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let (client, server) = join!(TcpStream::connect(listener.local_addr().unwrap()), listener.accept());
    let (client, server) = (client.unwrap(), server.unwrap().0);
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    // Closing resets, and so leaves no port in TIME_WAIT to slow later rows.
    socket2::SockRef::from(&client).set_linger(Some(Duration::ZERO)).unwrap();
    (client, server)
}

pub(crate) fn connect(size: Size) -> Sample {
    RUNTIME.run(async move {
        let listener = tcp_listener().await;
        repeat(size, async || drop(tcp_pair(&listener).await)).await
    })
}

/// Reads exactly `blocks` blocks, and returns the last.
pub(super) async fn read_blocks(reader: &mut (impl AsyncRead + Unpin), blocks: u64) -> Vec<u8> {
    let mut buffer = vec![1; BLOCK];
    for _ in 0..blocks {
        reader.read_exact(&mut buffer).await.unwrap();
    }
    buffer
}

async fn transfer(size: Size, mut writer: impl AsyncWrite + Unpin, mut reader: impl AsyncRead + Unpin) -> Sample {
    let (block, watch) = (pattern(BLOCK), Stopwatch::start());
    let write = async {
        for _ in 0..size.count {
            writer.write_all(&block).await.unwrap();
        }
        writer.flush().await.unwrap();
    };
    assert!(join!(write, read_blocks(&mut reader, size.count)).1 == block);
    watch.per(size.count)
}

pub(crate) fn tcp_bulk(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (client, server) = tcp_pair(&tcp_listener().await).await;
        transfer(size, client, server).await
    })
}

pub(crate) fn unix_bulk(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (writer, reader) = UnixStream::pair().unwrap();
        transfer(size, writer, reader).await
    })
}

/// The hosts file has the name, so no name server is asked.
pub(crate) fn lookup(size: Size) -> Sample {
    RUNTIME.run(repeat(size, async || {
        assert!(lookup_host("localhost:80").await.unwrap().next().unwrap().ip().is_loopback());
    }))
}

pub(crate) fn tls_bulk(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (connector, acceptor) = tls_ends(&Identity::new());
        let (client, server) = tcp_pair(&tcp_listener().await).await;
        let (client, server) = join!(tls_connect(&connector, client), acceptor.accept(server));
        transfer(size, client, server.unwrap()).await
    })
}

/// The client never reads a session ticket, so every handshake is a full one.
pub(crate) fn tls_handshake(size: Size) -> Sample {
    RUNTIME.run(async move {
        let (listener, (connector, acceptor)) = (tcp_listener().await, tls_ends(&Identity::new()));
        let handshake = async || {
            let (client, server) = tcp_pair(&listener).await;
            join!(tls_connect(&connector, client), acceptor.accept(server)).1.unwrap();
        };
        repeat(size, handshake).await
    })
}

pub(crate) fn udp_small(size: Size) -> Sample {
    udp_round_trips(size, 64)
}

pub(crate) fn udp_large(size: Size) -> Sample {
    udp_round_trips(size, 32 * 1024)
}

fn udp_round_trips(size: Size, length: usize) -> Sample {
    RUNTIME.run(async move {
        let (client, server) = (udp_socket().await, udp_socket().await);
        client.connect(server.local_addr().unwrap()).await.unwrap();
        let echo = async {
            let mut buffer = vec![0; BLOCK];
            for _ in 0..size.count {
                let (count, sender) = server.recv_from(&mut buffer).await.unwrap();
                server.send_to(&buffer[..count], sender).await.unwrap();
            }
        };
        let (message, mut buffer) = (pattern(length), vec![0; BLOCK]);
        let ask = async || {
            client.send(&message).await.unwrap();
            let count = client.recv(&mut buffer).await.unwrap();
            assert!(buffer[..count] == message);
        };
        join!(echo, repeat(size, ask)).1
    })
}
