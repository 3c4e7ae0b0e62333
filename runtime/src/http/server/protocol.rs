//! The task of one connection: TLS if there is any, then HTTP/1.1 or HTTP/2.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;

use super::connection::{Connection, InFlight};
use super::supervisor::{Protocol, Supervisor};
use super::transport::{Duplex, Transport};
use super::{Handler, exchange};
use crate::http::rt::Io;
use crate::task;

/// How much hyper reads ahead, and how much of a response it takes before the client has read any.
const HTTP1_BUFFER: usize = 128 * 1024;
/// The second of those, for each stream.
const HTTP2_BUFFER: usize = 64 * 1024;

/// Errors end here. They are the client's doing or have been reported, and cost this connection alone.
pub(super) async fn serve<K: 'static>(stream: impl Duplex, handler: Rc<impl Handler<K>>, mut supervisor: Supervisor) {
    #[cfg(feature = "tls")]
    if let Some(acceptor) = supervisor.connection.server.settings.tls.clone() {
        // What is large and optional is boxed, so that a plain connection's task has no room for it.
        return Box::pin(async {
            supervisor.protocol = Protocol::Handshake;
            let handshake = supervisor.watch(pin!(acceptor.accept(stream)), |_| ()).await;
            if let Some(Ok(stream)) = handshake {
                supervisor.end_handshake();
                serve_http(stream, handler, &mut supervisor).await;
            }
        })
        .await;
    }
    serve_http(stream, handler, &mut supervisor).await;
}

async fn serve_http<K: 'static>(stream: impl Duplex, handler: Rc<impl Handler<K>>, supervisor: &mut Supervisor) {
    let connection = supervisor.connection.clone();
    let server = connection.server.clone();
    let settings = &server.settings;
    let mut transport = Transport::new(stream, connection.activity.clone());
    let Some(Ok(is_http2)) = supervisor.watch(pin!(transport.opens_with_http2()), |_| ()).await else { return };
    if is_http2 {
        let service = service_fn(move |request| exchange::answer(&handler, &connection, request));
        supervisor.protocol = Protocol::Http2;
        let mut http = Box::pin(
            http2::Builder::new(Streams(supervisor.connection.clone()))
                .max_header_list_size(settings.max_header_size.try_into().unwrap_or(u32::MAX))
                .max_concurrent_streams(settings.max_streams)
                .max_send_buf_size(HTTP2_BUFFER)
                .serve_connection(Io::new(transport), service),
        );
        supervisor.watch(http.as_mut(), |http| http.graceful_shutdown()).await;
    } else {
        let service = service_fn(move |request| exchange::answer(&handler, &connection, request));
        let http = http1::Builder::new()
            .header_read_timeout(None)
            .max_header_size(settings.max_header_size)
            .max_buf_size(settings.max_header_size.max(HTTP1_BUFFER))
            .serve_connection(Io::new(transport), service)
            .with_upgrades();
        supervisor.watch(Box::pin(http).as_mut(), |http| http.graceful_shutdown()).await;
        supervisor.outlast_upgrade().await;
    }
}

/// Starts the tasks of an HTTP/2 connection. Each counts as a request in flight, because a `CONNECT`
/// tunnel outlives its response.
#[derive(Clone)]
struct Streams(Rc<Connection>);

impl<F: Future + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, future: F) {
        task::spawn_at(self.0.server.site, Counted { future, _request: InFlight::new(&self.0) });
    }
}

pin_project_lite::pin_project! {
    /// An async block would have room for the future twice.
    struct Counted<F> {
        #[pin]
        future: F,
        _request: InFlight,
    }
}

impl<F: Future> Future for Counted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}
