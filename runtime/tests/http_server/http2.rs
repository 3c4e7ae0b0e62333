//! The streams of one HTTP/2 connection are as independent as connections are.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{AsyncReadExt, AsyncWriteExt, stream};
use hyper::client::conn::http2::Builder;
use phaseloop::http::rt::{Executor, Io};
use phaseloop::http::{Body, Bytes, Request};
use phaseloop::time::{self, sleep};

use crate::harness::*;

#[phaseloop::test(virtual_time)]
async fn unread_uploads_hold_up_no_other_stream_and_cost_a_window_each() {
    let server = TestServer::new(async |request: Request| {
        if request.uri().path() == "/later" {
            sleep(seconds(100)).await;
        }
        io::Result::Ok(request.into_body().bytes(usize::MAX).await?.len().to_string())
    });
    let (client, taken) = (server.http2().await, Arc::new(AtomicUsize::new(0)));
    let upload = async || {
        let taken = taken.clone();
        let chunks = (0..40).map(move |_| {
            taken.fetch_add(CHUNK, Ordering::Relaxed);
            io::Result::Ok(Bytes::from_static(&[0; CHUNK]))
        });
        let response = client.send("POST", "/later", Body::from_stream(stream::iter(chunks))).await.unwrap();
        assert_eq!(response.into_body().text(10).await.unwrap(), (40 * CHUNK).to_string());
    };
    futures::join!(futures::future::join_all((0..99).map(|_| upload())), async {
        sleep(seconds(1)).await;
        let start = time::now();
        let response = client.send("POST", "/", vec![0; 2 << 20].into()).await.unwrap();
        assert_eq!((response.into_body().text(10).await.unwrap(), time::now()), ((2 << 20).to_string(), start));
        assert!(taken.load(Ordering::Relaxed) <= 99 * (256 * 1024 + 2 * CHUNK));
    });
}

/// `count` requests from stream `first` on, each followed by its reset.
fn cancelled_requests(first: u32, count: u32) -> Vec<u8> {
    let pair = |id: [u8; 4]| [&HTTP2_GET[..5], &id, &HTTP2_GET[9..], b"\0\0\x04\x03\0", &id, b"\0\0\0\x08"].concat();
    (0..count).flat_map(|index| pair((first + 2 * index).to_be_bytes())).collect()
}

#[phaseloop::test(virtual_time)]
async fn many_requests_may_be_cancelled_at_once_again_and_again() {
    let server = TestServer::new(routes);
    let mut client = server.connect().await;
    client.send(HTTP2_OPENING).await;
    for round in 0..40 {
        let first = 1 + round * 400;
        client.send(cancelled_requests(first, 100)).await;
        for id in (first + 200..first + 400).step_by(2) {
            client.send([&HTTP2_GET[..5], &id.to_be_bytes(), &HTTP2_GET[9..]].concat()).await;
            client.until("hello").await;
        }
    }
}

#[phaseloop::test(virtual_time)]
async fn an_endless_flood_of_resets_is_cut_at_any_pace() {
    let server = TestServer::new(routes);
    for batch in [5, 2000] {
        let (mut reader, mut writer) = server.connect().await.0.split();
        phaseloop::spawn(async move { futures::io::copy(&mut reader, &mut futures::io::sink()).await });
        writer.write_all(HTTP2_OPENING).await.unwrap();
        let mut sent = 0;
        while writer.write_all(&cancelled_requests(1 + 2 * sent, batch)).await.is_ok() {
            sent += batch;
            assert!(sent <= 2300, "in batches of {batch}");
            sleep(seconds(3) / 200 * batch).await;
        }
    }
}

#[phaseloop::test(virtual_time)]
async fn a_stream_that_is_not_read_times_out_alone() {
    let server = TestServer::new(routes);
    let stream = Io::new(server.connect().await.0);
    let (mut sender, connection) =
        Builder::new(Executor).initial_stream_window_size(CHUNK as u32).handshake(stream).await.unwrap();
    phaseloop::spawn(connection);
    let mut get = async |path| {
        let response = sender.send_request(Request::get(format!("http://x{path}")).body(Body::empty()).unwrap());
        Body::from(response.await.unwrap().into_body())
    };
    let (stalled, whole, quiet) = (get("/endless").await, get("/large").await, get("/quiet").await);
    let mut moving = get("/endless").await;
    for _ in 0..4 {
        sleep(seconds(20)).await;
        moving.chunk().await.unwrap().unwrap();
    }
    drop(moving);
    assert_ne!(stalled.bytes(1 << 20).await.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    assert_eq!(quiet.text(10).await.unwrap(), "ticktick");
    drop(whole);
}
