//! Reading and writing a whole file, as one job.

use std::cell::Cell;
use std::io::{self, Read};
use std::panic::Location;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use super::descriptor::INLINE_LIMIT;
use super::lane::{opening, opening_then};
use crate::callbacks::{PhaseWait, Slot, queue_callback};
use crate::event_loop::pool::JobKind;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, State};
use crate::sys::cached_read::{self, Mount};

/// The mounts that the pool has found to be local. Asking may block, so the loop never does.
static LOCAL_MOUNTS: RwLock<Vec<Mount>> = RwLock::new(Vec::new());
const MOST_MOUNTS: usize = 32;

/// Past this many bytes in one turn, whole reads take the pool, so that a burst cannot stall the loop.
const INLINE_PER_TURN: usize = 16 * 1024 * 1024;
/// The system calls around a read take about as long as copying this many bytes.
const COST_OF_OPENING: usize = 32 * 1024;

/// Reads the file at `path`, and runs `callback` with its content in a later poll phase: Node's
/// `fs.readFile`. The read holds the loop alive.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::fs::read_file("no such file", |content| {
///         assert_eq!(content.unwrap_err().kind(), std::io::ErrorKind::NotFound);
///         assert_eq!(phaseloop::current_phase(), phaseloop::Phase::Poll);
///     });
/// });
/// ```
#[track_caller]
pub fn read_file(path: impl AsRef<Path>, callback: impl FnOnce(io::Result<Vec<u8>>) + 'static) {
    let (api, site, path) = ("fs::read_file", Location::caller(), path.as_ref());
    state::with(api, |state| match read_cached(state, path) {
        Some(content) => _ = queue_callback(state, Slot::Poll, api, site, move || callback(Ok(content))),
        None => opening_then(state, (api, site), path.to_owned(), read_blocking, callback),
    });
}

/// Reads the file at `path` to its end, whatever size it claims to have. It resumes in the poll
/// phase. Cancelling it loses nothing, unless the path is a pipe.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("greeting");
/// phaseloop::block_on(async {
///     phaseloop::fs::write(&path, "hello").await?;
///     assert_eq!(phaseloop::fs::read(&path).await?, b"hello");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Vec<u8>>> {
    let site = Location::caller();
    async move {
        if let Some(content) = state::with("fs::read", |state| read_cached(state, path.as_ref())) {
            PhaseWait::new(Slot::Poll, site).await;
            return Ok(content);
        }
        let path = path.as_ref().to_owned();
        opening(JobKind::FileRead, site, path, read_blocking).await
    }
}

/// [`read`], as text. Content that is not UTF-8 is an `InvalidData` error.
#[track_caller]
pub fn read_to_string(path: impl AsRef<Path>) -> impl Future<Output = io::Result<String>> {
    let content = read(path);
    async {
        String::from_utf8(content.await?)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.utf8_error()))
    }
}

/// Creates or replaces the file at `path`. It resumes in the poll phase. Once it has been polled,
/// a write to a regular file is finished even if it is cancelled or the runtime is dropped. See
/// [`read`] for an example.
#[track_caller]
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> impl Future<Output = io::Result<()>> {
    let (path, content) = (path.as_ref().to_owned(), content.as_ref().to_owned());
    opening(JobKind::FileWrite, Location::caller(), path, |path| std::fs::write(path, content))
}

fn read_cached(state: &State, path: &Path) -> Option<Vec<u8>> {
    thread_local! {
        /// A turn of a loop, and what its reads have cost so far.
        static SPENT: Cell<Option<((LoopId, u64), usize)>> = const { Cell::new(None) };
    }
    let this_turn = (state.id(), state.turn());
    let spent = SPENT.get().filter(|(turn, _)| *turn == this_turn).map_or(0, |(_, spent)| spent);
    let mounts = LOCAL_MOUNTS.read().unwrap_or_else(PoisonError::into_inner);
    if mounts.is_empty() || spent >= INLINE_PER_TURN {
        return None;
    }
    let content = cached_read::read_whole(path, &mounts, INLINE_LIMIT as u64);
    SPENT.set(Some((this_turn, spent + COST_OF_OPENING + content.as_ref().map_or(0, Vec::len))));
    content
}

fn read_blocking(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    if let Some(mount) = cached_read::local_mount(&file) {
        let mut mounts = LOCAL_MOUNTS.write().unwrap_or_else(PoisonError::into_inner);
        if !mounts.contains(&mount) {
            mounts.truncate(MOST_MOUNTS - 1);
            mounts.insert(0, mount);
        }
    }
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    Ok(content)
}
