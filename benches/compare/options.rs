//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use pico_args::Arguments;

use crate::rows::Row;

pub(crate) const HELP: &str = "\
Compares phaseloop with its peers. Run nothing else meanwhile.

    cargo bench -p phaseloop-benches --bench compare -- [OPTIONS] [ROW]...

    ROW           measure only the rows whose name contains this; =NAME is one row, and
                  server, program, core and features are whole sections
    --only A,B    measure only these runtimes
    --rounds N    samples for each figure (5, or 3 for a slow row)
    --smoke       every row once and tiny, to see that it works
    --out DIR     where the results go, from the workspace's root (target/compare)
    --resume      keep the last run's results, and measure the named rows again; with no
                  ROW, measure those that it lacks or that failed
    --publish     put the tables and the chart of a whole run in docs/performance.md
    --list        name the rows

For a profiler, in a single process:

    one WORKLOAD RUNTIME [COUNT [BATCH]]    prints the nanoseconds for one operation
    serve SERVICE RUNTIME [UPSTREAM_PORT]   prints its port, and serves on loopback

benches/compare/servers/mod.rs lists the services.";

pub(crate) enum Mode {
    Help,
    List,
    Compare(Options),
    One {
        workload: String,
        runtime: String,
        count: Option<u64>,
        batch: Option<u64>,
    },
    Serve {
        service: String,
        runtime: String,
        upstream: Option<u16>,
    },
    /// How this program starts its children.
    Launch {
        cpu: Option<usize>,
        command: Vec<OsString>,
    },
}

pub(crate) struct Options {
    /// `None` leaves it to each row.
    pub(crate) rounds: Option<usize>,
    pub(crate) publish: bool,
    pub(crate) resume: bool,
    pub(crate) smoke: bool,
    pub(crate) out: PathBuf,
    filters: Vec<String>,
    only: Option<String>,
}

impl Options {
    pub(crate) fn names(&self, row: &Row) -> bool {
        self.filters.iter().any(|filter| matches(row, filter))
    }

    pub(crate) fn select(&self, mut rows: Vec<Row>) -> Result<Vec<Row>> {
        for filter in &self.filters {
            ensure!(rows.iter().any(|row| matches(row, filter)), "no row matches {filter}; --list names them");
        }
        rows.retain(|row| self.filters.is_empty() || self.names(row));
        if let Some(only) = &self.only {
            for name in only.split(',') {
                let is_known = rows.iter().flat_map(|row| &row.entries).any(|entry| entry.runtime == name);
                ensure!(is_known, "none of these rows runs on {name}");
            }
            for row in &mut rows {
                row.entries.retain(|entry| only.split(',').any(|name| name == entry.runtime));
            }
            rows.retain(|row| !row.entries.is_empty());
        }
        Ok(rows)
    }
}

fn matches(row: &Row, filter: &str) -> bool {
    match filter.strip_prefix('=') {
        Some(name) => row.name == name,
        None => row.name.contains(filter) || row.section.name() == filter,
    }
}

pub(crate) fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn parse() -> Result<Mode> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [mode, cpu, command @ ..] = &words[..]
        && mode == "launch"
    {
        return Ok(Mode::Launch { cpu: cpu.to_string_lossy().parse().ok(), command: command.to_vec() });
    }
    let mut arguments = Arguments::from_vec(words);
    // cargo adds this one.
    arguments.contains("--bench");
    if arguments.contains(["-h", "--help"]) {
        return Ok(Mode::Help);
    }
    if arguments.contains("--list") {
        return Ok(Mode::List);
    }
    let smoke = arguments.contains("--smoke");
    let rounds = arguments.opt_value_from_str("--rounds")?.or(smoke.then_some(1));
    let (publish, resume) = (arguments.contains("--publish"), arguments.contains("--resume"));
    ensure!(rounds != Some(0), "--rounds must be at least 1");
    let only: Option<String> = arguments.opt_value_from_str("--only")?;
    let out = match arguments.opt_value_from_os_str("--out", |path| anyhow::Ok(workspace().join(path)))? {
        Some(out) => out,
        None => Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(if smoke { "compare-smoke" } else { "compare" }),
    };
    let words: Vec<String> = arguments.finish().iter().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(unknown) = words.iter().find(|word| word.starts_with('-')) {
        bail!("unknown option {unknown}; see --help");
    }
    let number = |index: usize| match words.get(index).map(|word| (word, word.parse())) {
        Some((word, Err(_) | Ok(0))) => bail!("{word} is not a count"),
        Some((_, Ok(number))) => Ok(Some(number)),
        None => Ok(None),
    };
    Ok(match (words.first().map(String::as_str), words.len()) {
        (Some("one"), 3..=5) => {
            Mode::One { workload: words[1].clone(), runtime: words[2].clone(), count: number(3)?, batch: number(4)? }
        }
        (Some("serve"), 3..=4) => {
            let upstream = number(3)?.map(u16::try_from).transpose()?;
            Mode::Serve { service: words[1].clone(), runtime: words[2].clone(), upstream }
        }
        (Some(mode @ ("one" | "serve")), _) => bail!("wrong number of arguments for {mode}; see --help"),
        _ if (publish || resume) && (smoke || only.is_some()) => {
            bail!("--publish and --resume go with neither --smoke nor --only")
        }
        _ if publish && !resume && !words.is_empty() => bail!("--publish needs a whole run, or --resume"),
        _ => Mode::Compare(Options { rounds, publish, resume, smoke, out, filters: words, only }),
    })
}
