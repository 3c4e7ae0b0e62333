//! One request and its response's head: the timeouts, and when to try again.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::download::DownloadBody;
use super::error::{causes, flatten, timed_out};
use super::message::PendingRequest;
use super::pool::{ConnectionPool, Reuse};
use super::upload::{UploadBody, UploadProgress};
use crate::http::{Body, Response};
use crate::time::timeout;

/// More than one retry is needed only if HTTP/2 connections are wound down one after another.
const MAX_RETRIES: usize = 4;

pub(super) async fn send(pool: &Arc<ConnectionPool>, message: &mut PendingRequest) -> io::Result<Response<Body>> {
    let settings = &pool.settings;
    let (mut reuse, mut retries) = (Reuse::Any, 0);
    loop {
        let body = message.body_to_send()?;
        let length = message.declared_length(&body)?;
        let mut lease = timeout(settings.connect_timeout, pool.lease(&message.target.url, reuse))
            .await
            .map_err(|_| timed_out(format_args!("no connection after {:?}", settings.connect_timeout)))??;
        let head = message.head_for(&body, lease.connection().is_http2())?;
        let (upload, progress) = UploadBody::new(body, length);

        let answer = lease.connection().send(head.map(|()| upload));
        let answer = with_response_timeout(answer, &progress, settings.response_timeout).await;
        let mut failure = match answer.inspect_err(|_| lease.retire())? {
            Ok(response) => {
                let download = |body| DownloadBody::new(body, lease, settings.stall_timeout, message.target.clone());
                return Ok(response.map(download).map(Body::wrap));
            }
            Err(failure) => failure,
        };
        if let Some(error) = progress.take_error() {
            return Err(error);
        }

        let error = flatten(failure.error());
        let http2 = causes(failure.error()).find_map(|cause| cause.downcast_ref::<h2::Error>());
        if !http2.is_some_and(h2::Error::is_reset) {
            lease.retire();
        }
        let is_safe = if http2.is_some_and(was_refused) {
            true
        } else if let Some(unsent) = failure.take_message() {
            message.body.get_or_insert(unsent.into_body().into_inner());
            lease.was_reused()
        } else {
            lease.was_reused() && is_disconnect(&error) && message.target.method.is_idempotent()
        };
        if !is_safe || message.body.is_none() || retries == MAX_RETRIES {
            return Err(error);
        }
        // What ended this connection has probably ended the idle ones too.
        (reuse, retries) = (Reuse::Http2Only, retries + 1);
    }
}

/// Waits for `answer` until the server has been silent for `limit`.
async fn with_response_timeout<T>(
    answer: impl Future<Output = T>,
    progress: &UploadProgress,
    limit: Duration,
) -> io::Result<T> {
    let mut answer = pin!(answer);
    let mut left = limit;
    loop {
        if let Ok(answer) = timeout(left, &mut answer).await {
            return Ok(answer);
        }
        left = limit.saturating_sub(progress.time_waiting_for_server());
        if left.is_zero() {
            return Err(timed_out(format_args!("no response after {limit:?}")));
        }
    }
}

/// Whether the server has promised that it did not act on the request (RFC 9113, section 8.7).
fn was_refused(error: &h2::Error) -> bool {
    let reason = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(reason)
}

fn is_disconnect(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}
