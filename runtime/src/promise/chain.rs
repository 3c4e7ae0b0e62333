//! Promises that are made from one other promise.

use std::panic::Location;

use super::{Promise, Resolver};
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;

impl<T: Clone, E: Clone> Promise<T, E> {
    /// Maps this promise's value, one microtask after it is there. A rejection passes through.
    ///
    /// ```
    /// phaseloop::run(|| {
    ///     phaseloop::Promise::<_>::resolved(2).then(|n| n * 2).then(|n| assert_eq!(n, 4));
    /// });
    /// ```
    #[track_caller]
    #[inline]
    pub fn then<U: Clone>(&self, on_value: impl FnOnce(T) -> U + 'static) -> Promise<U, E> {
        self.derive("then", |outcome, next| next.settle(outcome.map(on_value)))
    }

    /// Chains another promise to this one, as a `then` whose callback returns one does.
    ///
    /// ```
    /// use phaseloop::Promise;
    ///
    /// phaseloop::block_on(async {
    ///     let checked = Promise::resolved(3).and_then(|_| Promise::<(), _>::rejected("odd"));
    ///     assert_eq!(checked.await, Err("odd"));
    /// });
    /// ```
    #[track_caller]
    pub fn and_then<U: Clone>(&self, on_value: impl FnOnce(T) -> Promise<U, E> + 'static) -> Promise<U, E> {
        self.derive("and_then", |outcome, next| match outcome {
            Ok(value) => next.follow(on_value(value)),
            Err(error) => next.reject(error),
        })
    }

    /// Turns a rejection into a value. A value passes through.
    ///
    /// ```
    /// phaseloop::block_on(async {
    ///     assert_eq!(phaseloop::Promise::rejected("four").catch(str::len).await, Ok(4));
    /// });
    /// ```
    #[track_caller]
    pub fn catch(&self, on_error: impl FnOnce(E) -> T + 'static) -> Self {
        self.derive("catch", |outcome, next| next.resolve(outcome.unwrap_or_else(on_error)))
    }

    /// Recovers from a rejection with another promise, as a `catch` whose callback returns one does.
    ///
    /// ```
    /// use phaseloop::Promise;
    ///
    /// phaseloop::block_on(async {
    ///     let renamed = Promise::<(), _>::rejected(404).or_else(|_| Promise::rejected("not found"));
    ///     assert_eq!(renamed.await, Err("not found"));
    /// });
    /// ```
    #[track_caller]
    pub fn or_else<F: Clone>(&self, on_error: impl FnOnce(E) -> Promise<T, F> + 'static) -> Promise<T, F> {
        self.derive("or_else", |outcome, next| match outcome {
            Ok(value) => next.resolve(value),
            Err(error) => next.follow(on_error(error)),
        })
    }

    /// Runs `on_settled` on either outcome, and passes the outcome on.
    ///
    /// ```
    /// phaseloop::block_on(async {
    ///     let logged = phaseloop::Promise::<_>::resolved(1).finally(|| println!("done"));
    ///     assert_eq!(logged.await, Ok(1));
    /// });
    /// ```
    #[track_caller]
    pub fn finally(&self, on_settled: impl FnOnce() + 'static) -> Self {
        // JavaScript passes the outcome on through a second promise, which takes two more microtasks.
        let (relay, relay_resolver) = Self::pending();
        self.derive("finally", |outcome, next| {
            on_settled();
            Promise::<()>::resolved(()).0.react(|_| relay_resolver.settle(outcome));
            next.follow(relay);
        })
    }

    #[track_caller]
    #[inline]
    fn derive<U: Clone, F: Clone>(
        &self,
        api: &'static str,
        reaction: impl FnOnce(Result<T, E>, Resolver<U, F>) + 'static,
    ) -> Promise<U, F> {
        let origin = Origin { api, queue: Queue::Microtask, site: Location::caller() };
        Promise(self.0.derive(Some(origin), move |outcome, next| reaction(outcome, Resolver(next))))
    }
}
