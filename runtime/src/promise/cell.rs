//! The state that a promise's handles share.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use crate::observer::Origin;
use crate::queues::{Microtask, Settled, UnhandledRejection};
use crate::state::{self, Ambient, State};
use crate::work::Site;

/// A reaction does not point back at its promise, so a promise that nobody can settle is freed.
struct Reaction<T, E> {
    run: Box<dyn FnOnce(Result<T, E>)>,
    ambient: Option<Box<Ambient>>,
}

/// A FIFO that needs no allocation for the usual single reaction.
struct Reactions<T, E> {
    first: Option<Reaction<T, E>>,
    #[expect(clippy::box_collection, reason = "it keeps every promise three words smaller")]
    rest: Option<Box<VecDeque<Reaction<T, E>>>>,
}

pub(super) struct PromiseCell<T: 'static, E: 'static> {
    outcome: OnceCell<Result<T, E>>,
    /// Once the promise is settled, each of these has one microtask queued for it.
    reactions: RefCell<Reactions<T, E>>,
    handled: Cell<bool>,
    site: Site,
}

impl<T: Clone, E: Clone> PromiseCell<T, E> {
    #[inline]
    pub(super) fn new(site: Site) -> Rc<Self> {
        let reactions = RefCell::new(Reactions { first: None, rest: None });
        Rc::new(Self { outcome: OnceCell::new(), reactions, handled: Cell::new(false), site })
    }

    pub(super) fn outcome(&self) -> Option<&Result<T, E>> {
        self.outcome.get()
    }

    /// Only the first call counts.
    #[inline]
    #[track_caller]
    pub(super) fn settle(self: &Rc<Self>, outcome: Result<T, E>) {
        let rejected = outcome.is_err();
        // A fulfilled promise that nobody listens to needs no loop.
        if self.outcome.set(outcome).is_err() || !(rejected || self.handled.get()) {
            return;
        }
        state::with("settling a promise", |state| {
            if !self.handled.get() {
                state.rejections.borrow_mut().push_back(self.clone());
            }
            let reactions = self.reactions.borrow();
            reactions.first.iter().for_each(|reaction| self.queue(state, reaction));
            reactions.rest.iter().flat_map(|rest| &**rest).for_each(|reaction| self.queue(state, reaction));
        });
    }

    /// Attaches a reaction. Those that run a user's closure have an `origin`.
    #[inline]
    #[track_caller]
    pub(super) fn react(self: &Rc<Self>, origin: Option<Origin>, run: impl FnOnce(Result<T, E>) + 'static) {
        state::with("a promise", |state| {
            let reaction = Reaction { run: Box::new(run), ambient: origin.and_then(|origin| state.capture(origin)) };
            self.handled.set(true);
            if self.outcome.get().is_some() {
                self.queue(state, &reaction);
            }
            let mut reactions = self.reactions.borrow_mut();
            match reactions.first {
                None => reactions.first = Some(reaction),
                Some(_) => reactions.rest.get_or_insert_default().push_back(reaction),
            }
        });
    }

    #[inline]
    fn queue(self: &Rc<Self>, state: &State, reaction: &Reaction<T, E>) {
        state.microtasks.borrow_mut().push_back(Microtask::React(self.clone()));
        if let Some(ambient) = &reaction.ambient {
            ambient.note_queued();
        }
    }
}

impl<T: Clone, E: Clone> Settled for PromiseCell<T, E> {
    fn run_next_reaction(&self) {
        let mut reactions = self.reactions.borrow_mut();
        let second = reactions.rest.as_mut().and_then(|rest| rest.pop_front());
        let reaction = std::mem::replace(&mut reactions.first, second);
        drop(reactions);
        match (reaction, self.outcome.get().cloned()) {
            (Some(Reaction { run, ambient: None }), Some(outcome)) => run(outcome),
            (Some(Reaction { run, ambient: Some(ambient) }), Some(outcome)) => ambient.run(|| run(outcome)),
            _ => {}
        }
    }

    fn unhandled(&self) -> Option<UnhandledRejection> {
        let reason = self.outcome.get()?.as_ref().err().filter(|_| !self.handled.get())?;
        Some(UnhandledRejection {
            reason: Box::new(reason.clone()),
            type_name: std::any::type_name::<E>(),
            site: self.site,
        })
    }
}

impl<T, E> Drop for PromiseCell<T, E> {
    #[inline]
    fn drop(&mut self) {
        let reactions = self.reactions.get_mut();
        if let Some(first) = reactions.first.take() {
            drop_without_recursion(Box::new((first, reactions.rest.take())));
        }
    }
}

/// Each reaction owns the next promise of its chain, and a chain can be millions long.
#[cold]
fn drop_without_recursion(reactions: Box<dyn Any>) {
    thread_local! {
        /// `Some` while a call further up the stack is working through the list.
        static DOOMED: RefCell<Option<Vec<Box<dyn Any>>>> = const { RefCell::new(None) };
    }
    struct Finish;
    impl Drop for Finish {
        fn drop(&mut self) {
            drop(DOOMED.take());
        }
    }
    let is_outermost = DOOMED.try_with(|doomed| {
        let mut doomed = doomed.borrow_mut();
        let is_outermost = doomed.is_none();
        doomed.get_or_insert_default().push(reactions);
        is_outermost
    });
    if is_outermost == Ok(true) {
        let _finish = Finish;
        while let Some(reactions) = DOOMED.with_borrow_mut(|doomed| doomed.as_mut()?.pop()) {
            drop(reactions);
        }
    }
}
