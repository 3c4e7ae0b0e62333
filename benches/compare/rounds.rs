//! Takes the samples. Within a row the runtimes take turns, so that a noisy spell slows them all.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::child::{Child, Trace, is_wake};
use crate::job::{Job, Service};
use crate::options::Options;
use crate::peers::Peers;
use crate::rows::{Entry, Row};
use crate::server::{Effort, Server};
use crate::workloads::Size;
use crate::workloads::measure::{Sample, sample};

/// Five rounds end within twenty minutes, and the sample under way.
const LIMIT_PER_ROUND: Duration = Duration::from_secs(240);

/// Why an entry has no samples.
pub(crate) enum Missing {
    Skipped(String),
    Failed(String),
}

/// What became of one entry of a row.
pub(crate) struct EntryResult {
    pub(crate) label: String,
    /// Empty if the result is missing.
    pub(crate) samples: Vec<Sample>,
    pub(crate) missing: Option<Missing>,
}

impl EntryResult {
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.missing, Some(Missing::Failed(_)))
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
        if self.missing.is_none()
            && let Err(error) = step(&mut self.samples)
        {
            self.samples.clear();
            self.missing = Some(Missing::Failed(format!("{error:#}")));
        }
    }
}

pub(crate) struct RowResult {
    pub(crate) row: Row,
    /// The commit that was measured.
    pub(crate) revision: String,
    pub(crate) entries: Vec<EntryResult>,
}

pub(crate) fn measure(rows: Vec<Row>, peers: &Peers, options: &Options) -> Vec<RowResult> {
    let (start, total) = (Instant::now(), rows.len());
    let limit = LIMIT_PER_ROUND.mul_f64(options.rounds.unwrap_or(0).max(5) as f64);
    let sampler = Sampler { peers, smoke: options.smoke, start, limit };
    let measure_row = |(index, row): (usize, Row)| {
        eprint!("[{:2}/{total}] {:3} s  {} ", index + 1, start.elapsed().as_secs(), row.name);
        let mut entries: Vec<_> = row.entries.iter().map(|entry| sampler.blank(&row, entry)).collect();
        for round in 0..options.rounds.unwrap_or(row.rounds) {
            // A different runtime goes first each time.
            for turn in 0..entries.len() {
                let index = (round + turn) % entries.len();
                entries[index].attempt(|samples| sampler.sample(&row.entries[index]).map(|one| samples.push(one)));
            }
            eprint!(".");
        }
        if row.is_traced && peers.strace.is_ok() {
            for (entry, outcome) in row.entries.iter().zip(&mut entries) {
                outcome.attempt(|samples| sampler.trace(entry).map(|counts| samples[0].extend(counts)));
            }
        }
        eprintln!("{}", if entries.iter().any(EntryResult::has_failed) { " failed" } else { "" });
        RowResult { row, revision: peers.revision.clone(), entries }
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
    fn blank(&self, row: &Row, entry: &Entry) -> EntryResult {
        let descriptors = row.connections.min(self.effort(entry).max_connections) as u64 + 200;
        let too_few = (descriptors > self.peers.descriptors).then(|| format!("it needs {descriptors} open files"));
        let absent = [Some(entry.runtime), row.tool].into_iter().flatten().find_map(|name| self.peers.why_absent(name));
        EntryResult {
            label: entry.label.clone(),
            samples: Vec::new(),
            missing: absent.or(too_few).map(Missing::Skipped),
        }
    }

    fn effort(&self, entry: &Entry) -> Effort {
        let (warm_up, length, max_connections) = match entry.runtime {
            _ if self.smoke => (0, 10, 16),
            // Its compiler needs the time.
            "node" => (500, 300, usize::MAX),
            _ => (80, 300, usize::MAX),
        };
        Effort { warm_up: Duration::from_millis(warm_up), length: Duration::from_millis(length), max_connections }
    }

    /// Starts the entry's process, and returns its first line of output.
    fn work(&self, entry: &Entry, name: &str, size: Size, trace: Option<&Trace>) -> Result<String> {
        let command = self.peers.command("one", name, entry.runtime, &[size.count, size.batch])?;
        Ok(Child::start(&trace.map_or(command.clone(), |trace| trace.around(&command)), None)?.1)
    }

    fn server(&self, entry: &Entry, service: Service, trace: Option<&Trace>) -> Result<Server> {
        let [cpu, load_cpu] = [self.peers.server_cpu, self.peers.load_cpu].map(|cpu| service.is_pinned.then_some(cpu));
        let start_upstream =
            |(name, runtime)| Server::start(&self.peers.command("serve", name, runtime, &[])?, load_cpu, None, None);
        let upstream = service.upstream.map(start_upstream).transpose()?;
        let port = upstream.as_ref().map(|upstream| u64::from(upstream.port));
        let command = self.peers.command("serve", service.name, entry.runtime, port.as_slice())?;
        Server::start(&trace.map_or(command.clone(), |trace| trace.around(&command)), cpu, load_cpu, upstream)
    }

    fn sample(&self, entry: &Entry) -> Result<Sample> {
        ensure!(self.start.elapsed() < self.limit, "the run was out of time");
        let effort = self.effort(entry);
        match entry.job {
            Job::Work(name, size) => {
                let size = if self.smoke { Size::new(size.count.div_ceil(200).max(5), size.batch) } else { size };
                serde_json::from_str(&self.work(entry, name, size, None)?).context("bad result")
            }
            Job::Requests(service, ref client) => {
                let (server, client) = (self.server(entry, service, None)?, &**client);
                server.on_load_cpu(|| server.requests(client, effort))
            }
            Job::Custom(service, measure) => {
                let server = self.server(entry, service, None)?;
                server.on_load_cpu(|| measure(&server, effort))
            }
        }
    }

    fn trace(&self, entry: &Entry) -> Result<Sample> {
        let trace = Trace::new()?;
        match entry.job {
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
                Ok(sample([("polls", polls)]))
            }
            Job::Requests(service, ref client) => {
                let (server, client, effort) =
                    (self.server(entry, service, Some(&trace))?, &**client, self.effort(entry));
                let count =
                    |wanted: fn(&str) -> bool| server.on_load_cpu(|| server.syscalls(&trace, wanted, client, effort));
                let mut counts = sample([("syscalls", count(|_| true)?)]);
                if !service.is_pinned {
                    counts.extend(sample([("wakes", count(is_wake)?)]));
                }
                Ok(counts)
            }
            Job::Custom(..) => bail!("this kind of row cannot be traced"),
        }
    }
}
