//! Lays out what the loop did as text.

use std::io::{self, IsTerminal, Stdout, Write};

use phaseloop::{Phase, Profile};

use crate::demos::Demo;
use crate::record::Line;

const WIDTH: usize = 100;
const BOLD: &str = "1";
const DIM: &str = "2";

/// What one demo said under one profile.
pub(crate) type Run = (Profile, Vec<Line>);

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

    pub(crate) fn explained(&mut self, lines: &[Line]) -> io::Result<()> {
        let width = text_width(lines);
        writeln!(self.out, "  {}", self.styled(DIM, &format!("turn  phase    queue      {:width$}  why", "output")))?;
        for Line { turn, phase, queue, text, reason } in lines {
            let place = self.styled(colour(*phase), &format!("{turn:4}  {phase:7}  {queue:9}"));
            let output = self.styled(BOLD, &format!("{text:width$}"));
            writeln!(self.out, "  {place}  {output}  {reason}")?;
        }
        writeln!(self.out)
    }

    pub(crate) fn side_by_side(&mut self, demo: &Demo, runs: &[Run]) -> io::Result<()> {
        const COLUMN: usize = 28;
        let names: String = runs.iter().map(|(profile, _)| format!("{:COLUMN$}", name_of(*profile))).collect();
        writeln!(self.out, "  {}", self.styled(DIM, names.trim_end()))?;
        let mut all_agree = true;
        for index in 0..runs.iter().map(|(_, lines)| lines.len()).max().unwrap_or(0) {
            let cells: Vec<_> = runs.iter().map(|(_, lines)| lines.get(index)).collect();
            let agree = cells.iter().all(|cell| cell.map(|line| &line.text) == cells[0].map(|line| &line.text));
            all_agree &= agree;
            let cell = |line: &Option<&Line>| match line {
                Some(Line { phase, text, .. }) => {
                    let phase = self.styled(colour(*phase), &format!("{phase:8}"));
                    format!("{phase}{text:0$}", COLUMN - 8)
                }
                None => " ".repeat(COLUMN),
            };
            let row: String = cells.iter().map(cell).chain((!agree).then(|| "<- differs".to_owned())).collect();
            writeln!(self.out, "  {}", row.trim_end())?;
        }
        writeln!(self.out)?;
        if all_agree {
            return Ok(());
        }
        // A profile's first exception names the rule; the others follow from it.
        runs.iter()
            .filter_map(|(profile, _)| demo.exceptions.iter().find(|(under, ..)| under == profile))
            .try_for_each(|(profile, _, reason)| self.paragraph(2, &format!("{}: {reason}", name_of(*profile))))
    }

    fn styled(&self, style: &str, text: &str) -> String {
        if self.colours { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }
}

pub(crate) fn name_of(profile: Profile) -> &'static str {
    match profile {
        Profile::Node => "Node",
        Profile::Node10 => "Node 10",
        Profile::Browser => "Browser",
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
