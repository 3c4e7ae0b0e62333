//! Runs small programs, and shows the turn, phase and queue from which the loop ran each line.
//!
//! `cargo run --example ordering -- --help` lists them.

mod demos;
mod programs;
mod record;
mod report;

use std::io::{self, Write};
use std::process::ExitCode;

use demos::{DEMOS, Demo};
use phaseloop::Runtime;
use report::Report;

const INTRODUCTION: &str = "A turn of the loop is: pending, poll, check, close, timers. A checkpoint follows every \
    callback: all ticks, then all microtasks. The turn, phase and queue below are read from the running loop.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let outcome = match arguments.as_slice() {
        [] => show(None),
        [flag] if flag == "--help" || flag == "-h" => write!(io::stdout(), "usage: ordering [DEMO]\n\n{}", list()),
        [name] => match DEMOS.iter().find(|demo| demo.name == name) {
            Some(demo) => show(Some(demo)),
            None => Err(io::Error::other(format!("there is no demo named {name:?}\n\n{}", list().trim_end()))),
        },
        _ => Err(io::Error::other("name one demo at most")),
    };
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("ordering: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn list() -> String {
    DEMOS.iter().fold("demos:\n".to_owned(), |list, demo| format!("{list}  {:17}{}\n", demo.name, demo.title))
}

fn show(chosen: Option<&Demo>) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(b"hello\n")?;
    let mut report = Report::new();
    report.paragraph(0, INTRODUCTION)?;
    for demo in chosen.map_or(DEMOS, std::slice::from_ref) {
        report.heading(demo, chosen.is_some())?;
        report.explained(demo, &record::record(&Runtime::new()?, demo.program, file.path()))?;
        if let Some(race) = demo.race {
            report.paragraph(2, &format!("Node itself races here: {race}"))?;
        }
    }
    if chosen.is_none() {
        report.paragraph(0, "To see a demo with its code: cargo run --example ordering -- read-file")?;
    }
    Ok(())
}
