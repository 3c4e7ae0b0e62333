//! What diagnostics say about an HTTP server.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, mpsc};

use futures::channel::oneshot;
use phaseloop::diagnostics::{Diagnostics, Timeline, Watchdog};
use phaseloop::http::{self, Body, Request};
use phaseloop::net::TcpListener;

use crate::runtime_with;
use crate::support::ms;

/// Serves one client, which sends `requests` at once. Returns that client's address.
fn serve(diagnostics: Diagnostics, requests: &str, handler: impl AsyncFn(Request) -> Body + 'static) -> SocketAddr {
    runtime_with(diagnostics).block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (address, (done, is_done)) = (client.local_addr().unwrap(), oneshot::channel());
        client.write_all(requests.as_bytes()).unwrap();
        std::thread::spawn(move || done.send(client.read_to_end(&mut Vec::new()).unwrap()));
        http::serve(listener, async move |request| http::Response::new(handler(request).await))
            .stop_on(is_done)
            .await
            .unwrap();
        address
    })
}

const LAST: &str = "HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";

#[test]
fn a_timeline_names_accepting_the_peer_and_the_request_but_not_its_query() {
    let timeline = Timeline::new();
    let peer = serve(Diagnostics::new().timeline(&timeline), &format!("PUT /a/b?token=secret {LAST}"), async |_| {
        phaseloop::yield_now().await;
        Body::from("done")
    });
    let recording = timeline.recording();
    let tasks_at = |name: &str| -> Vec<_> {
        let polls = recording.events().iter().filter(|it| it.activity.as_ref().is_some_and(|it| &*it.name == name));
        polls.map(|poll| poll.text.as_deref().unwrap_or(poll.api)).collect()
    };
    assert_eq!(tasks_at("accepting connections")[0], "main future");
    let polls = tasks_at("PUT /a/b");
    assert!(polls.len() >= 2 && polls.iter().all(|task| *task == format!("connection from {peer}")), "{polls:?}");
    assert!(!format!("{recording:?}").contains("secret"));
}

#[test]
fn the_watchdog_names_the_request_that_blocks_in_its_handler_or_in_its_body() {
    for blocks_in_body in [false, true] {
        let (reports, reported) = mpsc::channel();
        let (releases, released) = mpsc::channel();
        let watchdog = Watchdog::new(ms(20)).on_stall(move |stall| {
            if stall.activity.as_deref() == Some("GET /slow") {
                _ = (reports.send(stall), releases.send(()));
            }
        });
        let released = Arc::new(Mutex::new(released));
        let requests = format!("GET /quick HTTP/1.1\r\nHost: a\r\n\r\nGET /slow?key=secret {LAST}");
        let peer = serve(Diagnostics::new().watchdog(watchdog), &requests, async move |request| {
            let released = released.clone();
            let block = async move {
                // A busy machine can use up a poll's one report before the request's turn. Each poll gets a new one.
                while released.lock().unwrap().recv_timeout(ms(100)).is_err() {
                    phaseloop::yield_now().await;
                }
                std::io::Result::Ok("done")
            };
            match request.uri().path() {
                "/slow" if blocks_in_body => Body::from_stream(futures::stream::once(block)),
                "/slow" => Body::from(block.await.unwrap()),
                _ => Body::from("quick"),
            }
        });
        let report = reported.try_recv().unwrap().to_string();
        assert!(report.contains(&format!("the task \"connection from {peer}\" made at {}", file!())), "{report}");
        assert!(report.ends_with(", busy with \"GET /slow\""), "{report}");
    }
}

#[test]
fn a_poll_resumes_only_a_request_that_has_waited() {
    let timeline = Timeline::new();
    let requests = format!("GET /a HTTP/1.1\r\nHost: a\r\n\r\nGET /waits HTTP/1.1\r\nHost: a\r\n\r\nGET /a {LAST}");
    serve(Diagnostics::new().timeline(&timeline), &requests, async |request| {
        if request.uri().path() == "/waits" {
            phaseloop::time::sleep(ms(50)).await;
        }
        Body::from("done")
    });
    let recording = timeline.recording();
    let mut resumed: Vec<_> = recording.events().iter().filter_map(|poll| poll.resumes.as_deref()).collect();
    resumed.dedup();
    assert_eq!(resumed, ["GET /waits"]);
}
