//! The `prompt` example.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use support::example;

fn start() -> Child {
    example("prompt").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit code, the standard output, and the standard error without its ticks.
fn answer(input: &[u8]) -> (Option<i32>, String, Vec<String>) {
    let mut child = start();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let said = output.stderr.lines().map(Result::unwrap).filter(|line| !line.ends_with("tick")).collect();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), said)
}

#[test]
fn pairs_are_added_until_the_input_ends() {
    let (code, sums, _) = answer("\u{feff}1\r\n 2 \r\n-0.5\n2e1\n9007199254740993\n0".as_bytes());
    assert_eq!(sums, "1 + 2 = 3\n-0.5 + 2e1 = 19.5\n9007199254740993 + 0 = 9007199254740993\n");
    assert_eq!(code, Some(0));
    assert_eq!(answer(b""), (Some(0), String::new(), vec!["first number?".into()]));
}

#[test]
fn bad_input_is_named_and_asked_for_again() {
    let (code, sums, said) = answer(b"4\nfive\nNaN\n\xff\n5\n");
    assert_eq!((code, &*sums), (Some(0), "4 + 5 = 9\n"));
    assert_eq!(said[1..5], ["second number?", "\"five\" is not a number", "second number?", "\"NaN\" is not a number"]);
    assert!(said[6].contains("utf-8"), "{said:?}");
}

#[test]
fn input_that_ends_in_the_middle_of_a_pair_is_an_error() {
    let (code, _, said) = answer(b"4\n");
    assert_eq!((code, &**said.last().unwrap()), (Some(1), "prompt: the input ended before a number to add to 4"));
}

#[test]
fn the_timer_ticks_while_half_a_line_waits() {
    let mut child = start();
    child.stdin.as_mut().unwrap().write_all(b"1\n2").unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line == "second number?") && said.any(|line| line.ends_with("tick")));
    child.stdin.as_mut().unwrap().write_all(b"0\n").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"1 + 20 = 21\n");
}

#[test]
fn a_closed_output_ends_it_quietly_though_the_input_is_open() {
    let mut child = start();
    let mut input = child.stdin.take().unwrap();
    child.stdout = None;
    // A child that another test is starting may hold the pipe for a moment, so this goes on asking.
    while input.write_all(b"1\n2\n").is_ok() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn help_is_given_and_other_arguments_are_refused() {
    let help = example("prompt").arg("--help").output().unwrap();
    assert!(help.status.success() && help.stdout.starts_with(b"usage: prompt"));
    let refused = example("prompt").arg("7").output().unwrap();
    assert_eq!((refused.status.code(), refused.stderr.lines().count()), (Some(1), 1));
}
