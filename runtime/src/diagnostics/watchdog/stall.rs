//! A watchdog's report.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use crate::event_loop::observer::HOSTED_TASKS;
use crate::event_loop::phase::Phase;

/// A watchdog's report of something that has blocked the loop for longer than the threshold.
///
/// `Display` gives one line for people. See [`Watchdog`](super::Watchdog) for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// What blocks the loop. For a chain, `api`, `name` and `location` are those of its latest link.
    pub kind: StallKind,
    /// The call that made a callback, such as "set_timeout", or the kind of a task, such as "task".
    pub api: &'static str,
    /// A task's name, if it has one.
    pub name: Option<String>,
    /// The piece of its work that a task was at. The HTTP server gives a request's method and path,
    /// without its query.
    pub activity: Option<String>,
    /// The line that made the callback or the task. The blocking call is somewhere inside that.
    pub location: &'static Location<'static>,
    /// The phase that the loop is in.
    pub phase: Phase,
    /// How long the loop has been blocked so far.
    pub elapsed: Duration,
    /// Whether the stall was over before the watchdog's thread had looked.
    ///
    /// The time of the work's [cleanup](StallKind::Cleanup) then counts as its own.
    pub has_ended: bool,
}

/// What blocks a loop. See [`Stall`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum StallKind {
    /// One call of a callback.
    Callback,
    /// One poll of a future.
    Poll,
    /// What the loop did after the callback or poll had returned: it dropped a task or a closure, or
    /// called the hook for a panic or a rejection.
    Cleanup,
    /// Ticks that queue more ticks, so that the checkpoint does not end.
    TickChain {
        /// How many have run in this checkpoint.
        length: u64,
    },
    /// Microtasks, promise reactions or awaited promises that queue more, so that the checkpoint does not end.
    MicrotaskChain {
        /// How many have run in this checkpoint.
        length: u64,
    },
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, api, name, activity, location, phase, elapsed, has_ended } = self;
        let tense = if *has_ended { "was" } else { "has been" };
        write!(f, "the loop {tense} blocked for {elapsed:.0?} in the {phase} phase by ")?;
        match kind {
            StallKind::Callback if *api == HOSTED_TASKS => write!(f, "one of {api}, on the runtime"),
            StallKind::Callback => write!(f, "the {api} callback"),
            StallKind::Poll => write!(f, "a poll of the {api}"),
            StallKind::Cleanup => write!(f, "a destructor or a hook that ran after the {api}"),
            StallKind::TickChain { length } => write!(f, "a chain of {length} ticks, now at the {api}"),
            StallKind::MicrotaskChain { length } => write!(f, "a chain of {length} microtasks, now at the {api}"),
        }?;
        name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        write!(f, " made at {location}")?;
        activity.iter().try_for_each(|activity| write!(f, ", busy with {activity:?}"))
    }
}
