//! Makes the head of a request mean the same to a handler on every version of HTTP.

use hyper::header::{CONNECTION, COOKIE, Entry, HOST, HeaderValue};

use crate::http::{HeaderMap, Request, Version, detach};

/// An error is the text of the `400` that the request gets.
#[inline]
pub(super) fn normalize<B>(request: &mut Request<B>) -> Result<(), &'static str> {
    detach::uri(request.uri_mut());
    let headers = request.headers_mut();
    detach::headers(headers);
    if headers.len() > headers.keys_len() {
        if headers.get_all(HOST).iter().nth(1).is_some() {
            return Err("the request has more than one Host header\n");
        }
        join_cookies(headers);
    }
    if request.version() == Version::HTTP_2
        && let Some(authority) = request.uri().authority()
        && let Some(Ok(host)) = authority.as_str().rsplit('@').next().map(HeaderValue::from_str)
    {
        return request
            .headers_mut()
            .try_insert(HOST, host)
            .map(drop)
            .map_err(|_| "the request has too many headers\n");
    }
    let has_host = request.version() == Version::HTTP_10 || request.headers().contains_key(HOST);
    if has_host { Ok(()) } else { Err("the request has no Host header\n") }
}

/// Browsers send each cookie as a field of its own on HTTP/2, which compresses better.
fn join_cookies(headers: &mut HeaderMap) {
    if let Ok(Entry::Occupied(mut cookies)) = headers.try_entry(COOKIE)
        && cookies.iter().nth(1).is_some()
        && let Ok(mut joined) =
            HeaderValue::from_bytes(&cookies.iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b"; "[..]))
    {
        joined.set_sensitive(cookies.iter().any(HeaderValue::is_sensitive));
        cookies.insert(joined);
    }
}

/// Whether an HTTP/1 client has said that it sends no request after this one.
#[inline]
pub(super) fn is_last<B>(request: &Request<B>) -> bool {
    match request.headers().get(CONNECTION) {
        Some(value) => value.as_bytes().eq_ignore_ascii_case(b"close"),
        None => request.version() == Version::HTTP_10,
    }
}
