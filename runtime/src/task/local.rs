//! Values that follow a piece of work through everything that it schedules.

use std::any::Any;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, ptr};

use pin_project_lite::pin_project;

use crate::event_loop::state::{self, LocalValues, State};

/// Declares statics of type [`LocalKey`](crate::task::LocalKey), which has an example.
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $value:ty);* $(;)?) => {
        $(
            $(#[$attribute])*
            $visibility static $name: $crate::task::LocalKey<$value> =
                $crate::task::LocalKey::__new(::core::stringify!($name));
        )*
    };
}

/// A value that follows work, such as a request's id: Node's `AsyncLocalStorage`, under the names of
/// tokio's task-locals. Declare one with [`task_local!`](crate::task_local).
///
/// Unlike in tokio, whatever is scheduled inside a scope inherits the value: tasks, timers, ticks,
/// microtasks, immediates, I/O callbacks and promise reactions. A reaction gets the value from where
/// it was attached, not from where the promise was settled. The value is dropped with the last of
/// them. It never leaves its thread, so the pool and [`Handle::post`](crate::Handle::post) do not
/// carry it.
///
/// ```
/// phaseloop::task_local! {
///     static REQUEST: u32;
/// }
///
/// phaseloop::run(|| {
///     REQUEST.sync_scope(1, || phaseloop::set_immediate(|| assert_eq!(REQUEST.get(), 1)));
///     phaseloop::spawn(REQUEST.scope(2, async {
///         phaseloop::yield_now().await;
///         phaseloop::next_tick(|| assert_eq!(REQUEST.get(), 2));
///     }));
///     phaseloop::set_immediate(|| assert!(REQUEST.try_get().is_err()));
/// });
/// ```
pub struct LocalKey<T> {
    /// It also gives the static a size, and so an address of its own, which is its identity.
    name: &'static str,
    value: PhantomData<fn(T) -> T>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    /// Runs `future` with `value`, which hides any outer value of this key. The result is `Send` if
    /// `future` is, and `T` is `Send` and `Sync`.
    ///
    /// # Panics
    ///
    /// If polled outside a runtime.
    pub fn scope<F: IntoFuture>(&'static self, value: T, future: F) -> TaskLocalFuture<T, F::IntoFuture> {
        TaskLocalFuture { key: self, value: Arc::new(value), future: Some(future.into_future()) }
    }

    /// Calls `body` with `value`, which hides any outer value of this key: Node's `run`.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn sync_scope<R>(&'static self, value: T, body: impl FnOnce() -> R) -> R {
        self.enter(Arc::new(value), body)
    }

    /// Calls `body` with the current value.
    ///
    /// # Panics
    ///
    /// If there is none.
    #[track_caller]
    pub fn with<R>(&'static self, body: impl FnOnce(&T) -> R) -> R {
        match self.try_with(body) {
            Ok(result) => result,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `body` with the current value, if there is one.
    pub fn try_with<R>(&'static self, body: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        let values = state::try_with(|state| state.locals()).flatten();
        let mut own = values.iter().flat_map(|values| values.iter()).filter(|(key, _)| *key == self.address());
        let value = own.find_map(|(_, value)| value.downcast_ref::<Arc<T>>());
        value.map(|value| body(value)).ok_or(AccessError { name: self.name })
    }

    /// Returns a clone of the current value.
    ///
    /// # Panics
    ///
    /// If there is none.
    #[track_caller]
    pub fn get(&'static self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Returns a clone of the current value, if there is one.
    pub fn try_get(&'static self) -> Result<T, AccessError>
    where
        T: Clone,
    {
        self.try_with(T::clone)
    }

    /// The loop's list is not `Send`, so a scope keeps only its own value and makes the list on entry.
    #[track_caller]
    fn enter<R>(&'static self, value: Arc<T>, body: impl FnOnce() -> R) -> R {
        let outer = state::with("a task-local scope", |state| state.locals());
        let outer = outer.as_deref().unwrap_or_default();
        let shadowed = outer.iter().position(|(key, _)| *key == self.address());
        let (before, after) = shadowed.map_or((outer, &[][..]), |index| (&outer[..index], &outer[index + 1..]));
        // Unlike a filter, a chain knows its length, and so is collected in one allocation.
        let values: LocalValues =
            before.iter().chain(after).cloned().chain([(self.address(), Rc::new(value) as Rc<dyn Any>)]).collect();
        State::with_locals(Some(values), body)
    }

    fn address(&'static self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl<T> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalKey").field(&self.name).finish()
    }
}

pin_project! {
    /// The future of [`LocalKey::scope`]. The inner future sees the value while it is dropped, too.
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct TaskLocalFuture<T, F> where T: 'static {
        key: &'static LocalKey<T>,
        value: Arc<T>,
        #[pin]
        future: Option<F>,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() && state::is_inside_runtime() {
                this.key.enter(this.value.clone(), || this.future.set(None));
            }
        }
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        this.key.enter(this.value.clone(), || {
            let output = ready!(this.future.as_mut().as_pin_mut().expect("a scope was polled after it ended").poll(cx));
            // Its destructors see the value, and dropping the scope need not enter it again.
            this.future.set(None);
            Poll::Ready(output)
        })
    }
}

impl<T: 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskLocalFuture").field(&self.key.name).finish()
    }
}

/// A [`LocalKey`] was read where it has no value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct AccessError {
    name: &'static str,
}

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task-local `{}` has no value here: set one with `scope` or `sync_scope`", self.name)
    }
}

impl std::error::Error for AccessError {}
