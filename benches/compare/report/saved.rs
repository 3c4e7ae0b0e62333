//! results.json: every sample of a run, from which a later run can go on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{judge, missing_text, ratio, target_text};
use crate::rounds::{EntryResult, RowResult};
use crate::rows::Row;
use crate::target::Target;

pub(super) const FILE: &str = "results.json";

pub(super) fn render(results: &[RowResult], setting: &[(&str, String)], is_smoke: bool) -> String {
    let json = json!({
        "setting": setting.iter().map(|(name, text)| (name.to_lowercase(), json!(text))).collect::<Value>(),
        "smoke": is_smoke,
        "units": "times are in nanoseconds, memory is in bytes",
        "rows": results.iter().map(row_json).collect::<Value>(),
    });
    format!("{json:#}\n")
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
        "revision": result.revision,
        "figure": row.figure,
        "entries": result.entries.iter().map(entry).collect::<Value>(),
        "targets": row.targets.iter().map(target).collect::<Value>(),
    })
}

pub(crate) struct Saved(Value);

impl Saved {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(FILE);
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot resume from {}", path.display()))?;
        let json: Value = serde_json::from_str(&text).with_context(|| format!("{} is not JSON", path.display()))?;
        ensure!(json["smoke"] == false, "{} is not from a measured run", path.display());
        Ok(Self(json))
    }

    /// The revision and the results of `row`, if every one of its entries was measured.
    pub(crate) fn of(&self, row: &Row) -> Option<(String, Vec<EntryResult>)> {
        let saved = self.0["rows"].as_array()?.iter().find(|saved| saved["name"] == *row.name)?;
        let entry = |label: &String| {
            let is_wanted = |entry: &&Value| entry["runtime"] == **label && entry["missing"].is_null();
            let samples = saved["entries"].as_array()?.iter().find(is_wanted)?["samples"].clone();
            Some(EntryResult { label: label.clone(), samples: serde_json::from_value(samples).ok()?, missing: None })
        };
        let entries = row.entries.iter().map(|wanted| entry(&wanted.label)).collect::<Option<_>>()?;
        Some((saved["revision"].as_str()?.to_owned(), entries))
    }
}
