//! Which diagnostics a runtime has.

use std::io;
use std::rc::Rc;

use super::fan_out::FanOut;
use super::{Metrics, Timeline, Watchdog, environment};
use crate::event_loop::observer::Observer;

/// The diagnostics to give to [`Builder::diagnostics`](crate::Builder::diagnostics). All are off at
/// first. What `PHASELOOP_DIAGNOSTICS` asks for comes on top of them.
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
}

impl Diagnostics {
    /// Everything off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has the loop keep `metrics` up to date.
    pub fn metrics(mut self, metrics: &Metrics) -> Self {
        self.metrics = Some(metrics.clone());
        self
    }

    /// Has the loop record what it does in `timeline`.
    pub fn timeline(mut self, timeline: &Timeline) -> Self {
        self.timeline = Some(timeline.clone());
        self
    }

    /// Has a thread report what blocks the loop.
    pub fn watchdog(mut self, watchdog: Watchdog) -> Self {
        self.watchdog = Some(watchdog);
        self
    }

    pub(crate) fn start(self) -> io::Result<Option<Rc<dyn Observer>>> {
        let mut observers = Vec::new();
        observers.extend(self.metrics.map(|metrics| metrics.attach()).transpose()?);
        observers.extend(self.timeline.map(|timeline| timeline.attach()).transpose()?);
        observers.extend(self.watchdog.map(Watchdog::start).transpose()?);
        observers.extend(environment::start()?);
        Ok(if observers.len() > 1 { Some(Rc::new(FanOut(observers))) } else { observers.pop() })
    }
}
