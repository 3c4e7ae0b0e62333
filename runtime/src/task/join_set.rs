//! A group of tasks that are joined as they end, and that end with the group.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::{fmt, panic};

use super::{AbortHandle, JoinError, JoinHandle, spawn, spawn_blocking};
use crate::event_loop::state;
use crate::util::slab::{Key, Slab};
use crate::util::sync::Lock;

/// Tasks whose outputs are taken in the order in which they end. Dropping the set aborts them all.
///
/// Each completion costs O(1), however many tasks there are. The set is `Send` if `T` is.
///
/// # Phase
///
/// A join resumes in the phase in which the task ended.
///
/// # Panics
///
/// Spawning panics outside a runtime, and joining panics under any runtime but that of the task.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::block_on(async {
///     let mut set = phaseloop::task::JoinSet::new();
///     for seconds in [3600, 0] {
///         set.spawn(async move {
///             phaseloop::time::sleep(Duration::from_secs(seconds)).await;
///             seconds
///         });
///     }
///     assert_eq!(set.join_next().await.unwrap().unwrap(), 0);
/// });
/// ```
pub struct JoinSet<T> {
    tasks: Slab<JoinHandle<T>>,
    ended: Arc<Mutex<FinishedTasks>>,
}

#[derive(Default)]
struct FinishedTasks {
    keys: VecDeque<Key>,
    joiner: Option<Waker>,
}

/// The waker that one task holds. The task lets go of it exactly once: by waking it as it ends, or
/// by being dropped in a shutdown. So its destructor does the work.
struct EndNotifier {
    key: Key,
    ended: Arc<Mutex<FinishedTasks>>,
}

#[allow(unknown_lints, clippy::manual_noop_waker, reason = "see above")]
impl Wake for EndNotifier {
    fn wake(self: Arc<Self>) {}
}

impl Drop for EndNotifier {
    fn drop(&mut self) {
        let mut ended = self.ended.locked();
        ended.keys.push_back(self.key);
        let joiner = ended.joiner.take();
        drop(ended);
        joiner.into_iter().for_each(Waker::wake);
    }
}

impl<T> JoinSet<T> {
    /// Creates an empty set.
    pub fn new() -> Self {
        Self { tasks: Slab::default(), ended: Arc::default() }
    }

    /// Returns the number of tasks that have not been joined.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Returns whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Aborts every task. They stay in the set, to be joined as cancelled.
    pub fn abort_all(&mut self) {
        self.tasks.iter().for_each(|(_, task)| task.abort());
    }

    /// Empties the set, and lets its tasks go on.
    pub fn detach_all(&mut self) {
        // Their notices go to the old queue, where they cannot be taken for those of later tasks.
        let old = std::mem::take(&mut self.ended);
        let joiner = old.locked().joiner.take();
        drop(joiner);
        self.tasks = Slab::default();
    }
}

impl<T: 'static> JoinSet<T> {
    /// [`spawn`]s `future` into the set. It need not be `Send`.
    #[track_caller]
    pub fn spawn(&mut self, future: impl Future<Output = T> + 'static) -> AbortHandle {
        self.insert(spawn(future))
    }

    /// Runs `work` on the pool, as [`spawn_blocking`] does. It cannot be aborted once it has started.
    #[track_caller]
    pub fn spawn_blocking(&mut self, work: impl FnOnce() -> T + Send + 'static) -> AbortHandle
    where
        T: Send,
    {
        self.insert(spawn_blocking(work))
    }

    /// Waits for a task to end, or gives `None` if the set is empty. Cancelling it loses nothing.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        std::future::poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Joins a task that has already ended, if there is one.
    #[track_caller]
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        // The caller cannot yield here, so a spent budget must not hide a task that has ended.
        let polled = state::with("JoinSet::try_join_next", |state| {
            state.with_new_budget(|| self.poll_ended(&mut Context::from_waker(Waker::noop())))
        });
        if let Poll::Ready(result) = polled { result } else { None }
    }

    /// Polls for a task's end, as [`join_next`](Self::join_next) does, for a future that is written by hand.
    ///
    /// Only the last caller's waker is kept.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        let result = ready!(self.poll_ended(cx));
        if result.is_some() || self.is_empty() {
            return Poll::Ready(result);
        }
        let waker = cx.waker().clone();
        let mut ended = self.ended.locked();
        let replaced = ended.joiner.replace(waker);
        // The tasks' loop may be on another thread.
        let missed = !ended.keys.is_empty();
        drop((ended, replaced));
        if missed {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Waits for all the tasks, and gives their outputs in the order in which they ended.
    ///
    /// # Panics
    ///
    /// If a task panicked or was aborted. The others are then aborted, as they are by cancelling this.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result.map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(payload)) => panic::resume_unwind(payload),
                Err(Err(error)) => panic!("`join_all` needs the output of every task, but {error}"),
            }
        }
        outputs
    }

    /// Aborts every task, and waits until all have ended. Their outputs and panics are dropped.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    fn insert(&mut self, task: JoinHandle<T>) -> AbortHandle {
        let (abort, key) = (task.abort_handle(), self.tasks.insert(task));
        let notifier = Waker::from(Arc::new(EndNotifier { key, ended: self.ended.clone() }));
        let polled = Pin::new(self.task(key)).poll(&mut Context::from_waker(&notifier));
        debug_assert!(polled.is_pending(), "a task cannot end inside the call that spawns it");
        abort
    }

    fn task(&mut self, key: Key) -> &mut JoinHandle<T> {
        self.tasks.get_mut(key).expect("a task stays in the set until it is joined")
    }

    /// `None` means that no task has ended, and `Pending` that the caller's budget is spent.
    fn poll_ended(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        let Some(key) = self.ended.locked().keys.front().copied() else { return Poll::Ready(None) };
        let result = ready!(Pin::new(self.task(key)).poll(cx));
        self.ended.locked().keys.pop_front();
        self.tasks.remove(key);
        Poll::Ready(Some(result))
    }
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        self.ended.drop_unlocked(|ended| ended.joiner.take());
        self.abort_all();
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

/// Spawns each future.
impl<F: Future + 'static> Extend<F> for JoinSet<F::Output> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, futures: I) {
        for future in futures {
            self.spawn(future);
        }
    }
}

/// Spawns each future.
impl<F: Future + 'static> FromIterator<F> for JoinSet<F::Output> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = F>>(futures: I) -> Self {
        let mut set = Self::new();
        set.extend(futures);
        set
    }
}
