//! The body of a response, as hyper gets it. Its chunks tell when the client takes them, which the
//! socket cannot: HTTP/2 holds data back for a closed window, and goes on writing other frames.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use hyper::header::CONTENT_LENGTH;

use super::connection::{InFlight, Unsent};
use crate::http::body::ClientFault;
use crate::http::{BoxError, Response};

pin_project_lite::pin_project! {
    pub(super) struct Outgoing<B> {
        #[pin]
        body: Option<B>,
        // What the server says where there is no body.
        message: Bytes,
        request: InFlight,
    }
}

impl<B: HttpBody<Error: Into<BoxError>>> Outgoing<B> {
    pub(super) fn new(body: B, request: InFlight) -> Self {
        Self { body: Some(body), message: Bytes::new(), request }
    }

    pub(super) fn message(message: String, request: InFlight) -> Self {
        Self { body: None, message: message.into(), request }
    }

    /// Leaves only the length of the body, for `HEAD`. hyper does that itself on HTTP/1.1 alone.
    pub(super) fn withhold(response: &mut Response<Self>) {
        if let Some(length @ 1..) = response.body().size_hint().exact() {
            response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
        }
        let this = response.body_mut();
        (this.body, this.message) = (None, Bytes::new());
    }
}

impl<B: HttpBody<Error: Into<BoxError>>> HttpBody for Outgoing<B> {
    type Data = Chunk;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Chunk>, BoxError>>> {
        let this = self.project();
        let connection = &this.request.0;
        let chunk = |bytes| Chunk { bytes, unsent: Unsent::new(connection) };
        let Some(body) = this.body.as_pin_mut() else {
            return Poll::Ready(
                (!this.message.is_empty()).then(|| Ok(Frame::data(chunk(std::mem::take(this.message))))),
            );
        };
        Poll::Ready(ready!(body.poll_frame(cx)).map(|frame| match frame {
            // This copies nothing if the data is `Bytes` already.
            Ok(frame) => Ok(frame.map_data(|mut data| chunk(data.copy_to_bytes(data.remaining())))),
            Err(error) => {
                let error = error.into();
                if ClientFault::behind(&*error).is_none() {
                    (connection.server.settings.on_error)(&*error);
                }
                Err(error)
            }
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().map_or(self.message.is_empty(), B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or_else(|| SizeHint::with_exact(self.message.len() as u64), B::size_hint)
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
