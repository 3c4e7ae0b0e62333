//! Compressed bodies, charsets and byte order marks.

use std::io::{self, ErrorKind, Write};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use futures::channel::mpsc;
use futures::{StreamExt, stream};
use phaseloop::http::{self, Body, ClientResponse, Response};

use crate::peers::{assert_fails, gzip, serve};

const TEXT: &str = "hello hello hello hello";

/// `TEXT`, from Node's `zlib.brotliCompressSync`.
const BROTLI: &[u8] = &[27, 22, 0, 248, 141, 148, 110, 222, 68, 85, 134, 150, 108, 32, 111, 33, 79, 28, 224, 56];

/// The body comes a byte at a time.
async fn response_with(name: &'static str, value: &'static str, body: Vec<u8>) -> ClientResponse {
    let url = serve(async move |_| {
        let bytes = stream::iter(body.clone()).map(|byte| io::Result::Ok(vec![byte]));
        Response::builder().header(name, value).body(Body::from_stream(bytes))
    });
    http::fetch(url).await.unwrap()
}

fn compressed_forms() -> [(&'static str, Vec<u8>); 6] {
    let (mut zlib, mut raw) =
        (ZlibEncoder::new(Vec::new(), Compression::fast()), DeflateEncoder::new(Vec::new(), Compression::fast()));
    zlib.write_all(TEXT.as_bytes()).and(raw.write_all(TEXT.as_bytes())).unwrap();
    [
        ("gzip", gzip(TEXT.as_bytes())),
        ("X-Gzip", [gzip(&TEXT.as_bytes()[..9]), gzip(&TEXT.as_bytes()[9..])].concat()),
        ("deflate", zlib.finish().unwrap()),
        ("deflate", raw.finish().unwrap()),
        ("br", BROTLI.to_vec()),
        ("br, gzip", gzip(BROTLI)),
    ]
}

#[phaseloop::test]
async fn every_coding_that_fetch_knows_is_undone() {
    for (coding, body) in compressed_forms() {
        let response = response_with("content-encoding", coding, body).await;
        assert!(!response.headers().contains_key("content-encoding"));
        assert_eq!(response.text().await.unwrap(), TEXT, "{coding}");
        assert_eq!(response_with("content-encoding", coding, Vec::new()).await.text().await.unwrap(), "");
    }
}

#[phaseloop::test]
async fn a_compressed_body_that_is_cut_or_wrong_never_looks_whole() {
    for (coding, body) in compressed_forms() {
        for body in [body[..body.len() - 2].to_vec(), [&body, TEXT.as_bytes()].concat()] {
            let mut response = response_with("content-encoding", coding, body).await;
            while let Ok(chunk) = response.chunk().await {
                assert!(chunk.is_some(), "{coding}");
            }
            assert_fails(response.text().await, ErrorKind::InvalidData, "cannot decompress");
        }
    }
}

#[phaseloop::test]
async fn an_unknown_coding_is_left_with_its_header() {
    let response = response_with("content-encoding", "zstd", TEXT.into()).await;
    assert_eq!(response.headers()["content-encoding"], "zstd");
    assert_eq!(response.text().await.unwrap(), TEXT);
}

#[phaseloop::test]
async fn a_proxy_passes_a_compressed_response_on_as_it_came() {
    let sent = gzip(TEXT.as_bytes());
    let body = sent.clone();
    let url =
        serve(async move |_| Response::builder().header("content-encoding", "gzip").body(Body::from(body.clone())));
    let passed = Response::from(http::fetch(url).await.unwrap());
    assert_eq!(passed.headers()["content-encoding"], "gzip");
    assert_eq!(passed.headers()["content-length"], sent.len().to_string());
    assert_eq!(passed.into_body().bytes(1000).await.unwrap(), sent);
}

#[phaseloop::test]
async fn what_the_server_has_flushed_is_decoded_at_once() {
    let (feed, chunks) = mpsc::unbounded::<io::Result<Vec<u8>>>();
    let chunks = std::cell::Cell::new(Some(chunks));
    let url = serve(async move |_| {
        Response::builder().header("content-encoding", "gzip").body(Body::from_stream(chunks.take().unwrap()))
    });
    let (mut response, mut encoder) =
        (http::fetch(url).await.unwrap(), GzEncoder::new(Vec::new(), Compression::best()));
    for mut left in [5, 100_000, 5] {
        encoder.write_all(&vec![b'.'; left]).and(encoder.flush()).unwrap();
        feed.unbounded_send(Ok(std::mem::take(encoder.get_mut()))).unwrap();
        while left > 0 {
            left -= response.chunk().await.unwrap().unwrap().len();
        }
    }
}

#[phaseloop::test]
async fn text_is_read_by_its_byte_order_mark_or_else_its_charset() {
    for (content_type, body, expected) in [
        ("text/plain", &b"\xef\xbb\xbfcaf\xc3\xa9"[..], "caf\u{e9}"),
        ("text/plain; charset=latin1", b"\xef\xbb\xbfcaf\xc3\xa9", "caf\u{e9}"),
        ("text/plain", b"\xff\xfeh\0i\0", "hi"),
        ("text/html;Charset=\"Shift_JIS\"", b"\x93\xfa\x96\x7b", "\u{65e5}\u{672c}"),
        ("text/plain; charset=unheard-of", b"caf\xc3\xa9", "caf\u{e9}"),
    ] {
        assert_eq!(response_with("content-type", content_type, body.into()).await.text().await.unwrap(), expected);
    }
}

#[phaseloop::test]
async fn json_is_read_as_fetch_reads_it() {
    let body = "\u{feff}[0.30000000000000004, 9.109383701528e-31, \"\\ud83d\"]";
    let response = response_with("content-type", "application/json", body.into()).await;
    let expected = (0.1 + 0.2, 9.109383701528e-31, "\u{fffd}".to_owned());
    assert_eq!(response.json::<(f64, f64, String)>().await.unwrap(), expected);
}
