//! Starting a task on a loop from any thread, and awaiting it anywhere.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use super::{AbortHandle, JoinError, poll_cooperative, spawn_at};
use crate::event_loop::work::Site;
use crate::util::sync::Lock;

enum Progress<T> {
    /// The loop has not received the future yet.
    Posted {
        aborted: bool,
    },
    Started(AbortHandle),
    /// `None` once the handle has taken the result.
    Ended(Option<Result<T, JoinError>>),
}

struct Shared<T> {
    progress: Progress<T>,
    joiner: Option<Waker>,
}

/// Awaits the output of a task that [`Handle::spawn`](crate::Handle::spawn) started, on any thread and under any
/// executor. Dropping it detaches the task, which goes on.
///
/// If the task's runtime is dropped first, the result is a cancelled error.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` can be cancelled, and loses nothing.
///
/// # Panics
///
/// If awaited after it has given its output.
pub struct RemoteJoinHandle<T>(Arc<Mutex<Shared<T>>>);

/// The loop's side. Dropped without a result, it reports that the task was cancelled.
struct Reporter<T> {
    shared: Arc<Mutex<Shared<T>>>,
    result: Option<Result<T, JoinError>>,
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        let result = self.result.take().unwrap_or_else(|| Err(JoinError::cancelled()));
        let mut shared = self.shared.locked();
        shared.progress = Progress::Ended(Some(result));
        let joiner = shared.joiner.take();
        drop(shared);
        joiner.into_iter().for_each(Waker::wake);
    }
}

/// Returns a handle, and the closure that starts its task on the loop that calls it.
pub(crate) fn prepare_remote<F>(site: Site, future: F) -> (RemoteJoinHandle<F::Output>, impl FnOnce() + Send)
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let shared = Arc::new(Mutex::new(Shared { progress: Progress::Posted { aborted: false }, joiner: None }));
    let reporter = Reporter { shared: shared.clone(), result: None };
    let start = move || {
        let task = spawn_at(site, future);
        let before = std::mem::replace(&mut reporter.shared.locked().progress, Progress::Started(task.abort_handle()));
        if matches!(before, Progress::Posted { aborted: true }) {
            task.abort();
        }
        // The task holds the loop, and this one runs as soon as that has ended.
        let report = async move {
            let mut reporter = reporter;
            reporter.result = Some(task.await);
            drop(reporter);
        };
        spawn_at(site, report).unref();
    };
    (RemoteJoinHandle(shared), start)
}

impl<T> RemoteJoinHandle<T> {
    /// Cancels the task, as [`JoinHandle::abort`](super::JoinHandle::abort) does.
    pub fn abort(&self) {
        match &mut self.0.locked().progress {
            Progress::Posted { aborted } => *aborted = true,
            Progress::Started(task) => task.abort(),
            Progress::Ended(_) => {}
        }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        matches!(self.0.locked().progress, Progress::Ended(_))
    }
}

impl<T> Future for RemoteJoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = ready!(poll_cooperative(cx, |cx| {
            // Declared first, so that the waker that it displaces is dropped after the lock.
            let mut joiner = Some(cx.waker().clone());
            let mut shared = self.0.locked();
            if let Progress::Ended(result) = &mut shared.progress {
                return Poll::Ready(result.take());
            }
            std::mem::swap(&mut shared.joiner, &mut joiner);
            Poll::Pending
        }));
        Poll::Ready(result.expect("this `RemoteJoinHandle` has already given its output"))
    }
}

impl<T> fmt::Debug for RemoteJoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteJoinHandle").field("finished", &self.is_finished()).finish()
    }
}
