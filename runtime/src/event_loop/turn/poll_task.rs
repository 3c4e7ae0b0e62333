//! One poll of one task, and what its end sets off.

use std::task::{Context, Poll, Waker};

use super::Driver;
use crate::event_loop::executor::{BoxedBody, Failed, JoinError, Kind};
use crate::event_loop::state::{State, WakeCause};
use crate::event_loop::work::{Payload, catch, discard};
use crate::util::slab::Key;

impl Driver<'_> {
    /// Polls a queued task. An error is a panic that no join handle takes.
    #[inline(always)]
    pub(super) fn poll_task(&mut self, key: Key) -> Result<(), Payload> {
        let state = self.state;
        let mut tasks = state.tasks.borrow_mut();
        let Some(task) = tasks.get_mut(key).filter(|task| task.queued) else { return Ok(()) };
        if task.burns_fuel && !state.fuel.burn() {
            task.burns_fuel = false;
            drop(tasks);
            state.defer(key);
            return Ok(());
        }
        (task.queued, task.running) = (false, true);
        let (kind, aborted, body) = (task.kind, task.aborted, task.body.take());
        drop(tasks);
        match body {
            Some(body) if aborted => end_in_failure(state, key, body, None),
            Some(body) => poll_body(state, key, kind, body),
            None => self.poll_root(key),
        }
    }

    /// Polls a task from outside the microtask queue: a deferred one, or the root as the main script.
    pub(super) fn poll_now(&mut self, key: Key) {
        if let Err(payload) = self.poll_task(key) {
            self.report_panic(payload);
        }
    }

    #[inline(never)]
    fn poll_root(&mut self, key: Key) -> Result<(), Payload> {
        let state = self.state;
        let Some(root) = &mut self.root else { return Ok(()) };
        let polled = in_poll(state, key, Kind::Root, root)?;
        let mut tasks = state.tasks.borrow_mut();
        if polled.is_ready() {
            tasks.finish(key);
        } else if let Some(task) = tasks.get_mut(key) {
            task.running = false;
        }
        Ok(())
    }
}

/// The first poll of an async call, inside its caller. An error is its panic.
pub(crate) fn poll_async_call(state: &State, key: Key, body: BoxedBody) -> Result<(), Payload> {
    if let Some(task) = state.tasks.borrow_mut().get_mut(key) {
        (task.queued, task.running) = (false, true);
    }
    poll_body(state, key, Kind::AsyncCall, body)
}

#[inline(always)]
fn poll_body(state: &State, key: Key, kind: Kind, mut body: BoxedBody) -> Result<(), Payload> {
    match in_poll(state, key, kind, |cx| body.as_mut().poll(cx)) {
        Ok(Poll::Pending) => {
            let mut tasks = state.tasks.borrow_mut();
            let task = tasks.get_mut(key).expect("a task keeps its slot until it has finished");
            (task.body, task.running) = (Some(body), false);
            Ok(())
        }
        Ok(Poll::Ready(())) => wake_joiner(state, finish_task(state, key, body)),
        Err(payload) if kind == Kind::AsyncCall => {
            finish_task(state, key, body);
            Err(payload)
        }
        Err(payload) => end_in_failure(state, key, body, Some(payload)),
    }
}

#[inline(always)]
fn in_poll(
    state: &State,
    key: Key,
    kind: Kind,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<()>,
) -> Result<Poll<()>, Payload> {
    state.observe_work(move |observer| {
        let origin = state.tasks.borrow().origin(key);
        origin.into_iter().for_each(|origin| observer.poll_begins(origin));
    });
    // Dropping this waker does nothing, so the indirect call is skipped.
    let waker = std::mem::ManuallyDrop::new(state.waker(key));
    let outer = (state.fuel.open_budget(), state.in_spawned_task.replace(kind == Kind::Spawned));
    let polled = catch(|| poll(&mut Context::from_waker(&waker)));
    state.fuel.restore_budget(outer.0);
    state.in_spawned_task.set(outer.1);
    state.observe_work(|observer| observer.work_ends());
    polled
}

/// Ends a task that has panicked, or else was aborted.
#[cold]
fn end_in_failure(state: &State, key: Key, body: BoxedBody, panic: Option<Payload>) -> Result<(), Payload> {
    let mut panics = panic.into_iter().chain(catch(|| drop(body)).err());
    let error = panics.next().map_or_else(JoinError::cancelled, JoinError::panic);
    discard(panics);
    wake_joiner(state, finish_task(state, key, Failed::boxed(error)))
}

#[inline(always)]
fn wake_joiner(state: &State, joiner: Option<Waker>) -> Result<(), Payload> {
    joiner.map_or(Ok(()), |joiner| state.wake_for(WakeCause::UserCode, joiner))
}

/// Ends a task or a job, whose result is in `body`. Returns the waker of whoever awaits it.
#[inline(always)]
pub(crate) fn finish_task(state: &State, key: Key, body: BoxedBody) -> Option<Waker> {
    let mut tasks = state.tasks.borrow_mut();
    match tasks.finish(key) {
        Some(task) if !task.detached => {
            task.body = Some(body);
            task.joiner.take()
        }
        _ => {
            tasks.remove(key);
            drop(tasks);
            discard(catch(|| state.recycler.recycle(body)));
            None
        }
    }
}
