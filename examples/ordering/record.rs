//! Runs a program on a loop of its own, and notes where in the loop each line was said.

use std::cell::RefCell;
use std::path::Path;

use phaseloop::{Phase, Queue, Runtime, current_phase, current_queue, current_turn};

/// A main script. It is given the path of a small file.
pub(crate) type Program = fn(&Path);

pub(crate) struct Line {
    pub(crate) turn: u64,
    pub(crate) phase: Phase,
    pub(crate) queue: Queue,
    pub(crate) text: String,
}

thread_local! {
    static LINES: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

/// The programs' `console.log`. Printing waits until the end, since its delay would decide races.
pub(crate) fn say(text: impl Into<String>) {
    let line = Line { turn: current_turn(), phase: current_phase(), queue: current_queue(), text: text.into() };
    LINES.with_borrow_mut(|lines| lines.push(line));
}

pub(crate) fn record(runtime: &Runtime, program: Program, file: &Path) -> Vec<Line> {
    runtime.run(|| program(file));
    LINES.take()
}
