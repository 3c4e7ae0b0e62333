//! Notes where in the loop each line of a program was said.

use std::cell::RefCell;
use std::path::Path;

use phaseloop::{Phase, Queue, Runtime, current_phase, current_queue, current_turn, diagnostics};

/// A main script. It is given the path of a small file.
pub(crate) type Program = fn(&Path);

pub(crate) struct Line {
    pub(crate) turn: u64,
    pub(crate) phase: Phase,
    pub(crate) queue: Queue,
    pub(crate) text: String,
    pub(crate) reason: &'static str,
}

struct Console {
    lines: Vec<Line>,
    explain: Box<dyn Fn(&str) -> &'static str>,
}

thread_local! {
    static CONSOLE: RefCell<Option<Console>> = const { RefCell::new(None) };
}

/// The programs' `console.log`. Printing waits until the end, since its delay would decide races.
#[track_caller]
pub(crate) fn say(text: impl Into<String>) {
    let text = text.into();
    let reason = CONSOLE.with_borrow_mut(|console| {
        let (console, text) = (console.as_mut().expect("programs run under `record`"), text.clone());
        let reason = (console.explain)(&text);
        console.lines.push(Line { turn: current_turn(), phase: current_phase(), queue: current_queue(), text, reason });
        reason
    });
    diagnostics::mark_with_note(text, reason);
}

pub(crate) fn record(
    runtime: &Runtime,
    script: impl FnOnce(),
    explain: impl Fn(&str) -> &'static str + 'static,
) -> Vec<Line> {
    CONSOLE.set(Some(Console { lines: Vec::new(), explain: Box::new(explain) }));
    runtime.run(script);
    CONSOLE.take().map_or_else(Vec::new, |console| console.lines)
}
