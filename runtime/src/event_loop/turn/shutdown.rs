//! Drops a loop's work, on the loop's own thread.

use std::iter::from_fn;

use crate::event_loop::remote::inbox::Message;
use crate::event_loop::state::{QueuedFor, State};
use crate::event_loop::work::{catch, discard};

/// Drops every task and callback, and finishes the writes that the pool has accepted. The loop is
/// empty afterwards, and can be used again.
pub(crate) fn abandon_work(state: &State) {
    state.receive_all_messages();
    // Destructors may schedule work of their own, so this goes on until a round finds nothing.
    while drop_user_code(state) + close_pool(state) > 0 {}
    while state.pop_deferred().is_some() {}
    state.progress().checkpoint_owed.set(false);
}

fn drop_user_code(state: &State) -> usize {
    let mut dropped = discard_each(state.take_tasks());

    let timers = state.take_timers();
    timers.iter().for_each(|timer| discard(catch(|| timer.release_if_ended())));
    dropped += discard_each(timers);

    let extensions = state.take_extensions();
    extensions.iter().for_each(|extension| discard(catch(|| extension.abandon())));
    dropped += discard_each(extensions);

    dropped
        + QueuedFor::ALL.into_iter().map(|phase| empty_queue(state, phase)).sum::<usize>()
        + discard_each(from_fn(|| state.pop_tick()))
        + discard_each(from_fn(|| state.pop_microtask()))
        + discard_each(state.take_rejections())
        + discard_each(from_fn(|| state.pop_close_callback()))
        + drop_messages(state)
}

/// Bookkeeping is still done, because the handles that it speaks of are gone for good.
fn drop_messages(state: &State) -> usize {
    let handle = |message| match message {
        Message::Control(bookkeeping) => discard(catch(bookkeeping)),
        other => discard(other),
    };
    from_fn(|| state.pop_message()).map(handle).count()
}

fn close_pool(state: &State) -> usize {
    state.take_pool_queues().into_iter().map(|queue| queue.close()).count()
}

fn empty_queue(state: &State, phase: QueuedFor) -> usize {
    state.snapshot(phase).map_or(0, |end| discard_each(from_fn(|| state.pop_item_before(phase, end))))
}

/// One at a time, so that one destructor's panic does not meet another's.
fn discard_each<T>(items: impl IntoIterator<Item = T>) -> usize {
    items.into_iter().map(discard).count()
}
