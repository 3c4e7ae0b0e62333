//! The examples other than `http_server`, run as a user runs them.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod axum_handler;
mod browser;
mod clients;
mod https_server;
mod postgres;
mod websocket_chat;

use std::process::Command;

use support::example;

/// Its standard output. It must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.env("NO_PROXY", "*").env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails_in_one_line(command: &mut Command, words: &str) {
    let output = command.env("NO_PROXY", "*").output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && error.lines().count() == 1 && error.contains(words), "{output:?}");
}

/// A self-signed certificate for 127.0.0.1 and its key, in files that last as long as this does.
struct Identity {
    certificate: tempfile::NamedTempFile,
    key: tempfile::NamedTempFile,
}

impl Identity {
    fn new() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let [certificate, key] = [made.cert.pem(), made.signing_key.serialize_pem()].map(|pem| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, pem).unwrap();
            file
        });
        Self { certificate, key }
    }

    fn paths(&self) -> [&std::path::Path; 2] {
        [self.certificate.path(), self.key.path()]
    }
}

#[test]
fn each_answers_help_and_refuses_bad_arguments() {
    for name in ["fetch", "https_server", "websocket_chat", "postgres"] {
        assert!(output_of(example(name).arg("--help")).starts_with(&format!("usage: {name} ")));
        assert_fails_in_one_line(&mut example(name), &format!("{name}: expected "));
        assert_fails_in_one_line(example(name).arg("--loud"), "unknown option --loud");
    }
}
