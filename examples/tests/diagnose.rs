//! The `diagnose` example's reports give the lines of its two planted faults.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use support::{Server, example};

/// How a report names the line that has this comment.
fn planted(comment: &str) -> String {
    let mut lines = include_str!("../diagnose.rs").lines();
    format!("made at examples/diagnose.rs:{}:", lines.position(|line| line.contains(comment)).unwrap() + 1)
}

fn blocking_call() -> String {
    format!("in the poll phase by a poll of the task \"report\" {}", planted("Planted: this needs"))
}

fn interval() -> String {
    format!("  interval {}", planted("Planted: nobody clears"))
}

fn get(server: &Server, path: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(&server.address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn with_no_address_it_shows_both_reports_and_exits() {
    let output = example("diagnose").output().unwrap();
    let reports = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && reports.contains(&blocking_call()), "{reports}");
    assert!(reports.contains(&format!("1 thing holds the loop open:\n{}", interval())), "{reports}");
}

#[test]
fn as_a_server_it_reports_on_a_request_on_a_signal_and_on_closing() {
    let mut server = Server::start(example("diagnose").arg("127.0.0.1:0").stderr(Stdio::piped()));
    let mut reports = BufReader::new(server.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut wait_for = |text: &str| reports.find(|line| line.contains(text)).unwrap_or_else(|| panic!("no {text:?}"));

    assert!(get(&server, "/").ends_with("\r\n\r\nall is well\n"));
    wait_for(&blocking_call());

    server.signal("USR1");
    assert!(wait_for("TCP listener").ends_with(&server.address));
    assert!(wait_for(&interval()).contains("due in"));

    assert!(get(&server, "/quit").ends_with("bye\n"));
    wait_for("the server has closed, but 1 thing holds");
    wait_for(&interval());
    server.signal("USR1");
    wait_for("phaseloop: 1 thing holds");
}

#[test]
fn bad_input_gets_one_line_and_a_failure() {
    let output = example("diagnose").arg("no port").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && error.lines().count() == 1 && error.contains("no port"), "{error}");
}
