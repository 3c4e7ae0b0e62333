//! `Expect: 100-continue`. hyper sends the `100` at the first read of the body, but only until the response has begun.
//! A handler that answers first and reads later, as an echo does, would wait for a client that waits for it.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker, ready};

use hyper::body::{Body as HttpBody, Frame, SizeHint};
use hyper::header::{EXPECT, HeaderValue};

use crate::http::{Body, Bytes, Request, Version};
use crate::util::sync::Lock;

/// Runs `handle`. If the body still has a reader when the response is ready, the client is first told to send it.
#[inline(always)]
pub(super) fn honour<F: Future>(mut request: Request, handle: impl FnOnce(Request) -> F) -> Continuing<F> {
    let expects = !request.body().is_end_stream()
        && request.version() == Version::HTTP_11
        && request.headers().get_all(EXPECT).iter().next_back().is_some_and(is_continue);
    let expectation = expects.then(|| Box::new(Expectation { body: share(request.body_mut()), response: None }));
    Continuing { handling: handle(request), expectation }
}

/// As hyper decides it, of the last such header. For any other value it reads ahead.
fn is_continue(value: &HeaderValue) -> bool {
    value.as_bytes().eq_ignore_ascii_case(b"100-continue")
}

#[cold]
fn share(body: &mut Body) -> Weak<Mutex<ExpectedBody>> {
    let shared = Arc::new(Mutex::new(ExpectedBody { body: std::mem::take(body), was_polled: false }));
    let weak = Arc::downgrade(&shared);
    *body = Body::from_client(Reader(shared));
    weak
}

pin_project_lite::pin_project! {
    pub(super) struct Continuing<F: Future> {
        #[pin]
        handling: F,
        expectation: Option<Box<Expectation<F::Output>>>,
    }
}

struct Expectation<T> {
    body: Weak<Mutex<ExpectedBody>>,
    /// Held back for one poll of the connection, in which hyper sends the `100`.
    response: Option<T>,
}

impl<F: Future> Future for Continuing<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(expectation) = this.expectation else { return this.handling.poll(cx) };
        if let Some(response) = expectation.response.take() {
            return Poll::Ready(response);
        }
        let response = ready!(this.handling.poll(cx));
        let Some(body) = expectation.body.upgrade() else { return Poll::Ready(response) };
        body.locked().ask();
        expectation.response = Some(response);
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

struct ExpectedBody {
    body: Body,
    was_polled: bool,
}

impl ExpectedBody {
    /// Makes the first read, unless the reader has: this one would displace its waker.
    fn ask(&mut self) {
        if !self.was_polled {
            // This loses nothing: hyper has no data before it is asked, and an error is repeated.
            let _ = Pin::new(&mut self.body).poll_frame(&mut Context::from_waker(Waker::noop()));
        }
    }
}

struct Reader(Arc<Mutex<ExpectedBody>>);

impl HttpBody for Reader {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut shared = self.0.locked();
        shared.was_polled = true;
        Pin::new(&mut shared.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.locked().body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.locked().body.size_hint()
    }
}
