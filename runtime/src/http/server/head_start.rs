//! Polls the answer to an HTTP/1 request as soon as hyper hands the request over.
//!
//! hyper reads once more before it polls the answer. A request that is still alive then shares the
//! read buffer, so hyper allocates a new one. Most handlers are done with theirs after one poll.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

type Room<F> = Pin<Box<Option<F>>>;

/// Keeps the room that a connection's futures use in turn.
pub(super) struct HeadStart<F>(Cell<Option<Room<F>>>);

pub(super) enum Started<'a, F: Future> {
    Ended(Option<F::Output>),
    Running(Option<Room<F>>, &'a HeadStart<F>),
}

impl<F: Future> HeadStart<F> {
    pub(super) fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Polls the future only if there is a `waker`.
    #[inline(always)]
    pub(super) fn start(&self, make: impl FnOnce() -> F, waker: Option<&Waker>) -> Started<'_, F> {
        let mut room = self.0.take().unwrap_or_else(|| Box::pin(None));
        room.set(Some(make()));
        let mut room = Some(room);
        match waker.map_or(Poll::Pending, |waker| self.poll(&mut room, &mut Context::from_waker(waker))) {
            Poll::Ready(output) => Started::Ended(Some(output)),
            Poll::Pending => Started::Running(room, self),
        }
    }

    /// Takes `room` back once its future has ended.
    #[inline(always)]
    fn poll(&self, room: &mut Option<Room<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Some(future) = room.as_mut().and_then(|room| room.as_mut().as_pin_mut()) else { return Poll::Pending };
        let polled = future.poll(cx);
        if polled.is_ready() {
            room.iter_mut().for_each(|room| room.set(None));
            self.0.set(room.take());
        }
        polled
    }
}

/// The output is never pinned.
impl<F: Future> Unpin for Started<'_, F> {}

impl<F: Future> Future for Started<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        match self.get_mut() {
            Self::Ended(output) => output.take().map_or(Poll::Pending, Poll::Ready),
            Self::Running(room, home) => home.poll(room, cx),
        }
    }
}
