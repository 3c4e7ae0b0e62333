//! The rows of the comparison: the work, who does it, and the targets.

use crate::load::Protocol;
use crate::target::Target::{self, AheadOf, AtMost, LevelWith, Times, WithinPercentOf};
use crate::workloads::{self, Size, Workload};

#[derive(Clone, Copy)]
pub(crate) enum Job {
    Work(&'static str, Size),
    Requests(Protocol, usize),
    Flood,
    IdleConnections(usize),
}

pub(crate) struct Entry {
    pub(crate) label: String,
    pub(crate) runtime: &'static str,
    pub(crate) job: Job,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    InProcess,
    Network,
    Memory,
    Growth,
    Diagnostics,
}

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) section: Section,
    /// The figure that is compared. Less is always better.
    pub(crate) figure: &'static str,
    /// Ratios are against the first.
    pub(crate) entries: Vec<Entry>,
    pub(crate) targets: Vec<Target>,
    /// One more run, under strace, counts system calls.
    pub(crate) is_traced: bool,
}

impl Row {
    fn new(section: Section, name: &str, title: &str, figure: &'static str) -> Self {
        let (name, title) = (name.to_owned(), title.to_owned());
        Self { name, title, section, figure, entries: Vec::new(), targets: Vec::new(), is_traced: false }
    }

    fn on(mut self, runtimes: &[&'static str], job: Job) -> Self {
        self.entries.extend(runtimes.iter().map(|&runtime| Entry { label: runtime.to_owned(), runtime, job }));
        self
    }

    fn aim(mut self, targets: &[Target]) -> Self {
        self.targets.extend(targets);
        self
    }

    fn traced(mut self) -> Self {
        self.is_traced = true;
        self
    }
}

pub(crate) fn all() -> Vec<Row> {
    [in_process(), network(), memory(), growth(), diagnostics()].into_iter().flatten().collect()
}

pub(crate) fn workload(name: &str) -> Option<Workload> {
    workloads::all().into_iter().find(|workload| workload.name == name)
}

/// A workload on every Rust runtime that has it, and on `others`.
fn work(name: &'static str, title: &str, others: &[&'static str]) -> Row {
    let workload = workload(name).unwrap();
    let rust = workload.runtimes.iter().map(|(runtime, _)| *runtime);
    let rust: Vec<_> = rust.filter(|runtime| !runtime.starts_with("phaseloop+")).collect();
    let section = if workload.figure == "bytes" { Section::Memory } else { Section::InProcess };
    Row::new(section, name, title, workload.figure).on(&[&rust, others].concat(), Job::Work(name, workload.size))
}

fn in_process() -> Vec<Row> {
    let (node, both) = (&["node"], &["libuv", "node"]);
    vec![
        work("spawn", "Spawn and join, batches of 1,000", node).aim(&[Times(4.0, "tokio"), AheadOf("monoio")]),
        work("wake", "Wake a local task", &[]).aim(&[Times(2.3, "tokio"), Times(1.9, "monoio")]),
        work("remote-wake", "Wake a task on another thread", &[]),
        work("turn", "One turn that polls I/O", both).aim(&[Times(2.0, "tokio"), Times(1.3, "libuv")]).traced(),
        work("next-tick", "next_tick", node).aim(&[Times(2.0, "node")]),
        work("promise", "A promise reaction", node).aim(&[AheadOf("node")]),
        work("timer-cancel", "Arm 1M sleeps, then cancel", &[]).aim(&[Times(1.3, "tokio")]),
        work("timer-fire", "Arm and fire 1M sleeps", &[]).aim(&[Times(2.0, "tokio")]),
        work("timeout-clear", "Set 1M timeouts, then clear", both),
        work("timeout-fire", "Set and fire 1M timeouts", both),
        work("longest-turn", "Longest stall, 1M sleeps cascading", &[]),
        work("lateness", "Lateness of a 1 ms sleep", node).aim(&[LevelWith("smol")]),
        work("file-read", "Read a cached 4 KiB file", node).aim(&[Times(3.0, "tokio")]),
        work("file-stream", "Stream a cached file, per 64 KiB", node).aim(&[Times(1.8, "tokio")]),
        work("pool", "Pool round trip", &["libuv"]).aim(&[Times(1.5, "tokio")]),
        // No busy-waiting: under 1% of a core.
        work("pool-idle", "An idle millisecond after pool work", &[]).aim(&[AtMost(10_000.0, "cpu")]),
    ]
}

fn network() -> Vec<Row> {
    let mut rows = Vec::new();
    for (bytes, size) in [(64, "64 B"), (16 * 1024, "16 KiB")] {
        for (connections, crowd) in [(1, "1 connection"), (64, "64 connections"), (1000, "1,000 connections")] {
            let name = format!("echo-{}-x{connections}", size.replace(' ', "").to_lowercase());
            let job = Job::Requests(Protocol::Echo { bytes }, connections);
            let row = Row::new(Section::Network, &name, &format!("TCP echo, {size}, {crowd}"), "cpu");
            rows.push(match (bytes, connections) {
                (64, 64) => row
                    .on(&["phaseloop", "tokio", "smol", "monoio", "libuv", "node", "floor"], job)
                    .aim(&[WithinPercentOf(5.0, "floor"), AtMost(2.1, "syscalls")])
                    .traced(),
                _ => row.on(&["phaseloop", "tokio", "libuv", "node", "floor"], job),
            });
        }
    }
    let http = |name, title, depth| {
        let job = Job::Requests(Protocol::Http { depth }, 64);
        Row::new(Section::Network, name, title, "cpu")
            .on(&["phaseloop", "tokio", "tokio+flush", "node", "floor"], job)
            .traced()
    };
    rows.extend([
        http("http-plain", "HTTP hello, 64 connections", 1).aim(&[LevelWith("tokio"), Times(2.3, "node")]),
        http("http-pipelined", "HTTP hello, 64 connections, 16 deep", 16),
        Row::new(Section::Network, "http-flood", "A light HTTP client beside a flood", "p99")
            .on(&["phaseloop", "tokio", "tokio+flush", "node"], Job::Flood),
    ]);
    rows
}

fn memory() -> Vec<Row> {
    vec![
        work("task-memory", "A parked task", &["node"]).aim(&[Times(2.0, "tokio")]),
        work("timer-memory", "An armed timer", &["node"]).aim(&[AheadOf("tokio")]),
        Row::new(Section::Memory, "connection-memory", "An idle connection, no buffer held", "bytes")
            .on(&["phaseloop", "tokio", "libuv", "node"], Job::IdleConnections(5000))
            .aim(&[Times(2.0, "tokio")]),
    ]
}

fn growth() -> Vec<Row> {
    let row = |name: &str, title, runtimes: &[&'static str], steps: &[(&str, Job)]| {
        let mut row = Row::new(Section::Growth, &format!("growth-{name}"), title, "cpu");
        for &runtime in runtimes {
            row.entries.extend(steps.iter().map(|&(step, job)| Entry {
                label: format!("{runtime}, {step}"),
                runtime,
                job,
            }));
        }
        row
    };
    // Small batches are repeated up to `least` operations, or starting up would hide any growth.
    let scaled = |name, title, runtimes, least: u64| {
        let job = |at_once: u64| Job::Work(name, Size::new(at_once.max(least), at_once));
        let steps = [("10k", 10_000), ("100k", 100_000), ("1M", 1_000_000)];
        row(name, title, runtimes, &steps.map(|(step, at_once)| (step, job(at_once))))
    };
    let echo = |connections| Job::Requests(Protocol::Echo { bytes: 64 }, connections);
    let (alone, with_tokio): (&[_], &[_]) = (&["phaseloop"], &["phaseloop", "tokio"]);
    vec![
        scaled("spawn", "Spawn and join, all at once", with_tokio, 500_000),
        scaled("timer-cancel", "Arm sleeps, then cancel", with_tokio, 500_000),
        scaled("timer-fire", "Arm and fire sleeps", with_tokio, 20_000),
        scaled("timeout-clear", "Set timeouts, then clear", alone, 500_000),
        scaled("timeout-distinct", "Set timeouts of distinct durations, then clear", &["phaseloop", "libuv"], 500_000),
        row("connections", "TCP echo, 64 B, by connections", with_tokio, &[("900", echo(900)), ("9,000", echo(9000))]),
    ]
}

fn diagnostics() -> Vec<Row> {
    let row = |(name, title)| {
        let workload = workload(name).unwrap();
        let runtimes = workload.runtimes.iter().map(|(runtime, _)| *runtime);
        let runtimes: Vec<_> = runtimes.filter(|runtime| runtime.starts_with("phaseloop")).collect();
        Row::new(Section::Diagnostics, &format!("diagnostics-{name}"), title, workload.figure)
            .on(&runtimes, Job::Work(name, workload.size))
    };
    [("spawn", "Spawn and join"), ("wake", "Wake a local task"), ("turn", "One turn that polls I/O")].map(row).into()
}
