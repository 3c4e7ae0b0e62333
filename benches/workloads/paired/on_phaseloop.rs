//! phaseloop's side of the paired workloads.

#[path = "channels_and_locks.rs"]
pub(crate) mod channels_and_locks;
#[path = "children.rs"]
pub(crate) mod children;
#[path = "files.rs"]
pub(crate) mod files;
#[path = "sockets.rs"]
pub(crate) mod sockets;

use std::path::Path;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::sync::{channel, oneshot};
use phaseloop::tls::{TlsConnector, TlsStream};
use phaseloop::{fs, process, sync};

use crate::workloads::identity::Identity;
use crate::workloads::runtimes::{LOOPBACK, Phaseloop};

type Local = Phaseloop;

const RUNTIME: Local = Phaseloop::PLAIN;

async fn tcp_listener() -> TcpListener {
    TcpListener::bind(LOOPBACK).unwrap()
}

async fn udp_socket() -> UdpSocket {
    UdpSocket::bind(LOOPBACK).unwrap()
}

fn tls_ends(identity: &Identity) -> (TlsConnector, phaseloop::tls::TlsAcceptor) {
    (identity.phaseloop_connector(), identity.phaseloop_acceptor())
}

async fn tls_connect(connector: &TlsConnector, stream: TcpStream) -> TlsStream<TcpStream> {
    connector.connect("localhost", stream).await.unwrap()
}

async fn count_entries(directory: &Path) -> usize {
    fs::read_dir(directory).await.unwrap().map(Result::unwrap).count().await
}

fn unbounded() -> (impl Fn(u64), sync::Receiver<u64>) {
    let (sender, receiver) = sync::unbounded();
    (move |number| sender.try_send(number).unwrap(), receiver)
}

async fn acquire(semaphore: &sync::Semaphore) -> sync::SemaphorePermit<'_> {
    semaphore.acquire().await
}
