//! Adds pairs of numbers from standard input, while a timer ticks beside the prompt.
//!
//! A blocking prompt would stop every timer until Enter is pressed. This one waits on the loop.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures::AsyncWriteExt;
use phaseloop::stdio::{Stdin, stderr, stdin, stdout};

const USAGE: &str = "usage: prompt

Asks for two numbers and prints their sum, again and again until the input ends (Ctrl-D).
Sums go to standard output. The questions, and a tick each second, go to standard error.";

#[phaseloop::main]
async fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1) {
        None => add_pairs().await,
        Some(flag) if flag == "--help" || flag == "-h" => writeln!(io::stdout(), "{USAGE}"),
        Some(other) => Err(io::Error::other(format!("unexpected argument {other:?}; try --help"))),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "prompt: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn add_pairs() -> io::Result<()> {
    let screen = Screen { start: Instant::now(), is_terminal: io::stdin().is_terminal() && io::stderr().is_terminal() };
    // Without a ref, the timer does not keep the program running after the input has ended.
    phaseloop::set_interval(Duration::from_secs(1), move || screen.tick()).unref();

    let (mut input, mut output) = (stdin(), stdout());
    while let Some(first) = ask(&mut input, screen, "first number").await? {
        let Some(second) = ask(&mut input, screen, "second number").await? else {
            return Err(io::Error::other(format!("the input ended before a number to add to {first}")));
        };
        output.write_all(format!("{first} + {second} = {}\n", sum(&first, &second)).as_bytes()).await?;
    }
    Ok(())
}

/// Asks until the answer is a number. `None` is the end of the input.
async fn ask(input: &mut Stdin, screen: Screen, question: &str) -> io::Result<Option<String>> {
    loop {
        say(screen.prompt(question)).await;
        let complaint = match input.next_line().await {
            Ok(Some(line)) => {
                let answer = line.trim_start_matches('\u{feff}').trim();
                if answer.parse().is_ok_and(f64::is_finite) {
                    return Ok(Some(answer.to_owned()));
                }
                format!("{answer:?} is not a number")
            }
            Ok(None) => {
                say(if screen.is_terminal { "\n" } else { "" }).await;
                return Ok(None);
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => format!("that is not a number: {error}"),
            Err(error) => return Err(error),
        };
        say(complaint + "\n").await;
    }
}

/// Whole numbers are added exactly, and the others as JavaScript adds them.
fn sum(first: &str, second: &str) -> String {
    let exact = || first.parse::<i128>().ok()?.checked_add(second.parse().ok()?);
    let rounded = || [first, second].iter().flat_map(|number| number.parse::<f64>()).sum::<f64>();
    exact().map_or_else(|| rounded().to_string(), |sum| sum.to_string())
}

/// The sums go on even if nobody reads the questions.
async fn say(text: impl AsRef<[u8]>) {
    let _ = stderr().write_all(text.as_ref()).await;
}

/// On a terminal the clock ticks in front of the prompt. Elsewhere each tick is a line.
#[derive(Clone, Copy)]
struct Screen {
    start: Instant,
    is_terminal: bool,
}

impl Screen {
    fn clock(self) -> String {
        format!("[{:5.0} s]", self.start.elapsed().as_secs_f64())
    }

    fn prompt(self, question: &str) -> String {
        if self.is_terminal { format!("{} {question}: ", self.clock()) } else { format!("{question}?\n") }
    }

    fn tick(self) {
        // The escapes save and restore the cursor, so that typing is not disturbed.
        let clock = self.clock();
        let text = if self.is_terminal { format!("\x1b7\r{clock}\x1b8") } else { format!("{clock} tick\n") };
        phaseloop::spawn(say(text)).unref();
    }
}
