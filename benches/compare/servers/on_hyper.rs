//! Bare hyper on tokio, for HTTP/1.1 alone. It has no timeouts, limits or graceful stop to pay for.

use std::error::Error;
use std::io;
use std::net::TcpListener;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    /// hyper's default, which is best for large bodies.
    Vectored,
    /// Copying a small response into one buffer is cheaper than a vectored write.
    Copied,
    /// hyper's experimental `pipeline_flush` also answers a batch of pipelined requests in one write.
    Batched,
}

pub(super) async fn serve<S, B>(listener: TcpListener, service: S, writes: Writes) -> io::Result<()>
where
    S: Service<Request<Incoming>, Response = Response<B>, Future: Send, Error: Into<BoxError>> + Clone + Send + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    let (listener, mut builder) = (tokio::net::TcpListener::from_std(listener)?, http1::Builder::new());
    builder.writev(writes == Writes::Vectored).pipeline_flush(writes == Writes::Batched);
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(builder.serve_connection(TokioIo::new(stream), service.clone()));
    }
}
