//! Responses to pipelined requests are written together, and none waits or is lost for it.

use std::io;

use futures::stream;
use phaseloop::http::{Body, Request, Response};
use phaseloop::time::{self, sleep};

use crate::harness::*;

fn requests<T: std::fmt::Display>(paths: impl IntoIterator<Item = T>) -> String {
    paths.into_iter().map(|path| format!("GET /{path} HTTP/1.1\r\nhost: x\r\n\r\n")).collect()
}

#[phaseloop::test(virtual_time)]
async fn a_response_waits_for_no_slow_or_unfinished_request_behind_it() {
    let server = TestServer::new(routes);
    for behind in [requests(["sleep/10", ""]), "GET / HT".to_owned(), "\r\n".to_owned()] {
        let (mut client, start) = (server.connect().await, time::now());
        client.send(requests(["", ""]) + &behind).await;
        assert_eq!((client.response().await, client.response().await, seconds_since(start)), (hello(), hello(), 0));
    }
}

#[phaseloop::test(virtual_time)]
async fn a_request_that_fails_the_connection_spares_the_responses_before_it() {
    let server = TestServer::new(async |request: Request| {
        Response::new(match request.uri().path() {
            "/error" => Body::from_stream(stream::iter([Err::<String, _>(io::Error::other("disk gone"))])),
            "/panic" => Body::from_stream(stream::repeat_with(|| -> io::Result<String> { panic!("planted") })),
            _ => "hello".into(),
        })
    });
    for behind in [requests(["error", ""]), requests(["panic", ""]), "nonsense\r\n\r\n".to_owned()] {
        let mut client = server.connect().await;
        client.send(requests(["", ""]) + &behind).await;
        assert_eq!(client.rest().await.matches("hello").count(), 2, "{behind}");
    }
}

#[phaseloop::test(virtual_time)]
async fn responses_of_any_size_stay_whole_and_in_order_for_a_reader_that_pauses() {
    let server = TestServer::new(async |request: Request| {
        let length: usize = request.uri().path()[1..].parse().unwrap();
        if length % 17 == 1 {
            phaseloop::yield_now().await;
        }
        "x".repeat(length)
    });
    let mut random = fastrand::Rng::with_seed(7);
    let mut length = || if random.u8(..20) == 0 { random.usize(..40_000) } else { random.usize(..1500) };
    let lengths: Vec<_> = (0..1000).map(|_| length()).collect();
    let mut client = RawClient(futures::io::BufReader::new(server.connect().await.0));
    client.send(requests(&lengths)).await;
    for (index, length) in lengths.into_iter().enumerate() {
        if index % 200 == 0 {
            sleep(seconds(10)).await;
        }
        assert!(client.response().await == (200, "x".repeat(length)), "response {index}");
    }
}
