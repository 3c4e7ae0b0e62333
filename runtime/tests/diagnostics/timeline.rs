use std::sync::mpsc;

use phaseloop::diagnostics::{Diagnostics, Event, EventKind, Metrics, Recording, Timeline, Watchdog, mark};
use phaseloop::task::spawn_named;
use phaseloop::{Phase, Promise, Queue, Runtime, next_tick, set_immediate, set_interval, set_timeout, time};
use serde_json::Value;

use crate::support::ms;
use crate::{HANG_LIMIT, runtime_with};

fn record_in(timeline: Timeline, main: impl FnOnce()) -> Recording {
    let builder = Runtime::builder().virtual_time(true).diagnostics(Diagnostics::new().timeline(&timeline));
    builder.build().unwrap().run(main);
    timeline.recording()
}

fn record(main: impl FnOnce()) -> Recording {
    record_in(Timeline::new(), main)
}

fn marked<'a>(recording: &'a Recording, text: &str) -> &'a Event {
    recording.events().iter().find(|event| event.text.as_deref() == Some(text)).unwrap()
}

/// What made the mark, what scheduled that, and so on.
fn ancestry(recording: &Recording, text: &str) -> Vec<&'static str> {
    let causes = std::iter::successors(Some(marked(recording, text)), |event| recording.cause_of(event));
    causes.skip(1).map(|event| event.api).collect()
}

fn apis(recording: &Recording, kind: EventKind) -> Vec<&'static str> {
    recording.events().iter().filter(|event| event.kind == kind).map(|event| event.api).collect()
}

#[test]
fn callbacks_carry_their_place_their_line_and_what_scheduled_them() {
    let line = line!() + 3;
    let recording = record(|| {
        set_timeout(ms(5), || {
            set_immediate(|| next_tick(|| mark("deep")));
        });
    });
    assert_eq!(ancestry(&recording, "deep"), ["next_tick", "set_immediate", "set_timeout", "main"]);
    let tick = recording.cause_of(marked(&recording, "deep")).unwrap();
    assert_eq!((tick.turn, tick.phase, tick.queue), (2, Phase::Check, Some(Queue::Tick)));
    assert_eq!(tick.location.map(|site| (site.file(), site.line())), Some((file!(), line)));
    assert!(tick.queued < Some(tick.start) && Some(tick.start) < tick.end);
    let phases = recording.events().iter().filter(|event| event.kind == EventKind::Phase);
    let phases: Vec<_> = phases.map(|event| format!("{} {}", event.turn, event.phase)).collect();
    assert_eq!(phases, ["0 main", "1 poll", "1 timers", "2 poll", "2 check"]);
}

#[test]
fn a_reaction_is_linked_to_whoever_settled_its_promise() {
    let recording = record(|| {
        let (promise, resolver) = Promise::<()>::pending();
        promise.then(|()| mark("settled"));
        set_immediate(|| resolver.resolve(()));
    });
    assert_eq!(ancestry(&recording, "settled"), ["then", "set_immediate", "main"]);
}

#[test]
fn an_await_is_linked_to_whoever_settled_its_promise() {
    let recording = record(|| {
        let (promise, resolver) = Promise::<()>::pending();
        Promise::from_async(async { promise.await.map(|()| mark("resumed")) });
        set_immediate(|| resolver.resolve(()));
    });
    assert_eq!(ancestry(&recording, "resumed"), ["async call", "promise job", "set_immediate", "main"]);
}

#[test]
fn pool_jobs_link_their_caller_to_their_result() {
    let recording = record(|| {
        phaseloop::fs::read_file("no such file", |_| mark("called back"));
        phaseloop::spawn(async {
            phaseloop::spawn_blocking(|| ()).await.unwrap();
            mark("awaited");
        });
    });
    assert_eq!(ancestry(&recording, "called back"), ["fs::read_file", "file job", "main"]);
    assert_eq!(ancestry(&recording, "awaited"), ["task", "blocking job", "task", "main"]);
}

#[test]
fn a_poll_is_linked_to_the_wait_or_the_task_that_led_to_it() {
    let recording = record(|| {
        phaseloop::spawn(async {
            let child = spawn_named("child", async {
                time::sleep(ms(1)).await;
                mark("slept");
            });
            child.await.unwrap();
            mark("joined");
        });
    });
    let poll_of = |text| recording.cause_of(marked(&recording, text)).unwrap();
    assert_eq!(
        (poll_of("slept").awaited, poll_of("slept").cause),
        (Some(Queue::Timer), Some(marked(&recording, "child").id))
    );
    assert_eq!((poll_of("joined").awaited, poll_of("joined").cause), (None, Some(poll_of("slept").id)));
}

#[test]
fn work_that_never_runs_is_cancelled_or_left_waiting() {
    let recording = record(|| {
        set_timeout(ms(1), || ()).clear();
        phaseloop::spawn(async {}).abort();
        set_interval(ms(2), || ()).unref();
        set_timeout(ms(5), || ());
    });
    assert_eq!(apis(&recording, EventKind::Cancelled), ["set_timeout", "task"]);
    assert_eq!(apis(&recording, EventKind::Callback), ["main", "set_interval", "set_interval", "set_timeout"]);
    assert_eq!(apis(&recording, EventKind::Waiting), ["set_interval"]);
}

#[test]
fn a_full_buffer_keeps_the_latest_events_and_counts_the_rest() {
    for capacity in [0, 1, 10] {
        let recording = record_in(Timeline::with_capacity(capacity), || (0..100).for_each(mark));
        let kept: Vec<_> = recording.events().iter().map(|mark| mark.text.as_deref().unwrap().parse()).collect();
        assert_eq!(kept, (100 - capacity..100).map(Ok).collect::<Vec<_>>());
        assert_eq!(recording.dropped(), 102 - capacity as u64);
        assert!(recording.events().iter().all(|mark| recording.cause_of(mark).is_none()));
        assert_eq!(trace(&recording)["otherData"]["dropped_events"], recording.dropped());
    }
}

#[test]
fn a_huge_mark_is_cut_between_characters() {
    let recording = record(|| mark("é".repeat(100_000)));
    marked(&recording, &("é".repeat(1000) + "…"));
}

#[test]
fn a_panicking_callback_still_ends() {
    let timeline = Timeline::new();
    let builder = Runtime::builder().on_callback_panic(drop).diagnostics(Diagnostics::new().timeline(&timeline));
    builder.build().unwrap().run(|| next_tick(|| panic!("on purpose")));
    assert_eq!(apis(&timeline.recording(), EventKind::Callback), ["main", "next_tick"]);
    assert!(timeline.recording().events().iter().all(|event| event.end.is_some()));
}

#[test]
fn all_three_diagnostics_work_on_one_loop() {
    let (timeline, metrics, (reports, reported)) = (Timeline::new(), Metrics::new(), mpsc::channel());
    let watchdog = Watchdog::new(ms(5)).on_stall(move |stall| _ = reports.send(stall));
    runtime_with(Diagnostics::new().timeline(&timeline).metrics(&metrics).watchdog(watchdog)).run(|| {
        phaseloop::fs::read_file("no such file", move |_| {
            while reported.recv_timeout(HANG_LIMIT).unwrap().api != "fs::read_file" {}
            mark("reported");
        });
    });
    assert_eq!(ancestry(&timeline.recording(), "reported"), ["fs::read_file", "file job", "main"]);
    assert_eq!(metrics.snapshot().pool_wait.count(), 1);
}

fn trace(recording: &Recording) -> Value {
    let mut json = Vec::new();
    recording.write_chrome_trace(&mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

#[test]
fn the_chrome_trace_has_nested_slices_and_arrows_that_end_in_slices() {
    let trace = trace(&record(|| {
        phaseloop::fs::read_file("no such file", |_| drop(spawn_named("a \"name\"\n", phaseloop::yield_now())));
    }));
    let entries = trace["traceEvents"].as_array().unwrap();
    let of_type = |wanted: &'static str| entries.iter().filter(move |entry| entry["ph"] == wanted);
    let nanos = |micros: &Value| (micros.as_f64().unwrap() * 1000.0).round() as u64;
    let span = |slice: &Value| nanos(&slice["ts"])..nanos(&slice["ts"]) + nanos(&slice["dur"]);
    for name in ["turn 1", "poll", "check", "file job", "fs::read_file", "task “a \"name\"\n”"] {
        assert!(of_type("X").any(|slice| slice["name"] == name), "{name}");
    }
    for (a, b) in of_type("X").flat_map(|a| of_type("X").map(move |b| (a, b))).filter(|(a, b)| a["tid"] == b["tid"]) {
        assert!(!span(a).contains(&span(b).start) || span(b).end <= span(a).end, "{a} {b}");
    }
    assert_eq!((of_type("s").count(), of_type("f").count()), (4, 4));
    for end in of_type("s").chain(of_type("f")) {
        let mut work = of_type("X").filter(|slice| slice["tid"] == end["tid"] && slice["cat"] != "phase");
        assert!(work.any(|slice| span(slice).contains(&nanos(&end["ts"]))), "{end}");
    }
}

#[test]
fn a_mark_is_formatted_only_for_a_timeline() {
    struct Costly;
    impl std::fmt::Display for Costly {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            unreachable!()
        }
    }
    runtime_with(Diagnostics::new().watchdog(Watchdog::default())).run(|| mark(Costly));
}
