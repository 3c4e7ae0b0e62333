//! Bare hyper's client on tokio, for one origin. It has no timeouts, redirects, retries or limits to pay for.

use std::net::Ipv4Addr;
use std::sync::Mutex;

use anyhow::Result;
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use super::proxy::Upstream;
use crate::workloads::identity::Identity;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct HyperClient {
    upstream: Upstream,
    tls: tokio_rustls::TlsConnector,
    idle: Mutex<Vec<http1::SendRequest<Empty<Bytes>>>>,
    shared: OnceCell<http2::SendRequest<Empty<Bytes>>>,
}

impl HyperClient {
    pub(super) fn new(upstream: Upstream) -> Self {
        Self { upstream, tls: Identity::new().tokio_connector(), idle: Mutex::default(), shared: OnceCell::new() }
    }

    pub(super) async fn get(&self, uri: &Uri) -> Result<Bytes> {
        if self.upstream.is_http2 {
            let mut sender = self.shared.get_or_try_init(|| Box::pin(self.open_http2())).await?.clone();
            let response = sender.send_request(Request::get(uri).body(Empty::new())?).await?;
            return Ok(response.collect().await?.to_bytes());
        }
        let idle = self.idle.lock().unwrap().pop();
        let mut sender = match idle {
            Some(sender) => sender,
            None => Box::pin(self.open_http1()).await?,
        };
        sender.ready().await?;
        let request = Request::get(uri.path()).header("host", "127.0.0.1").body(Empty::new())?;
        let body = sender.send_request(request).await?.collect().await?.to_bytes();
        self.idle.lock().unwrap().push(sender);
        Ok(body)
    }

    async fn open_http1(&self) -> Result<http1::SendRequest<Empty<Bytes>>> {
        let (sender, connection) = http1::handshake(self.connect().await?).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    async fn open_http2(&self) -> Result<http2::SendRequest<Empty<Bytes>>> {
        let (sender, connection) = http2::handshake(TokioExecutor::new(), self.connect().await?).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    async fn connect(&self) -> Result<TokioIo<Box<dyn Stream>>> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.upstream.port)).await?;
        stream.set_nodelay(true)?;
        Ok(TokioIo::new(match self.upstream.is_tls {
            true => Box::new(self.tls.connect(Ipv4Addr::LOCALHOST.into(), stream).await?),
            false => Box::new(stream),
        }))
    }
}
