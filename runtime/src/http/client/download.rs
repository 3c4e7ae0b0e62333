//! A response's body: it keeps its connection out of the pool, and gives up on a server that stalls.

use std::future::{Pending, pending};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};

use super::error::{RequestTarget, flatten, timed_out, with_context};
use super::pool::Lease;
use crate::http::Bytes;
use crate::time::{Timeout, timeout};

pub(super) struct DownloadBody {
    body: Incoming,
    /// Given back at the body's end, even if the user holds on to the response.
    lease: Option<Lease>,
    stall_timeout: Duration,
    /// Runs only while the reader waits, so a slow reader never times out. It is also what holds the loop alive.
    stall: Option<Timeout<Pending<()>>>,
    /// Repeated to every later read, since hyper would go on to report a clean end.
    failure: Option<io::Error>,
    target: RequestTarget,
}

impl DownloadBody {
    pub(super) fn new(body: Incoming, lease: Lease, stall_timeout: Duration, target: RequestTarget) -> Self {
        let lease = (!body.is_end_stream()).then_some(lease);
        Self { body, lease, stall_timeout, stall: None, failure: None, target }
    }

    fn poll_server(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Frame<Bytes>>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            return Poll::Ready(frame.transpose().map_err(|error| flatten(&error)));
        }
        let limit = self.stall_timeout;
        let _elapsed = ready!(Pin::new(self.stall.get_or_insert_with(|| timeout(limit, pending()))).poll(cx));
        self.lease.iter_mut().for_each(Lease::retire);
        Poll::Ready(Err(timed_out(format_args!("the body stalled for {limit:?}"))))
    }
}

impl HttpBody for DownloadBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        loop {
            if let Some(failure) = &self.failure {
                return Poll::Ready(Some(Err(with_context(&self.target, flatten(failure)))));
            }
            let result = ready!(self.poll_server(cx));
            self.stall = None;
            if !matches!(result, Ok(Some(_))) || self.body.is_end_stream() {
                self.lease = None;
            }
            match result {
                Ok(frame) => return Poll::Ready(frame.map(Ok)),
                Err(error) => self.failure = Some(error),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
