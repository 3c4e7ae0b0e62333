//! Node's callback API: ticks, microtasks, immediates and timers.

pub mod hooks;
mod immediate;
mod phase_wait;
mod position;
mod ticks;
mod timer;

pub use immediate::{Immediate, set_immediate};
pub(crate) use phase_wait::{PhaseWait, close_then, queue_callback};
pub use position::{current_phase, current_queue, current_turn};
pub use ticks::{before_exit, next_tick, queue_microtask};
pub use timer::{Timer, set_interval, set_timeout};
