//! Awaiting a promise.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::Promise;
use super::async_call::note_abandoned_promise;
use super::cell::Attachment;
use crate::event_loop::state::{self, WakeCause};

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
    /// `waiter` is dropped first, so that withdrawing the reaction wakes nobody.
    Attached {
        waiter: Rc<AwaitState<Result<T, E>>>,
        _reaction: Attachment<T, E>,
    },
}

struct AwaitState<Outcome> {
    outcome: Cell<Option<Outcome>>,
    waker: Cell<Option<Waker>>,
}

impl<T: Clone, E: Clone> Future for PromiseFuture<T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &self.0 {
            Awaiting::Attached { waiter, .. } => waiter.poll(cx),
            Awaiting::Unattached(promise) => {
                let waiter = Rc::new(AwaitState { outcome: Cell::new(None), waker: Cell::new(None) });
                let resumer = Resumer(waiter.clone());
                let _reaction = promise.0.attach(move |outcome| resumer.resume(outcome));
                let pending = waiter.poll(cx);
                self.0 = Awaiting::Attached { waiter, _reaction };
                pending
            }
        }
    }
}

impl<Outcome> AwaitState<Outcome> {
    #[inline]
    fn poll(self: &Rc<Self>, cx: &Context<'_>) -> Poll<Outcome> {
        match self.outcome.take() {
            Some(outcome) => return Poll::Ready(outcome),
            None if Rc::strong_count(self) == 1 => note_abandoned_promise(),
            None => self.waker.set(Some(cx.waker().clone())),
        }
        Poll::Pending
    }
}

/// The reaction's share of an [`AwaitState`].
struct Resumer<Outcome>(Rc<AwaitState<Outcome>>);

impl<Outcome> Resumer<Outcome> {
    fn resume(self, outcome: Outcome) {
        self.0.outcome.set(Some(outcome));
        if let Some(waker) = self.0.waker.take() {
            state::wake_from_callback(WakeCause::Promise, waker);
        }
    }
}

/// An async call must learn that its promise can never settle, so that it can be freed.
impl<Outcome> Drop for Resumer<Outcome> {
    #[inline]
    fn drop(&mut self) {
        if let Some(waker) = self.0.waker.take().filter(|_| Rc::strong_count(&self.0) > 1) {
            // Each await is woken only once in this way, so the poll takes nothing from the budget.
            if state::is_inside_runtime() { state::wake_from_callback(WakeCause::Event, waker) } else { waker.wake() }
        }
    }
}

impl<T, E> fmt::Debug for PromiseFuture<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PromiseFuture")
    }
}
