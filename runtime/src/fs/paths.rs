//! Calls on a file by its name. The module's page has an example.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::lane::{on_path, opening};
use crate::event_loop::pool::JobKind::{FileRead, FileWrite};

/// The size, type, permissions and times of what `path` leads to, through symbolic links.
#[track_caller]
pub fn metadata(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Metadata>> + Send {
    on_path(FileRead, path, fs::metadata)
}

/// [`metadata`], but of a symbolic link itself.
#[track_caller]
pub fn symlink_metadata(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Metadata>> + Send {
    on_path(FileRead, path, fs::symlink_metadata)
}

/// Whether `path` leads to anything. It is an error if the OS will not say.
#[track_caller]
pub fn try_exists(path: impl AsRef<Path>) -> impl Future<Output = io::Result<bool>> + Send {
    on_path(FileRead, path, fs::exists)
}

/// The absolute form of `path`, with every symbolic link followed.
#[track_caller]
pub fn canonicalize(path: impl AsRef<Path>) -> impl Future<Output = io::Result<PathBuf>> + Send {
    on_path(FileRead, path, fs::canonicalize)
}

/// Where the symbolic link at `path` points.
#[track_caller]
pub fn read_link(path: impl AsRef<Path>) -> impl Future<Output = io::Result<PathBuf>> + Send {
    on_path(FileRead, path, fs::read_link)
}

/// Changes the permissions of what `path` leads to.
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> + Send {
    on_path(FileWrite, path, |path| fs::set_permissions(path, permissions))
}

/// Changes the owner, the group or both of what `path` leads to.
#[track_caller]
pub fn chown(
    path: impl AsRef<Path>,
    uid: Option<u32>,
    gid: Option<u32>,
) -> impl Future<Output = io::Result<()>> + Send {
    on_path(FileWrite, path, move |path| std::os::unix::fs::chown(path, uid, gid))
}

/// Removes a file or a symbolic link.
#[track_caller]
pub fn remove_file(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> + Send {
    on_path(FileWrite, path, fs::remove_file)
}

/// Moves a file or a directory within one file system. A file at `to` is replaced in one step.
#[track_caller]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> + Send {
    let from = from.as_ref().to_owned();
    on_path(FileWrite, to, |to| fs::rename(from, to))
}

/// Gives the file at `original` the second name `link`.
#[track_caller]
pub fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> + Send {
    let original = original.as_ref().to_owned();
    on_path(FileWrite, link, |link| fs::hard_link(original, link))
}

/// Makes `link` a symbolic link that points to `original`.
#[track_caller]
pub fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> + Send {
    let original = original.as_ref().to_owned();
    on_path(FileWrite, link, |link| std::os::unix::fs::symlink(original, link))
}

/// Copies the content and permissions of the file `from` over `to`, and gives the number of bytes.
///
/// # Errors
///
/// `InvalidInput` if `from` is not a regular file, or if both paths lead to one file, which
/// [`std::fs::copy`] would empty.
#[track_caller]
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> impl Future<Output = io::Result<u64>> + Send {
    let from = from.as_ref().to_owned();
    opening(FileWrite, Location::caller(), to.as_ref().to_owned(), move |to| {
        let source = from.metadata()?;
        let refusal = if !source.is_file() {
            "the source of a copy must be a regular file"
        } else if to.metadata().is_ok_and(|target| (target.dev(), target.ino()) == (source.dev(), source.ino())) {
            "the source and the target of a copy are the same file"
        } else {
            return fs::copy(from, to);
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, refusal))
    })
}
