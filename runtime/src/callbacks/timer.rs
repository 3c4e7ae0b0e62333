//! Callbacks for the timers phase.

use std::cell::OnceCell;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use crate::event_loop::clock;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::remote::LoopId;
use crate::event_loop::state::{self, AsyncContext, State};
use crate::event_loop::timers::{CallbackTimer, Once, Repeat, TimerFn, TimerRef};

/// Runs `callback` in a timers phase, `delay` from now: Node's `setTimeout`.
///
/// As in Node, the delay and the clock count whole milliseconds, and the least delay is one. So the
/// callback can run up to a millisecond before `delay` has passed on a finer clock;
/// [`sleep`](crate::time::sleep) never does. Unlike in Node, a delay of any length is kept.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     let watchdog = phaseloop::set_timeout(Duration::from_secs(60), || panic!("too slow"));
///     phaseloop::set_timeout(Duration::from_millis(1), move || watchdog.clear());
/// });
/// ```
#[track_caller]
pub fn set_timeout(delay: Duration, callback: impl FnOnce() + 'static) -> Timer {
    Timer::start("set_timeout", delay, Repeat::Never, Once(Some(callback)))
}

/// Runs `callback` in a timers phase every `period`, until it is cleared: Node's `setInterval`.
///
/// The period counts whole milliseconds, at least one, from the start of each call. Missed periods
/// are not made up for. For an interval that clears itself, see [`Timer::interval`].
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     let ticker = phaseloop::set_interval(Duration::from_millis(2), || println!("tick"));
///     phaseloop::set_timeout(Duration::from_millis(7), move || ticker.clear());
/// });
/// ```
#[track_caller]
pub fn set_interval(period: Duration, callback: impl FnMut() + 'static) -> Timer {
    Timer::start("set_interval", period, Repeat::Always, Some(callback))
}

/// A handle from [`set_timeout`] or [`set_interval`], which have examples. Dropping it cancels
/// nothing. Every method takes constant time.
#[derive(Clone)]
pub struct Timer {
    owner: LoopId,
    timer: TimerRef,
}

impl Timer {
    /// Starts a timeout that [`refresh`](Self::refresh) revives after it has fired.
    ///
    /// The callback lives until the timer is cleared, or is at rest with no handle left. A callback
    /// that holds its own timer's handle is therefore freed only by [`clear`](Self::clear).
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// phaseloop::run(|| {
    ///     let save = phaseloop::Timer::restartable(Duration::from_millis(1), || println!("saved"));
    ///     phaseloop::set_timeout(Duration::from_millis(5), move || save.refresh());
    /// });
    /// ```
    #[track_caller]
    pub fn restartable(delay: Duration, callback: impl FnMut() + 'static) -> Self {
        Self::start("Timer::restartable", delay, Repeat::OnRefresh, Some(callback))
    }

    /// Starts an interval as [`set_interval`] does, and gives `callback` the timer, so that it can
    /// clear itself.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// phaseloop::run(|| {
    ///     let mut left = 3;
    ///     phaseloop::Timer::interval(Duration::from_millis(1), move |timer| {
    ///         left -= 1;
    ///         if left == 0 {
    ///             timer.clear();
    ///         }
    ///     });
    /// });
    /// ```
    #[track_caller]
    pub fn interval(period: Duration, mut callback: impl FnMut(&Self) + 'static) -> Self {
        // An interval ends only by a clear or a shutdown, and both drop the callback, which breaks this cycle.
        let handle = Rc::new(OnceCell::new());
        let own_handle = handle.clone();
        let tick = move || callback(own_handle.get().expect("it is set before the first tick"));
        let timer = Self::start("Timer::interval", period, Repeat::Always, Some(tick));
        handle.get_or_init(|| timer).clone()
    }

    /// Cancels the timer for good, even if it is already due, and drops its callback.
    pub fn clear(&self) {
        self.with_loop(|state| state.clear_timer(&self.timer));
        self.timer.end();
        self.timer.release_if_ended();
    }

    /// Starts the delay again from now. This does nothing to a timer that was cleared, or to a
    /// plain timeout that has fired; see [`Timer::restartable`].
    pub fn refresh(&self) {
        self.with_loop(|state| state.arm_timer(&self.timer));
    }

    /// Lets the timer hold the loop alive, as it does at first.
    pub fn ref_(&self) {
        self.with_loop(|state| state.set_timer_ref(&self.timer, true));
    }

    /// Stops the timer from holding the loop alive. It still fires in any timers phase that happens.
    pub fn unref(&self) {
        self.with_loop(|state| state.set_timer_ref(&self.timer, false));
    }

    /// Returns whether the timer is ref'd. As in Node, firing and clearing do not change that.
    pub fn has_ref(&self) -> bool {
        self.timer.has_ref()
    }

    #[track_caller]
    fn start(api: &'static str, delay: Duration, repeat: Repeat, callback: impl TimerFn + 'static) -> Self {
        let site = Location::caller();
        state::with(api, |state| {
            let duration = state.timer_duration(clock::span(delay));
            let timer = match state.capture(Origin { api, queue: Queue::Timer, site }) {
                None => CallbackTimer::share(duration, repeat, site, callback),
                Some(context) => {
                    state.observe_work(|observer| observer.callback_has_delay(Duration::from_nanos(duration)));
                    context.note_queued();
                    CallbackTimer::share(duration, repeat, site, TimerFnInContext(Some((context, Box::new(callback)))))
                }
            };
            state.arm_timer(&timer);
            Self { owner: state.id(), timer }
        })
    }

    fn with_loop(&self, action: impl FnOnce(&State)) {
        // A loop that is gone has already ended its timers.
        let _ = state::with_owned(self.owner, action);
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").field("has_ref", &self.has_ref()).finish_non_exhaustive()
    }
}

struct TimerFnInContext(Option<(Box<AsyncContext>, Box<dyn TimerFn>)>);

impl TimerFn for TimerFnInContext {
    fn call(&mut self) {
        if let Some((context, callback)) = &mut self.0 {
            context.run(|| callback.call());
        }
    }

    fn release(&mut self) {
        self.0 = None;
    }
}
