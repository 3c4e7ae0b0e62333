//! Servers for the client to talk to.

use std::cell::Cell;
use std::io::{self, ErrorKind, Write};
use std::rc::Rc;

use futures::{AsyncReadExt, AsyncWriteExt};
use phaseloop::http::{self, Body, Bytes, Client, Handler, Request, Response};
use phaseloop::net::{TcpListener, TcpStream};

/// A listener, and its URL without the last slash.
pub(crate) fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub(crate) fn serve<K: 'static>(handler: impl Handler<K>) -> String {
    let (listener, url) = listen();
    phaseloop::spawn(http::serve(listener, handler).into_future());
    url
}

/// Answers with the request as text: its first line, its headers, and its body.
pub(crate) async fn describe(request: Request) -> io::Result<Response> {
    let mut text = format!("{} {}\n", request.method(), request.uri().path_and_query().unwrap());
    for (name, value) in request.headers() {
        text += &format!("{name}: {}\n", value.to_str().unwrap());
    }
    Ok(Response::new(Body::from(text + "\n" + &request.into_body().text(1 << 20).await?)))
}

/// Answers with the client's address, which tells its connections apart.
pub(crate) async fn client_address(_: Request) -> String {
    format!("{:?}", http::peer_addr())
}

/// A client for each version of HTTP.
pub(crate) fn both_versions(builder: http::ClientBuilder) -> [Client; 2] {
    [builder.clone().build(), builder.http2_prior_knowledge().build()]
}

/// The server's end of a connection, for a test that plays the server byte by byte.
pub(crate) struct RawPeer(pub(crate) TcpStream);

pub(crate) const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

impl RawPeer {
    /// The head of the next request, or `None` if the client closes first.
    pub(crate) async fn head(&mut self) -> Option<String> {
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") {
            self.0.read_exact(&mut byte).await.ok()?;
            head.push(byte[0]);
        }
        String::from_utf8(head).ok()
    }

    pub(crate) async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    pub(crate) async fn answer(&mut self, text: &str) {
        self.head().await.unwrap();
        self.write(text).await;
    }
}

/// Plays `script` on each connection. Gives the URL, and the count of connections so far.
pub(crate) fn scripted(script: impl AsyncFn(RawPeer) + 'static) -> (String, Rc<Cell<usize>>) {
    let ((listener, url), script) = (listen(), Rc::new(script));
    let count = Rc::new(Cell::new(0));
    let counted = count.clone();
    phaseloop::spawn(async move {
        loop {
            let (peer, script) = (RawPeer(listener.accept().await.unwrap().0), script.clone());
            counted.set(counted.get() + 1);
            phaseloop::spawn(async move { script(peer).await });
        }
    });
    (url, count)
}

pub(crate) async fn text(request: http::RequestBuilder) -> String {
    request.send().await.unwrap().text().await.unwrap()
}

pub(crate) fn streamed(chunks: &'static [&'static str]) -> Body {
    Body::from_stream(futures::stream::iter(chunks.iter().copied().map(io::Result::Ok)))
}

/// Bytes that do not compress, the same for each length.
pub(crate) fn noise(length: usize) -> Bytes {
    let mut block = vec![0; length.min(100_003)];
    fastrand::Rng::with_seed(1).fill(&mut block);
    Bytes::from(block.repeat(length.div_ceil(100_003))).slice(..length)
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and(encoder.finish()).unwrap()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: io::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}
