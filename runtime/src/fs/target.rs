//! What a call touches, and whether two calls touch the same thing.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What a call does to one path.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Access {
    Read,
    Change,
    /// A change that reaches whatever is under the path, as a rename does.
    ChangeTree,
}

/// A device and an inode: the same for every name of a file.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct FileId(u64, u64);

impl FileId {
    pub(super) fn new(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    pub(super) fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::new)
    }
}

pub(super) type Paths = Arc<[(PathBuf, Access)]>;

#[derive(Debug)]
pub(super) enum Target {
    Paths(Paths),
    /// An open file that is changed.
    File(FileId),
    /// A pipe or a device. Its calls may never end, so no call on another handle waits for them.
    Unordered,
}

impl Target {
    pub(super) fn is_paths(&self) -> bool {
        matches!(self, Self::Paths(_))
    }

    pub(super) fn is_changed(&self) -> bool {
        matches!(self, Self::File(_)) || self.paths().iter().any(|(_, access)| *access != Access::Read)
    }

    /// Whether a call on this must wait for an earlier change. It may block.
    ///
    /// Finding that two different names lead to one file costs system calls. Those are spent only on
    /// a cancelled change, because a caller that still waits can order its own calls.
    pub(super) fn must_follow(&self, earlier: &Self, is_cancelled: bool) -> bool {
        let overlaps = || self.paths().iter().any(|own| earlier.paths().iter().any(|other| conflict(own, other)));
        if self.is_changed() {
            overlaps() || (is_cancelled && self.files().any(|own| earlier.files().any(|other| own == other)))
        } else {
            is_cancelled && overlaps()
        }
    }

    fn paths(&self) -> &[(PathBuf, Access)] {
        if let Self::Paths(paths) = self { paths } else { &[] }
    }

    fn files(&self) -> impl Iterator<Item = FileId> {
        let open = if let Self::File(file) = self { Some(*file) } else { None };
        open.into_iter().chain(self.paths().iter().filter_map(|(path, _)| FileId::at(path)))
    }
}

fn conflict((later, access): &(PathBuf, Access), (earlier, earlier_access): &(PathBuf, Access)) -> bool {
    (*access != Access::Read || *earlier_access != Access::Read)
        && (is_within(later, earlier) || (*access == Access::ChangeTree && is_within(earlier, later)))
}

/// Whether `inner` may be `outer` or lie under it, however each spells its directories.
fn is_within(inner: &Path, outer: &Path) -> bool {
    // A path such as `..` could be anything.
    let Some(name) = outer.file_name() else { return true };
    // Some file systems ignore case.
    let has_that_name = |path: &&Path| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name));
    inner.ancestors().filter(has_that_name).any(|path| {
        // A directory that is missing may be one that the earlier call is making.
        path == outer || directory_of(path).zip(directory_of(outer)).is_none_or(|(one, other)| one == other)
    })
}

fn directory_of(path: &Path) -> Option<FileId> {
    FileId::at(&path.parent()?.join("."))
}
