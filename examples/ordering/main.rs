//! Runs small programs, and shows the turn, phase and queue from which the loop ran each line.
//!
//! `cargo run -p ordering -- --help` lists them. Their code is in programs.rs.

mod demos;
mod options;
mod programs;
mod record;
mod report;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use demos::Demo;
use options::Options;
use phaseloop::diagnostics::{Diagnostics, Timeline, TimelinePage};
use phaseloop::{Profile, Runtime};
use report::{Report, Run};

/// What the demos read, as a snippet for Node reads `__filename`. It fits in one chunk of a stream.
const SMALL_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

const MORE: &str = "\
Next, add to `cargo run -p ordering --`:
  read-file          one demo, with its code (--help lists them)
  --profile all      Node, Node 10 and a browser side by side, with clicks and paints
  --html loop.html   a page that steps through the queues";

fn main() -> ExitCode {
    let options = Options::parse(std::env::args_os().skip(1)).map_err(io::Error::other);
    match options.and_then(|options| show(&options)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("ordering: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn show(options: &Options) -> io::Result<()> {
    if options.wants_help {
        return writeln!(io::stdout(), "{}", options::help());
    }
    let file = Path::new(SMALL_FILE);
    file.metadata().map_err(|error| io::Error::other(format!("cannot read {SMALL_FILE}: {error}")))?;
    let mut page = options.html.as_ref().map(|_| TimelinePage::new("The order of the event loop"));
    let mut results = Vec::new();
    for demo in options.demos() {
        let runs = options.profiles.iter().map(|&profile| run(demo, profile, file, page.as_mut()));
        results.push((demo, runs.collect::<io::Result<_>>()?));
    }
    if let Some((page, path)) = page.zip(options.html.as_ref()) {
        let written = std::fs::File::create(path).and_then(|file| page.write(file));
        written.map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))?;
    }
    print(options, &results)
}

/// Runs a demo on a new loop, and adds the loop's timeline to `page`.
fn run(demo: &'static Demo, profile: Profile, file: &Path, page: Option<&mut TimelinePage>) -> io::Result<Run> {
    let (mut builder, timeline) = (Runtime::builder().profile(profile), Timeline::new());
    if page.is_some() {
        builder = builder.diagnostics(Diagnostics::new().timeline(&timeline));
    }
    let lines = record::record(&builder.build()?, || (demo.program)(file), move |text| demo.reason(profile, text));
    if let Some(page) = page {
        let code: Vec<_> = demo.code().map(|line| line.strip_prefix("    ").unwrap_or(line)).collect();
        page.add(demo.name, format!("{} {}", demo.story, demo.race.unwrap_or_default()), timeline.recording())
            .variant(report::name_of(profile))
            .source(programs::FILE, demo.first_line(), code.join("\n"));
    }
    Ok((profile, lines))
}

fn print(options: &Options, results: &[(&Demo, Vec<Run>)]) -> io::Result<()> {
    let mut report = Report::new();
    report.paragraph(0, introduction(options.profiles))?;
    for (demo, runs) in results {
        report.heading(demo, options.demo.is_some())?;
        match runs.as_slice() {
            [(_, lines)] => report.explained(lines)?,
            runs => report.side_by_side(demo, runs)?,
        }
        demo.race.map_or(Ok(()), |race| report.paragraph(2, race))?;
    }
    match &options.html {
        Some(path) => writeln!(io::stdout(), "The timeline is in {}", path.display()),
        None if options.demo.is_none() && options.profiles == [Profile::Node] => writeln!(io::stdout(), "{MORE}"),
        None => Ok(()),
    }
}

fn introduction(profiles: &[Profile]) -> &'static str {
    match profiles {
        [Profile::Node] => {
            "A turn of the loop is: pending, poll, check, close, timers. A checkpoint follows every callback: all \
             ticks, then all microtasks. The turn, phase and queue below are read from the running loop."
        }
        [Profile::Node10] => {
            "A turn of Node 10's loop is: timers, pending, poll, check, close. A checkpoint (all ticks, then all \
             microtasks) follows each list of timers, each I/O callback and the whole check phase."
        }
        [Profile::Browser] => {
            "A browser runs one task, then all microtasks, and paints when a frame is due. It has no ticks, \
             immediates or files; under this profile, they work as in Node."
        }
        _ => {
            "Each program runs on three loops, and each line has the phase that ran it. A real browser has no ticks, \
             immediates or files, and a real Node has no frames; here, every profile has them all."
        }
    }
}
