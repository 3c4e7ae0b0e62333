//! Puts the path in the error of a call on a path.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::util::error::with_context;

/// The kinds that a call on a path fails with, and that stable Rust can match on.
const NAMED: &[ErrorKind] = {
    use ErrorKind::*;
    &[
        AlreadyExists,
        CrossesDevices,
        DirectoryNotEmpty,
        ExecutableFileBusy,
        FileTooLarge,
        InvalidData,
        InvalidFilename,
        InvalidInput,
        IsADirectory,
        NotADirectory,
        NotFound,
        OutOfMemory,
        PermissionDenied,
        QuotaExceeded,
        ReadOnlyFilesystem,
        ResourceBusy,
        StaleNetworkFileHandle,
        StorageFull,
        TooManyLinks,
    ]
};

/// Says that `action` failed on `path`. An `io::Error` has either a message or the OS's code, so an
/// error that only its code can identify, such as `EMFILE` or `ELOOP`, stays as it is.
pub(super) fn naming(error: io::Error, action: &str, from: Option<&Path>, path: &Path) -> io::Error {
    let kind = error.kind();
    if !NAMED.contains(&kind) {
        return error;
    }
    let failed = match from {
        None => format!("cannot {action} {path:?}"),
        Some(from) if kind != ErrorKind::NotFound => format!("cannot {action} {from:?} to {path:?}"),
        Some(from) => {
            let missing = if from.exists() { "the target's directory" } else { "the source" };
            format!("cannot {action} {from:?} to {path:?}, since {missing} is missing")
        }
    };
    with_context(failed, error)
}
