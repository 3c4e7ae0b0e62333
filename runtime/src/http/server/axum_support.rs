//! What `axum::serve` does for a `Router`, done here.

use std::any::Any;

use axum::Router;
use axum::extract::ConnectInfo;

use super::peer_addr;
use crate::http::Request;

/// A `Router` that has never been given its state builds a route again for each request.
pub(super) fn finish_router(handler: &mut dyn Any) {
    if let Some(router) = handler.downcast_mut::<Router>() {
        *router = std::mem::take(router).with_state(());
    }
}

#[inline]
pub(super) fn with_connect_info(mut request: Request) -> Request {
    if let Some(peer) = peer_addr() {
        request.extensions_mut().insert(ConnectInfo(peer));
    }
    request
}
