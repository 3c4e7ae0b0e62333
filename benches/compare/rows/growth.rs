//! How a cost changes with the number of things under way.

use super::{Entry, Row, Section};
use crate::job::{Job, Service};
use crate::load::ClosedLoop;
use crate::servers::app;
use crate::target::Target::Flat;
use crate::workloads::Size;

pub(super) fn rows() -> Vec<Row> {
    let (alone, with_tokio): (&[_], &[_]) = (&["phaseloop"], &["phaseloop", "tokio"]);
    let echo = |connections| Service::new("echo").under(ClosedLoop::echo(64).connections(connections));
    let loops = |loops: u64| Job::Work("remote-wake", Size::new(19_200, loops / 2));
    let loop_steps = [("2", loops(2)), ("8", loops(8)), ("64", loops(64))];
    vec![
        scaled("spawn", "Spawn and join, all at once", with_tokio, 500_000),
        scaled("timer-cancel", "Arm sleeps, then cancel", with_tokio, 500_000),
        scaled("timer-fire", "Arm and fire sleeps", with_tokio, 20_000),
        scaled("timeout-clear", "Set timeouts, then clear", alone, 500_000),
        scaled("timeout-distinct", "Set timeouts of distinct durations, then clear", &["phaseloop", "libuv"], 500_000),
        row("remote-wake", "Wake a task on another thread, by loops", with_tokio, &loop_steps).aim(&[Flat]),
        row("connections", "TCP echo, 64 B, by connections", with_tokio, &[("900", echo(900)), ("9,000", echo(9000))])
            .needs_connections(9000),
        by_workers("workers", "A new connection each time, 64 clients, by workers", 64),
        by_workers("workers-idle", "A new connection each time, one client, by workers", 1),
    ]
}

pub(super) fn row(name: &str, title: &str, runtimes: &[&'static str], steps: &[(&str, Job)]) -> Row {
    let mut row = Row::new(Section::Growth, &format!("growth-{name}"), title, "cpu").slow();
    for &runtime in runtimes {
        let entry =
            |(step, job): &(&str, Job)| Entry { label: format!("{runtime}, {step}"), runtime, job: job.clone() };
        row.entries.extend(steps.iter().map(entry));
    }
    row
}

/// Small batches are repeated up to `least` operations, or starting up would hide any growth.
fn scaled(name: &'static str, title: &str, runtimes: &[&'static str], least: u64) -> Row {
    let job = |at_once: u64| Job::Work(name, Size::new(at_once.max(least), at_once));
    let steps = [("10k", 10_000), ("100k", 100_000), ("1M", 1_000_000)];
    row(name, title, runtimes, &steps.map(|(step, at_once)| (step, job(at_once))))
}

/// Read the counts of system calls and wakes. With more workers than cores, CPU mostly measures context switches.
fn by_workers(name: &str, title: &str, clients: usize) -> Row {
    let client = ClosedLoop::get_and_close("/json", app::JSON).connections(clients);
    let steps = [("2", "cluster"), ("8", "cluster-8"), ("64", "cluster-64")];
    let steps = steps.map(|(step, service)| (step, Service::new(service).unpinned().under(client.clone())));
    row(name, title, &["phaseloop", "tokio"], &steps).traced()
}
