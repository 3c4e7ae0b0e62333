//! `/files/{name}`: streams a regular file that is directly inside one directory.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use phaseloop::fs::{File, ReadStream};

pub(crate) async fn send(State(directory): State<Option<PathBuf>>, uri: Uri) -> Response {
    let Some(directory) = directory else {
        return (StatusCode::NOT_FOUND, "this server was started without --dir\n").into_response();
    };
    // axum's `Path` would refuse a name that is not UTF-8.
    let name: Vec<u8> = percent_encoding::percent_decode_str(&uri.path()["/files/".len()..]).collect();
    if name.contains(&b'/') || name.contains(&0) || name == b".." {
        return refuse(&ErrorKind::NotFound.into());
    }
    let name = PathBuf::from(OsString::from_vec(name));
    let kind = mime_guess::from_path(&name).first_or_octet_stream().to_string();
    match phaseloop::spawn_blocking(move || open(&directory, &name))
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
    {
        Ok((file, length)) => {
            let headers =
                [(CONTENT_TYPE, &*kind), (CONTENT_LENGTH, &length.to_string()), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
            (headers, Body::from_stream(ReadStream::from(File::from_std(file)).range(..length))).into_response()
        }
        Err(error) => refuse(&error),
    }
}

/// A link counts if it leads to a file of the same directory. The open follows no link, and the last
/// check is on what it gave, so swapping the file meanwhile gains nothing. `O_NONBLOCK` keeps a FIFO
/// from waiting for a writer.
fn open(directory: &Path, name: &Path) -> io::Result<(std::fs::File, u64)> {
    let mut path = directory.join(name);
    if path.is_symlink() {
        let home = directory.canonicalize()?;
        path = path.canonicalize().ok().filter(|target| target.parent() == Some(&home)).ok_or(ErrorKind::NotFound)?;
    }
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata.len())) } else { Err(ErrorKind::NotFound.into()) }
}

fn refuse(error: &io::Error) -> Response {
    let is_link_or_socket = matches!(error.raw_os_error(), Some(libc::ELOOP | libc::ENXIO));
    if is_link_or_socket || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) {
        return (StatusCode::NOT_FOUND, "no such file\n").into_response();
    }
    let is_forbidden = error.kind() == ErrorKind::PermissionDenied;
    let status = if is_forbidden { StatusCode::FORBIDDEN } else { StatusCode::INTERNAL_SERVER_ERROR };
    (status, format!("cannot read the file: {error}\n")).into_response()
}
