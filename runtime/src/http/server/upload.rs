//! The body of a request, as the handler gets it: a read fails if the client stalls.

use std::future::{Pending, pending};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};

use super::connection::Connection;
use super::transport::Transport;
use crate::Handle;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state;
use crate::http::body::{ClientFault, into_io_error};
use crate::http::{Body, Request, StatusCode, Version, detach};
use crate::task::CancellationToken;
use crate::time::{self, Timeout};

#[inline]
pub(super) fn wrap(request: Request<Incoming>, connection: &Connection) -> Request {
    let version = request.version();
    request.map(|body| if body.is_end_stream() { Body::empty() } else { new_body(body, version, connection) })
}

fn new_body(body: Incoming, version: Version, connection: &Connection) -> Body {
    let is_chunked = version == Version::HTTP_11 && body.size_hint().exact().is_none();
    connection.flags().reading_chunked.set(is_chunked);
    connection.flags().uploads.fetch_add(1, Ordering::Relaxed);
    let (transport, timeout) = (connection.transport.clone(), connection.server.settings.body_timeout);
    let owner = state::with("http::serve", |state| (state.id(), Handle::of(state)));
    Body::from_client(Upload {
        body,
        transport,
        is_open: true,
        is_chunked,
        timeout,
        owner,
        stall: None,
        remote_stall: None,
        failure: None,
    })
}

struct Upload {
    body: Incoming,
    transport: Arc<Transport>,
    /// Cleared at the end of the body.
    is_open: bool,
    is_chunked: bool,
    timeout: Duration,
    owner: (LoopId, Handle),
    /// Runs while the reader waits.
    stall: Option<Timeout<Pending<()>>>,
    /// The same for a reader on another thread, which may have no timers.
    remote_stall: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
    /// Repeated to every later read, since hyper would go on to report a clean end.
    failure: Option<(io::ErrorKind, String)>,
}

/// Sleeps on the timers of another thread's loop.
fn sleep_on(owner: &Handle, duration: Duration) -> impl Future<Output = ()> + Send + Sync + use<> {
    let over = CancellationToken::new();
    let (elapsed, guard) = (over.clone().cancelled_owned(), over.clone().drop_guard());
    // A loop that has ended has failed the body too.
    let _ = owner.post(move || {
        crate::spawn(async move {
            let _ = time::timeout(duration, over.cancelled()).await;
            over.cancel();
        });
    });
    async {
        let _guard = guard;
        elapsed.await;
    }
}

impl Upload {
    fn note_end(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.transport.flags.uploads.fetch_sub(1, Ordering::Relaxed);
        }
        if std::mem::take(&mut self.is_chunked) {
            self.transport.flags.reading_chunked.set(false);
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.note_end();
    }
}

impl HttpBody for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        if let Some((kind, message)) = &this.failure {
            return Poll::Ready(Some(Err(ClientFault::error(*kind, StatusCode::BAD_REQUEST, message.clone()))));
        }
        // hyper would not report the end of a body whose response was finished first.
        if this.body.is_end_stream() {
            return Poll::Ready(None);
        }
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(cx) {
            (this.stall, this.remote_stall) = (None, None);
            // An upload may go on after its response has ended.
            this.transport.flags.progressed.set(true);
            if this.body.is_end_stream() || !matches!(&frame, Some(Ok(frame)) if frame.is_data()) {
                this.note_end();
            }
            return Poll::Ready(frame).map_ok(|frame| frame.map_data(detach::chunk)).map_err(|error| {
                let message = format!("the request's body is cut short or malformed: {error}");
                let kind = into_io_error(error.into()).kind();
                this.failure = Some((kind, message.clone()));
                ClientFault::error(kind, StatusCode::BAD_REQUEST, message)
            });
        }
        // More input will come, and bytes left in the queue could use up the client's send buffer.
        this.transport.if_peeking(|stream| stream.dequeue(0));
        if state::with_current_if(this.owner.0, |_| ()).is_some() {
            let stall = this.stall.get_or_insert_with(|| time::timeout(this.timeout, pending()));
            let _ = ready!(Pin::new(stall).poll(cx));
        } else {
            let stall = this.remote_stall.get_or_insert_with(|| Box::pin(sleep_on(&this.owner.1, this.timeout)));
            ready!(stall.as_mut().poll(cx));
            this.remote_stall = None;
        }
        let message = format!("the request's body stalled for {:?}", this.timeout);
        Poll::Ready(Some(Err(ClientFault::error(io::ErrorKind::TimedOut, StatusCode::REQUEST_TIMEOUT, message))))
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
