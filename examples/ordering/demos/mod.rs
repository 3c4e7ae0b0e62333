//! What each program shows, and why each of its lines comes where it does.

mod browser;
mod node;

use phaseloop::Profile;

use crate::record::Program;

const PROGRAMS: &str = include_str!("../programs.rs");

pub(crate) struct Demo {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// What the program does, for a reader who does not see its code.
    pub(crate) story: &'static str,
    pub(crate) program: Program,
    /// A reason for each line. Where lines race, it holds whichever wins.
    pub(crate) reasons: &'static [(&'static str, &'static str)],
    /// The reasons that are different under another profile.
    pub(crate) exceptions: &'static [(Profile, &'static str, &'static str)],
    /// Says where the engine itself has no fixed order.
    pub(crate) race: Option<&'static str>,
}

impl Demo {
    pub(crate) fn reason(&self, profile: Profile, text: &str) -> &'static str {
        let exceptions = self.exceptions.iter().filter(|(under, ..)| *under == profile);
        let mut reasons = exceptions.map(|&(_, line, reason)| (line, reason)).chain(self.reasons.iter().copied());
        reasons.find(|(line, _)| *line == text).map_or("", |(_, reason)| reason)
    }

    /// The body of the function in programs.rs that has this demo's name.
    pub(crate) fn code(&self) -> impl Iterator<Item = &'static str> {
        PROGRAMS.lines().skip(self.first_line() as usize - 1).take_while(|line| *line != "}")
    }

    /// The number of the first line of that body.
    pub(crate) fn first_line(&self) -> u32 {
        let opening = format!("pub(crate) fn {}(", self.name.replace('-', "_"));
        PROGRAMS.lines().position(|line| line.starts_with(&opening)).expect("each demo has a function") as u32 + 2
    }
}

pub(crate) fn of_node() -> impl Iterator<Item = &'static Demo> {
    node::DEMOS.iter()
}

pub(crate) fn all() -> impl Iterator<Item = &'static Demo> {
    of_node().chain(browser::DEMOS)
}
