//! The body of a request, as the handler gets it: a read fails if the client stalls.

use std::future::{Pending, pending};
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};

use super::activity::Activity;
use super::connection::Connection;
use crate::Handle;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state;
use crate::http::body::{ClientFault, into_io_error};
use crate::http::{Body, StatusCode};
use crate::task::CancellationToken;
use crate::time::{self, Timeout};

#[inline]
pub(super) fn body(body: Incoming, connection: &Connection) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let (activity, timeout) = (connection.activity.clone(), connection.server.settings.body_timeout);
    let owner = state::with("http::serve", |state| (state.id(), Handle::of(state)));
    Body::from_client(Upload { body, activity, timeout, owner, stall: None, far_stall: None })
}

struct Upload {
    body: Incoming,
    activity: Arc<Activity>,
    timeout: Duration,
    owner: (LoopId, Handle),
    /// Runs while the reader waits.
    stall: Option<Timeout<Pending<()>>>,
    /// The same for a reader on another thread, which may have no timers.
    far_stall: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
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

impl HttpBody for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        // hyper would not report the end of a body whose response was finished first.
        if this.body.is_end_stream() {
            return Poll::Ready(None);
        }
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(cx) {
            (this.stall, this.far_stall) = (None, None);
            // An upload may go on after its response has ended.
            this.activity.progressed.set(true);
            return Poll::Ready(frame).map_err(|error| {
                let message = format!("the request's body is cut short or malformed: {error}");
                ClientFault::error(into_io_error(error.into()).kind(), StatusCode::BAD_REQUEST, message)
            });
        }
        if state::with_current_if(this.owner.0, |_| ()).is_some() {
            let stall = this.stall.get_or_insert_with(|| time::timeout(this.timeout, pending()));
            let _ = ready!(Pin::new(stall).poll(cx));
        } else {
            let stall = this.far_stall.get_or_insert_with(|| Box::pin(sleep_on(&this.owner.1, this.timeout)));
            ready!(stall.as_mut().poll(cx));
            this.far_stall = None;
        }
        let message = format!("the request's body stalled for {:?}", this.timeout);
        Poll::Ready(Some(Err(ClientFault::error(io::ErrorKind::TimedOut, StatusCode::REQUEST_TIMEOUT, message))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
