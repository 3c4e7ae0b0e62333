//! One request: it goes to the handler, and whatever happens there becomes a response.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};

use super::connection::{Connection, InFlight};
use super::handler::{Handler, plain_text};
use super::outgoing::Outgoing;
use super::shared::Stage;
use super::upload;
use crate::http::body::ClientFault;
use crate::http::{BoxError, Method, Request, Response, StatusCode, Version};
use crate::work::{catch, discard};

thread_local! {
    /// Set while a handler is polled. An extension on the request would cost three allocations.
    static PEER: Cell<Option<SocketAddr>> = const { Cell::new(None) };
}

/// The address of the client whose request is being handled.
///
/// It is `None` on a Unix socket, and outside the handler: in a task that it spawned, or in the
/// stream of its response.
///
/// ```no_run
/// # use phaseloop::http;
/// # phaseloop::block_on(async {
/// # let listener = phaseloop::net::TcpListener::bind("127.0.0.1:8080").unwrap();
/// http::serve(listener, async |_| format!("you are {:?}\n", http::peer_addr())).await
/// # }).unwrap();
/// ```
pub fn peer_addr() -> Option<SocketAddr> {
    PEER.get()
}

pub(super) fn answer<H: Handler<K>, K>(
    handler: &Rc<H>,
    connection: &Rc<Connection>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Outgoing<H::Body>>, Infallible>> + use<H, K> {
    let (handler, in_flight) = (handler.clone(), InFlight::new(connection));
    async move {
        let connection = &*in_flight.0;
        let is_http2 = request.version() == Version::HTTP_2;
        let (is_head, is_connect) = (request.method() == Method::HEAD, request.method() == Method::CONNECT);
        let mut handling = pin!(handler.handle(request.map(|body| upload::body(body, connection))));
        let outcome = poll_fn(|cx| {
            let outer = PEER.replace(connection.peer);
            let polled = catch(|| handling.as_mut().poll(cx));
            PEER.set(outer);
            match polled {
                Ok(polled) => polled.map_err(|error| explain(&error, connection)),
                Err(panic) => {
                    discard(panic);
                    Poll::Ready(Err(internal_error()))
                }
            }
        })
        .await;
        let is_switch = outcome.as_ref().is_ok_and(|response| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        let stays_http1 = !(is_http2 || is_connect || is_switch);
        connection.link.may_batch.set(stays_http1);
        let is_last = connection.server.stage() != Stage::Serving;
        let mut response = match outcome {
            Ok(response) => response.map(|body| Outgoing::new(body, in_flight)),
            Err((status, message)) => {
                let mut response = plain_text(Outgoing::message(message, in_flight));
                *response.status_mut() = status;
                response
            }
        };
        if is_head && is_http2 {
            Outgoing::withhold(&mut response);
        }
        if is_last && stays_http1 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

#[cold]
fn explain(error: &BoxError, connection: &Connection) -> (StatusCode, String) {
    if let Some(fault) = ClientFault::behind(&**error) {
        return (fault.status, format!("{fault}\n"));
    }
    (connection.server.settings.on_error)(&**error);
    internal_error()
}

fn internal_error() -> (StatusCode, String) {
    (StatusCode::INTERNAL_SERVER_ERROR, "internal server error\n".to_owned())
}
