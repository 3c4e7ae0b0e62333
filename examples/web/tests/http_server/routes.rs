//! The routes, and clients that misbehave.

use std::io::Write;
use std::time::{Duration, Instant};

use crate::raw::*;
use crate::support::Server;

#[test]
fn data_is_json_and_other_paths_are_refused() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.ask("/data").unwrap();
    assert!(client.head().contains("content-type: application/json\r\n"));
    assert_eq!(client.bytes(HELLO.len()), HELLO.as_bytes());
    assert_eq!((client.get("/nothing").0, client.get("/echo").0), (404, 405));
    assert_eq!(client.get("/files/Cargo.toml"), (404, "this server was started without --dir\n".to_owned()));
}

#[test]
fn echo_answers_each_piece_before_the_next_is_sent() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.send("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 6\r\n\r\none").unwrap();
    assert!(client.head().starts_with("HTTP/1.1 200"));
    assert_eq!(client.bytes(3), b"one");
    client.send("two").unwrap();
    assert_eq!(client.bytes(3), b"two");
}

#[test]
fn echo_tells_a_client_that_waits_to_continue() {
    let server = start(&[]);
    let mut client = Client::new(&server);
    client.send("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\nexpect: 100-continue\r\n\r\n").unwrap();
    assert_eq!(client.head(), "HTTP/1.1 100 Continue\r\n\r\n");
    client.send("one").unwrap();
    assert_eq!(client.response(), (200, b"one".to_vec()));
}

#[test]
fn delay_waits_without_blocking_and_refuses_absurd_input() {
    let server = start(&[]);
    let (mut waiting, mut client, began) = (Client::new(&server), Client::new(&server), Instant::now());
    waiting.ask("/delay/600000").unwrap();
    assert_eq!(client.get("/delay/30"), (200, r#"{"delayed_ms":30}"#.to_owned()));
    assert!(began.elapsed() >= Duration::from_millis(30));
    for input in ["600001", "-1", "1.5", "soon", "99999999999999999999999"] {
        let (status, message) = client.get(&format!("/delay/{input}"));
        assert!(status == 400 && message.contains("from 0 to 600000"), "{input}: {status} {message}");
    }
}

#[test]
fn metrics_cover_every_worker() {
    let turns = |server: &Server| -> Vec<String> {
        let (_, text) = Client::new(server).get("/metrics");
        let series = text.lines().filter(|line| line.starts_with("phaseloop_turns_total"));
        series.map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    };
    assert_eq!(turns(&start(&[])), ["phaseloop_turns_total"]);
    assert_eq!(turns(&start(&["--workers", "3"])), [0, 1, 2].map(|n| format!("phaseloop_turns_total{{loop=\"{n}\"}}")));
}

fn peak_kib(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap().trim().parse().unwrap()
}

#[test]
fn clients_that_never_read_cost_bounded_memory() {
    const GIB: usize = 1 << 30;
    let directory = tempfile::tempdir().unwrap();
    std::fs::File::create(directory.path().join("huge")).unwrap().set_len(GIB as u64).unwrap();
    let server = start_in(directory.path());
    assert_eq!(Client::new(&server).get("/data").1, HELLO);
    let before = peak_kib(&server);

    let mut downloader = Client::new(&server);
    downloader.ask("/files/huge").unwrap();
    let upload = format!("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: {GIB}\r\n\r\n");
    let pipeline = "GET /data HTTP/1.1\r\nhost: x\r\n\r\n".repeat(2000);
    let _stuck = [&*upload, ""].map(|opening| {
        let mut client = Client::new(&server);
        client.send(opening).unwrap();
        let stream = client.0.get_mut();
        stream.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
        let taken = (0..GIB / 8 / pipeline.len()).position(|_| stream.write_all(pipeline.as_bytes()).is_err());
        assert!(taken.is_some(), "the server never pushes back");
        client
    });

    assert_eq!(Client::new(&server).get("/data").1, HELLO);
    // A sanitizer keeps freed memory, so the bound is loose. Each client offers or asks for more.
    let grown = peak_kib(&server) - before;
    assert!(grown < 100 * 1024, "{grown} KiB");
}
