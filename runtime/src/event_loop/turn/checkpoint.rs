//! Calling user code, and the checkpoint that follows it.

use std::panic::Location;

use super::Driver;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::phase_queue::{Action, Item};
use crate::event_loop::queues::{Microtask, Rejection};
use crate::event_loop::state::{State, WakeCause, try_with};
use crate::event_loop::work::{Payload, catch, discard};

impl Driver<'_> {
    /// Runs one item of a phase, and its checkpoint.
    #[inline]
    pub(super) fn run(&mut self, queue: Queue, action: Action) {
        if self.act(queue, action) {
            self.checkpoint();
        }
    }

    /// Runs one item of a phase. Returns whether a checkpoint is to follow it.
    #[inline]
    pub(super) fn act(&self, queue: Queue, action: Action) -> bool {
        match action {
            Action::Call(callback) => self.call(queue, callback),
            Action::Wake(waker) => self.survives(self.state.wake_for(WakeCause::Event, waker)),
        }
    }

    /// Calls user code. Returns whether a checkpoint is to follow it.
    #[inline]
    pub(crate) fn call(&self, queue: Queue, callback: impl FnOnce()) -> bool {
        self.state.queue.set(queue);
        self.survives(catch(callback))
    }

    /// Reports a callback's panic. Returns whether a checkpoint is to follow the callback.
    #[inline]
    pub(super) fn survives(&self, outcome: Result<(), Payload>) -> bool {
        let Err(payload) = outcome else { return true };
        self.report_panic(payload);
        self.state.checkpoint_owed.set(true);
        !self.state.policy.panic_skips_checkpoint
    }

    /// All ticks, then all microtasks, and again until neither is left.
    pub(super) fn checkpoint(&mut self) {
        let state = self.state;
        state.checkpoint_owed.set(false);
        loop {
            while !state.stopping.get() {
                let Some(tick) = state.ticks.borrow_mut().pop_front() else { break };
                if !self.call(Queue::Tick, tick) {
                    return;
                }
            }
            self.microtasks();
            if state.ticks.borrow().is_empty() {
                if state.rejections.borrow().is_empty() || !self.report_rejections() {
                    return;
                }
            } else if state.stopping.get() {
                return;
            }
        }
    }

    /// Ends a phase with the checkpoint that a panic put off, if one did.
    #[inline]
    pub(super) fn pay_checkpoint(&mut self) {
        if self.state.checkpoint_owed.get() {
            self.checkpoint();
        }
    }

    #[inline]
    pub(super) fn next_of<T>(&self, queue: &std::cell::RefCell<std::collections::VecDeque<T>>) -> Option<T> {
        if self.state.stopping.get() { None } else { queue.borrow_mut().pop_front() }
    }

    #[inline(always)]
    fn microtasks(&mut self) {
        let state = self.state;
        while !state.stopping.get() {
            let Some(microtask) = state.microtasks.borrow_mut().pop_front() else { return };
            state.queue.set(Queue::Microtask);
            let outcome = match microtask {
                Microtask::Poll(task) => self.poll_task(task),
                Microtask::Call(callback) => catch(callback),
                Microtask::React(reaction) => catch(move || reaction.run()),
            };
            if let Err(payload) = outcome {
                self.report_panic(payload);
            }
        }
    }

    /// Returns whether the checkpoint goes on, to run what the hook may have queued.
    #[cold]
    fn report_rejections(&self) -> bool {
        let state = self.state;
        // A stop can leave microtasks queued, and one of those may still attach a handler.
        if !state.microtasks.borrow().is_empty() || state.failure.borrow().is_some() {
            return false;
        }
        for unhandled in state.rejections.take() {
            // A loop that is stopping may never have a later task.
            if state.policy.rejections_wait && !state.stopping.get() {
                let report = Action::Call(Box::new(move || _ = try_with(|state| report_rejection(state, unhandled))));
                state.pending.borrow_mut().push(Item::new(report, true, Location::caller(), state.clock.created_at()));
            } else if let Err(payload) = catch(move || report_rejection(state, unhandled)) {
                self.report_panic(payload);
            }
        }
        !state.stopping.get()
    }

    /// Gives a panic to the hook. With no hook, or one that panics itself, the loop stops and fails.
    #[cold]
    pub(super) fn report_panic(&self, payload: Payload) {
        let state = self.state;
        let fatal = match &state.settings.on_panic {
            Some(hook) => catch(|| hook(payload)).err(),
            None => Some(payload),
        };
        if let Some(payload) = fatal {
            state.stopping.set(true);
            if state.failure.borrow().is_some() { discard(payload) } else { drop(state.failure.replace(Some(payload))) }
        }
    }
}

fn report_rejection(state: &State, unhandled: Rejection) {
    match (unhandled(), &state.settings.on_rejection) {
        (Some(rejection), Some(hook)) => hook(rejection),
        (Some(rejection), None) => panic!("{rejection}"),
        (None, _) => {}
    }
}
