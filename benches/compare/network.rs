//! What is done to a server, and what is read from it meanwhile.

use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::child::{Child, Cpus, Trace, pin};
use crate::load::{Load, Protocol};
use crate::workloads::measure::{Sample, percentiles, resident_bytes, sample};

/// Long enough for a server to finish what it was doing and go to sleep.
const SETTLE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) warm_up: Duration,
    pub(crate) length: Duration,
}

pub(crate) struct Server {
    process: Child,
    port: u16,
    cpus: Cpus,
}

impl Server {
    pub(crate) fn start(command: &[OsString], cpus: Cpus) -> Result<Self> {
        let (process, port) = Child::start(command, Some(cpus.server))?;
        Ok(Self { process, port: port.parse()?, cpus })
    }

    /// Runs `work` on a thread of its own, so that later children do not inherit the pinning.
    fn on_load_cpu<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        thread::scope(|scope| scope.spawn(|| pin(self.cpus.load).and_then(|()| work())).join().unwrap())
    }

    fn warm_load(&self, protocol: Protocol, connections: usize, warm_up: Duration) -> Result<Load> {
        let mut load = Load::connect(self.port, protocol, connections)?;
        load.run(warm_up)?;
        thread::sleep(SETTLE);
        Ok(load)
    }

    /// The server's CPU time for a request, requests a second, and latency.
    pub(crate) fn requests(&self, protocol: Protocol, connections: usize, timing: Timing) -> Result<Sample> {
        self.on_load_cpu(|| {
            let mut load = self.warm_load(protocol, connections, timing.warm_up)?;
            let before = self.process.cpu_time()?;
            let tally = load.run(timing.length)?;
            thread::sleep(SETTLE);
            let (cpu, requests) = (self.process.cpu_time()? - before, tally.requests as f64);
            let mut figures = sample([("cpu", cpu / requests), ("rate", requests / tally.elapsed.as_secs_f64())]);
            figures.extend(percentiles(tally.latencies));
            Ok(figures)
        })
    }

    /// System calls for a request. strace slows the server, so each poll finds more to do than it otherwise would.
    pub(crate) fn syscalls(
        &self,
        trace: &Trace,
        protocol: Protocol,
        connections: usize,
        timing: Timing,
    ) -> Result<f64> {
        self.on_load_cpu(|| {
            let mut load = self.warm_load(protocol, connections, timing.warm_up)?;
            let before = trace.count(|_| true)?;
            let requests = load.run(timing.length)?.requests;
            thread::sleep(SETTLE);
            Ok((trace.count(|_| true)? - before) / requests as f64)
        })
    }

    /// The latency of one light client, while four connections pipeline 256 requests at a time.
    pub(crate) fn flood(&self, timing: Timing) -> Result<Sample> {
        self.on_load_cpu(|| {
            let mut heavy = self.warm_load(Protocol::Http { depth: 256 }, 4, timing.warm_up)?;
            let mut light = self.warm_load(Protocol::Http { depth: 1 }, 1, Duration::ZERO)?;
            light.pause = Duration::from_micros(200);
            let length = timing.length * 3;
            let (heavy, light) = thread::scope(|scope| {
                let light = scope.spawn(|| light.run(length));
                (heavy.run(length), light.join().unwrap())
            });
            let (heavy, mut figures) = (heavy?, percentiles(light?.latencies));
            figures.extend(sample([("rate", heavy.requests as f64 / heavy.elapsed.as_secs_f64())]));
            Ok(figures)
        })
    }

    /// The figures of workloads/memory.rs, for connections that have each had one answer. The
    /// kernel's memory for a socket is not counted.
    pub(crate) fn idle_memory(&self, connections: usize) -> Result<Sample> {
        self.on_load_cpu(|| {
            let burst = |connections| self.warm_load(Protocol::Echo { bytes: 64 }, connections, Duration::ZERO);
            let _first_use = burst(16)?;
            let before = resident_bytes(self.process.id());
            let each = || (resident_bytes(self.process.id()) - before) / connections as f64;
            let mut peaks = [0.0; 2];
            for peak in &mut peaks {
                let load = burst(connections)?;
                *peak = each();
                drop(load);
                // A new connection is answered after the closes that came before it.
                burst(1)?;
            }
            Ok(sample([("bytes", peaks[0]), ("kept", each()), ("regrowth", peaks[1] / peaks[0].max(1.0))]))
        })
    }
}
