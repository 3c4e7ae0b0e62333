//! The Markdown: the targets first, then every figure.

use super::figures::{name, show, times};
use super::{Judgement, judge, missing_text, ratio, target_text};
use crate::rounds::{EntryResult, RowResult};
use crate::rows::Section;
use crate::target::{RULE, Target, Verdict};

/// Each section's heading, its note, and the figures that it shows beside the compared one.
const SECTIONS: [(Section, &str, &str, &[&str]); 7] = [
    (
        Section::Server,
        "What a server does",
        "CPU is the server's, for one request. The load can saturate first, so CPU says more than the rate. \
         `tokio` is `axum::serve`, or bare hyper for the hello. `+hyper` is bare hyper that copies a response into one \
         buffer, and `+flush` adds its experimental `pipeline_flush`. `ServeDir+buffer` reads 256 KiB at a time. \
         `nginx` uses sendfile, and `+cache` adds `open_file_cache`, which may serve a replaced file. The floor is a \
         bare mio loop that parses nothing. Under overload a request takes 500 µs, and its client leaves after 250 ms. A pipelined latency is for the whole batch. In the flood, the rate is the \
         flood's and the latencies are the light client's.",
        &["rate", "p50", "p99", "syscalls"],
    ),
    (
        Section::Program,
        "What a program does",
        "The cost of one operation. CPU is user and kernel time on all threads.",
        &["cpu"],
    ),
    (
        Section::Core,
        "The core",
        "The cost of one operation. Turns run beside an idle listener, and their floor is a bare mio poll. A stall is \
         the longest gap between one task's 50 µs sleeps, so timers that count whole milliseconds cannot score under \
         1 to 2 ms.",
        &["polls"],
    ),
    (
        Section::Echo,
        "Plain TCP",
        "CPU is the server's, for one request. The floor is a bare mio loop with no tasks.",
        &["rate", "p50", "p99", "p99.9", "syscalls"],
    ),
    (
        Section::Memory,
        "Memory",
        "Resident bytes for each item; for Node's tasks and timers, the live heap. The burst is repeated: \
         memory that is kept is reused if the last peak is no higher than the first.",
        &["kept", "regrowth"],
    ),
    (
        Section::Growth,
        "Growth",
        "The cost of one operation, by how many are under way. Small batches reuse their memory and fit the CPU's \
         caches. Sleeps fire over 50 ms, so the fewer there are, the more wake-ups each pays for.",
        &[],
    ),
    (
        Section::Options,
        "Options",
        "The cost of one operation with tokio hosted, and with each diagnostic tool on.",
        &[],
    ),
];

fn rows_of(results: &[RowResult], section: Section) -> impl Iterator<Item = &RowResult> {
    results.iter().filter(move |result| result.row.section == section)
}

/// A line for each target, by section.
pub(super) fn targets(results: &[RowResult]) -> String {
    let (mut text, mut verdicts) = (String::new(), Vec::new());
    for (section, heading, ..) in SECTIONS {
        let mut lines = Vec::new();
        for result in rows_of(results, section) {
            lines.extend((0..result.row.targets.len()).map(|index| target_line(result, index)));
            verdicts.extend(result.row.targets.iter().map(|&target| Some(judge(result, target)?.verdict)));
        }
        if !lines.is_empty() {
            let columns = ["Work", "phaseloop", "Against", "Reached", "Target", "Verdict"];
            text += &format!("### {heading}\n\n{}\n", grid(&columns, lines.into_iter()));
        }
    }
    let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
    let met = count(Some(Verdict::Met)) + count(Some(Verdict::MetByTie));
    let missed = count(Some(Verdict::MissedNarrowly)) + count(Some(Verdict::Missed));
    text + &format!("Met: {met}. Missed: {missed}. Not measured: {}.\n\n{RULE}\n", count(None))
}

fn target_line(result: &RowResult, index: usize) -> Vec<String> {
    let (figure, target) = (result.row.figure, result.row.targets[index]);
    let median = |entry: &EntryResult| entry.median(figure).map(|value| show(figure, value)).unwrap_or_default();
    let work = if index == 0 { format!("{} ({})", result.row.title, name(figure)) } else { String::new() };
    let Some(Judgement { own, peer, reached, verdict }) = judge(result, target) else {
        return [&*work, "", "", "", &target_text(result, target), "not measured"].map(str::to_owned).into();
    };
    let against = peer.map(|peer| format!("{} {}", peer.label, median(peer))).unwrap_or_default();
    let reached = match target {
        Target::AtMost(_, limited) | Target::AtLeast(_, limited) => show(limited, reached),
        _ => times(reached),
    };
    vec![work, median(own), against, reached, target_text(result, target), verdict.to_string()]
}

/// The setting, and a line for each entry of each row.
pub(super) fn figures(results: &[RowResult], setting: &[(&str, String)]) -> String {
    let mut text: String = setting.iter().map(|(name, value)| format!("- **{name}:** {value}.\n")).collect();
    text +=
        "\nSpread is the lowest and highest round. A ratio is against a row's first line, which is ahead above 1.\n";
    for (section, heading, note, extras) in SECTIONS {
        let lines: Vec<_> = rows_of(results, section)
            .flat_map(|result| (0..result.entries.len()).map(|index| line(result, index, extras)))
            .collect();
        if !lines.is_empty() {
            let mut columns = vec!["Work", "Runtime", "Median", "Spread", "Ratio"];
            columns.extend(extras.iter().map(|figure| name(figure)));
            text += &format!("\n### {heading}\n\n{note}\n\n{}", grid(&columns, lines.into_iter()));
        }
    }
    text
}

fn line(result: &RowResult, index: usize, extras: &[&str]) -> Vec<String> {
    let (figure, outcome): (_, &EntryResult) = (result.row.figure, &result.entries[index]);
    let median = |figure| outcome.median(figure).map(|value| show(figure, value)).unwrap_or_default();
    let spread = outcome.range(figure).map(|(low, high)| format!("{} – {}", show(figure, low), show(figure, high)));
    let mut cells = vec![
        if index == 0 { format!("{} ({})", result.row.title, name(figure)) } else { String::new() },
        outcome.label.clone(),
        outcome.missing.as_ref().map_or_else(|| median(figure), missing_text),
        spread.unwrap_or_default(),
        ratio(result, outcome).filter(|_| index > 0).map(times).unwrap_or_default(),
    ];
    cells.extend(extras.iter().map(|figure| median(figure)));
    cells
}

/// The columns are padded, so that it reads in a terminal too.
fn grid(columns: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut all = vec![columns.iter().map(|&column| column.to_owned()).collect::<Vec<_>>()];
    all.extend(lines.map(|cells| cells.iter().map(|cell| cell.replace('|', "\\|")).collect()));
    let width = |column: usize| all.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    all.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let join = |cells: &Vec<String>| {
        let cells: Vec<_> = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    all.iter().map(join).collect()
}
