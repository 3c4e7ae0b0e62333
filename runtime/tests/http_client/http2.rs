//! What only an HTTP/2 server can do to a request.

use std::cell::Cell;
use std::io::ErrorKind;

use futures::{AsyncReadExt, AsyncWriteExt};
use phaseloop::http::Client;

use crate::peers::{RawPeer, assert_fails, scripted};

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

#[phaseloop::test(virtual_time)]
async fn a_connection_that_has_gone_silent_is_given_up() {
    let (url, connections) = scripted(async |mut peer| {
        peer.handshake().await;
        let first = peer.stream().await.unwrap();
        peer.succeed(first).await;
        while peer.stream().await.is_some() {}
    });
    let client = Client::builder().http2_prior_knowledge().build();
    client.get(&url).send().await.unwrap();
    assert_fails(client.get(&url).send().await, ErrorKind::TimedOut, "no response");
    client.get(&url).send().await.unwrap();
    assert_eq!(connections.get(), 2);
}
