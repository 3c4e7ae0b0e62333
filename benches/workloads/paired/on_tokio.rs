//! tokio's side of the paired workloads.

#[path = "channels_and_locks.rs"]
pub(crate) mod channels_and_locks;
#[path = "children.rs"]
pub(crate) mod children;
#[path = "files.rs"]
pub(crate) mod files;
#[path = "sockets.rs"]
pub(crate) mod sockets;

use std::path::Path;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::mpsc::{self, channel};
use tokio::sync::oneshot::channel as oneshot;
use tokio::{fs, process, sync};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::workloads::identity::Identity;
use crate::workloads::runtimes::{LOOPBACK, Tokio};

type Local = Tokio;

const RUNTIME: Local = Tokio;

async fn tcp_listener() -> TcpListener {
    TcpListener::bind(LOOPBACK).await.unwrap()
}

async fn udp_socket() -> UdpSocket {
    UdpSocket::bind(LOOPBACK).await.unwrap()
}

fn tls_ends(identity: &Identity) -> (TlsConnector, tokio_rustls::TlsAcceptor) {
    (identity.tokio_connector(), identity.tokio_acceptor())
}

async fn tls_connect(connector: &TlsConnector, stream: TcpStream) -> TlsStream<TcpStream> {
    connector.connect("localhost".try_into().unwrap(), stream).await.unwrap()
}

async fn count_entries(directory: &Path) -> usize {
    let (mut entries, mut count) = (fs::read_dir(directory).await.unwrap(), 0);
    while entries.next_entry().await.unwrap().is_some() {
        count += 1;
    }
    count
}

fn unbounded() -> (impl Fn(u64), mpsc::UnboundedReceiver<u64>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (move |number| sender.send(number).unwrap(), receiver)
}

async fn acquire(semaphore: &sync::Semaphore) -> sync::SemaphorePermit<'_> {
    semaphore.acquire().await.unwrap()
}
