//! Compares phaseloop with tokio, smol, monoio, libuv, Node, nginx and a bare mio loop. It needs Linux.
//!
//! Every sample comes from a process of its own. `rows` says what is measured and what the targets are.

mod child;
mod job;
mod load;
mod options;
mod peers;
mod report;
mod rounds;
mod rows;
mod server;
mod servers;
mod target;
#[path = "../workloads/mod.rs"]
mod workloads;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use options::{Mode, Options};
use report::Saved;
use rounds::{EntryResult, RowResult};
use workloads::Size;

fn main() -> ExitCode {
    match options::parse().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("compare: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(mode: Mode) -> Result<()> {
    match mode {
        Mode::Help => print(options::HELP),
        Mode::List => rows::all().iter().try_for_each(|row| print(&format!("{:24}{}", row.name, row.title))),
        Mode::One { workload, runtime, count, batch } => one(&workload, &runtime, count, batch),
        Mode::Serve { service, runtime, upstream } => servers::serve(&service, &runtime, upstream),
        Mode::Launch { cpu, command } => child::launch(cpu, &command),
        Mode::Compare(options) => compare(&options),
    }
}

fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn one(name: &str, runtime: &str, count: Option<u64>, batch: Option<u64>) -> Result<()> {
    let workload = rows::workload(name).with_context(|| {
        let names: Vec<_> = workloads::all().iter().map(|workload| workload.name).collect();
        format!("no workload is named {name}; try {}", names.join(", "))
    })?;
    let (_, run) = workload.runtimes.iter().find(|(known, _)| *known == runtime).with_context(|| {
        let names: Vec<_> = workload.runtimes.iter().map(|(name, _)| *name).collect();
        format!("{name} does not run on {runtime}; try {}", names.join(", "))
    })?;
    let mut sample = run(Size::new(count.unwrap_or(workload.size.count), batch.unwrap_or(workload.size.batch)));
    sample.values_mut().for_each(|value| *value = (*value * 1000.0).round() / 1000.0);
    print(&serde_json::to_string(&sample)?)
}

fn compare(options: &Options) -> Result<()> {
    std::fs::create_dir_all(&options.out).with_context(|| format!("cannot create {}", options.out.display()))?;
    let (mut results, mut rows) = (Vec::new(), options.select(rows::all())?);
    if options.resume {
        results = kept(&Saved::read(&options.out)?, options);
        rows.retain(|row| results.iter().all(|result| result.row.name != row.name));
    }
    let (peers, all) = (peers::Peers::find(&rows)?, rows::all());
    results.extend(rounds::measure(rows, &peers, options));
    results.sort_by_key(|result| all.iter().position(|row| row.name == result.row.name));
    print(&report::write(&results, &peers, options)?)?;
    eprintln!("Wrote summary.md, details.md, results.json and chart.svg in {}", options.out.display());
    // As with the tests, a missing outside program is a failure where they are all required.
    let allows_skips = std::env::var_os("PHASELOOP_REQUIRE_TOOLS").is_none();
    let is_failure = |entry: &&EntryResult| entry.has_failed() || (entry.missing.is_some() && !allows_skips);
    let failures = results.iter().flat_map(|result| &result.entries).filter(is_failure).count();
    ensure!(failures == 0, "{failures} measurements failed; the table names them");
    if options.publish {
        ensure!(results.len() == all.len(), "--publish needs every row; --resume with no ROW measures the rest");
        report::publish(&results, &peers, options)?;
        eprintln!("Updated docs/performance.md and docs/performance.svg");
    }
    Ok(())
}

/// The saved results of the rows that the command line does not name.
fn kept(saved: &Saved, options: &Options) -> Vec<RowResult> {
    let keep = |row| saved.of(&row).map(|(revision, entries)| RowResult { row, revision, entries });
    rows::all().into_iter().filter(|row| !options.names(row)).filter_map(keep).collect()
}
