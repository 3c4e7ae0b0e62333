//! The way from a request to its response.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use headers::{ContentRange, HeaderMapExt};
use hyper::header::{
    ACCEPT_ENCODING, ALLOW, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, HeaderValue,
    LAST_MODIFIED, LOCATION, VARY,
};
use hyper::http::request::Parts;

use super::conditions::{self, Selection};
use super::content::FileBody;
use super::directory::{Directory, Found};
use super::encoding::{self, Encoding};
use super::names;
#[cfg(feature = "axum")]
use super::nesting;
use super::snapshot::Snapshot;
use crate::http::{Body, Method, Response, StatusCode, Uri};
use crate::sys::log;

/// The largest file that is kept in memory.
const LARGEST_CACHED: u64 = 4 * 1024 * 1024;

pub(super) async fn respond(directory: Arc<Directory>, request: Parts) -> Response {
    if request.method != Method::GET && request.method != Method::HEAD {
        let mut response = without_file(StatusCode::METHOD_NOT_ALLOWED);
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let Some(path) = names::requested(request.uri.path(), directory.index.as_deref(), directory.dotfiles) else {
        return without_file(StatusCode::NOT_FOUND);
    };
    #[cfg(feature = "axum")]
    if nesting::hides_empty_segment(&request) {
        return without_file(StatusCode::NOT_FOUND);
    } else if let Some(uri) = nesting::bare_prefix(&request) {
        let redirected = Box::pin(redirect(&directory, uri, Path::new(""))).await;
        return redirected.unwrap_or_else(|error| without_file(status_for(&error, &directory, &path)));
    }
    match send(&directory, &request, &path).await {
        Err(error) if error.kind() == ErrorKind::IsADirectory => {
            Box::pin(redirect(&directory, &request.uri, &path)).await
        }
        sent => sent,
    }
    .unwrap_or_else(|error| without_file(status_for(&error, &directory, &path)))
}

async fn send(directory: &Arc<Directory>, request: &Parts, path: &Path) -> io::Result<Response> {
    let mut found = directory.find(path).await?;
    let mut encoded = None;
    if let Some((sibling, encoding)) = find_sibling(directory, request, &found.snapshot).await {
        encoded = Some((encoding, found.snapshot.headers[CONTENT_TYPE].clone()));
        found = sibling;
    }
    let mut selection = conditions::select(request, &found.snapshot);
    let has_body = request.method == Method::GET && matches!(selection, Selection::Whole | Selection::Part(_));
    if has_body && found.file.is_none() && found.snapshot.content.get().is_none() {
        found = Box::pin(reopen(directory, &found.snapshot, matches!(selection, Selection::Whole))).await?;
        selection = conditions::select(request, &found.snapshot);
    }
    let mut response = build(request, found, selection);
    if let Some((encoding, content_type)) = encoded.filter(|_| response.status().is_success()) {
        response.headers_mut().insert(CONTENT_TYPE, content_type);
        response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(encoding.name));
    }
    Ok(response)
}

/// A sibling that cannot be used, for whatever reason, only means that the file is sent as it is.
async fn find_sibling(directory: &Arc<Directory>, request: &Parts, file: &Snapshot) -> Option<(Found, Encoding)> {
    if !directory.precompressed || !request.headers.contains_key(ACCEPT_ENCODING) {
        return None;
    }
    let missing = file.missing_siblings.load(Ordering::Relaxed);
    for encoding in encoding::accepted(&request.headers).filter(|it| missing & it.bit == 0) {
        let mut path = file.path.clone();
        path.as_mut_os_string().push(encoding.suffix);
        match directory.find(&path).await {
            Ok(sibling) if sibling.snapshot.is_older_than(file) => {}
            Ok(sibling) => return Some((sibling, encoding)),
            Err(_) => _ = file.missing_siblings.fetch_or(encoding.bit, Ordering::Relaxed),
        }
    }
    None
}

/// Opens a file whose cached snapshot has no content. It has been asked for twice within a second,
/// so one request that wants all of it loads it for the others.
async fn reopen(directory: &Arc<Directory>, known: &Snapshot, wants_all: bool) -> io::Result<Found> {
    let found = directory.open(&known.path).await?;
    let size = found.snapshot.version.size;
    if let Some(file) = &found.file
        && wants_all
        && size <= LARGEST_CACHED
        && std::ptr::eq(known, &*found.snapshot)
        && !known.is_loading.swap(true, Ordering::Relaxed)
        && let Some(reservation) = directory.cache.reserve(size as usize)
        && let Ok(content) = file.clone().read_on_pool(0..size).await
    {
        let _ = known.content.set(reservation.hold(content));
    }
    Ok(found)
}

fn build(request: &Parts, Found { snapshot, file }: Found, selection: Selection) -> Response {
    let size = snapshot.version.size;
    let with_body = |range: Range<u64>| {
        let mut response = Response::new(match (snapshot.content.get(), file) {
            _ if request.method == Method::HEAD => Body::empty(),
            (Some(content), _) => content.slice(range.start as usize..range.end as usize).into(),
            (None, Some(file)) => Body::wrap(FileBody::new(file, range)),
            (None, None) => unreachable!("a file without content has been opened"),
        });
        *response.headers_mut() = snapshot.headers.clone();
        response
    };
    match selection {
        Selection::Whole => with_body(0..size),
        Selection::Part(range) => {
            let mut response = with_body(range.clone());
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
            response.headers_mut().insert(CONTENT_LENGTH, (range.end - range.start).into());
            response
                .headers_mut()
                .typed_insert(ContentRange::bytes(range, size).expect("the range is within the file"));
            response
        }
        Selection::NotModified => {
            let mut response = Response::new(Body::empty());
            *response.status_mut() = StatusCode::NOT_MODIFIED;
            let kept = |name| snapshot.headers.get(&name).map(|value| (name, value.clone()));
            response.headers_mut().extend([ETAG, LAST_MODIFIED, VARY, CACHE_CONTROL].into_iter().filter_map(kept));
            response
        }
        Selection::PreconditionFailed => without_file(StatusCode::PRECONDITION_FAILED),
        Selection::Unsatisfiable => {
            let mut response = without_file(StatusCode::RANGE_NOT_SATISFIABLE);
            response.headers_mut().typed_insert(ContentRange::unsatisfied_bytes(size));
            response
        }
    }
}

/// Adds the slash that the links in a directory's index rely on. The location is relative, so it holds
/// under any prefix that a router has taken off, and cannot name another host.
async fn redirect(directory: &Arc<Directory>, uri: &Uri, path: &Path) -> io::Result<Response> {
    let name = uri.path().rsplit('/').next().filter(|name| !name.is_empty());
    let (name, index) = name.zip(directory.index.as_ref()).ok_or(ErrorKind::NotFound)?;
    directory.find(&path.join(index)).await?;
    let location = uri.query().map_or_else(|| format!("./{name}/"), |query| format!("./{name}/?{query}"));
    let mut response = without_file(StatusCode::MOVED_PERMANENTLY);
    response.headers_mut().insert(LOCATION, location.try_into().map_err(|_| ErrorKind::NotFound)?);
    Ok(response)
}

fn status_for(error: &io::Error, directory: &Directory, path: &Path) -> StatusCode {
    use ErrorKind::{InvalidFilename, IsADirectory, NotADirectory, NotFound, PermissionDenied};
    match (error.kind(), error.raw_os_error()) {
        (NotFound | NotADirectory | IsADirectory | InvalidFilename, _) | (_, Some(libc::ELOOP | libc::EILSEQ)) => {
            StatusCode::NOT_FOUND
        }
        (PermissionDenied, _) => StatusCode::FORBIDDEN,
        (_, code) => {
            log::print(format_args!("cannot serve {:?}: {error}", directory.path.join(path)));
            let may_pass = matches!(code, Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN));
            if may_pass { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR }
        }
    }
}

/// A response whose text is its status.
fn without_file(status: StatusCode) -> Response {
    let mut response = Response::new(Body::from(format!("{status}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
