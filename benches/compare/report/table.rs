//! The details: a line for each entry of each row, with its spread and its other figures.

use super::figures::{name, show, times};
use super::{missing_text, ratio};
use crate::rounds::{EntryResult, RowResult};
use crate::rows::Section;

/// Shown beside the compared figure, in each section that has them.
const OTHER_FIGURES: [&str; 10] =
    ["cpu", "rate", "p50", "p99", "p99.9", "syscalls", "wakes", "polls", "kept", "regrowth"];

pub(super) fn details(results: &[RowResult]) -> String {
    let mut text =
        "Spread is the lowest and highest round. A ratio is against a row's first line, which is ahead above 1.\n"
            .to_owned();
    for section in Section::ALL {
        let rows: Vec<_> = results.iter().filter(|result| result.row.section == section).collect();
        if rows.is_empty() {
            continue;
        }
        let has = |result: &RowResult, figure| result.entries.iter().any(|entry| entry.median(figure).is_some());
        let is_shown =
            |figure: &&'static str| rows.iter().any(|result| result.row.figure != *figure && has(result, *figure));
        let extras: Vec<_> = OTHER_FIGURES.into_iter().filter(is_shown).collect();
        let mut columns = vec!["Work", "Runtime", "Median", "Spread", "Ratio"];
        columns.extend(extras.iter().map(|figure| name(figure)));
        let lines = rows.iter().flat_map(|result| (0..result.entries.len()).map(|index| line(result, index, &extras)));
        text += &format!("\n### {section:?}\n\n{}", grid(&columns, lines));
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

/// Short cells are padded, so that it reads in a terminal too.
pub(super) fn grid(columns: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut all = vec![columns.iter().map(|&column| column.to_owned()).collect::<Vec<_>>()];
    all.extend(lines.map(|cells| cells.iter().map(|cell| cell.replace('|', "\\|")).collect()));
    let width = |column: usize| all.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0).min(60);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    all.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let join = |cells: &Vec<String>| {
        let cells: Vec<_> = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    all.iter().map(join).collect()
}
