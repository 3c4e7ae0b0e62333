//! Callback timers.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use phaseloop::time::{self, js_delay};
use phaseloop::{Promise, Timer, run, set_interval, set_timeout};

use crate::support::{Log, ms, virtual_runtime};
use crate::watched::{Drops, flag};

/// A callback that records how many milliseconds after this call it runs.
fn stopwatch(log: &Log) -> impl Fn() + Clone + use<> {
    let (log, start) = (log.clone(), time::now());
    move || log.push((time::now() - start).as_millis())
}

#[test]
fn short_timers_overtake_long_ones() {
    let log = Log::default();
    virtual_runtime().run(|| {
        let note = stopwatch(&log);
        for delay in [3_600_000, 50, 4096, 1, 64, 63] {
            set_timeout(ms(delay), note.clone());
        }
        set_timeout(ms(10), || drop(set_timeout(ms(20), note)));
    });
    assert_eq!(log.take(), ["1", "30", "50", "63", "64", "4096", "3600000"]);
}

#[test]
fn thirty_days_are_thirty_days_and_only_js_delay_wraps() {
    let (log, month) = (Log::default(), 30 * 24 * 3_600_000);
    virtual_runtime().run(|| {
        set_timeout(ms(month), stopwatch(&log));
        set_timeout(js_delay(month as f64), stopwatch(&log));
    });
    assert_eq!(log.take(), ["1".to_owned(), month.to_string()]);
}

#[test]
fn delays_count_whole_milliseconds_and_at_least_one() {
    let log = Log::default();
    virtual_runtime().run(|| {
        for delay in [Duration::ZERO, Duration::from_micros(10), Duration::from_micros(2900)] {
            set_timeout(delay, stopwatch(&log));
        }
    });
    assert_eq!(log.take(), ["1", "1", "2"]);
}

#[test]
fn the_longest_duration_stays_pending() {
    for runtime in [virtual_runtime(), phaseloop::Runtime::new().unwrap()] {
        let log = Log::default();
        runtime.run(|| {
            let never = [set_timeout(Duration::MAX, log.say("timeout")), set_interval(Duration::MAX, log.say("tick"))];
            never.iter().for_each(Timer::refresh);
            let done = log.say("cleared");
            set_timeout(ms(2), move || {
                never.iter().for_each(Timer::clear);
                done();
            });
        });
        assert_eq!(log.take(), ["cleared"]);
    }
}

#[test]
fn a_timer_made_after_blocking_waits_its_full_time() {
    let waited = Rc::new(Cell::new(Duration::ZERO));
    let result = waited.clone();
    run(|| {
        std::thread::sleep(ms(50));
        let start = std::time::Instant::now();
        set_timeout(ms(20), move || result.set(start.elapsed()));
    });
    // As in Node, the start is rounded down to a whole millisecond.
    assert!(waited.get() >= ms(19), "{:?}", waited.get());
}

#[test]
fn an_interval_that_misses_ten_periods_ticks_once() {
    let log = Log::default();
    virtual_runtime().run(|| {
        let ticker = set_interval(ms(10), stopwatch(&log));
        set_timeout(ms(15), || time::advance(ms(100)));
        set_timeout(ms(140), move || ticker.clear());
    });
    assert_eq!(log.take(), ["10", "115", "125", "135"]);
}

#[test]
fn refresh_revives_only_a_restartable_timer() {
    let log = Log::default();
    virtual_runtime().run(|| {
        let timers = [set_timeout(ms(5), log.say("plain")), Timer::restartable(ms(5), log.say("restartable"))];
        set_timeout(ms(10), move || timers.iter().for_each(Timer::refresh));
    });
    assert_eq!(log.take(), ["plain", "restartable", "restartable"]);
}

#[test]
fn clearing_frees_a_callback_that_holds_its_own_timer() {
    let drops = Drops::default();
    virtual_runtime().run(|| {
        let own = Rc::new(OnceCell::<Timer>::new());
        let (inside, witness) = (own.clone(), drops.witness());
        let ticker = set_interval(ms(1), move || {
            let _ = &witness;
            inside.get().unwrap().clear();
        });
        own.set(ticker).unwrap();
    });
    assert_eq!(drops.count(), 1);
}

#[test]
fn handles_outlive_their_runtime_harmlessly() {
    let (runtime, drops) = (virtual_runtime(), Drops::default());
    let (first, second) = (drops.witness(), drops.witness());
    let (timer, immediate) =
        runtime.block_on(async { (set_timeout(ms(1), || drop(first)), phaseloop::set_immediate(|| drop(second))) });
    drop(runtime);
    assert_eq!(drops.count(), 2);
    timer.refresh();
    timer.clear();
    immediate.clear();
    assert!(!immediate.has_ref());
}

#[test]
fn an_hour_of_ticks_runs_on_the_virtual_clock() {
    let ticks = Rc::new(Cell::new(0));
    let counter = ticks.clone();
    virtual_runtime().run(|| {
        let ticker = set_interval(ms(1000), move || counter.set(counter.get() + 1));
        set_timeout(ms(3_600_500), move || ticker.clear());
    });
    assert_eq!(ticks.get(), 3600);
}

#[test]
fn clear_frees_a_resting_restartable_timer_after_its_runtime() {
    let own = Rc::new(RefCell::new(None::<Timer>));
    let captured = own.clone();
    run(|| *own.borrow_mut() = Some(Timer::restartable(ms(1), move || _ = captured.borrow())));
    own.borrow().as_ref().unwrap().clear();
    assert_eq!(Rc::strong_count(&own), 1);
}

#[test]
fn a_refresh_in_a_later_block_on_is_not_lost() {
    let runtime = virtual_runtime();
    let (fired, set) = flag();
    let timer = runtime.block_on(async {
        let (first, resolver) = Promise::<()>::pending();
        set_timeout(ms(10), || resolver.resolve(()));
        let second = set_timeout(ms(10), set);
        first.await.unwrap();
        second
    });
    runtime.block_on(async {
        timer.refresh();
        time::sleep(ms(1)).await;
    });
    assert!(!fired.get(), "it fired 0 ms after a refresh to 10 ms");
}
