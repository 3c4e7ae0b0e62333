//! What a request gets back.

use std::io;

use serde::de::DeserializeOwned;

use super::error::{RequestTarget, with_context};
use crate::http::{Body, Bytes, HeaderMap, Response, StatusCode, Version};

/// A response whose head has come. Its body arrives as it is read.
///
/// The connection goes back to the pool at the body's end. Dropping the response earlier closes an HTTP/1.1
/// connection, or resets an HTTP/2 stream. [`Client`](super::Client) has an example.
#[derive(Debug)]
pub struct ClientResponse {
    target: RequestTarget,
    inner: Response<Body>,
    limit: usize,
}

impl ClientResponse {
    pub(super) fn new(target: RequestTarget, inner: Response<Body>, limit: usize) -> Self {
        Self { target, inner, limit }
    }

    /// Returns the status code of this response.
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// Returns the HTTP version of this response.
    pub fn version(&self) -> Version {
        self.inner.version()
    }

    /// Returns the headers of this response.
    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// Returns the URL that gave this response, after any redirects.
    pub fn url(&self) -> &str {
        self.target.url.as_str()
    }

    /// Turns a 4xx or 5xx status into an error.
    ///
    /// # Errors
    ///
    /// `Other`, with the request and the status in its message.
    pub fn error_for_status(self) -> io::Result<Self> {
        match self.status() {
            status if status.is_client_error() || status.is_server_error() => {
                Err(io::Error::other(format!("{}: the server answered {status}", self.target)))
            }
            _ => Ok(self),
        }
    }

    /// Replaces the client's [`body_limit`](super::ClientBuilder::body_limit) for this response.
    #[must_use]
    pub fn body_limit(self, bytes: usize) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Returns the next chunk of the body, or `None` at its end.
    ///
    /// It resumes in the poll phase, and cancelling it loses nothing.
    ///
    /// # Errors
    ///
    /// `TimedOut` if the body [stalls](super::ClientBuilder::stall_timeout). A body that is cut short is an error,
    /// never an early end.
    pub async fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        self.inner.body_mut().chunk().await
    }

    /// Collects the whole body.
    ///
    /// Cancelling it drops the response, with what it has read.
    ///
    /// # Errors
    ///
    /// Those of [`chunk`](Self::chunk), and `FileTooLarge` as soon as the body is known to be over the
    /// [limit](super::ClientBuilder::body_limit).
    pub async fn bytes(self) -> io::Result<Bytes> {
        self.collect(Ok).await
    }

    /// Collects the whole body as text.
    ///
    /// # Errors
    ///
    /// Those of [`bytes`](Self::bytes), and `InvalidData` if it is not UTF-8.
    pub async fn text(self) -> io::Result<String> {
        self.collect(|bytes| String::from_utf8(bytes.into()).map_err(|error| format!("the body is not text: {error}")))
            .await
    }

    /// Collects the whole body and parses it as JSON.
    ///
    /// # Errors
    ///
    /// Those of [`bytes`](Self::bytes), and `InvalidData` if it is not JSON of that type.
    pub async fn json<T: DeserializeOwned>(self) -> io::Result<T> {
        let parse = |bytes: Bytes| serde_json::from_slice(&bytes);
        self.collect(|bytes| parse(bytes).map_err(|error| format!("the body is not the expected JSON: {error}"))).await
    }

    /// Returns the body as a stream, which can also be the body of another request or of a response.
    pub fn into_body(self) -> Body {
        self.inner.into_body()
    }

    async fn collect<T>(self, decode: impl FnOnce(Bytes) -> Result<T, String>) -> io::Result<T> {
        let Self { target, inner, limit } = self;
        match inner.into_body().bytes(limit).await {
            Ok(bytes) => {
                decode(bytes).map_err(|cause| with_context(target, io::Error::new(io::ErrorKind::InvalidData, cause)))
            }
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(with_context(target, error)),
            // The body has named the request in this one.
            Err(error) => Err(error),
        }
    }
}

impl From<ClientResponse> for Response<Body> {
    fn from(response: ClientResponse) -> Self {
        response.inner
    }
}
