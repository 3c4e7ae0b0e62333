//! Which mounts are on a local disk. Asking may block, so the pool finds out and the loop only looks.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::sys::cached_read::{self, Located};

/// Each is a mount's number, shifted to make room for a bit that says whether it is local, or zero.
static MOUNTS: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];
static LEARNT: AtomicUsize = AtomicUsize::new(0);

fn known() -> impl Iterator<Item = (u64, bool)> {
    let entries = MOUNTS.iter().map(|entry| entry.load(Ordering::Relaxed));
    entries.take(LEARNT.load(Ordering::Relaxed)).map(|entry| (entry >> 1, entry & 1 == 1))
}

pub(super) fn any_is_local() -> bool {
    known().any(|(_, is_local)| is_local)
}

pub(super) fn is_local(mount: u64) -> bool {
    known().any(|known| known == (mount, true))
}

/// For the pool. Returns whether `file` is on a local mount.
pub(super) fn learn_from_file(file: &File) -> bool {
    cached_read::status(file).is_some_and(|status| learn(status.mount, || cached_read::is_local(file)))
}

/// For the pool, after a call that has put `path` in the kernel's cache.
pub(super) fn learn_from_path(path: &Path, follow_link: bool) {
    if let Ok(located) = Located::new(path, follow_link) {
        learn(located.status.mount, || located.is_local());
    }
}

fn learn(mount: u64, ask: impl FnOnce() -> bool) -> bool {
    if let Some((_, is_local)) = known().find(|(known, _)| *known == mount) {
        return is_local;
    }
    let (is_local, oldest) = (ask(), LEARNT.fetch_add(1, Ordering::Relaxed) % MOUNTS.len());
    MOUNTS[oldest].store(mount << 1 | u64::from(is_local), Ordering::Relaxed);
    is_local
}
