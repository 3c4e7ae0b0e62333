use std::io::{self, ErrorKind};

use futures::channel::mpsc;
use futures::stream;
use phaseloop::http::{self, Body, Client, Request, Response};

use crate::peers::{assert_fails, both_versions, describe, scripted, serve, streamed, text};

async fn echo(request: Request) -> Response {
    Response::new(request.into_body())
}

#[phaseloop::test]
async fn both_bodies_stream_at_once() {
    let url = serve(echo);
    for client in both_versions(Client::builder()) {
        let (feed, chunks) = mpsc::unbounded::<io::Result<&str>>();
        let mut response = client.post(&url).body(Body::from_stream(chunks)).send().await.unwrap();
        for word in ["one", "two"] {
            feed.unbounded_send(Ok(word)).unwrap();
            assert_eq!(response.chunk().await.unwrap().unwrap(), word);
        }
        drop(feed);
        assert_eq!(response.text().await.unwrap(), "");
    }
}

#[phaseloop::test]
async fn a_get_keeps_its_streamed_body() {
    let url = serve(describe);
    for client in both_versions(Client::builder()) {
        assert!(text(client.get(&url).body(streamed(&["a", "", "b"]))).await.ends_with("\n\nab"));
    }
}

#[phaseloop::test]
async fn the_error_of_a_streamed_body_is_the_requests() {
    let url = serve(describe);
    for client in both_versions(Client::builder()) {
        let chunks = stream::iter([Ok("start"), Err(io::Error::new(ErrorKind::PermissionDenied, "the disk said no"))]);
        let result = client.post(&url).body(Body::from_stream(chunks)).send().await;
        assert_fails(result, ErrorKind::PermissionDenied, "cannot send the body: the disk said no");
    }
}

#[phaseloop::test]
async fn a_body_in_memory_must_be_as_long_as_its_header_says() {
    let request = Client::new().post(serve(describe)).header("content-length", 4).body("abcde");
    assert_fails(request.send().await, ErrorKind::InvalidInput, "content-length");
}

#[phaseloop::test(virtual_time)]
async fn a_stream_that_stays_open_after_its_declared_length_is_dropped() {
    let url = serve(describe);
    for client in both_versions(Client::builder()) {
        let (feed, chunks) = mpsc::unbounded::<io::Result<&str>>();
        feed.unbounded_send(Ok("abcd")).unwrap();
        let request = client.post(&url).header("content-length", 4).body(Body::from_stream(chunks));
        assert!(text(request).await.ends_with("\nabcd") && feed.is_closed());
    }
}

#[phaseloop::test]
async fn collecting_stops_at_the_limit() {
    let client = Client::builder().body_limit(4).build();
    let url = serve(echo);
    let post = async |body| client.post(&url).body(body).send().await.unwrap();
    assert_eq!(post("1234").await.json::<u32>().await.unwrap(), 1234);
    assert_fails(post("12345").await.json::<u32>().await, ErrorKind::FileTooLarge, "limit of 4 bytes");
    assert_eq!(post("12345").await.body_limit(5).text().await.unwrap(), "12345");

    let endless = serve(async |_| Response::new(Body::from_stream(stream::repeat_with(|| io::Result::Ok("more")))));
    assert_fails(client.get(&endless).send().await.unwrap().bytes().await, ErrorKind::FileTooLarge, &endless);
}

#[phaseloop::test]
async fn a_huge_announced_body_is_refused_unread_unless_it_answers_a_head() {
    let (url, _) = scripted(async |mut peer| {
        peer.answer("HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n").await;
        peer.head().await;
    });
    assert_fails(http::fetch(&url).await.unwrap().text().await, ErrorKind::FileTooLarge, "limit");
    assert_eq!(text(Client::new().head(&url)).await, "");
}

#[phaseloop::test]
async fn a_body_that_is_not_what_was_asked_for_is_an_error() {
    let url = serve(async |_| Response::new(Body::from(vec![0xff])));
    assert_fails(http::fetch(&url).await.unwrap().text().await, ErrorKind::InvalidData, "not text");
    assert_fails(http::fetch(&url).await.unwrap().json::<u8>().await, ErrorKind::InvalidData, "JSON");
}

#[phaseloop::test]
async fn a_body_that_is_cut_short_never_looks_whole() {
    for rest in ["content-length: 9\r\n\r\nhalf", "transfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n"] {
        let (url, _) = scripted(async move |mut peer| peer.answer(&format!("HTTP/1.1 200 OK\r\n{rest}")).await);
        let mut response = http::fetch(&url).await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), "half");
        assert_fails(response.chunk().await, ErrorKind::UnexpectedEof, &url);
        assert_fails(response.text().await, ErrorKind::UnexpectedEof, &url);
    }
}

#[phaseloop::test]
async fn an_http_1_0_response_in_chunks_is_refused() {
    let reply = "HTTP/1.0 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
    let (url, _) = scripted(async |mut peer| peer.answer(reply).await);
    assert_fails(http::fetch(url).await, ErrorKind::InvalidData, "transfer-encoding");
}

#[phaseloop::test]
async fn a_line_of_the_head_that_is_no_header_is_skipped() {
    let (url, _) = scripted(async |mut peer| peer.answer("HTTP/1.0 200 OK\r\nnonsense\r\nx-a: 1\r\n\r\n").await);
    assert_eq!(Vec::from_iter(http::fetch(url).await.unwrap().headers().keys()), ["x-a"]);
}
