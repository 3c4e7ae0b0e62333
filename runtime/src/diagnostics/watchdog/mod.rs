//! Names what blocks the loop, while it does.

mod detector;
mod stall;
mod status;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use stall::{Stall, StallKind};

use super::invalid;
use crate::event_loop::observer::Observer;

type StallHook = Arc<dyn Fn(Stall) + Send + Sync>;

/// A thread that reports what blocks the loop.
///
/// It reports a callback or a poll that runs past a threshold while it is still running, and a chain
/// of ticks or microtasks that goes on for as long. Each gets one report.
///
/// The thread does not wake while the loop is idle, and ends when the runtime is
/// dropped. It measures real time, even under virtual time, and costs each callback and poll one
/// clock reading.
///
/// ```
/// use std::time::Duration;
/// use phaseloop::diagnostics::{Diagnostics, Watchdog};
///
/// let (reports, reported) = std::sync::mpsc::channel();
/// let watchdog = Watchdog::new(Duration::from_millis(10)).on_stall(move |stall| _ = reports.send(stall));
/// let runtime = phaseloop::Runtime::builder().diagnostics(Diagnostics::new().watchdog(watchdog)).build()?;
/// runtime.run(|| {
///     phaseloop::set_immediate(move || println!("{}", reported.recv().unwrap()));
/// });
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
#[must_use = "a watchdog does nothing until it is given to `Diagnostics::watchdog`"]
pub struct Watchdog {
    threshold: Duration,
    hook: StallHook,
}

impl Watchdog {
    /// Creates a watchdog that reports to standard error. A threshold of zero fails the runtime's `build`.
    pub fn new(threshold: Duration) -> Self {
        Self { threshold, hook: Arc::new(crate::sys::log::print) }
    }

    /// Sends the reports to `hook` instead of standard error.
    ///
    /// The hook runs on the watchdog's thread, since the loop's is blocked. If it panics, the watchdog
    /// goes on. While it runs, up to 1,000 reports wait. Dropping the runtime waits for it to return.
    pub fn on_stall(mut self, hook: impl Fn(Stall) + Send + Sync + 'static) -> Self {
        self.hook = Arc::new(hook);
        self
    }

    pub(super) fn start(self) -> io::Result<Rc<dyn Observer>> {
        if self.threshold.is_zero() {
            return Err(invalid("the watchdog's threshold must be more than zero"));
        }
        Ok(Rc::new(detector::StallDetector::start(self)?))
    }
}

/// Creates a watchdog with a threshold of 100 ms.
impl Default for Watchdog {
    fn default() -> Self {
        Self::new(Duration::from_millis(100))
    }
}

impl fmt::Debug for Watchdog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watchdog").field("threshold", &self.threshold).finish_non_exhaustive()
    }
}
