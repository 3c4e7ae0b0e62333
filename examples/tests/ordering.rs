//! The `ordering` example, run as a user runs it.

mod support;

use std::process::Output;

use support::example;

fn run(arguments: &[&str]) -> Output {
    example("ordering").args(arguments).current_dir("/").output().unwrap()
}

fn text(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The cells of each row of the tables: turn, phase, queue, output and reason.
fn rows(arguments: &[&str]) -> Vec<Vec<String>> {
    let cells = |line: &str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(From::from).collect();
    let is_row = |row: &Vec<String>| row.first().is_some_and(|turn| turn.parse::<u64>().is_ok());
    text(arguments).lines().map(cells).filter(is_row).collect()
}

fn order(arguments: &[&str]) -> String {
    rows(arguments).iter().map(|row| row[3].as_str()).collect::<Vec<_>>().join(" ")
}

fn places(arguments: &[&str]) -> Vec<String> {
    rows(arguments).iter().map(|row| row[1..4].join(" ")).collect()
}

#[test]
fn after_a_file_read_the_immediate_beats_the_timeout() {
    let expected = [
        "main script script",
        "poll I/O readFile",
        "poll tick nextTick",
        "poll microtask promise",
        "check immediate setImmediate",
        "timers timer setTimeout",
    ];
    assert_eq!(places(&["read-file"]), expected);
}

#[test]
fn tasks_resume_in_the_phases_of_the_callbacks() {
    let expected = [
        "main script script",
        "main microtask task",
        "poll microtask read",
        "check microtask yield_now",
        "timers microtask sleep",
    ];
    assert_eq!(places(&["read-file-async"]), expected);
}

#[test]
fn timers_ticks_and_promises_keep_nodes_order() {
    assert_eq!(order(&["timers"]), "timer1 promise1 timer2 promise2");
    let ticks = "nextTick1 nextTick2 nextTick3 nextTick4 promise4 promise5 \
                 setTimeout1 promise1 setTimeout2 promise2 setImmediate1 promise3";
    assert_eq!(order(&["ticks"]), ticks);
}

#[test]
fn a_race_is_called_one() {
    assert!(["setTimeout setImmediate", "setImmediate setTimeout"].contains(&order(&["race"]).as_str()));
    assert!(text(&["race"]).contains("Node itself races"));
    assert!(!text(&["read-file"]).contains("races"));
}

#[test]
fn every_line_has_a_reason() {
    let rows = rows(&[]);
    assert!(rows.len() > 20);
    for row in rows {
        assert!(row.len() == 5 && row[4].ends_with('.'), "{row:?}");
    }
}

#[test]
fn an_unknown_name_lists_the_demos_and_each_shows_its_code() {
    let output = run(&["nonsense"]);
    assert!(!output.status.success() && output.stdout.is_empty());
    let message = String::from_utf8(output.stderr).unwrap();
    let listed = message.lines().skip_while(|line| *line != "demos:").skip(1);
    let names: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(message.contains("\"nonsense\"") && names.contains(&"read-file"), "{message}");
    for name in names {
        assert!(text(&[name]).contains("say(\""), "{name}");
        assert!(text(&["--help"]).contains(name));
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = example("ordering").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
