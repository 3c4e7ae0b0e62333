//! nghttp2's h2load, for HTTP/2 and TLS.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Client, Load, Totals};
use crate::child::HANG_LIMIT;

#[derive(Clone, Copy)]
pub(crate) struct H2load {
    pub(crate) scheme: &'static str,
    pub(crate) path: &'static str,
    /// The length of each response's body.
    pub(crate) bytes: usize,
    pub(crate) connections: usize,
    /// The requests under way on each connection.
    pub(crate) streams: usize,
    pub(crate) options: &'static [&'static str],
}

impl Client for H2load {
    fn connect(&self, port: u16, max_connections: usize) -> Result<Box<dyn Load>> {
        let plan = Self { connections: self.connections.min(max_connections), ..*self };
        Ok(Box::new(Runs { plan, port, rate: None }))
    }
}

/// h2load abandons its last requests when it is given a time. So it is given a count, from the last run's rate.
struct Runs {
    plan: H2load,
    port: u16,
    rate: Option<f64>,
}

impl Runs {
    fn run_count(&mut self, count: usize) -> Result<Totals> {
        let H2load { scheme, path, bytes, connections, streams, options } = self.plan;
        let (requests, mut command) = (count.max(connections * streams), Command::new("h2load"));
        for (option, value) in [("-n", requests), ("-c", connections), ("-m", streams)] {
            command.arg(option).arg(value.to_string());
        }
        command.arg(format!("--connection-inactivity-timeout={}", HANG_LIMIT.as_secs()));
        let start = Instant::now();
        let output = command.args(options).arg(format!("{scheme}://127.0.0.1:{}{path}", self.port)).output()?;
        let totals = Totals { requests, elapsed: start.elapsed(), latencies: Vec::new() };
        let report = String::from_utf8_lossy(&output.stdout);
        for wanted in
            [format!(" {requests} succeeded"), format!(" {requests} 2xx"), format!("({}) data", requests * bytes)]
        {
            ensure!(report.contains(&wanted), "h2load did not report \"{}\"", wanted.trim());
        }
        self.rate = Some(totals.per_second());
        Ok(totals)
    }
}

impl Load for Runs {
    fn run(&mut self, length: Duration) -> Result<Totals> {
        // The first run is mostly h2load's start, so the rate is found with growing counts.
        let mut count = self.rate.map_or(1, |rate| (rate * length.as_secs_f64()) as usize);
        let is_first = self.rate.is_none();
        loop {
            let totals = self.run_count(count)?;
            if !is_first || totals.elapsed * 2 >= length {
                return Ok(totals);
            }
            count = totals.requests * 4;
        }
    }
}
