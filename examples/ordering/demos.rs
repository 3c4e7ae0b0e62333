//! What each program shows, and why each of its lines comes where it does.

use crate::programs;
use crate::record::Program;

pub(crate) struct Demo {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// What the program does, for a reader who does not see its code.
    pub(crate) story: &'static str,
    pub(crate) program: Program,
    /// A reason for each line. Where lines race, it holds whichever wins.
    pub(crate) reasons: &'static [(&'static str, &'static str)],
    /// Where the order is not fixed in Node itself.
    pub(crate) race: Option<&'static str>,
}

impl Demo {
    pub(crate) fn reason(&self, text: &str) -> &'static str {
        self.reasons.iter().find(|(line, _)| *line == text).map_or("", |(_, reason)| reason)
    }

    /// The body of the function in programs.rs that has this demo's name.
    pub(crate) fn code(&self) -> impl Iterator<Item = &'static str> {
        let opening = format!("pub(crate) fn {}(", self.name.replace('-', "_"));
        let from_opening = include_str!("programs.rs").lines().skip_while(move |line| !line.starts_with(&opening));
        from_opening.skip(1).take_while(|line| *line != "}")
    }
}

pub(crate) const DEMOS: &[Demo] = &[
    Demo {
        name: "read-file",
        title: "after I/O, an immediate always beats a timeout",
        story: "A file's callback sets a timeout, an immediate, a promise reaction and a tick, in that order.",
        program: programs::read_file,
        reasons: &[
            ("script", "The script runs to its end while the pool reads the file."),
            ("readFile", "Finished I/O reports in the poll phase."),
            ("nextTick", "A checkpoint follows every callback, and ticks go first."),
            ("promise", "Microtasks follow the ticks, still in the same phase."),
            ("setImmediate", "Check comes right after poll, so no timer can get between."),
            ("setTimeout", "It was set first, but has to wait for a timers phase."),
        ],
        race: None,
    },
    Demo {
        name: "read-file-async",
        title: "the same order with async and await",
        story: "A task awaits a file, then spawns one task that sleeps and one that yields, in that order.",
        program: programs::read_file_async,
        reasons: &[
            ("script", "Spawning only queues the task."),
            ("task", "A task's first poll is a microtask, and so is every wake."),
            ("read", "The task resumes in the phase that woke it: poll, for I/O."),
            ("yield_now", "Yielding resumes in check, like awaiting an immediate."),
            ("sleep", "A sleep resumes in timers, and check has come first."),
        ],
        race: None,
    },
    Demo {
        name: "timers",
        title: "promises run between two timers",
        story: "Two timeouts each queue a promise reaction. The script blocks until both are due.",
        program: programs::timers,
        reasons: &[
            ("timer1", "Timers that are already due run before the first poll."),
            ("promise1", "A checkpoint follows each timer, although another is due."),
            ("timer2", "Timers of one duration run in the order they were set."),
            ("promise2", "The second timer has a checkpoint of its own."),
        ],
        race: None,
    },
    Demo {
        name: "ticks",
        title: "nested ticks all run before any promise",
        story: "Two timeouts, an immediate and a chain of four ticks; most also queue a promise reaction.",
        program: programs::ticks,
        reasons: &[
            ("nextTick1", "The checkpoint after the script begins with the ticks."),
            ("nextTick2", "A tick that a tick queued overtakes the waiting promise4."),
            ("nextTick3", "Ticks drain until there is none left."),
            ("nextTick4", "An endless chain of them would starve the loop."),
            ("promise4", "Only now do the microtasks run."),
            ("promise5", "They run in the order they were queued."),
            ("setTimeout1", "Timers that are already due run before the first poll."),
            ("promise1", "A checkpoint follows each timer, although another is due."),
            ("setTimeout2", "Timers of one duration run in the order they were set."),
            ("promise2", "The second timer has a checkpoint of its own."),
            ("setImmediate1", "Immediates wait for the first check phase."),
            ("promise3", "A checkpoint follows an immediate too."),
        ],
        race: Some(
            "the immediate goes before the timeouts if the script ends within their millisecond. \
             This script blocks for 2 ms to settle that.",
        ),
    },
    Demo {
        name: "race",
        title: "from the main script, a timeout and an immediate race",
        story: "The script sets a timeout of zero, then an immediate.",
        program: programs::race,
        reasons: &[
            ("setTimeout", "Zero means 1 ms, so it wins only if it is due at the start."),
            ("setImmediate", "It runs in the first check phase, whatever the clock says."),
        ],
        race: Some(
            "either line can come first. It depends on whether the clock passes a millisecond \
             before the loop starts.",
        ),
    },
];
