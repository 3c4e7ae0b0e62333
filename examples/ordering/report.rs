//! Lays out what the loop did as text.

use std::io::{self, IsTerminal, Stdout, Write};

use phaseloop::Phase;

use crate::demos::Demo;
use crate::record::Line;

const WIDTH: usize = 100;
const BOLD: &str = "1";
const DIM: &str = "2";

pub(crate) struct Report {
    out: Stdout,
    colours: bool,
}

impl Report {
    pub(crate) fn new() -> Self {
        let out = io::stdout();
        Self { colours: out.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()), out }
    }

    pub(crate) fn paragraph(&mut self, indent: usize, text: &str) -> io::Result<()> {
        let mut line = String::new();
        for word in text.split(' ') {
            if indent + line.len() + word.len() > WIDTH {
                writeln!(self.out, "{:indent$}{}", "", std::mem::take(&mut line).trim_end())?;
            }
            line.extend([word, " "]);
        }
        writeln!(self.out, "{:indent$}{}\n", "", line.trim_end())
    }

    pub(crate) fn heading(&mut self, demo: &Demo, with_code: bool) -> io::Result<()> {
        writeln!(self.out, "{}", self.styled(BOLD, &format!("{}: {}", demo.name, demo.title)))?;
        self.paragraph(2, demo.story)?;
        if with_code {
            demo.code().chain([""]).try_for_each(|line| writeln!(self.out, "{line}"))?;
        }
        Ok(())
    }

    pub(crate) fn explained(&mut self, demo: &Demo, lines: &[Line]) -> io::Result<()> {
        let width = text_width(lines);
        writeln!(self.out, "  {}", self.styled(DIM, &format!("turn  phase   queue      {:width$}  why", "output")))?;
        for Line { turn, phase, queue, text } in lines {
            let place = self.styled(colour(*phase), &format!("{turn:4}  {phase:6}  {queue:9}"));
            let output = self.styled(BOLD, &format!("{text:width$}"));
            writeln!(self.out, "  {place}  {output}  {}", demo.reason(text))?;
        }
        writeln!(self.out)
    }

    fn styled(&self, style: &str, text: &str) -> String {
        if self.colours { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }
}

fn text_width(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.text.len()).fold("output".len(), usize::max)
}

fn colour(phase: Phase) -> &'static str {
    match phase {
        Phase::Timers => "33",
        Phase::Poll => "36",
        Phase::Check => "32",
        Phase::Render => "35",
        _ => "39",
    }
}
