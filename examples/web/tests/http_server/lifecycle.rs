//! Starting and stopping.

use std::io::BufRead;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use crate::raw::*;
use crate::support::{Server, example, example_path};

#[test]
fn bad_arguments_get_one_line_and_a_failure() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases: [(&[&str], _); 8] = [
        (&["nonsense"], "cannot listen on nonsense"),
        (&[&taken], "in use"),
        (&["--workers", "0"], "from 1 to 1024"),
        (&["--workers", "many"], "from 1 to 1024"),
        (&["--workers"], "--workers"),
        (&["--dir", "Cargo.toml"], "cannot serve Cargo.toml"),
        (&["--port", "1"], "unknown option --port"),
        (&["127.0.0.1:0", "more"], "expected ADDRESS"),
    ];
    for (arguments, expected) in cases {
        let output = example("http_server").args(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(expected) && message.lines().count() == 1, "{arguments:?}: {message}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    }
    let help = example("http_server").arg("--help").output().unwrap();
    assert!(help.status.success() && help.stdout.starts_with(b"usage: "));
}

#[test]
fn a_signal_right_after_the_first_line_is_a_graceful_stop() {
    for signal in ["TERM", "INT"] {
        let mut server = start(&[]);
        server.signal(signal);
        assert_eq!(server.wait().code(), Some(0));
    }
}

#[test]
fn sigterm_under_load_cuts_no_response_that_had_begun() {
    const CLIENTS: usize = 24;
    let (directory, content) = (tempfile::tempdir().unwrap(), pattern(1 << 20));
    std::fs::write(directory.path().join("file"), &content).unwrap();
    let mut server = start_in(directory.path());
    let mut idle = Client::new(&server);
    assert_eq!(idle.get("/data").1, HELLO);
    let mut upload = Client::new(&server);
    upload.send("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 6\r\n\r\none").unwrap();
    upload.head();

    let (warm, warmed) = mpsc::channel();
    thread::scope(|scope| {
        let kinds = [("/files/file", &*content), ("/delay/20", br#"{"delayed_ms":20}"#), ("/data", HELLO.as_bytes())];
        for (path, expected) in kinds.into_iter().cycle().take(CLIENTS) {
            let (mut client, mut warm) = (Client::new(&server), Some(warm.clone()));
            scope.spawn(move || {
                // One byte of a response commits the server to all of it.
                while client.ask(path).is_ok() && client.0.fill_buf().is_ok_and(|begun| !begun.is_empty()) {
                    let (status, body) = client.response();
                    assert!(status == 200 && body == expected, "{path}");
                    warm.take().into_iter().for_each(|warm| warm.send(()).unwrap());
                }
            });
        }
        drop(warm);
        let warmed = warmed.iter().count();
        server.signal("TERM");
        assert_eq!(warmed, CLIENTS);
    });

    assert!(idle.0.fill_buf().unwrap().is_empty());
    upload.send("two").unwrap();
    assert_eq!(upload.bytes(6), b"onetwo");
    assert_eq!(server.wait().code(), Some(0));
}

#[test]
fn a_restart_on_an_inherited_listener_refuses_no_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    for _ in 0..2 {
        // No server is running at this point.
        let mut client = Client::try_new(&url).unwrap();
        client.ask("/data").unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 127.0.0.1:0 --workers 2 3<&0 </dev/null"#]);
        command.arg(example_path("http_server")).stdin(OwnedFd::from(listener.try_clone().unwrap()));
        let mut server = Server::start(&mut command);
        assert_eq!(server.address, url);
        assert_eq!(client.response(), (200, HELLO.into()));
        server.signal("TERM");
        assert_eq!(server.wait().code(), Some(0));
    }
}
