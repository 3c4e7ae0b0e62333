//! The snapshots of the last second, within a limit on memory.
//!
//! A snapshot is used only after its version has been compared with the file's. Its short life covers
//! what that cannot see, such as writes through a memory map, and makes eviction trivial: a file that
//! is asked for less often than once a second is not worth keeping.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;

use super::snapshot::Snapshot;
use crate::event_loop::simulation;
use crate::sys::cached_read::FileVersion;

const LIFETIME: Duration = Duration::from_secs(1);

/// What a snapshot takes apart from its path and its content, rounded up.
const OVERHEAD: usize = 2048;

/// Freeing a whole cache at once would stall the loop.
const MOST_EVICTIONS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub(super) struct Cache(Arc<SharedCache>);

struct SharedCache {
    limit: usize,
    used: Arc<AtomicUsize>,
    entries: RwLock<Entries>,
}

#[derive(Default)]
struct Entries {
    by_path: foldhash::HashMap<OsString, (Instant, Arc<Snapshot>)>,
    /// The oldest is first. It also has those that a newer version has replaced.
    by_age: VecDeque<(Instant, Arc<Snapshot>, Reservation)>,
}

impl Cache {
    pub(super) fn new(limit: usize) -> Self {
        Self(Arc::new(SharedCache { limit, used: Arc::default(), entries: RwLock::default() }))
    }

    pub(super) fn limit(&self) -> usize {
        self.0.limit
    }

    /// A simulation finds nothing: what is kept depends on the real clock, and so would its runs.
    pub(super) fn get(&self, path: &Path) -> Option<Arc<Snapshot>> {
        if simulation::is_running() {
            return None;
        }
        let entries = self.0.entries.read().unwrap_or_else(PoisonError::into_inner);
        entries
            .by_path
            .get(path.as_os_str())
            .filter(|(added, _)| added.elapsed() < LIFETIME)
            .map(|entry| entry.1.clone())
    }

    /// Keeps `snapshot` if there is room, and if the file had settled when it was opened at `opened`.
    pub(super) fn offer(&self, mut snapshot: Snapshot, opened: SystemTime) -> Arc<Snapshot> {
        self.evict();
        let overhead = has_settled(&snapshot.version, opened).then(|| OVERHEAD + 2 * snapshot.path.as_os_str().len());
        let Some(overhead) = overhead.and_then(|size| self.reserve(size)) else { return Arc::new(snapshot) };
        if let Some(content) = snapshot.content.get_mut() {
            let Some(reservation) = self.reserve(content.len()) else { return Arc::new(snapshot) };
            *content = reservation.hold(std::mem::take(content));
        }
        let snapshot = Arc::new(snapshot);
        let (mut entries, now) = (self.0.entries.write().unwrap_or_else(PoisonError::into_inner), Instant::now());
        entries.by_path.insert(snapshot.path.clone().into(), (now, snapshot.clone()));
        entries.by_age.push_back((now, snapshot.clone(), overhead));
        snapshot
    }

    pub(super) fn reserve(&self, size: usize) -> Option<Reservation> {
        let add = |used: usize| used.checked_add(size).filter(|total| *total <= self.0.limit);
        self.0.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(Reservation { used: self.0.used.clone(), size })
    }

    fn evict(&self) {
        let mut entries = self.0.entries.write().unwrap_or_else(PoisonError::into_inner);
        let Entries { by_path, by_age } = &mut *entries;
        let expired =
            by_age.iter().take(MOST_EVICTIONS_AT_ONCE).take_while(|entry| entry.0.elapsed() >= LIFETIME).count();
        for (_, snapshot, _) in by_age.drain(..expired) {
            if by_path.get(snapshot.path.as_os_str()).is_some_and(|(_, newest)| Arc::ptr_eq(newest, &snapshot)) {
                by_path.remove(snapshot.path.as_os_str());
            }
        }
    }
}

/// Whether any change after `now` will get a later time. File times tick every few milliseconds, and
/// on some file systems every second or two.
fn has_settled(version: &FileVersion, now: SystemTime) -> bool {
    let (seconds, nanos) = version.changed;
    let tick = if nanos == 0 { Duration::from_secs(2) } else { Duration::from_millis(50) };
    let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Duration::new(seconds.max(0) as u64, nanos) + tick <= now
}

/// A share of the cache's limit, which is given back when it is dropped.
pub(super) struct Reservation {
    used: Arc<AtomicUsize>,
    size: usize,
}

impl Reservation {
    /// Lasts as long as any part of `content`, so that slow clients cannot hold more than the limit.
    pub(super) fn hold(self, content: Bytes) -> Bytes {
        struct Reserved {
            content: Bytes,
            _reservation: Reservation,
        }
        impl AsRef<[u8]> for Reserved {
            fn as_ref(&self) -> &[u8] {
                &self.content
            }
        }
        Bytes::from_owner(Reserved { content, _reservation: self })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used.fetch_sub(self.size, Ordering::Relaxed);
    }
}
