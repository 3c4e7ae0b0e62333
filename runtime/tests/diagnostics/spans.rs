//! The `tracing` feature.
#![cfg(feature = "tracing")]

use std::sync::{Once, mpsc};

use phaseloop::{Promise, next_tick, queue_microtask, set_immediate, set_interval, set_timeout, spawn, time};
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Identity, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::support::{Log, ms, virtual_runtime};

fn traced(main: impl FnOnce()) {
    static INSTALL: Once = Once::new();
    // A registry forgets closed spans only if it has a layer.
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Registry::default().with(Identity::new())).unwrap());
    virtual_runtime().run(main);
}

fn current() -> &'static str {
    Span::current().metadata().map_or("none", |span| span.name())
}

/// Schedules one of everything, and returns how many lines that will log.
fn schedule_everything(log: &Log, expected: &'static str) -> usize {
    let check = |what: &'static str| {
        let log = log.clone();
        move || {
            log.push(if current() == expected { "ok".into() } else { format!("{what}: {} for {expected}", current()) })
        }
    };
    next_tick(check("tick"));
    queue_microtask(check("microtask"));
    set_immediate(check("immediate"));
    set_timeout(ms(1), check("timeout"));
    let interval = set_interval(ms(2), check("interval"));
    set_timeout(ms(5), move || interval.clear());
    let [reaction, read, task, call] = ["reaction", "read", "task", "async call"].map(check);
    Promise::<()>::resolved(()).then(move |()| reaction());
    phaseloop::fs::read_file("no such file", move |_| read());
    spawn(async move {
        time::sleep(ms(3)).await;
        task();
    });
    Promise::<()>::from_async(async move {
        phaseloop::yield_now().await;
        call();
        Ok(())
    });
    10
}

#[test]
fn the_span_follows_every_kind_of_work_and_leaks_into_no_other() {
    let (log, mut lines) = (Log::default(), 0);
    traced(|| {
        lines += info_span!("first").in_scope(|| schedule_everything(&log, "first"));
        lines += schedule_everything(&log, "none");
        lines += info_span!("second").in_scope(|| schedule_everything(&log, "second"));
    });
    assert_eq!(log.take(), vec!["ok"; lines]);
}

#[test]
fn a_reaction_runs_in_the_span_that_attached_it_not_the_one_that_settled_it() {
    let log = Log::default();
    traced(|| {
        let (log, (promise, resolver)) = (log.clone(), Promise::<()>::pending());
        info_span!("attacher").in_scope(|| promise.then(move |()| log.push(current())));
        spawn(async { resolver.resolve(()) }.instrument(info_span!("settler")));
    });
    assert_eq!(log.take(), ["attacher"]);
}

#[test]
fn the_span_follows_work_to_the_pool() {
    let (tell, told) = mpsc::channel();
    traced(|| drop(info_span!("request").in_scope(|| phaseloop::spawn_blocking(move || tell.send(current())))));
    assert_eq!(told.recv(), Ok("request"));
}

#[test]
fn a_span_closes_when_its_last_work_has_run() {
    traced(|| {
        let span = info_span!("request");
        let id = span.id().unwrap();
        let is_open =
            move || tracing::dispatcher::get_default(|it| it.downcast_ref::<Registry>().unwrap().span(&id).is_some());
        let handles = span.in_scope(|| (set_timeout(ms(2), || ()), spawn(time::sleep(ms(2)))));
        let early = is_open.clone();
        set_timeout(ms(1), move || assert!(early()));
        set_timeout(ms(3), move || assert!(!is_open(), "kept open by {handles:?}"));
    });
}

#[test]
fn a_job_that_schedules_its_own_next_run_does_not_nest_its_spans_without_end() {
    fn depth() -> usize {
        let id = Span::current().id().unwrap();
        tracing::dispatcher::get_default(|it| it.downcast_ref::<Registry>().unwrap().span(&id).unwrap().scope().count())
    }
    fn job(runs_left: u32, depths: mpsc::Sender<usize>) {
        let _entered = info_span!("job").entered();
        depths.send(depth()).unwrap();
        match runs_left {
            0 => {}
            _ if runs_left.is_multiple_of(2) => drop(spawn(async move { job(runs_left - 1, depths) })),
            _ => drop(set_timeout(ms(1), move || job(runs_left - 1, depths))),
        }
    }
    let (sender, depths) = mpsc::channel();
    traced(|| job(20_000, sender));
    assert_eq!(depths.iter().max(), Some(33));
}

#[test]
fn one_span_follows_a_chain_of_any_length() {
    fn step(left: u32, log: Log) {
        if left == 0 { log.push(current()) } else { next_tick(move || step(left - 1, log)) }
    }
    let log = Log::default();
    traced(|| info_span!("request").in_scope(|| step(1_000, log.clone())));
    assert_eq!(log.take(), ["request"]);
}
