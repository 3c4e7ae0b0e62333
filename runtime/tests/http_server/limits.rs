//! Bad requests, and the caps on what clients can take.

use std::net::Shutdown;

use phaseloop::http::Body;
use phaseloop::time::{self, sleep, timeout};

use crate::harness::*;

#[phaseloop::test(virtual_time)]
async fn a_malformed_request_costs_its_own_connection() {
    let server = TestServer::new(routes);
    let mut bystander = server.connect().await;
    let requests: [&[u8]; 7] = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"nonsense\r\n\r\n",
        b"\x16\x03\x01\x02\x00\x01\x00",
        b"GET / HTTP/1.1\r\nno colon\r\n\r\n",
        b"POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab",
        b"POST /echo HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n",
        b"POST /echo HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: 1\r\n\r\n\xff",
    ];
    for request in requests {
        let mut client = server.connect().await;
        client.send(request).await;
        assert_eq!((client.response().await.0, client.closed().await), (400, 0), "{}", request.escape_ascii());
        assert_eq!(bystander.get("/").await, hello());
    }
    let mut client = server.connect().await;
    client.send([HTTP2_OPENING, b"\0\0\x01\x00\0\0\0\0\0x"].concat()).await;
    assert_eq!(client.closed().await, 0);
    assert!(server.errors.take().is_empty());
}

#[phaseloop::test(virtual_time)]
async fn an_oversized_head_gets_431() {
    let request = |size| format!("GET / HTTP/1.1\r\nhost: x\r\nfiller: {}\r\n\r\n", "x".repeat(size));
    let (usual, strict) = (TestServer::new(routes), TestServer::with(routes, |server| server.max_header_size(1000)));
    for (server, size, status) in
        [(&usual, 32_000, 200), (&usual, 33_000, 431), (&strict, 900, 200), (&strict, 1000, 431)]
    {
        let mut client = server.connect().await;
        client.send(request(size)).await;
        assert_eq!(client.response().await.0, status, "{size}");
    }
    assert_eq!(strict.http2().await.get(&format!("/{}", "x".repeat(1000))).await.0, 431);
}

#[phaseloop::test(virtual_time)]
async fn a_client_that_is_still_sending_can_read_its_refusal() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    client
        .send(format!("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 2000000\r\n\r\n{}", "x".repeat(2_000_000)))
        .await;
    assert_eq!(client.response().await, (413, "the body is over the limit of 1024 bytes\n".to_owned()));
    assert_eq!(client.trickle(b"x").await, 60, "but it cannot go on for ever");
}

#[phaseloop::test(virtual_time)]
async fn clients_over_the_cap_wait_for_a_free_place() {
    let server = TestServer::with(routes, |server| server.max_connections(2));
    let (mut busy, mut upgraded, mut third) = (server.connect().await, server.connect().await, server.connect().await);
    busy.ask("/sleep/3600").await;
    upgraded.upgrade().await;
    third.ask("/").await;
    assert!(timeout(seconds(60), third.response()).await.is_err());
    let start = time::now();
    drop(upgraded);
    assert_eq!((third.response().await, seconds_since(start)), (hello(), 0));
}

#[phaseloop::test(virtual_time)]
async fn streams_over_the_cap_wait_for_a_free_place() {
    let server = TestServer::with(routes, |server| server.max_streams(2));
    let (client, start) = (server.http2().await, time::now());
    assert_eq!(client.get("/").await, hello());
    futures::future::join_all((0..6).map(|_| client.get("/sleep/10"))).await;
    assert_eq!(seconds_since(start), 30);
}

#[phaseloop::test(virtual_time)]
async fn requests_may_come_in_pieces_in_a_row_or_with_the_end_of_input() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    for byte in b"PRIVATE / HTTP/1.1\nhost: x\n\n" {
        client.send([*byte]).await;
        sleep(seconds(1) / 10).await;
    }
    assert_eq!(client.response().await, hello());

    client.send("GET / HTTP/1.1\r\nhost: x\r\n\r\n".repeat(10)).await;
    client.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest().await.matches("hello").count(), 10);

    let mut client = server.connect().await;
    client.send("GET / HTTP/1.0\r\n\r\n").await;
    assert!(client.rest().await.ends_with("hello"));
}

#[phaseloop::test(virtual_time)]
async fn head_gets_the_length_and_no_body() {
    let server = TestServer::new(routes);
    let client = server.http2().await;
    let response = client.send("HEAD", "/", Body::empty()).await.unwrap();
    assert_eq!(response.headers()["content-length"], "5");
    assert_eq!(response.into_body().text(100).await.unwrap(), "");

    let mut client = server.connect().await;
    client.send("HEAD / HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n").await;
    let response = client.rest().await;
    assert!(response.contains("content-length: 5\r\n") && response.ends_with("\r\n\r\n"), "{response}");
}

#[phaseloop::test(virtual_time)]
async fn a_connection_that_is_in_use_never_makes_way() {
    let (sender, mut uploads) = futures::channel::mpsc::unbounded();
    let handler = async move |request: phaseloop::http::Request| {
        sender.unbounded_send(request.into_body()).unwrap();
        "hello"
    };
    let server = TestServer::with(handler, |server| server.max_connections(1));
    let mut first = server.connect().await;
    assert_eq!(first.get("/").await, hello());
    sleep(seconds(10)).await;
    let mut second = server.connect().await;
    first.send("POST / HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\na").await;
    second.ask("/").await;
    assert_eq!(first.response().await, hello(), "its request came with the new client");
    sleep(seconds(10)).await;
    first.send("b").await;
    let upload = futures::StreamExt::next(&mut futures::StreamExt::skip(&mut uploads, 1)).await.unwrap();
    assert_eq!(upload.text(2).await.unwrap(), "ab", "its upload outlasted the response");
    for _ in 0..20 {
        assert_eq!(first.get("/").await, hello(), "it was answered a moment ago");
        sleep(seconds(1) / 10).await;
    }
    assert_eq!((second.response().await, first.closed().await), (hello(), 0));
}

#[phaseloop::test(virtual_time)]
async fn a_head_with_thousands_of_fields_may_come_behind_other_requests() {
    let server = TestServer::new(routes);
    let post =
        |fields| format!("POST /echo HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n{}\r\nab", "a:\r\n".repeat(fields));
    let mut client = server.connect().await;
    client.send([0, 8000, 0, 9000].map(post).concat()).await;
    for _ in 0..3 {
        assert_eq!(client.response().await, (200, "ab".to_owned()));
    }
    assert_eq!((client.response().await.0, client.rest().await), (431, String::new()));
}
