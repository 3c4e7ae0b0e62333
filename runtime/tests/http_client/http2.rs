//! What only an HTTP/2 server can do to a request.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::future::{join_all, pending};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, stream};
use phaseloop::http::{self, Body, Client, Request, Response};
use phaseloop::time::{sleep, timeout};

use crate::peers::{RawPeer, assert_fails, client_address, listen, scripted, serve, text};
use crate::support::ms;

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

impl RawPeer {
    async fn frame(&mut self, kind: u8, flags: u8, stream: u8, payload: &[u8]) {
        let head = [0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream];
        self.0.write_all(&[&head, payload].concat()).await.unwrap();
    }

    async fn handshake(&mut self) {
        self.0.read_exact(&mut [0; 24]).await.unwrap();
        self.frame(SETTINGS, 0, 0, &[]).await;
    }

    /// The stream of the next request.
    async fn stream(&mut self) -> Option<u8> {
        let mut head = [0; 9];
        while head[3] != HEADERS {
            self.0.read_exact(&mut head).await.ok()?;
            self.0.read_exact(&mut vec![0; u16::from_be_bytes([head[1], head[2]]).into()]).await.ok()?;
        }
        Some(head[8])
    }

    async fn succeed(&mut self, stream: u8) {
        let (end_of_headers_and_stream, status_200) = (5, 0x88);
        self.frame(HEADERS, end_of_headers_and_stream, stream, &[status_200]).await;
    }
}

/// A server that meets its first `times` requests with this frame, and answers the rest.
fn failing_server(times: usize, kind: u8, payload: &'static [u8]) -> String {
    let left = Cell::new(times);
    let script = async move |mut peer: RawPeer| {
        peer.handshake().await;
        while let Some(stream) = peer.stream().await {
            match left.replace(left.get().saturating_sub(1)) {
                0 => peer.succeed(stream).await,
                _ => peer.frame(kind, 0, if kind == GOAWAY { 0 } else { stream }, payload).await,
            }
        }
    };
    scripted(script).0
}

#[phaseloop::test]
async fn even_a_post_is_sent_again_if_the_server_refused_it_unseen() {
    let client = Client::builder().http2_prior_knowledge().build();
    let post = async |url| client.post(url).body("order").send().await;
    let (no_stream_was_seen, refused, internal_error) = (&[0; 8], &[0, 0, 0, 7], &[0, 0, 0, 2]);
    assert_eq!(post(failing_server(1, GOAWAY, no_stream_was_seen)).await.unwrap().status(), 200);
    assert_eq!(post(failing_server(1, RST_STREAM, refused)).await.unwrap().status(), 200);
    assert_fails(post(failing_server(99, RST_STREAM, refused)).await, ErrorKind::Other, "refused stream");
    assert_fails(post(failing_server(1, RST_STREAM, internal_error)).await, ErrorKind::Other, "internal error");
}

/// Each connection answers one request, and then nothing, as when a NAT has forgotten it.
fn going_silent() -> (String, Client) {
    let (url, _) = scripted(async |mut peer| {
        peer.handshake().await;
        let first = peer.stream().await.unwrap();
        peer.succeed(first).await;
        while peer.stream().await.is_some() {}
    });
    (url, Client::builder().http2_prior_knowledge().build())
}

#[phaseloop::test(virtual_time)]
async fn a_connection_that_has_gone_silent_is_given_up() {
    let (url, client) = going_silent();
    client.get(&url).send().await.unwrap();
    assert_fails(client.get(&url).send().await, ErrorKind::TimedOut, "no response");
    client.get(&url).send().await.unwrap();
}

#[phaseloop::test(virtual_time)]
async fn a_silent_connection_loses_one_request_of_a_caller_with_a_short_timeout() {
    let (url, client) = going_silent();
    for is_answered in [true, false, true, false, true] {
        assert_eq!(timeout(ms(300), client.get(&url).send()).await.is_ok(), is_answered);
    }
}

#[phaseloop::test(virtual_time)]
async fn new_requests_leave_a_connection_on_which_another_waits_in_silence() {
    let (url, client) = going_silent();
    client.get(&url).send().await.unwrap();
    phaseloop::spawn(client.get(&url).send());
    sleep(Duration::from_secs(2)).await;
    sleep(ms(1)).await;
    timeout(ms(300), client.get(&url).send()).await.unwrap().unwrap();
}

#[phaseloop::test(virtual_time)]
async fn a_live_connection_is_kept_when_slow_requests_are_cancelled() {
    let url = serve(async |request: Request| match request.uri().path() {
        "/slow" => pending().await,
        _ => client_address(request).await,
    });
    let client = Client::builder().http2_prior_knowledge().build();
    let first = text(client.get(&url)).await;
    for _ in 0..3 {
        timeout(Duration::from_secs(5), client.get(format!("{url}/slow")).send()).await.unwrap_err();
        assert_eq!(text(client.get(&url)).await, first);
    }
}

#[phaseloop::test]
async fn requests_past_a_connections_streams_get_another_connection() {
    for (max_streams, requests, connections) in [(100, 100, 1), (100, 101, 2), (1000, 250, 3), (3, 30, 10), (1, 5, 5)] {
        let (listener, url) = listen();
        let never_ends = async |request| {
            let body = Body::from_stream(stream::pending::<io::Result<Vec<u8>>>());
            Response::builder().header("x-peer", client_address(request).await).body(body)
        };
        phaseloop::spawn(http::serve(listener, never_ends).max_streams(max_streams).into_future());
        let client = Client::builder().http2_prior_knowledge().build();
        let responses = join_all((0..requests).map(|_| client.get(&url).send())).await;
        let peers: HashSet<_> =
            responses.iter().map(|response| &response.as_ref().unwrap().headers()["x-peer"]).collect();
        assert_eq!(peers.len(), connections, "{max_streams} streams, {requests} requests");
    }
}

#[phaseloop::test]
async fn requests_that_wait_for_a_connection_outlive_the_one_that_was_opening_it() {
    let (url, client) = (serve(client_address), Client::builder().http2_prior_knowledge().build());
    let mut first = Box::pin(client.get(&url).send());
    let mut others = Box::pin(join_all((0..5).map(|_| text(client.get(&url)))));
    assert!(futures::poll!(&mut first).is_pending() && futures::poll!(&mut others).is_pending());
    drop(first);
    assert_eq!(HashSet::<_>::from_iter(others.await).len(), 1);
}

#[phaseloop::test]
async fn thousands_of_dropped_responses_leave_their_connection_open() {
    let url = serve(async |request: Request| {
        let body = match request.uri().path() {
            "/endless" => {
                Body::from_stream(stream::repeat_with(|| io::Result::Ok(&[0; 8192][..])).then(async |chunk| {
                    phaseloop::task::yield_now().await;
                    chunk
                }))
            }
            _ => client_address(request).await.into(),
        };
        Response::new(body)
    });
    let client = Client::builder().http2_prior_knowledge().build();
    let first = text(client.get(&url)).await;
    // More than the cancelled streams that are remembered, and than the errors that h2 then allows.
    for _ in 0..60 {
        for response in join_all((0..40).map(|_| client.get(format!("{url}/endless")).send())).await {
            response.unwrap();
        }
        assert_eq!(text(client.get(&url)).await, first);
    }
}
