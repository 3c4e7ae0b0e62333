//! Clients that others wrote.

use std::process::Command;

use crate::raw::*;
use crate::support::has_tool;

fn run(program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(arguments).env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text(program: &str, arguments: &[&str]) -> String {
    String::from_utf8(run(program, arguments)).unwrap()
}

#[test]
fn curl_uses_the_routes_over_both_versions() {
    if !has_tool("curl") {
        return;
    }
    let (directory, content) = (tempfile::tempdir().unwrap(), pattern(5 << 20));
    let file = directory.path().join("file");
    std::fs::write(&file, &content).unwrap();
    let server = start_in(directory.path());
    for (flag, version) in [("--http1.1", "1.1"), ("--http2-prior-knowledge", "2")] {
        let curl = |path: &str, more: &[&str]| {
            run("curl", &[&["-sSf", "-m", "60", flag, &format!("{}{path}", server.address)], more].concat())
        };
        assert_eq!(curl("/data", &["-w", " %{http_version}"]), format!("{HELLO} {version}").as_bytes());
        assert!(curl("/files/file", &[]) == content);
        assert!(curl("/echo", &["--data-binary", &format!("@{}", file.display())]) == content);
        assert!(String::from_utf8(curl("/files/file", &["--head"])).unwrap().contains("content-length: 5242880"));
    }
}

#[test]
fn nodes_fetch_reads_json_and_streams_a_body() {
    if !has_tool("node") {
        return;
    }
    let script = r#"
        const url = process.argv[1];
        console.log((await (await fetch(`${url}/data`)).json()).message);
        const body = (async function* () { for (const word of ["one ", "two"]) yield Buffer.from(word); })();
        console.log(await (await fetch(`${url}/echo`, { method: "POST", body, duplex: "half" })).text());
        console.log(await (await fetch(`${url}/delay/5`)).text());
    "#;
    let server = start(&[]);
    assert_eq!(
        text("node", &["--input-type=module", "-e", script, &server.address]),
        "hello\none two\n{\"delayed_ms\":5}\n"
    );
}

#[test]
fn h2load_gets_every_answer() {
    if !has_tool("h2load") {
        return;
    }
    let server = start(&["--workers", "2"]);
    let report = text("h2load", &["-n", "2000", "-c", "8", "-m", "32", &format!("{}/data", server.address)]);
    assert!(report.contains("2000 succeeded, 0 failed, 0 errored") && report.contains("2000 2xx"), "{report}");
}

#[test]
fn wrk_meets_no_error_on_a_thousand_connections() {
    if !has_tool("wrk") {
        return;
    }
    let mut server = start(&["--workers", "2"]);
    phaseloop::io::raise_descriptor_limit().unwrap();
    let report = text("wrk", &["-t1", "-c1000", "-d2s", "--timeout", "60s", &format!("{}/data", server.address)]);
    let answered = report.lines().find_map(|line| line.trim().split_once(" requests in ")?.0.parse::<u64>().ok());
    assert!(answered > Some(0) && !report.contains("Socket errors") && !report.contains("Non-2xx"), "{report}");
    server.signal("TERM");
    assert_eq!(server.wait().code(), Some(0));
}
