//! The names of the places where the loop runs code.

use std::fmt;

/// A part of the loop's turn. Ticks and microtasks belong to the phase whose callback they follow.
///
/// ```
/// use phaseloop::{Phase, current_phase};
///
/// phaseloop::run(|| {
///     assert_eq!(current_phase(), Phase::Main);
///     phaseloop::set_immediate(|| assert_eq!(current_phase(), Phase::Check));
/// });
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Phase {
    /// The closure given to `run`, or the first poll of the future given to `block_on`.
    Main,
    /// Timeouts, intervals and sleeps that are due.
    Timers,
    /// Results that were known at once, but must not be delivered inside the call that asked.
    Pending,
    /// Hooks that run just before the loop polls.
    Prepare,
    /// Sockets, finished pool jobs and messages from other threads; then deferred tasks.
    Poll,
    /// Immediates, and tasks that yielded.
    Check,
    /// The callbacks of closed handles.
    Close,
    /// A frame: its hooks and its animation callbacks.
    Render,
    /// Idle callbacks.
    Idle,
    /// The listeners that run when nothing is alive.
    BeforeExit,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Main => "main",
            Self::Timers => "timers",
            Self::Pending => "pending",
            Self::Prepare => "prepare",
            Self::Poll => "poll",
            Self::Check => "check",
            Self::Close => "close",
            Self::Render => "render",
            Self::Idle => "idle",
            Self::BeforeExit => "before-exit",
        })
    }
}

/// The queue from which the loop took the code that is running.
///
/// ```
/// use phaseloop::{Queue, current_queue};
///
/// phaseloop::run(|| phaseloop::next_tick(|| assert_eq!(current_queue(), Queue::Tick)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Queue {
    /// None: this is the main script.
    Script,
    /// The `next_tick` queue.
    Tick,
    /// Microtasks, promise reactions and woken tasks.
    Microtask,
    /// Tasks that were put off so that I/O and timers could run.
    Deferred,
    /// A timer list.
    Timer,
    /// The immediates.
    Immediate,
    /// I/O results and messages from other threads.
    Io,
    /// The pending callbacks.
    Pending,
    /// Events that the loop dispatches.
    Input,
    /// The close callbacks.
    Close,
    /// Prepare and check hooks.
    Hook,
    /// The hooks and callbacks of a frame.
    Frame,
    /// The idle callbacks.
    Idle,
    /// The `before_exit` listeners.
    BeforeExit,
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Script => "script",
            Self::Tick => "tick",
            Self::Microtask => "microtask",
            Self::Deferred => "deferred",
            Self::Timer => "timer",
            Self::Immediate => "immediate",
            Self::Io => "I/O",
            Self::Pending => "pending",
            Self::Input => "input",
            Self::Close => "close",
            Self::Hook => "hook",
            Self::Frame => "frame",
            Self::Idle => "idle",
            Self::BeforeExit => "before-exit",
        })
    }
}
