//! Clocks, resident memory, and the figures that one run yields.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// The figures of one run, by name. Times are in nanoseconds, and costs are for one operation.
pub(crate) type Sample = BTreeMap<String, f64>;

pub(crate) fn sample<const N: usize>(figures: [(&str, f64); N]) -> Sample {
    figures.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Counts wall time, and the user and kernel time of all this process's threads.
pub(crate) struct Stopwatch {
    wall: Instant,
    cpu: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { cpu: cpu_time(), wall: Instant::now() }
    }

    pub(crate) fn per(self, operations: u64) -> Sample {
        let (wall, cpu) = (self.wall.elapsed(), cpu_time() - self.cpu);
        sample([("cpu", nanos(cpu) / operations as f64), ("wall", nanos(wall) / operations as f64)])
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap()
}

pub(crate) fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// The median and the tail of `times`, by nearest rank. With no times there are no figures.
pub(crate) fn percentiles(mut times: Vec<f64>) -> Sample {
    if times.is_empty() {
        return Sample::new();
    }
    times.sort_by(f64::total_cmp);
    let at = |share: f64| times[(times.len() as f64 * share).ceil() as usize - 1];
    sample([("p50", at(0.5)), ("p99", at(0.99)), ("p99.9", at(0.999))])
}

/// The anonymous memory that a process has touched. `statm` would be cheaper, but its counts lag.
pub(crate) fn resident_bytes(process: u32) -> f64 {
    let rollup = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup")).unwrap();
    let line = rollup.lines().find_map(|line| line.strip_prefix("Anonymous:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
}
