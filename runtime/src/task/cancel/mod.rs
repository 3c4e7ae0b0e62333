//! A request to stop, which any number of tasks, callbacks and threads can watch.

mod listener;
mod tree;

use std::fmt;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

pub use listener::CancelListener;
use tree::TokenNode;

use crate::event_loop::state;
use crate::util::slab::Key;

/// Asks work to stop: Node's `AbortController` and its signal in one, under tokio-util's names.
///
/// Clones share one state. It is `Send` and `Sync`, belongs to no loop, and can be made and cancelled
/// outside a runtime. Waiters and children that are dropped leave nothing behind in it.
///
/// ```
/// use phaseloop::task::CancellationToken;
///
/// phaseloop::block_on(async {
///     let stop = CancellationToken::new();
///     let worker = phaseloop::spawn(stop.child_token().run_until_cancelled_owned(std::future::pending::<u32>()));
///     stop.cancel();
///     assert_eq!(worker.await.unwrap(), None);
///     stop.cancelled().await;
/// });
/// ```
#[derive(Clone)]
pub struct CancellationToken(Arc<TokenClones>);

/// Stands for all the clones of one token.
struct TokenClones(Arc<TokenNode>);

impl Drop for TokenClones {
    fn drop(&mut self) {
        self.0.release();
    }
}

impl CancellationToken {
    /// Creates a token that is not cancelled.
    pub fn new() -> Self {
        Self(Arc::new(TokenClones(TokenNode::root())))
    }

    /// Creates a token that is cancelled when this one is. Cancelling the child leaves this one alone.
    pub fn child_token(&self) -> Self {
        Self(Arc::new(TokenClones(self.node().child())))
    }

    /// Cancels this token and all its descendants, for good. A second call does nothing.
    pub fn cancel(&self) {
        self.node().cancel();
    }

    /// Returns whether this token has been cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.node().is_cancelled()
    }

    /// Waits for the cancellation. It resumes in the phase that called [`cancel`](Self::cancel), or
    /// in the poll phase if another thread did. Dropping the future loses nothing.
    pub fn cancelled(&self) -> WaitForCancellationFuture<'_> {
        WaitForCancellationFuture { token: self, place: None }
    }

    /// Waits as [`cancelled`](Self::cancelled) does, in a future that owns its token.
    pub fn cancelled_owned(self) -> WaitForCancellationFutureOwned {
        WaitForCancellationFutureOwned { token: self, place: None }
    }

    /// Runs `future` to its end, or drops it and gives `None` once the token is cancelled.
    ///
    /// With a token that is already cancelled, `future` is never polled. After that, an output that
    /// is ready wins over a cancellation, and so is not lost. It is as cancel safe as `future`.
    pub async fn run_until_cancelled<F: IntoFuture>(&self, future: F) -> Option<F::Output> {
        if self.is_cancelled() {
            return None;
        }
        let (mut future, mut cancelled) = (pin!(future.into_future()), self.cancelled());
        std::future::poll_fn(|cx| match future.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => Pin::new(&mut cancelled).poll(cx).map(|()| None),
        })
        .await
    }

    /// Runs `future` as [`run_until_cancelled`](Self::run_until_cancelled) does, and owns its token.
    pub async fn run_until_cancelled_owned<F: IntoFuture>(self, future: F) -> Option<F::Output> {
        self.run_until_cancelled(future).await
    }

    /// Runs `callback` once, on the current loop, when the token is cancelled: Node's
    /// `events.addAbortListener`.
    ///
    /// A [`cancel`](Self::cancel) on this loop calls its listeners at once, in order. One from
    /// elsewhere is delivered in the poll phase. If the token is already cancelled, `callback` is a
    /// microtask. A listener does not hold the loop alive, and is dropped when no token is left that
    /// could set it off.
    ///
    /// Listeners can cancel further tokens in a chain of any length. Past 32 nested calls, a listener
    /// runs when the one that set it off has returned, still within the first `cancel`.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    ///
    /// ```
    /// phaseloop::run(|| {
    ///     let stop = phaseloop::task::CancellationToken::new();
    ///     let timer = phaseloop::set_timeout(std::time::Duration::from_secs(3600), || unreachable!());
    ///     stop.on_cancel(move || timer.clear());
    ///     stop.on_cancel(|| unreachable!()).remove();
    ///     stop.cancel();
    /// });
    /// ```
    #[track_caller]
    pub fn on_cancel(&self, callback: impl FnOnce() + 'static) -> CancelListener {
        let site = Location::caller();
        state::with("CancellationToken::on_cancel", |state| CancelListener::new(state, self.node(), site, callback))
    }

    /// Returns a guard that cancels the token when it is dropped, also by a panic.
    pub fn drop_guard(self) -> DropGuard {
        DropGuard(Some(self))
    }

    #[inline]
    fn node(&self) -> &Arc<TokenNode> {
        &self.0.0
    }

    fn stop_waiting(&self, place: Option<Key>) {
        place.into_iter().for_each(|place| self.node().remove(place));
    }
}

impl Default for CancellationToken {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CancellationToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancellationToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

/// The future of [`CancellationToken::cancelled`].
#[must_use = "a future does nothing unless it is awaited"]
#[derive(Debug)]
pub struct WaitForCancellationFuture<'a> {
    token: &'a CancellationToken,
    place: Option<Key>,
}

impl Future for WaitForCancellationFuture<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.token.node().poll(&mut self.place, cx.waker())
    }
}

impl Drop for WaitForCancellationFuture<'_> {
    fn drop(&mut self) {
        self.token.stop_waiting(self.place);
    }
}

/// The future of [`CancellationToken::cancelled_owned`].
#[must_use = "a future does nothing unless it is awaited"]
#[derive(Debug)]
pub struct WaitForCancellationFutureOwned {
    token: CancellationToken,
    place: Option<Key>,
}

impl Future for WaitForCancellationFutureOwned {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { token, place } = self.get_mut();
        token.node().poll(place, cx.waker())
    }
}

impl Drop for WaitForCancellationFutureOwned {
    fn drop(&mut self) {
        self.token.stop_waiting(self.place);
    }
}

/// Cancels a token when it is dropped.
///
/// ```
/// let token = phaseloop::task::CancellationToken::new();
/// drop(token.clone().drop_guard());
/// assert!(token.is_cancelled());
/// ```
#[must_use = "dropping the guard cancels the token"]
#[derive(Debug)]
pub struct DropGuard(Option<CancellationToken>);

impl DropGuard {
    /// Gives the token back, without cancelling it.
    pub fn disarm(mut self) -> CancellationToken {
        self.0.take().expect("a guard has its token until it is consumed")
    }
}

impl Drop for DropGuard {
    fn drop(&mut self) {
        self.0.iter().for_each(CancellationToken::cancel);
    }
}
