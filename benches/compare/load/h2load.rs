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

/// h2load abandons its last requests when it is given a time. So it is given a count, from the rate of the first run.
struct Runs {
    plan: H2load,
    port: u16,
    rate: Option<f64>,
}

impl Runs {
    fn run_count(&self, count: usize) -> Result<Totals> {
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
        Ok(totals)
    }
}

impl Load for Runs {
    fn run(&mut self, length: Duration) -> Result<Totals> {
        if let Some(rate) = self.rate {
            return self.run_count((rate * length.as_secs_f64()) as usize);
        }
        // The least count takes little more than h2load's start and the handshakes.
        let mut totals = self.run_count(1)?;
        let start_up = totals.elapsed;
        self.rate = Some(0.0);
        while totals.elapsed < start_up + length / 2 {
            totals = self.run_count(totals.requests * 4)?;
            self.rate =
                Some(totals.requests as f64 / totals.elapsed.saturating_sub(start_up).max(length / 2).as_secs_f64());
        }
        Ok(totals)
    }
}
