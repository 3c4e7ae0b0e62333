//! The server's process, seen from outside.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{fmt, fs, thread};

use tempfile::TempDir;

use crate::server::PREFIX;
use crate::{comes_true, support};

/// A process that maps more than this has a sanitizer's shadow memory.
const SANITIZED_SIZE: usize = 1 << 40;

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) descriptors: usize,
    /// The pool's, which stay for a while when they are idle.
    pub(crate) file_threads: usize,
    pub(crate) other_threads: usize,
    /// Running or zombie.
    pub(crate) children: usize,
    pub(crate) heap: usize,
    /// `None` under a sanitizer, which holds on to freed memory.
    pub(crate) resident: Option<usize>,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { descriptors, file_threads, other_threads, children, heap, resident } = self;
        write!(f, "{descriptors} descriptors, {other_threads} threads and {file_threads} for files, ")?;
        write!(f, "{children} children, {} KiB of heap", heap / 1024)?;
        resident.map_or(Ok(()), |bytes| write!(f, ", {} KiB resident", bytes / 1024))
    }
}

pub(crate) struct ServerProcess {
    pub(crate) echo: SocketAddr,
    pub(crate) web: SocketAddr,
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    directory: TempDir,
}

impl ServerProcess {
    pub(crate) fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let errors = fs::File::create(directory.path().join("errors")).unwrap();
        let mut command = support::rerun();
        command.env("TMPDIR", directory.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
        // If the test is killed during a pause, the kernel hangs up on a stopped group that it orphans.
        let mut process = command.process_group(0).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let addresses = next_answer(&mut output);
        let (echo, web) = addresses.split_once(' ').unwrap();
        Self { echo: echo.parse().unwrap(), web: web.parse().unwrap(), process, output, directory }
    }

    pub(crate) fn usage(&mut self) -> Usage {
        assert!(self.errors().is_empty(), "the server has reported an error");
        writeln!(self.process.stdin.as_ref().unwrap()).unwrap();
        let heap = next_answer(&mut self.output).parse().unwrap();
        let own = self.process.id().to_string();
        let processes = fs::read_dir("/proc").unwrap().flatten().filter(|entry| entry.path().is_dir());
        let parents = processes.filter_map(|entry| status_field(entry.path(), "PPid"));
        let threads = fs::read_dir(self.in_proc().join("task")).unwrap().flatten();
        let names: Vec<_> = threads.filter_map(|entry| status_field(entry.path(), "Name")).collect();
        let file_threads = names.iter().filter(|name| *name == "phaseloop-file").count();
        let number = |name| self.status(name).parse::<usize>().unwrap();
        Usage {
            descriptors: self.descriptors().len(),
            file_threads,
            other_threads: names.len() - file_threads,
            children: parents.filter(|parent| *parent == own).count(),
            heap,
            resident: (number("VmSize") * 1024 < SANITIZED_SIZE).then(|| number("RssAnon") * 1024),
        }
    }

    pub(crate) fn descriptors(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.in_proc().join("fd")).unwrap().flatten();
        entries.filter_map(|entry| fs::read_link(entry.path()).ok()).collect()
    }

    pub(crate) fn pause(&self, time: Duration) {
        self.signal("STOP");
        assert!(comes_true(|| self.status("State") == "T"), "the server does not stop");
        thread::sleep(time);
        self.signal("CONT");
    }

    pub(crate) fn stop(mut self) {
        self.process.stdin = None;
        assert!(comes_true(|| self.process.try_wait().unwrap().is_some()), "the server does not exit");
        let status = self.process.wait().unwrap();
        assert!(status.success() && self.errors().is_empty(), "the server ended badly, with {status}");
    }

    fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    fn status(&self, name: &str) -> String {
        status_field(self.in_proc(), name).expect("the server has ended")
    }

    fn in_proc(&self) -> PathBuf {
        format!("/proc/{}", self.process.id()).into()
    }

    fn errors(&self) -> Vec<u8> {
        fs::read(self.directory.path().join("errors")).unwrap_or_default()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        eprint!("{}", String::from_utf8_lossy(&self.errors()));
    }
}

fn next_answer(output: &mut Lines<BufReader<ChildStdout>>) -> String {
    output.find_map(|line| Some(line.unwrap().split_once(PREFIX)?.1.to_owned())).expect("the server has ended")
}

/// The first word of a field of a process's `status`.
fn status_field(process: PathBuf, name: &str) -> Option<String> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(str::to_owned)
}
