//! The watchdog, the metrics and the timeline see hosted work.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use phaseloop::diagnostics::{self, Diagnostics, Metrics, Timeline, Watchdog};
use phaseloop::{Phase, Runtime};

use crate::support::ms;

const HOSTED: &str = "tokio's tasks";

fn observed(diagnostics: Diagnostics) -> Runtime {
    Runtime::builder().tokio(true).diagnostics(diagnostics).build().unwrap()
}

#[test]
fn the_watchdog_reports_a_hosted_task_while_it_blocks() {
    let (reports, reported) = mpsc::channel();
    let watchdog = Watchdog::new(ms(20)).on_stall(move |stall| drop(reports.send(stall)));
    let stall = observed(Diagnostics::new().watchdog(watchdog)).block_on(async {
        let task = tokio::spawn(async move {
            tokio::time::sleep(ms(2)).await;
            reported.try_iter().for_each(drop);
            std::iter::from_fn(|| reported.recv_timeout(Duration::from_secs(60)).ok()).find(|stall| !stall.has_ended)
        });
        task.await.unwrap().unwrap()
    });
    assert_eq!((stall.api, stall.phase), (HOSTED, Phase::Poll));
    assert!(stall.to_string().contains(&format!("by one of {HOSTED}, on the runtime made at {}", file!())), "{stall}");
}

#[test]
fn the_metrics_tell_hosted_work_from_idle_time_and_count_its_tasks() {
    let metrics = Metrics::new();
    observed(Diagnostics::new().metrics(&metrics)).block_on(async {
        let task = tokio::spawn(async {
            tokio::time::sleep(ms(30)).await;
            thread::sleep(ms(30));
        });
        assert_eq!(metrics.snapshot().tasks, 2);
        task.await.unwrap();
    });
    let snapshot = metrics.snapshot();
    assert!(snapshot.time_in(Phase::Poll) >= ms(30) && snapshot.idle > Duration::ZERO, "{snapshot:?}");
}

#[test]
fn the_timeline_has_hosted_work_and_its_marks() {
    let timeline = Timeline::new();
    observed(Diagnostics::new().timeline(&timeline)).block_on(async {
        let task = tokio::spawn(async {
            tokio::time::sleep(ms(2)).await;
            diagnostics::mark("hosted");
            thread::sleep(ms(10));
        });
        task.await.unwrap();
    });
    let recording = timeline.recording();
    let mark = recording.events().iter().find(|event| event.text.as_deref() == Some("hosted")).unwrap();
    let work = recording.events().iter().rfind(|event| event.api == HOSTED && event.start <= mark.start).unwrap();
    assert!(work.phase == Phase::Poll && work.end.unwrap() - work.start >= ms(10), "{work:?}");
}
