//! Turns the samples into JSON, a Markdown table and a chart.

mod chart;
mod figures;
mod saved;
mod setting;
mod summary;
mod table;

use anyhow::{Context, Result};
pub(crate) use saved::Saved;

use crate::options::{Options, workspace};
use crate::peers::{Peers, family};
use crate::rounds::{EntryResult, Missing, RowResult};
use crate::rows::Section;
use crate::target::{Target, Verdict};

/// Writes the files of a run, and returns what its two Markdown files hold.
pub(crate) fn write(results: &[RowResult], peers: &Peers, options: &Options) -> Result<String> {
    let setting = setting::describe(results, peers, options);
    let summary: String = parts(results, &setting).iter().map(|(name, text)| marked(name, text) + "\n\n").collect();
    let details = table::details(results);
    let json = saved::render(results, &setting, options.smoke);
    let chart = chart::render(results);
    for (name, content) in
        [(saved::FILE, &json), ("summary.md", &summary), ("details.md", &details), ("chart.svg", &chart)]
    {
        let path = options.out.join(name);
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(summary + &details)
}

/// Replaces what lies between each pair of markers in docs/performance.md, and its chart.
pub(crate) fn publish(results: &[RowResult], peers: &Peers, options: &Options) -> Result<()> {
    let path = workspace().join("docs/performance.md");
    let mut page = std::fs::read_to_string(&path)?;
    for (name, text) in parts(results, &setting::describe(results, peers, options)) {
        let [start, end] = markers(&name);
        let (from, to) =
            page.find(&start).zip(page.find(&end)).with_context(|| format!("the page lacks {start} or {end}"))?;
        page.replace_range(from..to + end.len(), &marked(&name, &text));
    }
    std::fs::write(path.with_extension("svg"), chart::render(results))?;
    Ok(std::fs::write(path, page)?)
}

/// The parts of docs/performance.md that come from a run, by the names of their markers.
fn parts(results: &[RowResult], setting: &[(&str, String)]) -> Vec<(String, String)> {
    let table = |section: Section| Some((section.name(), summary::table(results, section)?));
    let setting = setting.iter().map(|(name, value)| format!("- **{name}:** {value}.\n")).collect();
    let others = [("losses".to_owned(), summary::losses(results)), ("setting".to_owned(), setting)];
    Section::ALL.into_iter().filter_map(table).chain(others).collect()
}

fn markers(name: &str) -> [String; 2] {
    [format!("<!-- {name} -->"), format!("<!-- end of {name} -->")]
}

fn marked(name: &str, text: &str) -> String {
    markers(name).join(&format!("\n\n{text}\n"))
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
    let (peer, reached) = match target {
        Target::AtMost(_, limited) | Target::AtLeast(_, limited) => (None, first.median(limited)?),
        Target::Flat => {
            let last = result.entries.iter().rfind(|entry| entry.label.starts_with("phaseloop"))?;
            (Some(first), advantage(figure, last, first)?)
        }
        Target::Times(_, peer) | Target::AheadOf(peer) | Target::LevelWith(peer) | Target::WithinPercentOf(_, peer) => {
            let forms = result.entries.iter().filter(|entry| entry.label == peer || family(&entry.label) == peer);
            let ratios = forms.filter_map(|form| Some((form, ratio(result, form)?)));
            let (best, reached) = ratios.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (Some(best), reached)
        }
    };
    Some(Judgement { peer, reached, verdict: target.judge(reached, figure != "bytes") })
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
