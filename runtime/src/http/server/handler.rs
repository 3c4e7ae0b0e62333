//! What can answer requests, and what it can answer with.

use std::future::poll_fn;
use std::rc::Rc;

use hyper::body::Body as HttpBody;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use tower_service::Service;

use crate::http::{Body, BoxError, Request, Response, StatusCode};

/// A function or service that answers the requests of [`serve`](super::serve).
///
/// It is one of these:
///
/// - An async function or closure from a [`Request`] to a [`Reply`]. A closure that looks at its
///   argument names its type: `async |request: Request| ..`.
/// - A tower service that is `Clone`, such as an axum `Router`. Each request waits until a clone of
///   it is ready. With the feature `axum`, a request from a TCP client carries `ConnectInfo<SocketAddr>`.
///
/// `Kind` tells the two apart, and is inferred.
#[diagnostic::on_unimplemented(
    note = "a handler is an async closure such as `async |request: Request| \"hello\"`, or a tower service that is `Clone`"
)]
pub trait Handler<Kind>: 'static {
    #[doc(hidden)]
    type Body: HttpBody<Error: Into<BoxError>> + 'static;

    /// Runs none of the user's code before the first poll, where a panic is caught.
    #[doc(hidden)]
    fn handle(self: Rc<Self>, request: Request) -> impl Future<Output = Result<Response<Self::Body>, BoxError>>;
}

pub enum Function {}
pub enum Tower {}

impl<F: AsyncFn(Request) -> R + 'static, R: Reply> Handler<Function> for F {
    type Body = R::Body;

    async fn handle(self: Rc<Self>, request: Request) -> Result<Response<R::Body>, BoxError> {
        (*self)(request).await.into_response()
    }
}

impl<S, B> Handler<Tower> for S
where
    S: Service<Request, Response = Response<B>, Error: Into<BoxError>> + Clone + 'static,
    B: HttpBody<Error: Into<BoxError>> + 'static,
{
    type Body = B;

    async fn handle(self: Rc<Self>, request: Request) -> Result<Response<B>, BoxError> {
        #[cfg(feature = "axum")]
        let request = super::axum_support::with_connect_info(request);
        let mut service = S::clone(&self);
        poll_fn(|cx| service.poll_ready(cx)).await.map_err(Into::into)?;
        service.call(request).await.map_err(Into::into)
    }
}

/// A value that a handler function may return.
///
/// It is a [`Response`] with any body, a string (sent as
/// plain text), a [`StatusCode`], a status with one of those, or a `Result` of one.
///
/// An `Err` becomes a `500` that does not show it, and goes to [`on_error`](super::Server::on_error).
/// An error from reading the request's body is the client's fault, and becomes a `413` (too large),
/// a `408` (stalled) or a `400`.
pub trait Reply {
    /// The body of the response.
    type Body: HttpBody<Error: Into<BoxError>> + 'static;

    /// Converts this value into the response to send.
    fn into_response(self) -> Result<Response<Self::Body>, BoxError>;
}

impl<B: HttpBody<Error: Into<BoxError>> + 'static> Reply for Response<B> {
    type Body = B;

    fn into_response(self) -> Result<Self, BoxError> {
        Ok(self)
    }
}

impl<R: Reply, E: Into<BoxError>> Reply for Result<R, E> {
    type Body = R::Body;

    fn into_response(self) -> Result<Response<R::Body>, BoxError> {
        self.map_err(Into::into)?.into_response()
    }
}

impl<R: Reply> Reply for (StatusCode, R) {
    type Body = R::Body;

    fn into_response(self) -> Result<Response<R::Body>, BoxError> {
        let mut response = self.1.into_response()?;
        *response.status_mut() = self.0;
        Ok(response)
    }
}

impl Reply for StatusCode {
    type Body = Body;

    fn into_response(self) -> Result<Response, BoxError> {
        (self, Response::default()).into_response()
    }
}

impl Reply for String {
    type Body = Body;

    fn into_response(self) -> Result<Response, BoxError> {
        Ok(plain_text(self.into()))
    }
}

impl Reply for &'static str {
    type Body = Body;

    fn into_response(self) -> Result<Response, BoxError> {
        Ok(plain_text(self.into()))
    }
}

#[inline]
pub(super) fn plain_text<B>(body: B) -> Response<B> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("text/plain; charset=utf-8") });
    response
}
