//! Puts the path in an error that is about a path.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::util::error::with_context;

/// Says that `action` failed on `path`. An `io::Error` has either a message or the OS's code, so
/// errors that are not about the path, such as `EMFILE` or `EIO`, stay as they are.
pub(super) fn naming(error: io::Error, action: &str, from: Option<&Path>, path: &Path) -> io::Error {
    use ErrorKind::{
        AlreadyExists, DirectoryNotEmpty, InvalidData, InvalidFilename, InvalidInput, IsADirectory, NotADirectory,
        NotFound, PermissionDenied,
    };
    let kind = error.kind();
    let about_a_name = matches!(kind, NotFound | AlreadyExists | PermissionDenied | InvalidFilename | InvalidInput);
    if !about_a_name && !matches!(kind, IsADirectory | NotADirectory | DirectoryNotEmpty | InvalidData) {
        return error;
    }
    let failed = match from {
        None => format!("cannot {action} {path:?}"),
        Some(from) if kind != NotFound => format!("cannot {action} {from:?} to {path:?}"),
        Some(from) => {
            let missing = if from.exists() { "the target's directory" } else { "the source" };
            format!("cannot {action} {from:?} to {path:?}, since {missing} is missing")
        }
    };
    with_context(failed, error)
}
