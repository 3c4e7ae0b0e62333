//! What a request's conditions and range make of a file, in the order of RFC 9110, section 13.2.2.

use std::ops::{Bound, Range};

use headers::{HeaderMapExt, IfMatch, IfModifiedSince, IfNoneMatch, IfUnmodifiedSince};
use hyper::Method;
use hyper::header::{ETAG, IF_MATCH, IF_NONE_MATCH, IF_RANGE, LAST_MODIFIED};
use hyper::http::request::Parts;

use super::snapshot::Snapshot;

pub(super) enum Selection {
    Whole,
    Part(Range<u64>),
    NotModified,
    PreconditionFailed,
    Unsatisfiable,
}

pub(super) fn select(request: &Parts, file: &Snapshot) -> Selection {
    let headers = &request.headers;
    let is_as_expected = if headers.contains_key(IF_MATCH) {
        headers.typed_get::<IfMatch>().is_some_and(|tags| tags.precondition_passes(&file.etag))
    } else {
        headers.typed_get::<IfUnmodifiedSince>().is_none_or(|date| date.precondition_passes(file.last_modified))
    };
    let is_new = if headers.contains_key(IF_NONE_MATCH) {
        headers.typed_get::<IfNoneMatch>().is_none_or(|tags| tags.precondition_passes(&file.etag))
    } else {
        headers.typed_get::<IfModifiedSince>().is_none_or(|date| date.is_modified(file.last_modified))
    };
    match (is_as_expected, is_new) {
        (false, _) => Selection::PreconditionFailed,
        (true, false) => Selection::NotModified,
        (true, true) => select_range(request, file).unwrap_or(Selection::Whole),
    }
}

/// `None` where the range is to be ignored: it is malformed, is one of several, or is of another version.
fn select_range(request: &Parts, file: &Snapshot) -> Option<Selection> {
    let ranges = request.headers.typed_get::<headers::Range>().filter(|_| request.method == Method::GET)?;
    // Only an exact match will do: an older file may have taken the place of the one that the client has.
    let validators = [ETAG, LAST_MODIFIED].map(|name| file.headers.get(name));
    if request.headers.get(IF_RANGE).is_some_and(|known| !validators.contains(&Some(known))) {
        return None;
    }
    if ranges.satisfiable_ranges(u64::MAX).count() != 1 {
        return None;
    }
    // The crate drops a suffix that is longer than the file, which asks for all of it.
    let size = file.version.size;
    let part = match ranges.satisfiable_ranges(size).next().unwrap_or((Bound::Included(0), Bound::Unbounded)) {
        (Bound::Included(first), Bound::Included(last)) if first <= last => first..size.min(last.saturating_add(1)),
        (Bound::Included(first), Bound::Unbounded) => first..size,
        _ => return None,
    };
    Some(if part.is_empty() { Selection::Unsatisfiable } else { Selection::Part(part) })
}
