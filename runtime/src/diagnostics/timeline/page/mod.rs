//! One HTML file that shows recordings, and needs nothing else.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Event, Recording};

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// They share one scope, and each uses only those before it.
const SCRIPTS: [&str; 4] =
    [include_str!("model.js"), include_str!("axis.js"), include_str!("stage.js"), include_str!("controls.js")];

/// An HTML page that shows recordings.
///
/// It has turns and phases along a time axis, and a view that steps through
/// the queues. It is one file, and works offline.
///
/// ```
/// use phaseloop::diagnostics::{Diagnostics, Timeline, TimelinePage, mark};
///
/// let timeline = Timeline::new();
/// let runtime = phaseloop::Runtime::builder().diagnostics(Diagnostics::new().timeline(&timeline)).build()?;
/// runtime.run(|| phaseloop::next_tick(|| mark("tick")));
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("timeline.html");
/// TimelinePage::new("My program")
///     .add("one tick", "A tick runs as soon as the main script ends.", timeline.recording())
///     .write(std::fs::File::create(path)?)?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct TimelinePage {
    title: String,
    tabs: Vec<(String, String, Recording)>,
}

impl TimelinePage {
    /// Creates a page with no recordings yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), tabs: Vec::new() }
    }

    /// Adds a recording, as a tab with this name. The description may be empty.
    pub fn add(&mut self, name: impl Into<String>, description: impl Into<String>, recording: Recording) -> &mut Self {
        self.tabs.push((name.into(), description.into(), recording));
        self
    }

    /// Writes the page. Writes are buffered.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let (head, body) = MARKUP.split_once("<!-- style -->").expect("the markup has a place for the style");
        write!(out, "{head}<style>\n{STYLE}</style>{body}")?;
        write_data(&mut out, "title", &json!(self.title).to_string())?;
        for (name, description, recording) in &self.tabs {
            let about = json!({
                "name": name,
                "description": description,
                "dropped": recording.dropped,
                "interim": recording.is_interim,
            });
            write_data(&mut out, "about", &about.to_string())?;
            write_data(&mut out, "events", &table(recording)?)?;
        }
        writeln!(out, "<script>\n'use strict';\n{}</script>", SCRIPTS.join("\n"))?;
        out.flush()
    }
}

/// JSON has a `<` only inside strings. Without one, no text can end the element or open a comment.
fn write_data(out: &mut impl Write, class: &str, json: &str) -> io::Result<()> {
    writeln!(out, "<script type=\"application/json\" class=\"{class}\">{}</script>", json.replace('<', "\\u003c"))
}

/// The events as rows, with each word stored once. `model.js` names the columns.
fn table(recording: &Recording) -> io::Result<String> {
    let mut numbers = foldhash::HashMap::<String, usize>::default();
    let mut words = Vec::new();
    let mut word = |text: Option<String>| {
        text.map(|text| {
            *numbers.entry(text).or_insert_with_key(|text| {
                words.push(Value::from(&**text));
                words.len() - 1
            })
        })
    };
    // Counted from the first event that is left, so that JavaScript's numbers hold them exactly.
    let origin = recording.events.first().map_or(Duration::ZERO, |event| event.start);
    let time = |time: Duration| time.as_nanos() as i64 - origin.as_nanos() as i64;
    let row = |event: &Event| {
        let texts = [
            Some(event.kind.noun().into()),
            Some(event.label()),
            event.note.as_deref().map(String::from),
            event.location.map(|site| format!("{}:{}", site.file(), site.line())),
            Some(event.phase.to_string()),
            event.queue.map(|queue| queue.to_string()),
            event.awaited.map(|queue| queue.to_string()),
        ];
        let cause = event.cause.map(|id| recording.index_of(id).map_or(-1, |index| index as i64));
        let times = [event.queued.map(time), Some(time(event.start)), event.end.map(time)];
        (texts.map(&mut word), times, event.turn, event.lane, cause)
    };
    let rows: Vec<_> = recording.events.iter().map(row).collect();
    Ok(serde_json::to_string(&(time(recording.end), words, rows))?)
}
