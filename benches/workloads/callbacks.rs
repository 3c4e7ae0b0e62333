//! Ticks, promises and `set_timeout`. No Rust peer has them; compare/peers/workloads.js does the same work.

use std::cell::Cell;
use std::time::Duration;

use phaseloop::{Promise, next_tick, set_timeout, yield_now};

use super::timers::{long_delay, short_delay};
use super::{Phaseloop, Runtime, Sample, Size, Stopwatch, sum_below};

/// Outlives every callback, so that a callback captures it without a count of references.
fn new_sum() -> &'static Cell<u64> {
    Box::leak(Box::default())
}

pub(super) fn ticks(runtime: Phaseloop, size: Size) -> Sample {
    runtime.run(async move {
        let (sum, watch) = (new_sum(), Stopwatch::start());
        for _ in 0..size.batches() {
            (0..size.batch).for_each(|number| next_tick(move || sum.set(sum.get() + number)));
            yield_now().await;
            assert_eq!(sum.take(), sum_below(size.batch));
        }
        watch.per(size.count)
    })
}

/// Builds a chain of `then`, and awaits its end.
pub(super) fn reactions(runtime: Phaseloop, size: Size) -> Sample {
    runtime.run(async move {
        let watch = Stopwatch::start();
        for _ in 0..size.batches() {
            let end = (0..size.batch).fold(Promise::<u64>::resolved(0), |link, _| link.then(|number| number + 1));
            assert_eq!(end.await, Ok(size.batch));
        }
        watch.per(size.count)
    })
}

fn set_and_clear(runtime: Phaseloop, size: Size, delay: impl Fn(u64) -> Duration + 'static) -> Sample {
    runtime.run(async move {
        let mut timers = Vec::with_capacity(size.batch as usize);
        let (fired, watch) = (new_sum(), Stopwatch::start());
        for _ in 0..size.batches() {
            timers.extend((0..size.batch).map(|index| set_timeout(delay(index), move || fired.set(1))));
            timers.drain(..).for_each(|timer| timer.clear());
            yield_now().await;
        }
        assert_eq!(fired.get(), 0);
        watch.per(size.count)
    })
}

pub(super) fn clear_timeouts(runtime: Phaseloop, size: Size) -> Sample {
    set_and_clear(runtime, size, long_delay)
}

/// Timeouts of one duration share a list, so this is their worst case.
pub(super) fn clear_distinct_timeouts(runtime: Phaseloop, size: Size) -> Sample {
    set_and_clear(runtime, size, |index| long_delay(0) + Duration::from_millis(index))
}

pub(super) fn fire_timeouts(runtime: Phaseloop, size: Size) -> Sample {
    runtime.run(async move {
        let (fired, watch) = (new_sum(), Stopwatch::start());
        for _ in 0..size.batches() {
            for index in 0..size.batch {
                set_timeout(short_delay(index), move || fired.set(fired.get() + 1));
            }
            while fired.get() < size.batch {
                phaseloop::time::sleep(Duration::from_millis(10)).await;
            }
            assert_eq!(fired.take(), size.batch);
        }
        watch.per(size.count)
    })
}
