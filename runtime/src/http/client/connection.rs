//! One connection to a server: the socket, TLS, and hyper's handle for sending on it.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use url::{Host, Url};

use super::error::{flatten, with_context};
use super::settings::{ClientSettings, Protocols};
use super::upload::UploadBody;
use crate::event_loop::state::State;
use crate::http::rt::{Io, Timer};
use crate::http::{Request, Response};
use crate::net::TcpStream;
use crate::util::sync::Lock;

/// Does a connection's I/O until it closes. Its errors reach the requests that they concern.
pub(super) type ConnectionFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

type SendResult = Result<Response<Incoming>, TrySendError<Request<UploadBody>>>;

/// Dropping it closes the connection, once the exchanges on it are over.
#[derive(Debug)]
pub(super) struct ClientConnection {
    sender: RequestSender,
    socket: Weak<TcpStream>,
}

#[derive(Debug)]
enum RequestSender {
    Http1(Mutex<http1::SendRequest<UploadBody>>),
    Http2(http2::SendRequest<UploadBody>),
}

impl ClientConnection {
    pub(super) async fn open(url: &Url, settings: &ClientSettings) -> io::Result<(Self, ConnectionFuture)> {
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => url.host_str().unwrap_or_default().to_owned(),
        };
        let is_https = url.scheme() == "https";
        if is_https && !cfg!(feature = "tls") {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "https needs phaseloop's feature `tls`"));
        }
        let port = url.port_or_known_default().unwrap_or_default();
        let stream = TcpStream::connect((&*host, port)).await.map_err(|error| with_context("cannot connect", error))?;
        stream.set_nodelay(true)?;
        // It is a waiting request's timeout that holds the loop alive.
        stream.unref();
        let stream = SharedSocket(Arc::new(stream));
        let socket = Arc::downgrade(&stream.0);
        let http2 = settings.protocols == Protocols::Http2;

        #[cfg(feature = "tls")]
        if is_https {
            let stream = settings.tls.connect(&host, stream).await;
            let stream = stream.map_err(|error| with_context("the TLS handshake failed", error))?;
            let http2 = http2 || stream.alpn_protocol() == Some(b"h2");
            return Self::start(stream, socket, http2).await.map_err(|error| flatten(&error));
        }
        Self::start(stream, socket, http2).await.map_err(|error| flatten(&error))
    }

    async fn start<S>(stream: S, socket: Weak<TcpStream>, http2: bool) -> hyper::Result<(Self, ConnectionFuture)>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (sender, driver): (_, ConnectionFuture) = if http2 {
            let (sender, driver) =
                http2::Builder::new(BackgroundExecutor).timer(Timer).handshake(Io::new(stream)).await?;
            (RequestSender::Http2(sender), Box::pin(async { drop(driver.await) }))
        } else {
            let (sender, driver) = http1::handshake(Io::new(stream)).await?;
            (RequestSender::Http1(Mutex::new(sender)), Box::pin(async { drop(driver.await) }))
        };
        Ok((Self { sender, socket }, driver))
    }

    pub(super) fn is_http2(&self) -> bool {
        matches!(self.sender, RequestSender::Http2(_))
    }

    /// For HTTP/1.1, this is false until the last exchange is wholly over.
    pub(super) fn is_ready(&self) -> bool {
        match &self.sender {
            RequestSender::Http1(sender) => sender.locked().is_ready(),
            RequestSender::Http2(sender) => sender.is_ready(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        match &self.sender {
            RequestSender::Http1(sender) => sender.locked().is_closed(),
            RequestSender::Http2(sender) => sender.is_closed(),
        }
    }

    /// Asks the kernel whether the server has sent anything, which on an idle connection is its goodbye. The loop
    /// would not know yet if it has been busy, or stopped between two calls of `block_on`.
    pub(super) fn has_no_input(&self) -> bool {
        self.socket.upgrade().is_some_and(|socket| {
            let peeked = socket2::SockRef::from(&*socket).peek(&mut [MaybeUninit::uninit()]);
            peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        })
    }

    pub(super) fn send(&self, request: Request<UploadBody>) -> Pin<Box<dyn Future<Output = SendResult> + Send>> {
        match &self.sender {
            RequestSender::Http1(sender) => Box::pin(sender.locked().try_send_request(request)),
            RequestSender::Http2(sender) => Box::pin(sender.clone().try_send_request(request)),
        }
    }
}

/// Runs a connection's tasks. They outlive the request that happened to open it, so they neither hold the loop
/// alive nor keep that request's task-local values and tracing span.
#[derive(Clone, Copy)]
pub(super) struct BackgroundExecutor;

impl<F: Future + 'static> hyper::rt::Executor<F> for BackgroundExecutor {
    fn execute(&self, future: F) {
        #[cfg(feature = "tracing")]
        let _no_span =
            tracing::dispatcher::has_been_set().then(|| tracing::dispatcher::set_default(&tracing::Dispatch::none()));
        State::with_locals(None, || crate::task::spawn_named("HTTP client connection", future).unref());
    }
}

/// The driver's end of the socket. The pool only peeks.
struct SharedSocket(Arc<TcpStream>);

impl AsyncRead for SharedSocket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for SharedSocket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self.0).poll_write_vectored(cx, slices)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.0).poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self.0).poll_close(cx)
    }
}
