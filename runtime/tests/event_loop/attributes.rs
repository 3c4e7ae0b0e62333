//! `#[phaseloop::main]` and `#[phaseloop::test]`.

use phaseloop::time::{self, sleep};
use phaseloop::{next_tick, set_timeout};

use crate::support::{Log, ms};
use crate::watched::{OnDrop, panic_of};

#[phaseloop::main(virtual_time)]
async fn program(log: Log, outcome: Result<u8, &'static str>) -> Result<u8, &'static str> {
    set_timeout(ms(60_000), log.say("timer"));
    outcome
}

#[test]
fn main_goes_on_until_nothing_is_alive() {
    let log = Log::default();
    assert_eq!(program(log.clone(), Ok(1)), Ok(1));
    assert_eq!(log.take(), ["timer"]);
}

#[test]
fn main_exits_at_once_on_an_error() {
    let log = Log::default();
    assert_eq!(program(log.clone(), Err("failed")), Err("failed"));
    assert!(log.take().is_empty());
}

#[phaseloop::test(virtual_time, profile = Node10)]
async fn a_test_takes_its_options() {
    let (log, start) = (Log::default(), time::now());
    let tick = log.say("tick");
    set_timeout(ms(1), || next_tick(tick));
    set_timeout(ms(1), log.say("second timer"));
    sleep(ms(3_600_000)).await;
    assert_eq!(time::now() - start, ms(3_600_000));
    assert_eq!(log.take(), ["second timer", "tick"]);
}

#[phaseloop::test]
#[should_panic = "reaches the harness"]
async fn a_tests_panic_fails_it() {
    phaseloop::yield_now().await;
    panic!("reaches the harness");
}

#[test]
fn an_unfinished_body_is_dropped_inside_its_runtime() {
    #[phaseloop::main]
    async fn interrupted(log: &Log) {
        let _guard = OnDrop(|| log.push(phaseloop::Handle::try_current().is_some()));
        next_tick(|| panic!("a callback"));
        std::future::pending::<()>().await;
    }
    let log = Log::default();
    assert_eq!(panic_of(|| interrupted(&log)), "a callback");
    assert_eq!(log.take(), ["true"]);
}
