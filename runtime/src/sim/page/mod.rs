//! A failure as one HTML file: a lane for each host, and the messages between them.

use std::io::{self, BufWriter, Write};

use serde_json::json;

use super::failure::Report;
use super::trace::{Event, Record};

/// `summary` is the failure's text.
pub(super) fn write(report: &Report, summary: &str, out: impl Write) -> io::Result<()> {
    let history = &report.history;
    // `lanes.js` names the columns.
    let row = |record: &Record| {
        let (kind, link) = match &record.event {
            Event::Sent(message) => ("sent", Some(message.to as u64)),
            Event::Arrived(number) => ("arrived", number.checked_sub(history.first_number)),
            Event::Change(_) => ("change", None),
            Event::Mark(_) => ("mark", None),
            Event::Ran(..) => ("ran", None),
        };
        json!([record.time as f64 / 1e6, record.host, kind, link, history.phrase(record)])
    };
    let run = json!({
        "seed": report.seed.to_string(),
        "summary": summary,
        "hosts": history.names,
        "dropped": history.first_number,
        "rows": history.records.iter().map(row).collect::<Vec<_>>(),
    });
    let mut out = BufWriter::new(out);
    let (head, body) = include_str!("lanes.html").split_once("<!-- style -->").expect("the markup has a place for it");
    write!(out, "{head}<style>\n{}</style>{body}", include_str!("../../diagnostics/timeline/page/page.css"))?;
    let data = run.to_string().replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" class=\"run\">{data}</script>")?;
    writeln!(out, "<script>\n'use strict';\n{}</script>", include_str!("lanes.js"))?;
    out.flush()
}
