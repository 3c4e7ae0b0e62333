//! The hardware, versions and method behind a run.

use std::collections::BTreeSet;
use std::process::Command;

use crate::options::{Options, workspace};
use crate::peers::{Found, Peers, first_line};
use crate::rounds::RowResult;
use crate::workloads::runtimes::Monoio;

pub(super) fn describe(results: &[RowResult], peers: &Peers, options: &Options) -> Vec<(&'static str, String)> {
    let or_skipped = |name: &str, found: &Found| match found {
        Ok(version) => format!("{name} {}", version.rsplit(['/', 'v']).next().unwrap_or(version)),
        Err(why) => format!("{name} skipped: {why}"),
    };
    let revisions: BTreeSet<_> = results.iter().map(|result| result.revision.as_str()).collect();
    let versions = [
        format!("phaseloop {} ({})", locked("phaseloop"), Vec::from_iter(revisions).join(", ")),
        format!("tokio {} (current thread)", locked("tokio")),
        format!("smol {}", locked("smol")),
        format!("monoio {} (on {})", locked("monoio"), Monoio::driver()),
        format!("hyper {}", locked("hyper")),
        format!("axum {}", locked("axum")),
        format!("reqwest {}", locked("reqwest")),
        format!("tower-http {}", locked("tower-http")),
        format!("turmoil {}", locked("turmoil")),
        or_skipped("nginx", &peers.nginx),
        or_skipped("libuv", &peers.libuv),
        or_skipped("Node", &peers.node),
        first_line(Command::new("rustc").arg("--version")).unwrap_or("an unknown rustc".to_owned()),
    ];
    let hardware = format!(
        "{}, {} CPUs, {:.0} GiB, Linux {}, TCP with {}",
        field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.to_owned()),
        std::thread::available_parallelism().map_or(1, usize::from),
        rustix::system::sysinfo().totalram as f64 / f64::from(1 << 30),
        rustix::system::uname().release().to_string_lossy(),
        std::fs::read_to_string("/proc/sys/net/ipv4/tcp_congestion_control").unwrap_or("unknown".to_owned()).trim(),
    );
    let rounds = match options.smoke {
        true => "a smoke run, whose figures and verdicts mean nothing".to_owned(),
        false => {
            let entries = results.iter().flat_map(|result| &result.entries);
            let counts: BTreeSet<_> = entries.map(|entry| entry.samples.len()).filter(|&count| count > 0).collect();
            let count = Vec::from_iter(counts.iter().map(usize::to_string)).join(" or ");
            format!("medians of interleaved rounds ({count}), each sample from a new process")
        }
    };
    let pinning = match peers.load_cpu == peers.server_cpu {
        true => "server and load share the only CPU",
        false => "server and load are pinned to different CPUs",
    };
    let tracing = match &peers.strace {
        Ok(_) => "system calls are counted in a separate run under strace".to_owned(),
        Err(why) => format!("counts of system calls skipped: {why}"),
    };
    vec![
        ("Hardware", hardware),
        ("Versions", versions.join(", ")),
        ("Method", format!("{rounds}; {pinning}; {tracing}")),
    ]
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(text.lines().find(|line| line.starts_with(name))?.split_once(": ")?.1.to_owned())
}

/// The version of `package` in Cargo.lock.
fn locked(package: &str) -> String {
    let lock = std::fs::read_to_string(workspace().join("Cargo.lock")).unwrap_or_default();
    let mut lines = lock.lines().skip_while(|line| *line != format!("name = \"{package}\""));
    lines.nth(1).and_then(|line| line.split('"').nth(1)).unwrap_or("unknown").to_owned()
}
