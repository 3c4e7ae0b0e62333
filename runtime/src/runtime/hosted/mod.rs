//! Hosts a current-thread tokio runtime on the loop's thread, through tokio's stable API alone.
//!
//! The turn stays outside tokio, whose `block_on` does not nest. It goes in at two points:
//!
//! - The poll phase waits inside `Runtime::block_on`. So tokio's driver owns the one wait, and
//!   watches the loop's poller as it would a socket.
//! - Each poll of one of the loop's tasks is inside `Handle::block_on`, which gives it tokio's budget.
//!   `Runtime::block_on` would also take the waker of a task that yields, and drop it on return.

mod clock;
mod observed;
mod shutdown;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::panic::resume_unwind;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{Instant, sleep_until};

use self::clock::TokioClock;
use self::observed::ObservedWork;
use crate::event_loop::clock::Nanos;
use crate::event_loop::state::{self, Guest, State};
use crate::event_loop::work::{Site, catch};
use crate::sys::tokio_watch::TokioWatch;
use crate::util::scoped::Scoped;

/// Under virtual time, how often tokio's tasks get to run while the loop waits for a pool job.
const JOB_WAIT: Duration = Duration::from_millis(1);

thread_local! {
    /// For tokio's park hooks, which must be `Send` and so can hold nothing of the loop.
    static RUNNING: Scoped<HostedTokio> = const { Scoped::new() };
}

/// Makes `state` host a new tokio runtime. `site` is the line that asked for it.
pub(super) fn host_tokio(state: &Rc<State>, site: Site) -> io::Result<()> {
    crate::sys::signal::count_stop_requests()?;
    let is_virtual = state.clock().is_virtual();
    let runtime = Builder::new_current_thread()
        .enable_all()
        .start_paused(is_virtual)
        .on_thread_park(|| Scoped::with(&RUNNING, |hosted| hosted.into_iter().for_each(HostedTokio::before_sleep)))
        .on_thread_unpark(|| Scoped::with(&RUNNING, |hosted| hosted.into_iter().for_each(HostedTokio::after_sleep)))
        .build()?;
    let handle = runtime.handle().clone();
    let entered = handle.enter();
    let clock = TokioClock::new(state.clock());
    let poller = TokioWatch::new(state.remote().real_registry().as_fd().try_clone_to_owned()?)?;
    drop(entered);
    state.host(Box::new(HostedTokio {
        state: Rc::downgrade(state),
        handle,
        driver: RefCell::new(Some(TokioDriver { poller, runtime })),
        clock,
        observed: state.is_observed().then(|| ObservedWork::new(site)),
        inside: Cell::new(false),
        end_run: RefCell::new(Waker::noop().clone()),
        until: Cell::new(Until::OneRound),
        loop_has_work: Cell::new(false),
    }));
    Ok(())
}

struct TokioDriver {
    poller: TokioWatch,
    runtime: Runtime,
}

/// What ends a run, besides work for the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    /// tokio has polled a bounded number of tasks, and asked the OS for events once.
    OneRound,
    /// None of tokio's tasks is ready to run.
    Idle,
    Time(Instant),
    Forever,
}

struct HostedTokio {
    state: Weak<State>,
    handle: Handle,
    driver: RefCell<Option<TokioDriver>>,
    clock: TokioClock,
    observed: Option<ObservedWork>,
    /// The running code is inside one of tokio's `block_on`s.
    inside: Cell<bool>,
    /// The waker of the future that `Runtime::block_on` waits for.
    end_run: RefCell<Waker>,
    until: Cell<Until>,
    /// During this run the loop's poller had events, or the loop was used.
    loop_has_work: Cell<bool>,
}

impl HostedTokio {
    /// Lets tokio run. Returns whether the loop may have work because of it.
    fn run_until(&self, state: &State, until: Until) -> bool {
        let driver = self.driver.borrow();
        let Some(TokioDriver { poller, runtime }) = &*driver else { return false };
        self.until.set(until);
        self.loop_has_work.set(false);
        let run = async {
            let mut timer = pin!(if let Until::Time(time) = until { Some(sleep_until(time)) } else { None });
            let mut is_first_poll = true;
            // Whatever wakes this future ends the run.
            poll_fn(|cx| {
                let has_events = poller.take_readiness(cx);
                self.loop_has_work.set(self.loop_has_work.get() || has_events);
                if !std::mem::take(&mut is_first_poll) {
                    return Poll::Ready(());
                }
                self.end_run.borrow_mut().clone_from(cx.waker());
                let is_due = timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready());
                if has_events || is_due || until == Until::OneRound {
                    cx.waker().wake_by_ref();
                } else if let Some(observed) = &self.observed {
                    observed.limit_work(cx);
                }
                Poll::Pending
            })
            .await;
        };
        self.observed.iter().for_each(|observed| observed.work_begins(state));
        self.inside.set(true);
        // tokio catches its tasks' panics. One that gets here is that of a waker that it woke.
        let ran = RUNNING.with(|running| running.lend(self, || state.in_guest(|| catch(|| runtime.block_on(run)))));
        self.inside.set(false);
        self.observed.iter().for_each(|observed| observed.work_ends(state));
        self.clock.sync_if_paused(state.clock());
        ran.map_or_else(|payload| resume_unwind(payload), |()| self.loop_has_work.get())
    }

    fn end_run(&self) {
        self.end_run.borrow().wake_by_ref();
    }

    fn before_sleep(&self) {
        if self.until.get() == Until::Idle {
            self.end_run();
        }
        self.observe(ObservedWork::sleep_begins);
    }

    fn after_sleep(&self) {
        self.observe(|observed, state| {
            observed.sleep_ends(state);
            // The tasks that this wake-up has readied then run in the next turn, where they are watched.
            self.end_run();
        });
    }

    /// Observers look at the loop, which must not count as a use of it.
    fn observe(&self, tell: impl FnOnce(&ObservedWork, &State)) {
        if let Some(observed) = &self.observed
            && let Some(state) = self.state.upgrade()
        {
            state::enter(&state, || tell(observed, &state));
        }
    }

    /// Runs tokio's tasks without letting time pass. Returns whether the loop may have work.
    fn run_while_busy(&self, state: &State) -> bool {
        // The round fires the timers that are due, which "idle" does not wait for.
        self.run_until(state, Until::OneRound) || self.run_until(state, Until::Idle)
    }
}

impl Guest for HostedTokio {
    fn enter(&self, body: &mut dyn FnMut()) {
        let _entered = self.handle.enter();
        body();
    }

    fn with_budget(&self, state: &State, poll: &mut dyn FnMut()) {
        // An async call's first poll is inside its caller, and shares that one's budget.
        if self.inside.replace(true) {
            return poll();
        }
        self.handle.block_on(async { poll() });
        self.inside.set(false);
        self.clock.sync_if_paused(state.clock());
    }

    fn spend_budget(&self, cx: &Context<'_>) -> Poll<()> {
        tokio::task::coop::poll_proceed(&mut Context::from_waker(cx.waker())).map(|spent| spent.made_progress())
    }

    fn has_budget(&self) -> bool {
        tokio::task::coop::has_budget_remaining()
    }

    fn run(&self, state: &State, timeout: Option<Duration>) {
        let until = match timeout {
            None => Until::Forever,
            Some(Duration::ZERO) => Until::OneRound,
            Some(timeout) => Instant::now().checked_add(timeout).map_or(Until::Forever, Until::Time),
        };
        self.run_until(state, until);
    }

    /// Only tokio knows when its next timer is due, so it is tokio that moves the time, by whole
    /// ticks. The loop moves it across the part of a tick that its own deadline needs.
    fn run_virtual(&self, state: &State, deadline: Option<Nanos>) {
        if state.jobs_in_flight() > 0 {
            if !self.run_while_busy(state) {
                state.collect_events(Some(JOB_WAIT));
            }
            return;
        }
        let Some(deadline) = deadline else {
            self.run_until(state, Until::Forever);
            return;
        };
        if let Some(last_tick) = self.clock.whole_ticks_towards(deadline) {
            self.run_until(state, Until::Time(last_tick));
        } else if !self.run_while_busy(state) {
            state.clock().jump_to(deadline.min(self.clock.next_tick(state.clock())));
            self.sync_clock(state);
        }
    }

    fn loop_used(&self, state: &State) {
        self.loop_has_work.set(true);
        self.end_run();
        self.clock.sync_if_paused(state.clock());
    }

    fn sync_clock(&self, state: &State) {
        let _entered = self.handle.enter();
        self.clock.sync(state.clock());
    }

    fn task_count(&self) -> usize {
        self.handle.metrics().num_alive_tasks()
    }

    fn shut_down(&self, state: &State) {
        if let Some(TokioDriver { poller, runtime }) = self.driver.take() {
            drop(poller);
            shutdown::shut_down(runtime, state);
        }
    }
}
