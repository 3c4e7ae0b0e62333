//! The `forked_timer` example.

mod support;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use support::{example, example_path, has_tool};

/// Starts an hour's timer, and returns the parent and the pid of its child.
fn start_long_timer() -> (Child, String) {
    let mut parent =
        example("forked_timer").arg("3600000").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(parent.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (parent, line.split(' ').nth(1).unwrap().to_owned())
}

#[test]
fn each_timer_fires_in_the_poll_phase_and_never_early() {
    let output = example("forked_timer").output().unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    for timeout in [100, 200, 300] {
        let start = format!("the {timeout} ms timer fired after ");
        let rest = text.lines().find_map(|line| line.strip_prefix(&start)).expect(&text);
        assert!(rest.strip_suffix(" ms, in the poll phase").expect(&text).parse::<u64>().unwrap() >= timeout);
    }
}

#[test]
fn a_child_that_dies_is_reported() {
    let (parent, pid) = start_long_timer();
    assert!(Command::new("sh").args(["-c", "kill -KILL $0", &pid]).status().unwrap().success());
    let output = parent.wait_with_output().unwrap();
    let expected = format!("forked_timer: child {pid} ended without an answer (signal: 9 (SIGKILL))\n");
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(1), expected));
}

#[test]
fn the_child_does_not_outlive_its_parent() {
    let (mut parent, _) = start_long_timer();
    parent.kill().unwrap();
    // The child shares these pipes, so they end only when it does.
    assert_eq!(parent.wait_with_output().unwrap().stderr, b"");
}

#[test]
fn node_can_use_it_as_its_timer() {
    if !has_tool("node") {
        return;
    }
    let script = "const child = require('child_process').fork('', { execPath: process.argv[1], execArgv: [] });
        child.on('message', message => console.log(message)).send({ type: 'timer', timeout: 10 })";
    let output = Command::new("node").args(["-e", script]).arg(example_path("forked_timer")).output().unwrap();
    assert_eq!(output.stdout, b"{ ready: true }\n", "{output:?}");
}

#[test]
fn help_is_given_and_a_bad_time_is_named() {
    let help = example("forked_timer").arg("--help").output().unwrap();
    assert!(help.status.success() && help.stdout.starts_with(b"usage: forked_timer"));
    let refused = example("forked_timer").args(["10", "soon"]).output().unwrap();
    assert_eq!((refused.status.code(), &refused.stdout[..]), (Some(1), &b""[..]));
    assert_eq!(refused.stderr, b"forked_timer: \"soon\" is not a whole number of milliseconds; try --help\n");
}
