//! Time for futures: precise, and never early.
//!
//! With [virtual time](crate::Builder::virtual_time), everything here follows the loop's clock.
//! [`Instant::now`] and [`Instant::elapsed`] still read the real one, so use [`now`].

mod interval;
mod reading;
mod sleep;
mod timeout;

#[doc(no_inline)]
pub use std::time::{Duration, Instant};

pub use interval::{Interval, interval, interval_at};
pub use reading::{advance, js_delay, now};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};
