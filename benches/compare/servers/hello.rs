//! The smallest handler, with no router.

use std::convert::Infallible;
use std::io;
use std::net::TcpListener;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::service::service_fn;
use hyper::{Request, Response};

use super::GREETING;
use super::on_hyper::{self, Writes};

async fn hello<B>(_: Request<B>) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(Response::new(Full::from(GREETING)))
}

pub(super) async fn on_phaseloop(listener: TcpListener) -> io::Result<()> {
    phaseloop::http::serve(phaseloop::net::TcpListener::from_std(listener)?, hello::<phaseloop::http::Body>).await
}

pub(super) async fn on_tokio(listener: TcpListener, writes: Writes) -> io::Result<()> {
    on_hyper::serve(listener, service_fn(hello), writes).await
}
