//! The bridge between promises and futures, in both directions.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, Location};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::Promise;
use super::cell::Attachment;
use crate::event_loop::executor::FutureBody;
use crate::event_loop::state::{self, WakeCause};
use crate::event_loop::turn;

impl<T: Clone, E: Clone> Promise<T, E> {
    /// Calls `future` as JavaScript calls an async function: it runs at once, up to its first
    /// `await`, and its result settles the promise.
    ///
    /// The call does not hold the loop alive, but a timer, a socket or a file that it waits for
    /// does. A panic before the first `await` unwinds into the caller; a later one is a callback's.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    ///
    /// ```
    /// use phaseloop::Promise;
    ///
    /// phaseloop::run(|| {
    ///     Promise::<()>::from_async(async {
    ///         println!("first");
    ///         Promise::<()>::resolved(()).await?;
    ///         println!("third");
    ///         Ok(())
    ///     });
    ///     println!("second");
    /// });
    /// ```
    #[track_caller]
    pub fn from_async(future: impl Future<Output = Result<T, E>> + 'static) -> Self {
        let site = Location::caller();
        let (promise, resolver) = Self::pending();
        let body = Box::pin(FutureBody::Running { future: async move { resolver.settle(future.await) } });
        let started = state::with("Promise::from_async", |state| turn::start_async_call(state, body, site));
        started.map_or_else(|payload| panic::resume_unwind(payload), |()| promise)
    }
}

impl<T: Clone, E: Clone> IntoFuture for Promise<T, E> {
    type Output = Result<T, E>;
    type IntoFuture = PromiseFuture<T, E>;

    fn into_future(self) -> PromiseFuture<T, E> {
        PromiseFuture(Awaiting::Unattached(self))
    }
}

/// The future of `promise.await`. Its first poll attaches one reaction, and the task resumes in
/// that reaction's microtask, whatever is left of the turn's budget. See [`Promise`] for an example.
///
/// # Cancel safety
///
/// The promise keeps its outcome for its other handles. As with `Promise.race`, it counts as
/// handled from the first poll on.
///
/// # Panics
///
/// If polled outside a runtime.
#[must_use = "a future does nothing unless it is awaited"]
pub struct PromiseFuture<T: 'static, E: 'static>(Awaiting<T, E>);

enum Awaiting<T: 'static, E: 'static> {
    Unattached(Promise<T, E>),
    Attached { waiter: Rc<Waiter<Result<T, E>>>, _reaction: Attachment<T, E> },
}

struct Waiter<Outcome> {
    outcome: Cell<Option<Outcome>>,
    waker: Cell<Option<Waker>>,
}

impl<T: Clone, E: Clone> Future for PromiseFuture<T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &self.0 {
            Awaiting::Attached { waiter, .. } => match waiter.outcome.take() {
                Some(outcome) => return Poll::Ready(outcome),
                None => waiter.waker.set(Some(cx.waker().clone())),
            },
            Awaiting::Unattached(promise) => {
                let waiter = Rc::new(Waiter { outcome: Cell::new(None), waker: Cell::new(Some(cx.waker().clone())) });
                let waiting = waiter.clone();
                let _reaction = promise.0.attach(move |outcome| waiting.resume(outcome));
                self.0 = Awaiting::Attached { waiter, _reaction };
            }
        }
        Poll::Pending
    }
}

impl<Outcome> Waiter<Outcome> {
    fn resume(&self, outcome: Outcome) {
        self.outcome.set(Some(outcome));
        if let Some(waker) = self.waker.take() {
            state::wake_from_callback(WakeCause::Promise, waker);
        }
    }
}

impl<T, E> fmt::Debug for PromiseFuture<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PromiseFuture")
    }
}
