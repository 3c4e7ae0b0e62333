//! Which diagnostics a runtime has.

use std::io;
use std::rc::Rc;

use super::fan_out::FanOut;
use super::{Metrics, Timeline, Watchdog, environment};
use crate::event_loop::observer::Observer;

/// The diagnostics of one runtime, for [`Builder::diagnostics`](crate::Builder::diagnostics).
///
/// All are off at first. What `PHASELOOP_DIAGNOSTICS` asks for comes on top of them; a bad value
/// gets one line on standard error, and the program runs.
///
/// ```
/// use phaseloop::diagnostics::{Diagnostics, Metrics, Watchdog};
///
/// let metrics = Metrics::new();
/// let diagnostics = Diagnostics::new().metrics(&metrics).watchdog(Watchdog::default());
/// let runtime = phaseloop::Runtime::builder().diagnostics(diagnostics).build()?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Default, Debug)]
#[must_use = "diagnostics do nothing until they are given to a builder"]
pub struct Diagnostics {
    metrics: Option<Metrics>,
    timeline: Option<Timeline>,
    watchdog: Option<Watchdog>,
    ignores_environment: bool,
}

impl Diagnostics {
    /// Creates a set of diagnostics with everything off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the loop keep `metrics` up to date.
    pub fn metrics(mut self, metrics: &Metrics) -> Self {
        self.metrics = Some(metrics.clone());
        self
    }

    /// Makes the loop record what it does in `timeline`.
    pub fn timeline(mut self, timeline: &Timeline) -> Self {
        self.timeline = Some(timeline.clone());
        self
    }

    /// Starts `watchdog` with the runtime, to report what blocks the loop.
    pub fn watchdog(mut self, watchdog: Watchdog) -> Self {
        self.watchdog = Some(watchdog);
        self
    }

    /// Makes the runtime ignore `PHASELOOP_DIAGNOSTICS`, which can start threads and write files.
    ///
    /// It applies to this runtime alone. A worker or a cluster has a builder of its own.
    ///
    /// ```
    /// use phaseloop::diagnostics::Diagnostics;
    ///
    /// let runtime = phaseloop::Runtime::builder().diagnostics(Diagnostics::new().ignore_environment()).build()?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn ignore_environment(mut self) -> Self {
        self.ignores_environment = true;
        self
    }

    pub(crate) fn start(self) -> io::Result<Option<Rc<dyn Observer>>> {
        let mut observers = Vec::new();
        observers.extend(self.metrics.map(|metrics| metrics.attach()).transpose()?);
        observers.extend(self.timeline.map(|timeline| timeline.attach()).transpose()?);
        observers.extend(self.watchdog.map(Watchdog::start).transpose()?);
        if !self.ignores_environment {
            observers.extend(environment::start());
        }
        Ok(if observers.len() > 1 { Some(Rc::new(FanOut(observers))) } else { observers.pop() })
    }
}
