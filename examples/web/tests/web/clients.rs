//! The `fetch` example.

use std::process::{Command, Stdio};

use crate::support::{Server, example, has_tool};
use crate::{Identity, assert_fails_in_one_line, output_of};

fn node() -> Command {
    let mut command = Command::new("node");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/peer.js"));
    command
}

#[test]
fn fetch_downloads_from_node() {
    if !has_tool("node") {
        return;
    }
    let server = Server::start(&mut node());
    let url = |path| format!("{}/{path}", server.address);
    assert_eq!(output_of(example("fetch").arg(url("moved"))), "HTTP/1.1 GET undefined ");
    assert!(output_of(example("fetch").arg(url("large"))) == "0123456789".repeat(300_000));
    assert_fails_in_one_line(example("fetch").arg(url("missing")), "404 Not Found");
    let options = ["--method", "put", "--header", "X-Name: Ada", "--data", "caf\u{e9}"];
    assert_eq!(output_of(example("fetch").args(options).arg(url("moved"))), "HTTP/1.1 PUT Ada caf\u{e9}");
}

#[test]
fn fetch_verifies_node_and_speaks_http2_to_it() {
    if !has_tool("node") {
        return;
    }
    let identity = Identity::new();
    let server = Server::start(node().args(identity.paths()));
    let url = format!("{}/moved", server.address);
    let trusting = |identity: &Identity| {
        let mut command = example("fetch");
        command.args(["--data", "hello", &url, "--cacert"]).arg(identity.certificate.path());
        command
    };
    assert_eq!(output_of(&mut trusting(&identity)), "HTTP/2.0 POST undefined hello");
    assert_fails_in_one_line(&mut trusting(&Identity::new()), "invalid peer certificate");
}

#[test]
fn fetch_downloads_from_our_own_server_and_takes_a_closed_pipe_quietly() {
    let server = Server::start(example("websocket_chat").arg("127.0.0.1:0"));
    assert_eq!(output_of(example("fetch").arg(&server.address)), include_str!("../../websocket_chat/page.html"));

    let (_, writer) = std::io::pipe().unwrap();
    let output = example("fetch").arg(&server.address).stdout(Stdio::from(writer)).output();
    let output = output.unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
