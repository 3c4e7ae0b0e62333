//! Graceful stop.

use std::io::ErrorKind;

use phaseloop::http::Body;
use phaseloop::time::sleep;

use crate::harness::*;

#[phaseloop::test(virtual_time)]
async fn a_stop_closes_the_idle_connection_and_finishes_the_active_one() {
    let mut server = TestServer::new(routes);
    let (mut idle, mut active) = (server.connect().await, server.connect().await);
    assert_eq!(idle.get("/").await, hello());
    active.ask("/sleep/6").await;
    sleep(seconds(1)).await;

    server.stop();
    assert_eq!(idle.closed().await, 0);
    assert!(matches!(
        server.try_connect().await.unwrap_err().kind(),
        ErrorKind::ConnectionRefused | ErrorKind::NotFound
    ));
    let response = active.rest().await;
    assert!(response.contains("connection: close\r\n") && response.ends_with("hello"), "{response}");
    drop(active);
    assert_eq!(server.ended().await, 0);
    assert!(server.errors.take().is_empty());
}

#[phaseloop::test(virtual_time)]
async fn a_stop_finishes_the_streams_of_http2() {
    let mut server = TestServer::new(routes);
    let (idle, active) = (server.http2().await, server.http2().await);
    assert_eq!(idle.get("/").await, hello());
    let (response, ()) = futures::join!(active.get("/sleep/6"), async {
        sleep(seconds(1)).await;
        server.stop();
        sleep(seconds(1)).await;
        assert!(idle.connection.is_finished());
        assert!(active.send("GET", "/", Body::empty()).await.is_err());
    });
    assert_eq!((response, server.ended().await), (hello(), 0));
}

#[phaseloop::test(virtual_time)]
async fn a_stop_waits_for_a_response_that_is_still_being_read() {
    let mut server = TestServer::new(routes);
    let (mut client, http2) = (server.connect().await, server.http2().await);
    client.ask("/large").await;
    client.until("\r\n\r\n").await;
    let body = http2.send("GET", "/large", Body::empty()).await.unwrap().into_body();
    server.stop();
    sleep(seconds(20)).await;
    assert_eq!(client.rest().await.len(), 4 << 20);
    assert_eq!(body.bytes(usize::MAX).await.unwrap().len(), 4 << 20);
    assert_eq!(server.ended().await, 0);
}

#[phaseloop::test(virtual_time)]
async fn a_client_that_has_just_connected_is_still_served() {
    let mut server = TestServer::new(routes);
    let (mut prompt, mut silent) = (server.connect().await, server.connect().await);
    sleep(seconds(1)).await;
    server.stop();
    sleep(seconds(1)).await;
    assert_eq!(prompt.get("/").await, hello());
    drop(prompt);
    assert_eq!((silent.closed().await, server.ended().await), (1, 0));
}

#[phaseloop::test(virtual_time)]
async fn the_deadline_cuts_what_is_left_and_says_so() {
    let mut server = TestServer::new(routes);
    let (mut slow, mut upgraded, http2) = (server.connect().await, server.connect().await, server.http2().await);
    slow.ask("/sleep/3600").await;
    upgraded.upgrade().await;
    let stream = http2.send("GET", "/quiet", Body::empty()).await.unwrap().into_body();

    server.stop();
    sleep(seconds(20)).await;
    upgraded.send("still here").await;
    upgraded.until("still here").await;
    assert_eq!(server.ended().await, 5);
    assert_eq!((slow.closed().await, upgraded.closed().await), (0, 0));
    assert!(stream.bytes(100).await.is_err());
    assert_eq!(server.errors.take(), ["the stop deadline has passed; connections cut: 3"]);
}

#[test]
fn nothing_outlives_a_server_that_has_stopped() {
    let runtime = crate::support::virtual_runtime();
    let start = runtime.block_on(async {
        let mut server = TestServer::with(routes, |server| server.stop_timeout(seconds(3)));
        let mut client = server.connect().await;
        client.send([HTTP2_OPENING, b"\0\0\x0f\x01\x05\0\0\0\x01\x82\x86\x04\x08/sleep/9\x01\x01x"].concat()).await;
        let start = phaseloop::time::now();
        sleep(seconds(1)).await;
        server.stop();
        assert_eq!(server.ended().await, 3);
        start
    });
    runtime.run(|| ());
    assert_eq!(runtime.block_on(async { seconds_since(start) }), 4);
}

#[phaseloop::test(virtual_time)]
async fn dropping_the_server_cuts_its_connections() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    client.ask("/quiet").await;
    client.until("tick").await;
    server.task.abort();
    assert_eq!(client.closed().await, 0);
}
