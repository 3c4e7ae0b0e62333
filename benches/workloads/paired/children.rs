//! Child processes. Only the parent's CPU time is counted.

use std::process::Stdio;

use super::sockets::{BLOCK, read_blocks};
use super::{RUNTIME, process};
use crate::workloads::{Runtime, Sample, Size, Stopwatch, repeat};

pub(crate) fn status(size: Size) -> Sample {
    RUNTIME.run(repeat(size, async || assert!(process::Command::new("/bin/true").status().await.unwrap().success())))
}

pub(crate) fn output(size: Size) -> Sample {
    RUNTIME.run(async move {
        let arguments = ["if=/dev/zero", "status=none", &format!("bs={BLOCK}"), &format!("count={}", size.count)];
        let watch = Stopwatch::start();
        let mut child = process::Command::new("dd").args(arguments).stdout(Stdio::piped()).spawn().unwrap();
        assert!(read_blocks(child.stdout.as_mut().unwrap(), size.count).await == [0; BLOCK]);
        assert!(child.wait().await.unwrap().success());
        watch.per(size.count)
    })
}
