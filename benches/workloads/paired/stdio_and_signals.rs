//! Signals, and standard input and output, each of which is a pipe to a child for the while.

use std::io;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use rustix::process::{Signal, getpid, kill_process};
use rustix::stdio::{dup2_stdin, dup2_stdout};

use super::sockets::{BLOCK, read_blocks};
use super::{AsyncWriteExt, RUNTIME, SignalKind, signal, stdin, stdin_lines, stdout};
use crate::workloads::{Runtime, Sample, Size, Stopwatch, pattern, repeat};

const LINE: &str = "a line of forty bytes, with its ending.";

/// The process sends itself a signal, and waits for it.
pub(crate) fn raise(size: Size) -> Sample {
    RUNTIME.run(async move {
        let mut listener = signal(SignalKind::user_defined2()).unwrap();
        let raise = async || {
            kill_process(getpid(), Signal::USR2).unwrap();
            listener.recv().await.unwrap();
        };
        repeat(size, raise).await
    })
}

pub(crate) fn write_lines(size: Size) -> Sample {
    write(size, format!("{LINE}\n").into())
}

pub(crate) fn write_blocks(size: Size) -> Sample {
    write(size, pattern(BLOCK))
}

/// tokio's write returns before the OS has the bytes, so each is followed by a flush.
fn write(size: Size, bytes: Vec<u8>) -> Sample {
    let counter = Command::new("wc").arg("-c").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (original, total) = (io::stdout().as_fd().try_clone_to_owned().unwrap(), size.count * bytes.len() as u64);
    dup2_stdout(counter.stdin.as_ref().unwrap()).unwrap();
    let sample = RUNTIME.run(async move {
        let mut output = stdout();
        let write = async || {
            output.write_all(&bytes).await.unwrap();
            output.flush().await.unwrap();
        };
        repeat(size, write).await
    });
    dup2_stdout(original).unwrap();
    assert_eq!(String::from_utf8_lossy(&counter.wait_with_output().unwrap().stdout).trim(), total.to_string());
    sample
}

pub(crate) fn read_lines(size: Size) -> Sample {
    reading(&format!("yes '{LINE}' | head -n {}", size.count), async move {
        let mut lines = stdin_lines();
        repeat(size, async || assert_eq!(lines.next_line().await.unwrap().unwrap(), LINE)).await
    })
}

pub(crate) fn read_all(size: Size) -> Sample {
    reading(&format!("dd if=/dev/zero status=none bs={BLOCK} count={}", size.count), async move {
        let watch = Stopwatch::start();
        assert!(read_blocks(&mut stdin(), size.count).await == [0; BLOCK]);
        watch.per(size.count)
    })
}

/// Runs `work` with the output of `script` as standard input.
fn reading(script: &str, work: impl Future<Output = Sample> + 'static) -> Sample {
    let mut source = Command::new("sh").args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    let original = io::stdin().as_fd().try_clone_to_owned().unwrap();
    dup2_stdin(source.stdout.as_ref().unwrap()).unwrap();
    let sample = RUNTIME.run(work);
    dup2_stdin(original).unwrap();
    assert!(source.wait().unwrap().success());
    sample
}
