//! Makes a handler's response mean the same to a client on every version of HTTP.

use std::io;

use hyper::body::Body as HttpBody;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HeaderValue, TRANSFER_ENCODING};

use super::connection::{Connection, InFlight};
use super::handler::plain_text;
use super::outgoing::Outgoing;
use super::shared::ServerState;
use crate::http::length::DeclaredLength;
use crate::http::{BoxError, Method, Request, Response, StatusCode, Version};

/// What the response depends on, of a request that the handler has taken.
#[derive(Clone, Copy)]
pub(super) struct Responder {
    version: Version,
    is_head: bool,
    is_connect: bool,
}

impl Responder {
    #[inline]
    pub(super) fn new<B>(request: &Request<B>) -> Self {
        let method = request.method();
        Self { version: request.version(), is_head: method == Method::HEAD, is_connect: method == Method::CONNECT }
    }

    /// Passes on the handler's response, or a `500` if it cannot be sent.
    #[inline]
    pub(super) fn respond<B: HttpBody<Error: Into<BoxError>>>(
        self,
        mut response: Response<B>,
        in_flight: InFlight,
    ) -> Response<Outgoing<B>> {
        match self.check(&mut response) {
            Ok(length) => self.complete(response.map(|body| Outgoing::new(body, length, in_flight))),
            Err(error) => self.fail(Some(error.into()), in_flight),
        }
    }

    /// Answers for a handler that failed. `None` stands for a panic, which the panic hook has reported.
    #[cold]
    pub(super) fn fail<B: HttpBody<Error: Into<BoxError>>>(
        self,
        error: Option<BoxError>,
        in_flight: InFlight,
    ) -> Response<Outgoing<B>> {
        match error.as_deref().and_then(|error| in_flight.0.server.report(error)) {
            Some(fault) => self.refuse(fault.status, format!("{fault}\n"), None, in_flight),
            None => self.refuse(StatusCode::INTERNAL_SERVER_ERROR, "internal server error\n", None, in_flight),
        }
    }

    /// Answers with a text of the server's own.
    pub(super) fn refuse<B: HttpBody<Error: Into<BoxError>>>(
        self,
        status: StatusCode,
        text: impl Into<bytes::Bytes>,
        header: Option<(hyper::header::HeaderName, &'static str)>,
        in_flight: InFlight,
    ) -> Response<Outgoing<B>> {
        let mut response = plain_text(Outgoing::message(text.into(), in_flight));
        *response.status_mut() = status;
        if let Some((name, value)) = header {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        self.complete(response)
    }

    /// Returns the length that the body is held to.
    #[inline]
    fn check<B: HttpBody>(self, response: &mut Response<B>) -> io::Result<Option<DeclaredLength>> {
        let status = response.status();
        if status.is_informational() && (status != StatusCode::SWITCHING_PROTOCOLS || self.version == Version::HTTP_2) {
            return Err(io::Error::other(format!(
                "{status} cannot be the response to a request on {:?}",
                self.version
            )));
        }
        if !self.has_body(status) {
            return Ok(None);
        }
        let (known, headers) = (response.body().size_hint().exact(), response.headers_mut());
        let mut lengths = headers.get_all(CONTENT_LENGTH).iter();
        let Some(first) = lengths.next() else { return Ok(known.map(DeclaredLength::exactly)) };
        let length = DeclaredLength::new(first, known)?;
        if let Some(second) = lengths.next() {
            if second != first || lengths.any(|other| other != first) {
                return Err(io::Error::other("the response has content-length headers that differ"));
            }
            let first = first.clone();
            headers.insert(CONTENT_LENGTH, first);
        }
        // hyper would drop an HTTP/1 connection over the two together.
        headers.remove(TRANSFER_ENCODING);
        if length.is_met() && known.is_none() {
            // The head alone would be a whole response, before the stream has shown that it is empty.
            headers.remove(CONTENT_LENGTH);
        }
        Ok(Some(length))
    }

    #[inline]
    fn leaves_http(self, status: StatusCode) -> bool {
        status == StatusCode::SWITCHING_PROTOCOLS || self.is_connect && status.is_success()
    }

    #[inline]
    fn has_body(self, status: StatusCode) -> bool {
        !(self.is_head
            || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED)
            || self.leaves_http(status))
    }

    /// Does for this version of HTTP what hyper leaves undone.
    #[inline(always)]
    fn complete<B: HttpBody<Error: Into<BoxError>>>(
        self,
        mut response: Response<Outgoing<B>>,
    ) -> Response<Outgoing<B>> {
        if !self.has_body(response.status()) {
            self.drop_body(&mut response);
        }
        if self.version == Version::HTTP_2 {
            response.body_mut().note_head();
            return response;
        }
        // A response that a proxy passes on has the version of its upstream.
        *response.version_mut() = Version::HTTP_11;
        let connection: &Connection = response.body().connection();
        // HTTP/1.0 has no chunks, so a body of unknown length ends with the connection.
        let close_delimited = self.version == Version::HTTP_10
            && response.body().size_hint().exact().is_none()
            && !response.headers().contains_key(CONTENT_LENGTH);
        connection.flags().close_delimited.set(close_delimited);
        // On a connection that it keeps, hyper never ends a request's body whose trailers follow the response.
        let closes = close_delimited
            || connection.flags().reading_chunked.get()
            || connection.server.state() != ServerState::Serving;
        if closes && !self.leaves_http(response.status()) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            // Or hyper would add `keep-alive` for an HTTP/1.0 client that asked for it.
            *response.version_mut() = self.version;
        }
        response
    }

    fn drop_body<B: HttpBody<Error: Into<BoxError>>>(self, response: &mut Response<Outgoing<B>>) {
        match (response.status(), response.body().size_hint().exact()) {
            (StatusCode::NO_CONTENT, _) => _ = response.headers_mut().remove(CONTENT_LENGTH),
            (StatusCode::NOT_MODIFIED, _) => {}
            (_, Some(length @ 1..)) if self.is_head => {
                response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
            }
            _ => {}
        }
        response.body_mut().clear();
    }
}
