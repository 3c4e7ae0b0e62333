//! A home-made `set_timeout`: a forked child does the waiting, and sends a message when it is over.
//!
//! It shows that a timer is only an event from outside, and how a parent and its child talk. The
//! child is this same program, and the messages are those of Node's `fork`.

use std::io::{self, ErrorKind, Write};
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use futures::future::{Either, select};
use phaseloop::process::{Channel, Command, parent_channel};
use phaseloop::{current_phase, time};
use serde::{Deserialize, Serialize};

const USAGE: &str = "usage: forked_timer [MILLISECONDS]...

Runs each timer in a child process of its own, and says when it fires. The default is 300 100 200.";

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Request {
    Timer { timeout: u64 },
}

#[derive(Serialize, Deserialize)]
struct Answer {
    ready: bool,
}

#[phaseloop::main]
async fn main() -> ExitCode {
    let outcome = match parent_channel() {
        Ok(Some(parent)) => run_child(parent).await,
        Ok(None) => run_parent().await,
        Err(error) => Err(error),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "forked_timer: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run_parent() -> io::Result<()> {
    let mut timeouts = Vec::new();
    for argument in std::env::args_os().skip(1) {
        if argument == "--help" || argument == "-h" {
            return writeln!(io::stdout(), "{USAGE}");
        }
        let refusal = || io::Error::other(format!("{argument:?} is not a whole number of milliseconds; try --help"));
        timeouts.push(argument.to_str().and_then(|text| text.parse().ok()).ok_or_else(refusal)?);
    }
    if timeouts.is_empty() {
        timeouts = vec![300, 100, 200];
    }
    futures::future::try_join_all(timeouts.into_iter().map(forked_timer)).await.map(drop)
}

async fn forked_timer(timeout: u64) -> io::Result<()> {
    let start = Instant::now();
    let (mut child, channel) = Command::new(std::env::current_exe()?).fork()?;
    let pid = child.id().unwrap_or_default();
    writeln!(io::stdout(), "child {pid} waits {timeout} ms")?;

    // A child that is gone already shows in the answer.
    let _ = channel.send(&Request::Timer { timeout }).await;
    let Some(Answer { ready: true }) = channel.recv().await? else {
        return Err(io::Error::other(format!("child {pid} ended without an answer ({})", child.wait().await?)));
    };
    // To this loop the timer is a message, so it fires in the poll phase and not among the timers.
    let (elapsed, phase) = (start.elapsed().as_millis(), current_phase());
    writeln!(io::stdout(), "the {timeout} ms timer fired after {elapsed} ms, in the {phase} phase")?;
    child.wait().await.map(drop)
}

async fn run_child(parent: Channel) -> io::Result<()> {
    let Some(Request::Timer { timeout }) = parent.recv().await? else { return Ok(()) };
    let disconnect = async { while let Ok(Some(serde::de::IgnoredAny)) = parent.recv().await {} };
    match select(pin!(time::sleep(Duration::from_millis(timeout))), pin!(disconnect)).await {
        Either::Left(_) => parent.send(&Answer { ready: true }).await,
        // Nobody is left to tell.
        Either::Right(_) => Ok(()),
    }
}
