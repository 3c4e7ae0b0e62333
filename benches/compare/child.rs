//! Child processes: pinned, watched from outside, and never left behind.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};
use tempfile::NamedTempFile;

use crate::workloads::cpus::pin;

/// No sample takes nearly this long.
pub(crate) const HANG_LIMIT: Duration = Duration::from_secs(30);

/// Runs in the child, and becomes `command`. The kernel ends it if the parent dies without unwinding.
pub(crate) fn launch(cpu: Option<usize>, command: &[OsString]) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    cpu.map(pin).transpose()?;
    let (program, arguments) = command.split_first().context("nothing to launch")?;
    Err(Command::new(program).args(arguments).exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// Dropping it kills the process.
pub(crate) struct Child(std::process::Child);

impl Child {
    /// Starts `command`, and waits for the first line that it prints.
    pub(crate) fn start(command: &[OsString], cpu: Option<usize>) -> Result<(Self, String)> {
        let mut launcher = Command::new(std::env::current_exe()?);
        launcher.arg("launch").arg(cpu.map_or("any".to_owned(), |cpu| cpu.to_string())).args(command);
        let mut child = Self(launcher.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
        let output = BufReader::new(child.0.stdout.take().unwrap());
        let (sender, first_line) = mpsc::channel();
        std::thread::spawn(move || sender.send(output.lines().next()));
        let line = first_line.recv_timeout(HANG_LIMIT).ok().with_context(|| format!("silent for {HANG_LIMIT:?}"))?;
        Ok((child, line.context("it ended without a result")??))
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    /// The nanoseconds that its threads have run. It is exact while they sleep.
    pub(crate) fn cpu_time(&self) -> Result<f64> {
        let mut total = 0.0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.id()))? {
            let counters = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            total += counters.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        ensure!(total > 0.0, "this kernel keeps no schedstat");
        Ok(total)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// strace's record of a child's system calls. A traced run is never timed.
pub(crate) struct Trace(NamedTempFile);

impl Trace {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(NamedTempFile::new()?))
    }

    /// With `-D` the traced program stays the direct child, and strace ends when it does.
    pub(crate) fn around(&self, command: &[OsString]) -> Vec<OsString> {
        let strace = ["strace", "-D", "-f", "-qq", "-e", "raw=all", "-o"].map(OsString::from);
        [&strace[..], &[self.0.path().into()], command].concat()
    }

    /// The calls so far whose line is `wanted`.
    pub(crate) fn count(&self, wanted: impl Fn(&str) -> bool) -> Result<f64> {
        let record = std::fs::read_to_string(self.0.path())?;
        Ok(record.lines().filter(|line| !line.contains(" resumed>") && wanted(line)).count() as f64)
    }
}

/// Whether a line of a [`Trace`] wakes another thread: a private `FUTEX_WAKE`, or the eight bytes of an eventfd.
pub(crate) fn is_wake(line: &str) -> bool {
    let words: Vec<_> = line.split([' ', '(', ',', ')']).filter(|word| !word.is_empty()).collect();
    matches!(words[..], [_, "futex", _, "0x81", ..] | [_, "write", _, _, "0x8", ..])
}
