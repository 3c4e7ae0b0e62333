//! The work that runs inside one process. Both `in_process` and `compare` measure it.

mod callbacks;
mod files;
pub(crate) mod measure;
mod memory;
pub(crate) mod runtimes;
mod tasks;
mod timers;

use measure::{Sample, Stopwatch};
use runtimes::{Monoio, Phaseloop, Runtime, Smol, Tokio};

/// `count` operations in all, `batch` of them under way at once.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) count: u64,
    pub(crate) batch: u64,
}

impl Size {
    /// Rounds `count` to whole batches.
    pub(crate) fn new(count: u64, batch: u64) -> Self {
        let count = count.max(1);
        let batch = batch.clamp(1, count);
        Self { count: count - count % batch, batch }
    }

    fn batches(self) -> u64 {
        self.count / self.batch
    }
}

type Run = fn(Size) -> Sample;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    /// The figure of its samples that matters most.
    pub(crate) figure: &'static str,
    pub(crate) size: Size,
    pub(crate) runtimes: Vec<(&'static str, Run)>,
}

macro_rules! on_all {
    ($work:path $(, $name:literal => $extra:expr)*) => {
        vec![
            ("phaseloop", |size| $work(Phaseloop::PLAIN, size)),
            ("tokio", |size| $work(Tokio, size)),
            ("smol", |size| $work(Smol, size)),
            ("monoio", |size| $work(Monoio, size)),
            $(($name, |size| $work($extra, size)),)*
        ]
    };
}

macro_rules! on_all_and_with_diagnostics {
    ($work:path) => {
        on_all!(
            $work,
            "phaseloop+metrics" => Phaseloop::METRICS,
            "phaseloop+watchdog" => Phaseloop::WATCHDOG,
            "phaseloop+timeline" => Phaseloop::TIMELINE
        )
    };
}

macro_rules! on_phaseloop {
    ($work:path) => {
        vec![("phaseloop", |size| $work(Phaseloop::PLAIN, size))]
    };
}

pub(crate) fn all() -> Vec<Workload> {
    const MILLION: u64 = 1_000_000;
    let workload = |name, figure, count, batch, runtimes: Vec<(&'static str, Run)>| Workload {
        name,
        figure,
        size: Size::new(count, batch),
        runtimes,
    };
    let mut turning: Vec<(_, Run)> = on_all_and_with_diagnostics!(tasks::turn);
    turning.push(("floor", tasks::bare_poll));
    vec![
        workload("spawn", "cpu", MILLION, 1000, on_all_and_with_diagnostics!(tasks::spawn_join)),
        workload("wake", "cpu", 3 * MILLION, 100, on_all_and_with_diagnostics!(tasks::wake)),
        workload("remote-wake", "wall", 10_000, 1, on_all!(tasks::remote_wake)),
        workload("turn", "cpu", 300_000, 1, turning),
        workload("next-tick", "cpu", 3 * MILLION, 1000, on_phaseloop!(callbacks::ticks)),
        workload("promise", "cpu", 3 * MILLION, 1000, on_phaseloop!(callbacks::reactions)),
        workload("timer-cancel", "cpu", MILLION, MILLION, on_all!(timers::cancel)),
        workload("timer-fire", "cpu", MILLION, MILLION, on_all!(timers::fire)),
        workload("timeout-clear", "cpu", MILLION, MILLION, on_phaseloop!(callbacks::clear_timeouts)),
        workload("timeout-distinct", "cpu", MILLION, MILLION, on_phaseloop!(callbacks::clear_distinct_timeouts)),
        workload("timeout-fire", "cpu", MILLION, MILLION, on_phaseloop!(callbacks::fire_timeouts)),
        workload("longest-turn", "longest", MILLION, MILLION, on_all!(timers::longest_turn)),
        workload("lateness", "p50", 150, 1, on_all!(timers::lateness)),
        workload("file-read", "wall", 5000, 1, on_all!(files::read)),
        workload("file-stream", "cpu", 8192, 256, on_all!(files::stream)),
        workload("pool", "wall", 8000, 1, on_all!(tasks::pool)),
        workload("pool-idle", "cpu", 100, 1, on_all!(tasks::pool_idle)),
        workload("task-memory", "bytes", 200_000, 200_000, on_all!(memory::tasks)),
        workload("timer-memory", "bytes", 200_000, 200_000, on_all!(memory::timers)),
    ]
}

fn sum_below(limit: u64) -> u64 {
    limit * (limit - 1) / 2
}
