//! A loop that a program owns, and the calls that run it.

mod builder;
mod embed;
mod handle;
#[cfg(feature = "tokio")]
mod hosted;
#[cfg(feature = "macros")]
pub(crate) mod macro_support;

use std::panic::{self, Location};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::{fmt, io};

pub use builder::Builder;
pub use handle::{Closed, Handle, KeepAlive};

use crate::event_loop::executor::TaskKind;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::state::{self, State};
use crate::event_loop::turn::{self, Driver, Root};
use crate::event_loop::work::catch;

/// Runs `main`, and then a new loop until nothing is alive, like `node main.js`.
///
/// # Panics
///
/// As [`Runtime::run`] does, and if the runtime cannot be made.
///
/// ```
/// phaseloop::run(|| {
///     phaseloop::set_immediate(|| println!("second"));
///     println!("first");
/// });
/// ```
#[track_caller]
pub fn run(main: impl FnOnce()) {
    Runtime::for_one_call().run(main);
}

/// Runs a new loop until `future` ends, and drops the work that is left.
///
/// # Panics
///
/// As [`Runtime::block_on`] does, and if the runtime cannot be made.
///
/// ```
/// assert_eq!(phaseloop::block_on(async { 6 * 7 }), 42);
/// ```
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    Runtime::for_one_call().block_on(future)
}

/// An event loop and its thread pool. It stays on the thread that made it.
///
/// Dropping it drops its tasks and callbacks on this thread, and finishes the writes that it has
/// accepted. It does not wait for a read, a name lookup or a `spawn_blocking` job. A hosted tokio
/// shuts down as under `#[tokio::main]`, which waits for its own blocking jobs; after a
/// [stop](crate::signal#a-stop-ends-the-process), only until the deadline.
///
/// ```
/// let runtime = phaseloop::Runtime::new()?;
/// let task = runtime.block_on(async { Some(phaseloop::spawn(async { "still queued" })) }).unwrap();
/// assert_eq!(runtime.block_on(task).unwrap(), "still queued");
/// # std::io::Result::Ok(())
/// ```
pub struct Runtime {
    state: Rc<State>,
}

impl Runtime {
    /// Creates a runtime with the default settings.
    ///
    /// # Errors
    ///
    /// As [`Builder::build`].
    pub fn new() -> io::Result<Self> {
        Self::builder().build()
    }

    /// Starts configuring a runtime.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Returns the handle through which other threads reach this loop.
    pub fn handle(&self) -> Handle {
        Handle::of(&self.state)
    }

    /// Runs `main` in the main phase, and then the loop until nothing is alive.
    ///
    /// # Panics
    ///
    /// Inside a runtime. Also with a callback's panic or an unhandled rejection that no hook took,
    /// after all the loop's work has been dropped.
    #[track_caller]
    pub fn run(&self, main: impl FnOnce()) {
        let script = self.script(main);
        self.drive(None, |driver| {
            driver.main(script);
            driver.run_to_end();
        });
    }

    /// Runs the loop until `future` ends. Its first poll is the main phase. Work that is still
    /// queued when it ends waits for the next call.
    ///
    /// # Panics
    ///
    /// As [`run`](Self::run) does, and with the panic of `future`, which leaves other work queued.
    /// Also if the loop is stopped before the future has ended.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        self.run_root(future, |_| true)
    }

    /// Runs `future` as the root, and the loop until it ends with an output that `is_final`, or else
    /// until nothing is alive.
    #[track_caller]
    fn run_root<F: IntoFuture>(&self, future: F, is_final: impl Fn(&F::Output) -> bool) -> F::Output {
        refuse_nesting();
        let state = &*self.state;
        state.forget_ended_stop();
        let mut stop_delay = Some(state.delay_stop());
        let mut future = pin!(Some(future.into_future()));
        let mut outcome = None;
        let mut poll_root = |cx: &mut Context<'_>| {
            let polled = catch(|| future.as_mut().as_pin_mut().map_or(Poll::Pending, |future| future.poll(cx)));
            let result = match polled {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(output)) => Ok(output),
                Err(payload) => Err(payload),
            };
            // What the future still owns must not hold the loop from here on.
            let dropped = catch(|| future.set(None));
            stop_delay.take();
            let result = result.and_then(|output| dropped.map(|()| output));
            if result.as_ref().map_or(true, &is_final) {
                state.stop();
            }
            outcome = Some(result);
            Poll::Ready(())
        };
        let root = state.insert_task(TaskKind::Root, None, Location::caller());
        let driven = catch(|| self.drive(Some(&mut poll_root), |driver| driver.run_root(root)));
        state.remove_root(root);
        if outcome.is_none() {
            self.enter(|| {
                crate::event_loop::work::discard(catch(|| future.set(None)));
                if driven.is_err() {
                    turn::abandon_work(state);
                }
            });
        }
        match (driven, outcome) {
            (Err(payload), _) | (_, Some(Err(payload))) => panic::resume_unwind(payload),
            (Ok(()), Some(Ok(output))) => output,
            (Ok(()), None) => panic!("the loop was stopped before the future given to `block_on` had ended"),
        }
    }

    /// Wraps a user's closure as a main script.
    #[track_caller]
    fn script<F: FnOnce()>(&self, main: F) -> impl FnOnce(&mut Driver<'_>) + use<'_, F> {
        self.state.forget_ended_stop();
        let origin = Origin { api: "main", queue: Queue::Script, site: Location::caller() };
        move |driver| {
            driver.call(Queue::Script, || match self.state.capture(origin) {
                Some(context) => context.run(main),
                None => main(),
            });
        }
    }

    /// Makes this the current loop, and lets `steps` drive it. A panic that no hook took unwinds
    /// from here.
    #[track_caller]
    fn drive<'a>(&'a self, root: Option<Root<'a>>, steps: impl FnOnce(&mut Driver<'a>)) {
        refuse_nesting();
        let state = &*self.state;
        self.enter(|| {
            state.clear_stop();
            state.observe(|observer| observer.driving(true));
            steps(&mut Driver::new(state, root));
            state.observe(|observer| observer.driving(false));
            if let Some(payload) = state.take_failure() {
                turn::abandon_work(state);
                panic::resume_unwind(payload);
            }
            if state.take_expired_stop() {
                turn::abandon_work(state);
            }
        });
    }

    /// Drops every task and callback, and finishes the writes that the pool has accepted.
    pub(crate) fn abandon_work(&self) {
        self.enter(|| turn::abandon_work(&self.state));
    }

    /// Makes this the current loop, and its hosted tokio the current tokio runtime, while `body` runs.
    fn enter(&self, body: impl FnOnce()) {
        state::enter(&self.state, || self.state.with_guest_entered(body));
    }

    #[track_caller]
    fn for_one_call() -> Self {
        refuse_nesting();
        match Self::new() {
            Ok(runtime) => runtime,
            Err(error) => panic!("phaseloop could not start its loop: {error}"),
        }
    }
}

#[track_caller]
fn refuse_nesting() {
    assert!(
        !state::is_inside_runtime(),
        "`block_on` or `run` was called inside a phaseloop runtime, where it would block the loop: \
         `.await` the future or `spawn` it, or move the call into `spawn_blocking`"
    );
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let state = &*self.state;
        self.enter(|| {
            state.observe(|observer| observer.closing());
            state.close_inbox();
            turn::abandon_work(state);
            // The tasks of each may start work on the other as they are dropped.
            if let Some(guest) = state.guest() {
                guest.shut_down(state);
                turn::abandon_work(state);
            }
            state.take_shutdown_waits().into_iter().for_each(|wait| wait());
        });
    }
}

/// Shows how many slots are in use. A task has one until its output has been taken or dropped.
impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("profile", &self.state.settings().profile)
            .field("tasks", &self.state.task_slots_in_use())
            .field("timers", &self.state.timer_count())
            .field("handles", &self.state.source_count())
            .finish_non_exhaustive()
    }
}
