//! Keeps threads on chosen CPUs.

use std::io;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The first and the last of the CPUs that this thread may use. They are the same if there is only one.
pub(crate) fn first_and_last() -> io::Result<[usize; 2]> {
    let allowed = sched_getaffinity(None)?;
    let allowed: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    Ok([allowed[0], allowed[allowed.len() - 1]])
}

/// Pins this thread, and whatever it starts.
pub(crate) fn pin(cpu: usize) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(None, &set)?)
}

/// Runs `work` with this thread pinned, and then frees the thread again.
pub(super) fn while_pinned<T>(cpu: usize, work: impl FnOnce() -> T) -> T {
    let allowed = sched_getaffinity(None).unwrap();
    pin(cpu).unwrap();
    let result = work();
    sched_setaffinity(None, &allowed).unwrap();
    result
}
