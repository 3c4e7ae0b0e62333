//! A request's body as the connection reads it, and its progress for the response timeout.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::error::{flatten, with_context};
use crate::http::length::DeclaredLength;
use crate::http::{Body, Bytes};
use crate::time;
use crate::util::sync::Lock;

/// A larger chunk goes out in pieces, so that a slow upload is seen to move.
const MAX_FRAME: usize = 64 * 1024;

#[derive(Debug)]
pub(super) struct UploadBody {
    body: Body,
    /// What is left of the latest chunk.
    rest: Bytes,
    length: Option<DeclaredLength>,
    progress: UploadProgress,
}

#[derive(Clone, Debug)]
pub(super) struct UploadProgress(Arc<Mutex<UploadState>>);

#[derive(Debug)]
struct UploadState {
    /// `None` while the connection waits for the body's stream, which is not the server's delay.
    last_taken: Option<Instant>,
    /// Kept here because HTTP/2 would only say that the stream was reset.
    error: Option<io::Error>,
}

impl UploadProgress {
    fn state(&self) -> MutexGuard<'_, UploadState> {
        self.0.locked()
    }

    pub(super) fn time_waiting_for_server(&self) -> Duration {
        self.state().last_taken.map_or(Duration::ZERO, |taken| time::now().saturating_duration_since(taken))
    }

    pub(super) fn take_error(&self) -> Option<io::Error> {
        self.state().error.take()
    }
}

impl UploadBody {
    pub(super) fn new(body: Body, length: Option<DeclaredLength>) -> (Self, UploadProgress) {
        let progress = UploadProgress(Arc::new(Mutex::new(UploadState { last_taken: Some(time::now()), error: None })));
        (Self { body, rest: Bytes::new(), length, progress: progress.clone() }, progress)
    }

    /// The body of a request that never went out.
    pub(super) fn into_inner(self) -> Body {
        self.body
    }

    fn poll_next_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.rest.is_empty() {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)?);
            if let Some(length) = &mut self.length {
                length.count(frame.as_ref().and_then(Frame::data_ref).map(Bytes::len))?;
            }
            self.rest = match frame.map(Frame::into_data) {
                Some(Ok(chunk)) => chunk,
                Some(Err(trailers)) => return Poll::Ready(Some(Ok(trailers))),
                None => return Poll::Ready(None),
            };
        }
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(self.rest.len().min(MAX_FRAME))))))
    }
}

impl HttpBody for UploadBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let piece = self.poll_next_frame(cx);
        let error = match &piece {
            Poll::Ready(Some(Err(error))) => Some(with_context("cannot send the body", flatten(error))),
            _ => None,
        };
        *self.progress.state() = UploadState { last_taken: piece.is_ready().then(time::now), error };
        piece
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let length = self.body.size_hint().exact();
        length.map_or_else(SizeHint::new, |length| SizeHint::with_exact(length + self.rest.len() as u64))
    }
}
