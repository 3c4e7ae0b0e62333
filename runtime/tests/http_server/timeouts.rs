//! How long a client may keep the server waiting, and what is never cut.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::{AsyncReadExt, StreamExt};
use phaseloop::http::{Body, Request, Response};
use phaseloop::time::{self, sleep};

use crate::harness::*;

#[phaseloop::test(virtual_time)]
async fn a_first_request_that_never_comes_ends_at_the_header_timeout() {
    let server = TestServer::new(routes);
    for opening in [b"", &b"GET / HTTP/1.1\r\nhost"[..], &HTTP2_OPENING[..12]] {
        let mut client = server.connect().await;
        client.send(opening).await;
        assert_eq!(client.closed().await, 30, "after {opening:?}");
    }
    let mut client = server.connect().await;
    client.send(HTTP2_OPENING).await;
    assert_eq!(client.closed().await, 32, "2 s go by in waiting for an answer to GOAWAY");
}

#[phaseloop::test(virtual_time)]
async fn a_byte_a_second_does_not_extend_the_header_timeout() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    client.send("GET /").await;
    assert_eq!(client.trickle(b"a").await, 30);

    let mut client = server.connect().await;
    assert_eq!(client.get("/").await, hello());
    sleep(seconds(60)).await;
    client.send("GET /").await;
    assert_eq!(client.trickle(b"a").await, 30, "a later head counts from its first byte");
}

#[phaseloop::test(virtual_time)]
async fn idleness_counts_from_the_last_response() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    for _ in 0..4 {
        assert_eq!(client.get("/").await, hello());
        sleep(seconds(74)).await;
    }
    assert_eq!(client.get("/sleep/200").await, hello());
    assert_eq!(client.closed().await, 75);

    let mut client = server.http2().await;
    assert_eq!(client.get("/sleep/200").await, hello());
    let start = time::now();
    (&mut client.connection).await.unwrap().unwrap();
    assert_eq!(seconds_since(start), 75);
}

#[phaseloop::test(virtual_time)]
async fn pings_do_not_keep_an_idle_connection() {
    let server = TestServer::with(routes, |server| server.idle_timeout(seconds(5)).write_timeout(seconds(7)));
    let mut client = server.connect().await;
    client.send([HTTP2_OPENING, HTTP2_GET].concat()).await;
    client.until("hello").await;
    assert_eq!(client.trickle(HTTP2_PING).await, 5 + 7);
}

#[phaseloop::test(virtual_time)]
async fn a_slow_handler_and_a_quiet_stream_are_not_cut() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    assert_eq!(client.get("/sleep/3600").await, hello());
    client.ask("/quiet").await;
    client.until("\r\n\r\n4\r\ntick\r\n4\r\ntick\r\n0\r\n\r\n").await;

    let client = server.http2().await;
    assert_eq!(client.get("/sleep/3600").await, hello());
    assert_eq!(client.get("/quiet").await, (200, "ticktick".to_owned()));
}

#[phaseloop::test(virtual_time)]
async fn a_request_that_came_in_time_wins_over_a_blocked_loop() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    sleep(seconds(1)).await;
    phaseloop::yield_now().await;
    client.ask("/").await;
    time::advance(seconds(100));
    assert_eq!(client.response().await, hello());
}

#[phaseloop::test(virtual_time)]
async fn a_stalled_body_gets_408_and_a_slow_one_arrives() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    let head = "POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\n\r\n";
    client.send(head).await;
    for byte in ["a", "b", "c"] {
        sleep(seconds(59)).await;
        client.send(byte).await;
    }
    assert_eq!(client.response().await, (200, "abc".to_owned()));

    let start = time::now();
    client.send(format!("{head}a")).await;
    assert_eq!(client.response().await, (408, "the request's body stalled for 60s\n".to_owned()));
    assert_eq!((seconds_since(start), client.closed().await), (60, 0));

    let stalled = Body::from_stream(futures::stream::pending::<io::Result<String>>());
    assert_eq!(server.http2().await.send("POST", "/echo", stalled).await.unwrap().status(), 408);
    assert!(server.errors.take().is_empty());
}

#[phaseloop::test(virtual_time)]
async fn an_upload_may_outlast_its_response() {
    let (sender, mut received) = futures::channel::mpsc::unbounded();
    let server = TestServer::new(async move |request: Request| {
        let sender = sender.clone();
        phaseloop::spawn(async move { sender.unbounded_send(request.into_body().text(10).await.unwrap_or_default()) });
        "hello"
    });
    let mut client = server.connect().await;
    client.send("POST / HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\n\r\n").await;
    assert_eq!(client.response().await, hello());
    for byte in ["a", "b", "c"] {
        sleep(seconds(59)).await;
        client.send(byte).await;
    }
    assert_eq!(received.next().await.unwrap(), "abc");

    for (announced, trailers) in [("", ""), ("trailer: sum\r\n", "sum: 1\r\n"), ("", "sum: 1\r\n")] {
        let mut client = server.connect().await;
        client.send(format!("POST / HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n{announced}\r\n")).await;
        assert_eq!(client.response().await, hello());
        let start = time::now();
        client.send(format!("3\r\nabc\r\n0\r\n{trailers}\r\n")).await;
        assert_eq!((&*received.next().await.unwrap(), seconds_since(start)), ("abc", 0));
    }
}

#[phaseloop::test(virtual_time)]
async fn a_client_that_never_reads_costs_bounded_memory_until_the_write_timeout() {
    for request in [b"GET / HTTP/1.1\r\nhost: x\r\n\r\n".to_vec(), [HTTP2_OPENING, HTTP2_GET].concat()] {
        let produced = Arc::new(AtomicUsize::new(0));
        let counter = produced.clone();
        let server = TestServer::new(async move |_| {
            let counter = counter.clone();
            Response::new(endless(move || _ = counter.fetch_add(CHUNK, Ordering::Relaxed)))
        });
        let mut client = server.connect().await;
        client.send(&request).await;
        // On HTTP/2 the window is closed, and the answers to these still get through.
        assert_eq!(client.trickle(HTTP2_PING).await, 60);
        assert!(produced.load(Ordering::Relaxed) < 1 << 20, "{produced:?}");
        assert_eq!(Arc::strong_count(&produced), 2, "the body is dropped");
    }
}

#[phaseloop::test(virtual_time)]
async fn a_slow_reader_gets_all_of_a_body_that_was_handed_over_at_once() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    client.ask("/large").await;
    client.until("\r\n\r\n").await;
    for _ in 0..16 {
        sleep(seconds(59)).await;
        client.0.read_exact(&mut vec![0; 256 * 1024]).await.unwrap();
    }

    let client = server.http2().await;
    let mut body = client.send("GET", "/large", Body::empty()).await.unwrap().into_body();
    let (start, mut length) = (time::now(), 0);
    while let Some(chunk) = body.chunk().await.unwrap() {
        length += chunk.len();
        sleep(seconds(1) * chunk.len() as u32 / 20_000).await;
    }
    assert_eq!(length, 4 << 20);
    assert!(seconds_since(start) > 200);
}

#[phaseloop::test(virtual_time)]
async fn timeouts_can_be_set_and_turned_off() {
    let server = TestServer::with(routes, |server| {
        server
            .header_timeout(seconds(3))
            .idle_timeout(Duration::MAX)
            .body_timeout(seconds(4))
            .write_timeout(Duration::MAX)
    });
    assert_eq!(server.connect().await.closed().await, 3);
    let mut client = server.connect().await;
    assert_eq!(client.get("/").await, hello());
    sleep(seconds(1_000_000)).await;
    client.send("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 3\r\n\r\n").await;
    assert_eq!(client.closed().await, 4);
}
