//! Many durations, in a fixed amount of memory.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::clock::{self, Nanos};

const LONGEST: Nanos = 24 * 3600 * 1_000_000_000;

/// Measured durations. Percentiles are within 1% of the true value, and stop at a day. See
/// [`Metrics`](super::Metrics) for an example.
#[derive(Clone)]
pub struct Distribution {
    nanos: Histogram<u64>,
    sum: Duration,
}

impl Distribution {
    pub(super) fn new() -> Self {
        Self { nanos: Histogram::new_with_max(LONGEST, 2).expect("the bounds are valid"), sum: Duration::ZERO }
    }

    pub(super) fn record(&mut self, duration: Duration) {
        self.nanos.saturating_record(clock::span(duration));
        self.sum = self.sum.saturating_add(duration);
    }

    pub(super) fn since(&self, earlier: &Self) -> Self {
        let mut nanos = self.nanos.clone();
        match nanos.subtract(&earlier.nanos) {
            Ok(()) => Self { nanos, sum: self.sum.saturating_sub(earlier.sum) },
            Err(_) => Self::new(),
        }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.nanos.len()
    }

    /// Their total.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// The duration that `percent` (0 to 100) of them do not exceed. Zero if there are none.
    pub fn percentile(&self, percent: f64) -> Duration {
        Duration::from_nanos(self.nanos.value_at_percentile(percent))
    }

    /// The longest. Zero if there are none.
    pub fn max(&self) -> Duration {
        self.percentile(100.0)
    }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Distribution");
        out.field("count", &self.count()).field("p50", &self.percentile(50.0));
        out.field("p99", &self.percentile(99.0)).field("max", &self.max()).finish()
    }
}
