//! What a request's path has lost where axum's `nest_service` has taken a prefix off it.

use axum::extract::{NestedPath, OriginalUri};
use hyper::Uri;
use hyper::http::request::Parts;

/// The URI as the client sent it, and the prefix's pattern.
fn original(request: &Parts) -> Option<(&Uri, &str)> {
    Some((&request.extensions.get::<OriginalUri>()?.0, request.extensions.get::<NestedPath>()?.as_str()))
}

/// axum hands `/prefix//name` on as `/name`, which would get past a guard on `/prefix/name`.
pub(super) fn hides_empty_segment(request: &Parts) -> bool {
    original(request).is_some_and(|(uri, _)| uri.path().contains("//") && uri.path().ends_with(request.uri.path()))
}

/// The client's URI if it is `/prefix`, which axum hands on as `/` although it has no last slash.
pub(super) fn bare_prefix(request: &Parts) -> Option<&Uri> {
    let (uri, prefix) = original(request).filter(|_| request.uri.path() == "/")?;
    let depth = |path: &str| path.matches('/').count();
    (!uri.path().ends_with('/') && depth(uri.path()) == depth(prefix)).then_some(uri)
}
