//! Holds the loop to a corpus of programs whose logs were checked against real Node.
//!
//! `PHASELOOP_CORPUS` names another corpus for the Node profile, such as a newly generated one.

mod interpreter;
mod scenario;

use interpreter::{Clock, log_of};
use phaseloop::{Builder, Profile, Runtime};
use scenario::Case;

const CORPUS: &str = include_str!("corpus/cases.jsonl");

fn parse(line: &str) -> Case {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in the corpus line {line}"))
}

fn node_cases() -> Vec<Case> {
    let other = std::env::var_os("PHASELOOP_CORPUS").map(|path| std::fs::read_to_string(path).unwrap());
    other.as_deref().unwrap_or(CORPUS).lines().map(parse).collect()
}

/// Node 10's slower `await` and the accidents of its timers are not reproduced.
fn node10_cases() -> Vec<Case> {
    let in_scope = |line: &&str| !["{\"async\":", "{\"unref\":", "{\"refresh\":"].iter().any(|op| line.contains(op));
    let cases =
        CORPUS.lines().filter(in_scope).map(parse).filter(|case| case.name != "interval_counts_from_callback_start");
    let cases: Vec<_> =
        cases.filter_map(|case| Some(Case { expect: case.expect_node10?, expect_node10: None, ..case })).collect();
    assert_eq!(cases.len(), 79);
    cases
}

fn check(cases: &[Case], profile: Profile, clock: Clock) {
    check_on(cases, || Runtime::builder().profile(profile), clock);
}

fn check_on(cases: &[Case], builder: impl Fn() -> Builder, clock: Clock) {
    assert!(!cases.is_empty());
    let mismatch = |case: &Case| {
        let log = log_of(&case.scenario, builder(), clock);
        (log != case.expect).then(|| format!("{}\n  expected {:?}\n  got      {log:?}", case.name, case.expect))
    };
    let mismatches: Vec<_> = cases.iter().filter_map(mismatch).collect();
    assert!(mismatches.is_empty(), "{} mismatches on {clock:?}:\n{}", mismatches.len(), mismatches.join("\n"));
}

#[test]
fn node_order_on_the_real_clock() {
    check(&node_cases(), Profile::Node, Clock::Real);
}

#[test]
fn node_order_on_the_virtual_clock() {
    check(&node_cases(), Profile::Node, Clock::Virtual);
}

#[test]
fn node_order_survives_stalls() {
    let cases = node_cases();
    (0..20).for_each(|seed| check(&cases, Profile::Node, Clock::Stalling(seed)));
}

#[test]
fn node10_order_on_the_real_clock() {
    check(&node10_cases(), Profile::Node10, Clock::Real);
}

#[test]
fn node10_order_on_the_virtual_clock() {
    check(&node10_cases(), Profile::Node10, Clock::Virtual);
}

#[test]
fn node10_order_survives_stalls() {
    let cases = node10_cases();
    (0..20).for_each(|seed| check(&cases, Profile::Node10, Clock::Stalling(seed)));
}

#[cfg(feature = "tokio")]
#[test]
fn both_orders_hold_on_every_clock_with_tokio_hosted() {
    for (cases, profile) in [(node_cases(), Profile::Node), (node10_cases(), Profile::Node10)] {
        for clock in [Clock::Real, Clock::Virtual].into_iter().chain((0..5).map(Clock::Stalling)) {
            check_on(&cases, || Runtime::builder().profile(profile).tokio(true), clock);
        }
    }
}
