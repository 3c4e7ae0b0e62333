//! Turns the samples into JSON, a Markdown table and a chart.

mod chart;
mod figures;
mod setting;
mod table;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::options::Options;
use crate::peers::Peers;
use crate::rounds::{Gap, Measured, Outcome};
use crate::target::{Target, Verdict};

/// Writes the three files, and returns the table.
pub(crate) fn write(results: &[Measured], peers: &Peers, options: &Options) -> Result<String> {
    let setting = setting::describe(peers, options);
    let table = table::render(results, &setting);
    let json = json!({
        "setting": setting.iter().map(|(name, text)| (name.to_lowercase(), json!(text))).collect::<Value>(),
        "units": "times are in nanoseconds, memory is in bytes",
        "rows": results.iter().map(row_json).collect::<Value>(),
    });
    let files =
        [("results.json", &format!("{json:#}\n")), ("table.md", &table), ("chart.svg", &chart::render(results))];
    for (name, content) in files {
        let path = options.out.join(name);
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(table)
}

fn row_json(result: &Measured) -> Value {
    let row = &result.row;
    let entry = |outcome: &Outcome| {
        json!({
            "runtime": outcome.label,
            "median": outcome.median(row.figure),
            "ratio": ratio(result, outcome),
            "gap": outcome.gap.as_ref().map(gap_text),
            "samples": outcome.samples,
        })
    };
    let target = |&target: &Target| {
        let (reached, verdict) = standing(result, target).unzip();
        let verdict = verdict.map(|verdict| verdict.to_string());
        json!({ "target": target_text(result, target), "reached": reached, "verdict": verdict })
    };
    json!({
        "name": row.name,
        "title": row.title,
        "figure": row.figure,
        "entries": result.entries.iter().map(entry).collect::<Value>(),
        "targets": row.targets.iter().map(target).collect::<Value>(),
    })
}

fn gap_text(gap: &Gap) -> String {
    match gap {
        Gap::Skipped(why) => format!("skipped: {why}"),
        Gap::Failed(why) => format!("failed: {why}"),
    }
}

/// `outcome`'s median over the row's first. A timer that fires early has no ratio.
fn ratio(result: &Measured, outcome: &Outcome) -> Option<f64> {
    let (own, first) = (outcome.median(result.row.figure)?, result.entries[0].median(result.row.figure)?);
    (own > 0.0 && first > 0.0).then(|| own / first)
}

/// What phaseloop reached, and the verdict; nothing if either side was not measured.
fn standing(result: &Measured, target: Target) -> Option<(f64, Verdict)> {
    let named = |label: &str| result.entries.iter().find(|outcome| outcome.label == label);
    let own = named("phaseloop")?;
    let reached = match target {
        Target::AtMost(_, figure) => own.median(figure)?,
        Target::Times(_, peer) | Target::AheadOf(peer) | Target::LevelWith(peer) | Target::WithinPercentOf(_, peer) => {
            ratio(result, named(peer)?)?
        }
    };
    Some((reached, target.judge(reached, result.row.figure != "bytes")))
}

fn target_text(result: &Measured, target: Target) -> String {
    let is_memory = result.row.figure == "bytes";
    match target {
        Target::Times(factor, peer) if is_memory => format!("{factor}× smaller than {peer}"),
        Target::Times(factor, peer) => format!("{factor}× {peer}"),
        Target::AheadOf(peer) if is_memory => format!("smaller than {peer}"),
        Target::AheadOf(peer) => format!("ahead of {peer}"),
        Target::LevelWith(peer) => format!("level with {peer}"),
        Target::WithinPercentOf(percent, peer) => format!("within {percent}% of {peer}"),
        Target::AtMost(limit, figure) => format!("at most {} {}", figures::show(figure, limit), figures::name(figure)),
    }
}
