//! Turns the samples into JSON, a Markdown table and a chart.

mod chart;
mod figures;
mod setting;
mod table;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::options::{Options, workspace};
use crate::peers::{Peers, family};
use crate::rounds::{EntryResult, Missing, RowResult};
use crate::target::{Target, Verdict};

/// Writes the three files, and returns the table.
pub(crate) fn write(results: &[RowResult], peers: &Peers, options: &Options) -> Result<String> {
    let setting = setting::describe(peers, options);
    let table = table::targets(results) + "\n" + &table::figures(results, &setting);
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

/// Replaces what lies between each pair of markers in docs/performance.md, and its chart.
pub(crate) fn publish(results: &[RowResult], peers: &Peers, options: &Options) -> Result<()> {
    let path = workspace().join("docs/performance.md");
    let mut page = std::fs::read_to_string(&path)?;
    let figures = table::figures(results, &setting::describe(peers, options));
    for (name, text) in [("targets", table::targets(results)), ("figures", figures)] {
        let (start, end) = (format!("<!-- {name} -->\n"), format!("<!-- end of {name} -->"));
        let (from, to) = page.find(&start).zip(page.find(&end)).with_context(|| format!("the page has no {end}"))?;
        page.replace_range(from + start.len()..to, &format!("\n{text}\n"));
    }
    std::fs::write(path.with_extension("svg"), chart::render(results))?;
    Ok(std::fs::write(path, page)?)
}

fn row_json(result: &RowResult) -> Value {
    let row = &result.row;
    let entry = |outcome: &EntryResult| {
        json!({
            "runtime": outcome.label,
            "median": outcome.median(row.figure),
            "ratio": ratio(result, outcome),
            "missing": outcome.missing.as_ref().map(missing_text),
            "samples": outcome.samples,
        })
    };
    let target = |&target: &Target| {
        let judged = judge(result, target);
        json!({
            "target": target_text(result, target),
            "against": judged.as_ref().and_then(|judged| Some(&judged.peer?.label)),
            "reached": judged.as_ref().map(|judged| judged.reached),
            "verdict": judged.as_ref().map(|judged| judged.verdict.to_string()),
        })
    };
    json!({
        "name": row.name,
        "title": row.title,
        "figure": row.figure,
        "entries": result.entries.iter().map(entry).collect::<Value>(),
        "targets": row.targets.iter().map(target).collect::<Value>(),
    })
}

fn missing_text(missing: &Missing) -> String {
    match missing {
        Missing::Skipped(why) => format!("skipped: {why}"),
        Missing::Failed(why) => format!("failed: {why}"),
    }
}

/// How many times better the row's first entry did than `other`.
fn ratio(result: &RowResult, other: &EntryResult) -> Option<f64> {
    advantage(result.row.figure, &result.entries[0], other)
}

/// A timer that fires early, or a server that answers nothing, has no ratio.
fn advantage(figure: &str, own: &EntryResult, other: &EntryResult) -> Option<f64> {
    let (own, other) = (own.median(figure)?, other.median(figure)?);
    (own > 0.0 && other > 0.0).then(|| if figures::is_more_better(figure) { own / other } else { other / own })
}

struct Judgement<'a> {
    own: &'a EntryResult,
    /// What the ratio is against. A limit has none.
    peer: Option<&'a EntryResult>,
    reached: f64,
    verdict: Verdict,
}

/// Gives nothing if either side was not measured.
fn judge(result: &RowResult, target: Target) -> Option<Judgement<'_>> {
    let (figure, first) = (result.row.figure, &result.entries[0]);
    if !first.label.starts_with("phaseloop") {
        return None;
    }
    let (own, peer, reached) = match target {
        Target::AtMost(_, limited) | Target::AtLeast(_, limited) => (first, None, first.median(limited)?),
        Target::Flat => {
            let last = result.entries.iter().rfind(|entry| entry.label.starts_with("phaseloop"))?;
            (last, Some(first), advantage(figure, last, first)?)
        }
        Target::Times(_, peer) | Target::AheadOf(peer) | Target::LevelWith(peer) | Target::WithinPercentOf(_, peer) => {
            let forms = result.entries.iter().filter(|entry| entry.label == peer || family(&entry.label) == peer);
            let ratios = forms.filter_map(|form| Some((form, ratio(result, form)?)));
            let (best, reached) = ratios.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (first, Some(best), reached)
        }
    };
    Some(Judgement { own, peer, reached, verdict: target.judge(reached, figure != "bytes") })
}

fn target_text(result: &RowResult, target: Target) -> String {
    let is_memory = result.row.figure == "bytes";
    match target {
        Target::Times(factor, peer) if is_memory => format!("{factor}× smaller than {peer}"),
        Target::Times(factor, peer) => format!("{factor}× {peer}"),
        Target::AheadOf(peer) if is_memory => format!("smaller than {peer}"),
        Target::AheadOf(peer) => format!("ahead of {peer}"),
        Target::LevelWith(peer) => format!("level with {peer}"),
        Target::WithinPercentOf(percent, peer) => format!("within {percent}% of {peer}"),
        Target::Flat => "no dearer with more".to_owned(),
        Target::AtLeast(limit, figure) => {
            format!("at least {} {}", figures::show(figure, limit), figures::name(figure))
        }
        Target::AtMost(limit, figure) => format!("at most {} {}", figures::show(figure, limit), figures::name(figure)),
    }
}
