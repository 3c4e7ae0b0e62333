//! The body of a response, as hyper gets it. Its chunks tell when the client takes them, which the
//! socket cannot: HTTP/2 holds data back for a closed window, and goes on writing other frames.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use hyper::header::CONTENT_LENGTH;

use super::connection::{Connection, InFlight, Unsent};
use crate::http::length::DeclaredLength;
use crate::http::{BoxError, Response};

pin_project_lite::pin_project! {
    pub(super) struct Outgoing<B> {
        #[pin]
        source: Source<B>,
        owed: Option<DeclaredLength>,
        request: InFlight,
    }
}

pin_project_lite::pin_project! {
    #[project = Pinned]
    enum Source<B> {
        Handler { #[pin] body: B },
        Server { message: Bytes },
    }
}

impl<B: HttpBody<Error: Into<BoxError>>> Outgoing<B> {
    pub(super) fn new(body: B, owed: Option<DeclaredLength>, request: InFlight) -> Self {
        Self { source: Source::Handler { body }, owed, request }
    }

    pub(super) fn message(message: String, request: InFlight) -> Self {
        Self { source: Source::Server { message: message.into() }, owed: None, request }
    }

    /// Leaves only the length of the body, for `HEAD`. hyper does that itself on HTTP/1.1 alone.
    pub(super) fn withhold(response: &mut Response<Self>) {
        if let Some(length @ 1..) = response.body().size_hint().exact() {
            response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
        }
        response.body_mut().source = Source::Server { message: Bytes::new() };
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.request.0
    }

    pub(super) fn has_length(&self) -> bool {
        self.owed.is_some() || self.size_hint().exact().is_some()
    }
}

impl<B: HttpBody<Error: Into<BoxError>>> HttpBody for Outgoing<B> {
    type Data = Chunk;
    type Error = BoxError;

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Chunk>, BoxError>>> {
        let this = self.project();
        let connection = &this.request.0;
        let chunk = |bytes| Chunk { bytes, unsent: Unsent::new(connection) };
        let fail = |error: BoxError| {
            connection.server.blame(&*error);
            error
        };
        let frame = match this.source.project() {
            Pinned::Handler { body } => ready!(body.poll_frame(cx)).transpose().map_err(|error| fail(error.into()))?,
            Pinned::Server { message } => {
                return Poll::Ready((!message.is_empty()).then(|| Ok(Frame::data(chunk(std::mem::take(message))))));
            }
        };
        if let Some(owed) = this.owed {
            let length = frame.as_ref().and_then(Frame::data_ref).map(Buf::remaining);
            owed.count(length).map_err(|error| fail(error.into()))?;
        }
        // This copies nothing if the data is `Bytes` already.
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(|mut data| chunk(data.copy_to_bytes(data.remaining()))))))
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Handler { body } => body.is_end_stream(),
            Source::Server { message } => message.is_empty(),
        }
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Handler { body } => body.size_hint(),
            Source::Server { message } => SizeHint::with_exact(message.len() as u64),
        }
    }
}

pub(super) struct Chunk {
    bytes: Bytes,
    unsent: Unsent,
}

impl Buf for Chunk {
    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        if count > 0 {
            self.unsent.note_progress();
        }
    }
}
