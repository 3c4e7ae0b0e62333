//! The Markdown: the targets first, then every figure.

use super::figures::{name, show, times};
use super::{gap_text, ratio, standing, target_text};
use crate::rounds::{Measured, Outcome};
use crate::rows::Section;
use crate::target::{RULE, Target, Verdict};

/// Each section's heading, its note, and the figures that it shows beside the compared one.
const SECTIONS: [(Section, &str, &str, &[&str]); 5] = [
    (
        Section::InProcess,
        "In one process",
        "The cost of one operation. Spread is the lowest and highest round. A ratio is that line's median over the \
         first line's, so above 1 phaseloop is ahead. CPU is user and kernel time on all threads. Turns and file \
         reads run beside an idle listener. The floor is a bare mio poll. A stall is the longest gap between one \
         task's 50 µs sleeps, so timers that count whole milliseconds cannot score under 1 to 2 ms.",
        &["polls"],
    ),
    (
        Section::Network,
        "Over loopback",
        "CPU is the server's, for one request. The load is a closed loop and can saturate first, so CPU says more \
         than the rate. A pipelined latency is for the whole batch. In the flood, the rate is the flood's and the \
         latencies are the light client's. The floor is a bare mio loop that parses nothing, and tokio+flush has \
         hyper's experimental `pipeline_flush` on.",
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
        "The cost of one operation, by how many are under way. Ratios are to the first line. Small batches reuse \
         their memory and fit the CPU's caches. Sleeps fire over 50 ms, so the fewer there are, the more wake-ups \
         each pays for.",
        &[],
    ),
    (Section::Diagnostics, "Diagnostics", "The cost of one operation with each tool on.", &[]),
];

pub(super) fn render(results: &[Measured], setting: &[(&str, String)]) -> String {
    let mut text: String = setting.iter().map(|(name, value)| format!("- **{name}:** {value}.\n")).collect();
    text += &targets(results);
    for (section, heading, note, extras) in SECTIONS {
        let results: Vec<_> = results.iter().filter(|result| result.row.section == section).collect();
        if !results.is_empty() {
            let lines = results.iter().flat_map(|result| (0..result.entries.len()).map(|at| line(result, at, extras)));
            let mut columns = vec!["Work", "Runtime", "Median", "Spread", "Ratio"];
            columns.extend(extras.iter().map(|figure| name(figure)));
            text += &format!("\n### {heading}\n\n{note}\n\n{}", grid(&columns, lines));
        }
    }
    text
}

fn targets(results: &[Measured]) -> String {
    let (mut lines, mut verdicts) = (Vec::new(), Vec::new());
    for result in results {
        for &target in &result.row.targets {
            let (reached, verdict) = match (standing(result, target), target) {
                (Some((value, verdict)), Target::AtMost(_, figure)) => (show(figure, value), Some(verdict)),
                (Some((ratio, verdict)), _) => (times(ratio), Some(verdict)),
                (None, _) => (String::new(), None),
            };
            let word = verdict.map_or("not measured".to_owned(), |verdict| verdict.to_string());
            lines.push(vec![result.row.title.clone(), target_text(result, target), reached, word]);
            verdicts.push(verdict);
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    let count = |wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count();
    format!(
        "\n### Targets\n\nMet: {}. Missed: {}. Not measured: {}.\n\n{RULE}\n\n{}",
        count(Some(Verdict::Met)) + count(Some(Verdict::MetByTie)),
        count(Some(Verdict::MissedNarrowly)) + count(Some(Verdict::Missed)),
        count(None),
        grid(&["Work", "Target", "Reached", "Verdict"], lines.into_iter()),
    )
}

fn line(result: &Measured, index: usize, extras: &[&str]) -> Vec<String> {
    let (figure, outcome): (_, &Outcome) = (result.row.figure, &result.entries[index]);
    let median = |figure| outcome.median(figure).map(|value| show(figure, value)).unwrap_or_default();
    let spread = outcome.range(figure).map(|(low, high)| format!("{} – {}", show(figure, low), show(figure, high)));
    let mut cells = vec![
        if index == 0 { format!("{} ({})", result.row.title, name(figure)) } else { String::new() },
        outcome.label.clone(),
        outcome.gap.as_ref().map_or_else(|| median(figure), gap_text),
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
