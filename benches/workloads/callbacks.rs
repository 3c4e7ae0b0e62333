//! Callbacks, promises, events and `set_timeout`. No Rust peer has them; compare/peers/workloads.js does the same work.

use std::cell::Cell;
use std::time::Duration;

use phaseloop::events::Emitter;
use phaseloop::{Promise, next_tick, queue_microtask, set_immediate, set_timeout, yield_now};

use super::timers::{long_delay, short_delay};
use super::{Phaseloop, Runtime, Sample, Size, Stopwatch, repeat, sum_below};

/// Outlives every callback, so that a callback captures it without a count of references.
fn new_sum() -> &'static Cell<u64> {
    Box::leak(Box::default())
}

/// `queue` has a number added to the sum, by the next turn.
fn add_up(runtime: Phaseloop, size: Size, queue: impl Fn(&'static Cell<u64>, u64) + 'static) -> Sample {
    let sum = new_sum();
    runtime.run(repeat(size, async move || {
        (0..size.batch).for_each(|number| queue(sum, number));
        yield_now().await;
        assert_eq!(sum.take(), sum_below(size.batch));
    }))
}

fn add(sum: &Cell<u64>, number: u64) {
    sum.set(sum.get() + number);
}

pub(super) fn ticks(runtime: Phaseloop, size: Size) -> Sample {
    add_up(runtime, size, |sum, number| next_tick(move || add(sum, number)))
}

pub(super) fn microtasks(runtime: Phaseloop, size: Size) -> Sample {
    add_up(runtime, size, |sum, number| queue_microtask(move || add(sum, number)))
}

pub(super) fn immediates(runtime: Phaseloop, size: Size) -> Sample {
    add_up(runtime, size, |sum, number| _ = set_immediate(move || add(sum, number)))
}

pub(super) fn events(runtime: Phaseloop, size: Size) -> Sample {
    runtime.run(async move {
        let (emitter, sum) = (Emitter::new(), new_sum());
        emitter.on(|&number| add(sum, number));
        let emit = async || {
            (0..size.batch).for_each(|number| assert!(emitter.emit(number)));
            assert_eq!(sum.take(), sum_below(size.batch));
        };
        repeat(size, emit).await
    })
}

/// Calls `size.batch` async functions that each await once, and awaits `Promise::all` of them.
pub(super) fn all_of_async_calls(runtime: Phaseloop, size: Size) -> Sample {
    runtime.run(repeat(size, async move || {
        let call = |number| Promise::from_async(async move { Promise::<u64>::resolved(number).await });
        let numbers: Vec<u64> = Promise::all((0..size.batch).map(call)).await.unwrap();
        assert_eq!(numbers.iter().sum::<u64>(), sum_below(size.batch));
    }))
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
