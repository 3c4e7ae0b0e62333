//! Taking a connection over from HTTP, for a protocol such as WebSocket.

use std::io;

use super::Request;
use super::body::into_io_error;
use super::rt::Io;

/// A connection that has switched from HTTP to another protocol. It is a futures-io stream, and is `Send`.
///
/// The server's timeouts no longer apply to it, but it still counts as a connection. When the server
/// has stopped, it is cut.
pub type Upgraded = Io<hyper::upgrade::Upgraded>;

/// Waits for the connection of `request`, which comes once the handler's response has been sent.
/// That is a `101`, or a success for `CONNECT`. So await it in a task, not in the handler.
///
/// # Errors
///
/// If the request asked for no upgrade, the response granted none, or the connection failed first.
///
/// ```no_run
/// use futures::AsyncReadExt;
/// use phaseloop::http::{self, Body, Request, Response};
///
/// # phaseloop::block_on(async {
/// # let listener = phaseloop::net::TcpListener::bind("127.0.0.1:8080").unwrap();
/// http::serve(listener, async |mut request: Request| {
///     let upgrade = http::upgrade(&mut request);
///     phaseloop::spawn(async move {
///         let (reader, mut writer) = upgrade.await?.split();
///         futures::io::copy(reader, &mut writer).await
///     });
///     Response::builder().status(101).header("connection", "upgrade").header("upgrade", "echo").body(Body::empty())
/// })
/// .await
/// # }).unwrap();
/// ```
pub fn upgrade<B>(request: &mut Request<B>) -> impl Future<Output = io::Result<Upgraded>> + Send + use<B> {
    let upgrade = hyper::upgrade::on(request);
    async { upgrade.await.map(Io::new).map_err(|error| into_io_error(error.into())) }
}
