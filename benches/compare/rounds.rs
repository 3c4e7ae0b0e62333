//! Takes the samples. Within a row the runtimes take turns, so that a noisy spell hits them all.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::child::{Child, Trace};
use crate::load::Protocol;
use crate::network::{Server, Timing};
use crate::options::Options;
use crate::peers::Peers;
use crate::rows::{Entry, Job, Row};
use crate::workloads::Size;
use crate::workloads::measure::Sample;

/// Five rounds end within nine minutes, and the sample under way.
const LIMIT_PER_ROUND: Duration = Duration::from_secs(108);

pub(crate) enum Gap {
    Skipped(String),
    Failed(String),
}

/// What became of one entry of a row.
pub(crate) struct Outcome {
    pub(crate) label: String,
    /// Empty if there is a gap.
    pub(crate) samples: Vec<Sample>,
    pub(crate) gap: Option<Gap>,
}

impl Outcome {
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.gap, Some(Gap::Failed(_)))
    }

    fn sorted(&self, figure: &str) -> Vec<f64> {
        let mut values: Vec<_> = self.samples.iter().filter_map(|sample| sample.get(figure).copied()).collect();
        values.sort_by(f64::total_cmp);
        values
    }

    pub(crate) fn median(&self, figure: &str) -> Option<f64> {
        let values = self.sorted(figure);
        Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
    }

    pub(crate) fn range(&self, figure: &str) -> Option<(f64, f64)> {
        let values = self.sorted(figure);
        Some((*values.first()?, *values.last()?))
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Vec<Sample>) -> Result<()>) {
        if self.gap.is_none()
            && let Err(error) = step(&mut self.samples)
        {
            self.samples.clear();
            self.gap = Some(Gap::Failed(format!("{error:#}")));
        }
    }
}

pub(crate) struct Measured {
    pub(crate) row: Row,
    pub(crate) entries: Vec<Outcome>,
}

pub(crate) fn measure(rows: Vec<Row>, peers: &Peers, options: &Options) -> Vec<Measured> {
    let (start, total) = (Instant::now(), rows.len());
    let limit = LIMIT_PER_ROUND.mul_f64(options.rounds.max(5) as f64);
    let sampler = Sampler { peers, smoke: options.smoke, start, limit };
    let measure_row = |(index, row): (usize, Row)| {
        eprint!("[{:2}/{total}] {:3} s  {} ", index + 1, start.elapsed().as_secs(), row.name);
        let mut entries: Vec<_> = row.entries.iter().map(|entry| sampler.blank(entry)).collect();
        for round in 0..options.rounds {
            // A different runtime goes first each time.
            for turn in 0..entries.len() {
                let index = (round + turn) % entries.len();
                entries[index].attempt(|samples| sampler.sample(&row.entries[index]).map(|one| samples.push(one)));
            }
            eprint!(".");
        }
        if row.is_traced && peers.strace.is_ok() {
            for (entry, outcome) in row.entries.iter().zip(&mut entries) {
                outcome.attempt(|samples| sampler.trace(entry).map(|count| samples[0].extend([count])));
            }
        }
        eprintln!("{}", if entries.iter().any(Outcome::has_failed) { " failed" } else { "" });
        Measured { row, entries }
    };
    rows.into_iter().enumerate().map(measure_row).collect()
}

struct Sampler<'a> {
    peers: &'a Peers,
    smoke: bool,
    start: Instant,
    limit: Duration,
}

impl Sampler<'_> {
    fn blank(&self, entry: &Entry) -> Outcome {
        let descriptors = match self.job(entry) {
            Job::Requests(_, connections) | Job::IdleConnections(connections) => connections as u64 + 100,
            _ => 0,
        };
        let too_few = (descriptors > self.peers.descriptors).then(|| format!("it needs {descriptors} open files"));
        let gap = self.peers.why_absent(entry.runtime).or(too_few).map(Gap::Skipped);
        Outcome { label: entry.label.clone(), samples: Vec::new(), gap }
    }

    fn job(&self, entry: &Entry) -> Job {
        match entry.job {
            job if !self.smoke => job,
            Job::Work(name, size) => Job::Work(name, Size::new(size.count.div_ceil(200).max(5), size.batch)),
            Job::Requests(protocol, connections) => Job::Requests(protocol, connections.min(16)),
            Job::IdleConnections(_) => Job::IdleConnections(100),
            Job::Flood => Job::Flood,
        }
    }

    fn timing(&self, entry: &Entry) -> Timing {
        let (warm_up, length) = match entry.runtime {
            _ if self.smoke => (0, 10),
            // Its compiler needs the time.
            "node" => (500, 400),
            _ => (80, 400),
        };
        Timing { warm_up: Duration::from_millis(warm_up), length: Duration::from_millis(length) }
    }

    /// Starts the entry's process, and returns its first line of output.
    fn work(&self, entry: &Entry, name: &str, size: Size, trace: Option<&Trace>) -> Result<String> {
        let command = self.peers.command("one", name, entry.runtime, &[size.count, size.batch])?;
        Ok(Child::start(&trace.map_or(command.clone(), |trace| trace.around(&command)), None)?.1)
    }

    fn server(&self, entry: &Entry, trace: Option<&Trace>) -> Result<Server> {
        let service = match entry.job {
            Job::Requests(Protocol::Echo { .. }, _) => "echo",
            Job::IdleConnections(_) => "idle",
            _ => "http",
        };
        let command = self.peers.command("serve", service, entry.runtime, &[])?;
        Server::start(&trace.map_or(command.clone(), |trace| trace.around(&command)), self.peers.cpus)
    }

    fn sample(&self, entry: &Entry) -> Result<Sample> {
        ensure!(self.start.elapsed() < self.limit, "the run was out of time");
        match self.job(entry) {
            Job::Work(name, size) => serde_json::from_str(&self.work(entry, name, size, None)?).context("bad result"),
            Job::Requests(protocol, crowd) => self.server(entry, None)?.requests(protocol, crowd, self.timing(entry)),
            Job::Flood => self.server(entry, None)?.flood(self.timing(entry)),
            Job::IdleConnections(crowd) => self.server(entry, None)?.idle_memory(crowd),
        }
    }

    fn trace(&self, entry: &Entry) -> Result<(String, f64)> {
        let trace = Trace::new()?;
        match self.job(entry) {
            // A turn that did not poll the OS would look cheap, and one that polled twice would look dear.
            Job::Work(name, _) => {
                const TURNS: u64 = 1000;
                self.work(entry, name, Size::new(TURNS, 1), Some(&trace))?;
                let is_poll =
                    |line: &str| ["epoll_wait", "epoll_pwait", "io_uring_enter"].iter().any(|call| line.contains(call));
                let turns = if entry.runtime == "node" { TURNS + TURNS / 5 } else { TURNS };
                let polls = trace.count(is_poll)? / turns as f64;
                // On a busy machine smol's helper thread can take over the polling. That only flatters smol.
                let least = if entry.runtime == "smol" { 0.0 } else { 0.95 };
                ensure!((least..1.1).contains(&polls), "it polled the OS {polls:.2} times a turn");
                Ok(("polls".to_owned(), polls))
            }
            Job::Requests(protocol, crowd) => {
                let server = self.server(entry, Some(&trace))?;
                Ok(("syscalls".to_owned(), server.syscalls(&trace, protocol, crowd, self.timing(entry))?))
            }
            _ => bail!("this kind of row cannot be traced"),
        }
    }
}
