//! Chooses the lane of the pool for a call on a path.
//!
//! Opening or reading a FIFO or a terminal can take for ever. A few of those would use up the file
//! lane, and a shutdown would wait for them, so they move to the slow lane.

use std::fs::FileType;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::event_loop::pool::JobKind;
use crate::event_loop::state::{self, State};
use crate::event_loop::work::Site;
use crate::task::{JoinHandle, offload, offload_then, submit};

pub(super) fn may_never_answer(file_type: FileType) -> bool {
    file_type.is_fifo() || file_type.is_char_device() || file_type.is_socket()
}

/// Runs a call that does not open `path`, or opens it only as a directory.
#[track_caller]
pub(super) fn on_path<T: Send + 'static>(
    kind: JobKind,
    path: impl AsRef<Path>,
    call: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> + Send {
    let path = path.as_ref().to_owned();
    offload(kind, Location::caller(), move || call(path))
}

/// Runs a call that opens `path`.
pub(super) async fn opening<T: Send + 'static>(
    kind: JobKind,
    site: Site,
    path: PathBuf,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    match offload(kind, site, move || attempt(path, call)).await? {
        Ok(output) => Ok(output),
        Err(slow_call) => Job::start(JobKind::Slow, site, slow_call).await?,
    }
}

/// [`opening`] for a read, with a callback.
pub(super) fn opening_then<T: Send + 'static>(
    state: &State,
    origin: (&'static str, Site),
    path: PathBuf,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    callback: impl FnOnce(io::Result<T>) + 'static,
) {
    let first = move || attempt(path, call);
    offload_then(state, JobKind::FileRead, origin, first, move |attempted| match attempted {
        Ok(Ok(output)) => callback(Ok(output)),
        Ok(Err(slow_call)) => {
            state::with(origin.0, |state| offload_then(state, JobKind::Slow, origin, slow_call, callback))
        }
        Err(error) => callback(Err(error)),
    });
}

/// Makes the call, or gives it back for the slow lane.
fn attempt<T>(
    path: PathBuf,
    call: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<Result<T, impl FnOnce() -> io::Result<T>>> {
    if path.metadata().is_ok_and(|metadata| may_never_answer(metadata.file_type())) {
        Ok(Err(move || call(&path)))
    } else {
        call(&path).map(Ok)
    }
}

/// A call on the pool. One that may never end stops holding the loop when nobody waits for it.
#[derive(Debug)]
pub(super) struct Job<T> {
    pub(super) handle: JoinHandle<T>,
    kind: JobKind,
}

impl<T: Send + 'static> Job<T> {
    pub(super) fn start(kind: JobKind, site: Site, work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self { handle: state::with("phaseloop::fs", |state| submit(state, kind, site, work)), kind }
    }
}

impl<T: 'static> Future for Job<T> {
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        Pin::new(&mut self.handle).poll(cx).map_err(io::Error::from)
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if !self.kind.is_file() {
            self.handle.unref();
        }
    }
}
