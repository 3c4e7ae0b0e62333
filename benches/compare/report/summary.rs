//! The tables of docs/performance.md: one line for each row, with its peers and its targets.

use super::figures::{name, show, times};
use super::table::grid;
use super::{judge, missing_text, ratio, target_text};
use crate::peers::family;
use crate::rounds::{EntryResult, RowResult};
use crate::rows::Section;
use crate::target::{TIE, Target, Verdict};

/// There is none if no row of `section` was measured.
pub(super) fn table(results: &[RowResult], section: Section) -> Option<String> {
    let lines: Vec<_> = results.iter().filter(|result| result.row.section == section).map(line).collect();
    (!lines.is_empty()).then(|| grid(&["Work", "phaseloop", "Beside it", "Target"], lines.into_iter()))
}

fn line(result: &RowResult) -> Vec<String> {
    let (figure, first) = (result.row.figure, &result.entries[0]);
    let median = |entry: &EntryResult| match &entry.missing {
        Some(missing) => missing_text(missing),
        None => entry.median(figure).map(|value| show(figure, value)).unwrap_or_default(),
    };
    let mut own = median(first);
    if let Some(((low, high), middle)) = first.range(figure).zip(first.median(figure))
        && first.samples.len() > 1
        && middle > 0.0
    {
        own += &format!(" ±{:.0}%", (high - low) / middle * 50.0);
    }
    own += &counts(first);
    if first.label != "phaseloop" {
        own = format!("{}: {own}", first.label);
    }
    let peer = |entry: &EntryResult| {
        let mark = if is_ahead(result, entry) { "**" } else { "" };
        let ratio = ratio(result, entry).map(|ratio| format!(" ({mark}{}{mark})", times(ratio)));
        format!("{}: {}{}{}", entry.label, median(entry), ratio.unwrap_or_default(), counts(entry))
    };
    let peers: Vec<_> = result.entries[1..].iter().map(peer).collect();
    let targets: Vec<_> = result.row.targets.iter().map(|&target| verdict(result, target)).collect();
    vec![format!("{} ({})", result.row.title, name(figure)), own, peers.join("; "), targets.join("; ")]
}

/// What strace counted for one request, in a row that is traced.
fn counts(entry: &EntryResult) -> String {
    let count = |figure| Some(format!(", {} {}", show(figure, entry.median(figure)?), name(figure)));
    ["syscalls", "wakes"].into_iter().filter_map(count).collect()
}

fn verdict(result: &RowResult, target: Target) -> String {
    let text = target_text(result, target);
    let Some(judged) = judge(result, target) else { return format!("{text}: not measured") };
    let mark = if judged.verdict.is_met() { "" } else { "**" };
    format!("{text}: {mark}{}{mark}", judged.verdict)
}

/// Whether `entry` is a peer that beats phaseloop by more than a tie. A row of growth compares sizes instead.
fn is_ahead(result: &RowResult, entry: &EntryResult) -> bool {
    result.row.section != Section::Growth
        && !matches!(family(&entry.label), "phaseloop" | "floor")
        && ratio(result, entry).is_some_and(|ratio| ratio * TIE < 1.0)
}

/// The count of targets, and every row that a peer wins.
pub(super) fn losses(results: &[RowResult]) -> String {
    let verdicts: Vec<_> = results
        .iter()
        .flat_map(|result| result.row.targets.iter().filter_map(|&target| Some(judge(result, target)?.verdict)))
        .collect();
    let met = verdicts.iter().copied().filter(Verdict::is_met).count();
    let loss = |result: &RowResult| {
        let ahead = result.entries.iter().filter(|entry| is_ahead(result, entry));
        let ahead: Vec<_> = ahead.map(|entry| entry.label.as_str()).collect();
        (!ahead.is_empty()).then(|| format!("- {}: {}\n", result.row.title, ahead.join(", ")))
    };
    let losses: String = results.iter().filter_map(loss).collect();
    let heading = if losses.is_empty() {
        "No peer is ahead by 15% or more.\n"
    } else {
        "These peers are ahead by 15% or more:\n\n"
    };
    format!(
        "phaseloop meets {met} of {} targets, and misses {}. {heading}{losses}",
        verdicts.len(),
        verdicts.len() - met
    )
}
