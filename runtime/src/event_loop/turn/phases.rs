//! What each phase runs. A phase with nothing to do costs one test.

use std::cell::RefCell;
use std::time::Duration;

use super::{Driver, Wait, finish_task};
use crate::event_loop::clock::Nanos;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::queues::phase_queue::{Action, PhaseQueue, Ticket};
use crate::event_loop::remote::inbox::Message;
use crate::event_loop::state::{Point, Step, WakeCause};
use crate::event_loop::timers::{Due, TimerRef};
use crate::util::slab::Key;

impl Driver<'_> {
    #[inline]
    pub(super) fn timers(&mut self) {
        let state = self.state;
        let Some(earliest) = state.timers.borrow().earliest() else { return };
        let now = state.clock.now();
        if earliest <= now && !state.stopping.get() {
            self.due_timers(now);
        }
    }

    fn due_timers(&mut self, now: Nanos) {
        let state = self.state;
        self.enter_phase(Phase::Timers);
        state.timers.borrow_mut().begin_phase();
        // What a poll saw counts only once it has been delivered, which a stop can put off.
        let undelivered = state.reactor.borrow().has_events() || !state.mail.borrow().is_empty();
        let polled_at = if undelivered { 0 } else { state.polled_at.get() };
        loop {
            if state.policy.input_first && self.extensions(Point::Input) {
                self.enter_phase(Phase::Timers);
            }
            if state.stopping.get() {
                return;
            }
            let Some((due, deadline)) = state.timers.borrow_mut().next_due(now, polled_at) else { break };
            state.observe(|observer| {
                observer.timer_is_late(Duration::from_nanos(state.clock.now().saturating_sub(deadline)))
            });
            match due {
                Due::Sleep(waker) => self.run(Queue::Timer, Action::Wake(waker)),
                Due::Timer(timer) => self.fire(timer, now),
            }
            state.timers.borrow_mut().end_nesting();
        }
        self.pay_checkpoint();
    }

    fn fire(&mut self, timer: TimerRef, now: Nanos) {
        let state = self.state;
        let restart = if timer.repeats() { state.clock.now() } else { now };
        state.queue.set(Queue::Timer);
        let survived = self.survives(timer.call());
        let list_goes_on = state.timers.borrow_mut().after_callback(&timer, restart, now);
        // This may be the last reference to a closure that could have been refreshed.
        self.call(Queue::Timer, move || drop(timer));
        if state.policy.batched_checkpoints && list_goes_on {
            state.checkpoint_owed.set(true);
        } else if survived || !list_goes_on {
            self.checkpoint();
        }
    }

    /// Returns whether there was anything to run.
    #[inline(always)]
    pub(super) fn pending(&mut self) -> bool {
        let Some(end) = self.snapshot(&self.state.pending) else { return false };
        self.pending_callbacks(end);
        true
    }

    #[inline(never)]
    fn pending_callbacks(&mut self, end: Ticket) {
        self.enter_phase(Phase::Pending);
        while let Some(action) = self.next_before(&self.state.pending, end) {
            self.run(Queue::Pending, action);
        }
        self.pay_checkpoint();
    }

    /// Everything is a snapshot taken before the first callback, so work that begins in this phase
    /// reports in a later turn.
    #[inline]
    pub(super) fn poll(&mut self, wait: Wait) {
        let state = self.state;
        if state.stopping.get() {
            return;
        }
        self.enter_phase(Phase::Poll);
        self.wait(wait);
        if state.shared.inbox.has_mail() {
            state.shared.inbox.take(&mut state.mail.borrow_mut());
        }
        let completed = self.snapshot(&state.completed);
        let deferred = state.deferred.borrow().len();

        if state.reactor.borrow().has_events() {
            self.events();
        }
        while let Some(action) = completed.and_then(|end| self.next_before(&state.completed, end)) {
            self.run(Queue::Io, action);
        }
        while let Some(message) = self.next_of(&state.mail) {
            self.deliver(message);
        }
        if deferred > 0 {
            self.deferred_tasks(deferred);
        }
        self.pay_checkpoint();
    }

    fn events(&mut self) {
        let state = self.state;
        while !state.stopping.get() && state.reactor.borrow_mut().deliver_next(&mut self.woken) {
            let mut woken = std::mem::take(&mut self.woken);
            woken.drain(..).for_each(|waker| _ = self.act(Queue::Io, Action::Wake(waker)));
            self.woken = woken;
            self.checkpoint();
        }
    }

    fn deliver(&mut self, message: Message) {
        let state = self.state;
        let action = match message {
            Message::Wake(task) => {
                state.wake_task(task, WakeCause::Event);
                None
            }
            Message::JobDone(job) => self.job_done(job),
            Message::Post(callback, site) => {
                Some(Action::Call(state.bind(Origin { api: "post", queue: Queue::Io, site }, callback)))
            }
            Message::Control(bookkeeping) => Some(Action::Call(bookkeeping)),
        };
        if action.is_none_or(|action| self.act(Queue::Io, action)) {
            self.checkpoint();
        }
    }

    fn job_done(&self, job: Key) -> Option<Action> {
        let state = self.state;
        let mut body = state.tasks.borrow_mut().get_mut(job).filter(|job| !job.is_finished())?.body.take()?;
        state.observe(|observer| observer.job_delivered(job));
        let callback = body.as_mut().take_callback();
        let joiner = finish_task(state, job, body);
        callback.map(Action::Call).or(joiner.map(Action::Wake))
    }

    fn deferred_tasks(&mut self, count: usize) {
        for _ in 0..count {
            let Some(task) = self.next_of(&self.state.deferred) else { return };
            self.state.queue.set(Queue::Deferred);
            self.poll_now(task);
            self.checkpoint();
        }
    }

    #[inline]
    pub(super) fn check(&mut self) {
        let state = self.state;
        let Some(end) = self.snapshot(&state.immediates) else { return };
        self.enter_phase(Phase::Check);
        while let Some(action) = self.next_before(&state.immediates, end) {
            let survived = self.act(Queue::Immediate, action);
            if state.policy.batched_checkpoints {
                state.checkpoint_owed.set(true);
            } else if survived {
                self.checkpoint();
            }
        }
        self.pay_checkpoint();
    }

    /// Newest first, as in libuv.
    #[inline]
    pub(super) fn close(&mut self) {
        let state = self.state;
        if !state.closing.borrow().is_empty() || !state.closing_now.borrow().is_empty() {
            self.close_callbacks();
        }
    }

    fn close_callbacks(&mut self) {
        let state = self.state;
        // A snapshot that a stop broke off is finished before another is taken.
        if state.closing_now.borrow().is_empty() {
            let end = state.closing.borrow().end();
            while let Some(Action::Call(callback)) = self.next_before(&state.closing, end) {
                state.closing_now.borrow_mut().push(callback);
            }
        }
        while !state.stopping.get() {
            let Some(callback) = state.closing_now.borrow_mut().pop() else { break };
            self.enter_phase(Phase::Close);
            self.run(Queue::Close, Action::Call(callback));
        }
        self.pay_checkpoint();
    }

    /// All the listeners run before one checkpoint, unless one panics.
    pub(super) fn before_exit(&mut self) {
        let Some(end) = self.snapshot(&self.state.before_exit) else { return };
        self.enter_phase(Phase::BeforeExit);
        while let Some(listener) = self.next_before(&self.state.before_exit, end) {
            if !self.act(Queue::BeforeExit, listener) {
                self.checkpoint();
            }
        }
        self.checkpoint();
    }

    /// Returns whether there was anything to run.
    #[inline(always)]
    pub(super) fn extensions(&mut self, point: Point) -> bool {
        self.state.has_extensions() && self.extension_steps(point)
    }

    #[inline(never)]
    fn extension_steps(&mut self, point: Point) -> bool {
        let state = self.state;
        let mut entered = None;
        for extension in state.extensions() {
            while !state.stopping.get()
                && let Some(Step { phase, queue, callback }) = extension.next_step(state, point)
            {
                if entered.replace(phase) != Some(phase) {
                    self.enter_phase(phase);
                }
                self.run(queue, Action::Call(callback));
            }
        }
        if entered.is_some() {
            self.pay_checkpoint();
        }
        entered.is_some()
    }

    #[inline]
    fn snapshot(&self, queue: &RefCell<PhaseQueue>) -> Option<Ticket> {
        let queue = queue.borrow();
        (!queue.is_empty() && !self.state.stopping.get()).then(|| queue.end())
    }

    #[inline(always)]
    fn next_before(&self, queue: &RefCell<PhaseQueue>, end: Ticket) -> Option<Action> {
        if self.state.stopping.get() { None } else { queue.borrow_mut().pop_before(end) }
    }
}
