//! One hyper handler on two runtimes.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

use super::GREETING;

async fn hello<B>(_: Request<B>) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(Response::new(Full::from(GREETING)))
}

/// With its defaults on: timeouts, limits, HTTP/2 detection and a graceful stop.
pub(super) async fn on_phaseloop(listener: TcpListener) -> io::Result<()> {
    phaseloop::http::serve(phaseloop::net::TcpListener::from_std(listener)?, hello::<phaseloop::http::Body>).await
}

/// Bare hyper, which has none of those to pay for. `pipeline_flush` is its experimental option to
/// answer a batch of pipelined requests in one write. Copying a small response into one
/// buffer is cheaper than a vectored write, and is what phaseloop does.
pub(super) async fn on_tokio(listener: TcpListener, pipeline_flush: bool) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(
            http1::Builder::new()
                .writev(false)
                .pipeline_flush(pipeline_flush)
                .serve_connection(TokioIo::new(stream), service_fn(hello)),
        );
    }
}
