//! Puts the path in an error that is about a path.

use std::io::ErrorKind;
use std::path::Path;
use std::{fmt, io};

#[derive(Debug)]
struct PathError {
    /// What could not be done, and to which path.
    failed: String,
    source: io::Error,
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.failed, self.source)
    }
}

impl std::error::Error for PathError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source)
    }
}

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
    io::Error::new(kind, PathError { failed, source: error })
}
