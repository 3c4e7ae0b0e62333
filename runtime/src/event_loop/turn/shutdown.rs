//! Drops a loop's work, on the loop's own thread.

use std::cell::RefCell;

use crate::event_loop::queues::phase_queue::PhaseQueue;
use crate::event_loop::remote::inbox::Message;
use crate::event_loop::state::State;
use crate::event_loop::work::{catch, discard};

/// Drops every task and callback, and finishes the writes that the pool has accepted. The loop is
/// empty afterwards, and can be used again.
pub(crate) fn abandon_work(state: &State) {
    state.shared.inbox.take(&mut state.mail.borrow_mut());
    // Destructors may schedule work of their own, so this goes on until a round finds nothing.
    while drop_user_code(state) + close_pool(state) > 0 {}
    state.deferred.take();
    state.checkpoint_owed.set(false);
}

fn drop_user_code(state: &State) -> usize {
    let tasks = state.tasks.borrow_mut().remove_all();
    let mut dropped = discard_each(tasks);

    let timers = state.timers.borrow_mut().clear_all();
    timers.iter().for_each(|timer| discard(catch(|| timer.release_if_ended())));
    dropped += discard_each(timers);

    let extensions = state.take_extensions();
    extensions.iter().for_each(|extension| discard(catch(|| extension.abandon())));
    dropped += discard_each(extensions);

    let queues = [&state.pending, &state.completed, &state.immediates, &state.closing, &state.before_exit];
    dropped
        + queues.into_iter().map(empty_queue).sum::<usize>()
        + discard_each(std::iter::from_fn(|| state.ticks.borrow_mut().pop_front()))
        + discard_each(std::iter::from_fn(|| state.microtasks.borrow_mut().pop_front()))
        + discard_each(state.rejections.take())
        + discard_each(state.closing_now.take())
        + drop_mail(state)
}

/// Bookkeeping is still done, because the handles that it speaks of are gone for good.
fn drop_mail(state: &State) -> usize {
    let handle = |message| match message {
        Message::Control(bookkeeping) => discard(catch(bookkeeping)),
        other => discard(other),
    };
    state.mail.take().into_iter().map(handle).count()
}

fn close_pool(state: &State) -> usize {
    let lanes = state.pool.borrow_mut().take_lanes();
    lanes.into_iter().map(|lane| lane.close()).count()
}

fn empty_queue(queue: &RefCell<PhaseQueue>) -> usize {
    let end = queue.borrow().end();
    discard_each(std::iter::from_fn(|| queue.borrow_mut().pop_before(end)))
}

/// One at a time, so that one destructor's panic does not meet another's.
fn discard_each<T>(items: impl IntoIterator<Item = T>) -> usize {
    items.into_iter().map(discard).count()
}
