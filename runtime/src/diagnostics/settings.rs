//! Which diagnostics a runtime has.

use std::io;
use std::rc::Rc;

use super::Metrics;
use crate::observer::Observer;

/// The diagnostics to give to [`Builder::diagnostics`](crate::Builder::diagnostics). All are off at
/// first. See [`Metrics`] for an example.
#[derive(Clone, Default, Debug)]
#[must_use = "diagnostics do nothing until they are given to a builder"]
pub struct Diagnostics {
    metrics: Option<Metrics>,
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

    pub(crate) fn start(self) -> io::Result<Option<Rc<dyn Observer>>> {
        self.metrics.map(|metrics| metrics.attach()).transpose()
    }
}
