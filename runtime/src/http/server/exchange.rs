//! One request: it goes to the handler, and whatever happens there becomes a response.

use std::cell::Cell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use hyper::body::{Body as HttpBody, Incoming};
use hyper::header::{CONNECTION, CONTENT_LENGTH, HeaderValue, TRAILER};

use super::connection::{Connection, InFlight};
use super::handler::{Handler, plain_text};
use super::outgoing::Outgoing;
use super::shared::ServerState;
use super::upload;
use crate::event_loop::work::{catch, discard};
use crate::http::length::DeclaredLength;
use crate::http::{BoxError, Method, Request, Response, StatusCode, Version};

thread_local! {
    /// Set while a handler is polled. An extension on the request would cost three allocations.
    static PEER: Cell<Option<SocketAddr>> = const { Cell::new(None) };
}

/// Returns the address of the client whose request is being handled.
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

#[inline(always)]
pub(super) fn answer<H: Handler<K>, K>(
    handler: &Rc<H>,
    connection: &Rc<Connection>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response<Outgoing<H::Body>>, Infallible>> + use<H, K> {
    let asked = Asked {
        version: request.version(),
        is_head: request.method() == Method::HEAD,
        is_connect: request.method() == Method::CONNECT,
        has_trailers: !request.body().is_end_stream() && request.headers().contains_key(TRAILER),
    };
    let in_flight = Some(InFlight::new(connection));
    Answer { handling: handler.clone().handle(request.map(|body| upload::body(body, connection))), in_flight, asked }
}

/// What the response depends on, of a request that the handler has taken.
#[derive(Clone, Copy)]
struct Asked {
    version: Version,
    is_head: bool,
    is_connect: bool,
    has_trailers: bool,
}

pin_project_lite::pin_project! {
    /// An async block would copy the request and the response once more each.
    struct Answer<F> {
        #[pin]
        handling: F,
        // Goes on to the response's body.
        in_flight: Option<InFlight>,
        asked: Asked,
    }
}

impl<F, B> Future for Answer<F>
where
    F: Future<Output = Result<Response<B>, BoxError>>,
    B: HttpBody<Error: Into<BoxError>>,
{
    type Output = Result<Response<Outgoing<B>>, Infallible>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Some(in_flight) = this.in_flight.take() else { unreachable!("hyper polls no finished future") };
        let outer = PEER.replace(in_flight.0.peer);
        let polled = catch(|| this.handling.poll(cx));
        PEER.set(outer);
        Poll::Ready(Ok(match polled {
            Ok(Poll::Pending) => {
                *this.in_flight = Some(in_flight);
                return Poll::Pending;
            }
            Ok(Poll::Ready(Ok(response))) => this.asked.respond(response, in_flight),
            Ok(Poll::Ready(Err(error))) => this.asked.refuse(Some(error), in_flight),
            Err(panic) => {
                discard(panic);
                this.asked.refuse(None, in_flight)
            }
        }))
    }
}

impl Asked {
    #[inline]
    fn respond<B: HttpBody<Error: Into<BoxError>>>(
        self,
        response: Response<B>,
        in_flight: InFlight,
    ) -> Response<Outgoing<B>> {
        let mut owed = None;
        if !response.headers().is_empty()
            && let Some(header) = response.headers().get(CONTENT_LENGTH)
            && self.gets_body(response.status())
        {
            match DeclaredLength::new(header, response.body().size_hint().exact()) {
                Ok(promised) => owed = Some(promised),
                Err(error) => return self.refuse(Some(error.into()), in_flight),
            }
        }
        self.complete(response.map(|body| Outgoing::new(body, owed, in_flight)))
    }

    /// `None` stands for a panic, which the panic hook has reported.
    #[cold]
    fn refuse<B: HttpBody<Error: Into<BoxError>>>(
        self,
        error: Option<BoxError>,
        in_flight: InFlight,
    ) -> Response<Outgoing<B>> {
        let (status, message) = match error.as_deref().and_then(|error| in_flight.0.server.blame(error)) {
            Some(fault) => (fault.status, format!("{fault}\n")),
            None => (StatusCode::INTERNAL_SERVER_ERROR, "internal server error\n".to_owned()),
        };
        let mut response = plain_text(Outgoing::message(message, in_flight));
        *response.status_mut() = status;
        self.complete(response)
    }

    fn gets_body(self, status: StatusCode) -> bool {
        let is_bare = status.is_informational() || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        !(is_bare || self.is_head || self.is_connect && status.is_success())
    }

    /// Does for this version of HTTP what hyper leaves undone.
    #[inline(always)]
    fn complete<B: HttpBody<Error: Into<BoxError>>>(
        self,
        mut response: Response<Outgoing<B>>,
    ) -> Response<Outgoing<B>> {
        if self.version == Version::HTTP_2 {
            if self.is_head {
                Outgoing::withhold(&mut response);
            }
            return response;
        }
        let Connection { activity, server, .. } = response.body().connection();
        let stays_http = !self.is_connect && response.status() != StatusCode::SWITCHING_PROTOCOLS;
        activity.may_batch.set(stays_http);
        // HTTP/1.0 has no chunks, so a body of unknown length ends with the connection.
        if self.version == Version::HTTP_10 || response.version() == Version::HTTP_10 {
            activity.close_means_whole.set(!response.body().has_length());
        }
        // On a connection that it keeps, hyper never ends a body whose trailers come after the response.
        if stays_http && (self.has_trailers || server.state() != ServerState::Serving) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}
