//! One table of the client's behaviours, run over HTTP/1.0, HTTP/1.1 and HTTP/2, with and without TLS.

use std::io::{self, ErrorKind};

use futures::channel::mpsc;
use futures::future::join_all;
use futures::{AsyncRead, AsyncWrite, StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use phaseloop::http::rt::Io;
use phaseloop::http::{self, Body, Bytes, Client, Method, Request, Response, StatusCode, Version};
use phaseloop::net::TcpListener;
use phaseloop::tls::TlsAcceptor;

use crate::authority::Authority;
use crate::peers::{assert_fails, describe, gzip, listen, noise, streamed, text};

/// A server and a client that agree on one protocol.
struct Pair {
    client: Client,
    url: String,
    version: Version,
}

impl Pair {
    fn new(version: Version, is_tls: bool) -> Self {
        let ((listener, mut url), mut builder, mut acceptor) = (listen(), Client::builder(), None);
        if is_tls {
            let authority = Authority::new();
            let protocol = if version == Version::HTTP_2 { "h2" } else { "http/1.1" };
            acceptor = Some(authority.acceptor("127.0.0.1").with_alpn([protocol]));
            (builder, url) = (builder.tls(authority.connector()), url.replace("http", "https"));
        } else if version == Version::HTTP_2 {
            builder = builder.http2_prior_knowledge();
        }
        if version == Version::HTTP_10 {
            phaseloop::spawn(serve_http_1_0(listener, acceptor));
        } else {
            let server = http::serve(listener, route).on_error(|_| ());
            phaseloop::spawn(acceptor.into_iter().fold(server, http::Server::tls).into_future());
        }
        Self { client: builder.build(), url, version }
    }

    fn request(&self, method: Method, path: &str) -> http::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    async fn get(&self, path: &str) -> io::Result<http::ClientResponse> {
        self.request(Method::GET, path).send().await
    }
}

/// `http::serve` would answer a request of HTTP/1.1 in kind.
async fn serve_http_1_0(listener: TcpListener, acceptor: Option<TlsAcceptor>) {
    async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin) -> hyper::Result<()> {
        let service = service_fn(async |request: Request<Incoming>| {
            let mut response = route(request.map(Body::from)).await?;
            *response.version_mut() = Version::HTTP_10;
            io::Result::Ok(response)
        });
        http1::Builder::new().keep_alive(false).serve_connection(Io::new(stream), service).await
    }
    loop {
        let (stream, acceptor) = (listener.accept().await.unwrap().0, acceptor.clone());
        phaseloop::spawn(async move {
            let result = match acceptor {
                Some(acceptor) => answer(acceptor.accept(&stream).await?).await,
                None => answer(&stream).await,
            };
            result.or_else(|_| stream.set_zero_linger())
        });
    }
}

const LARGE: usize = 5 << 20;

async fn route(request: Request) -> io::Result<Response> {
    let number: usize = request.uri().query().map_or(0, |query| query.parse().unwrap());
    let reply = Response::builder();
    let response = match request.uri().path() {
        "/echo" => reply.body(request.into_body().bytes(usize::MAX).await?.into()),
        "/large" => reply.body(noise(LARGE).into()),
        "/streamed" => reply.body(streamed(&["one ", "", "two"])),
        "/endless" => reply.body(Body::from_stream(stream::repeat(noise(4096)).map(io::Result::Ok))),
        "/cut" => {
            let fail =
                stream::once(phaseloop::time::sleep(crate::support::ms(5))).map(|()| Err(ErrorKind::Other.into()));
            reply.body(Body::from_stream(stream::iter([io::Result::Ok("half")]).chain(fail)))
        }
        "/status" => reply.status(number as u16).body("body".into()),
        "/moved" => {
            request.into_body().bytes(100).await?;
            reply.status(number as u16).header("location", "/describe").body("moved".into())
        }
        "/headers" => (0..number).fold(reply, |reply, index| reply.header("set-cookie", index)).body(Body::empty()),
        "/long-header" => reply.header("x-long", "~".repeat(number)).body(Body::empty()),
        "/gzip" => reply.header("content-encoding", "gzip").body(gzip(&vec![b'z'; number]).into()),
        "/latin" => reply.header("content-type", "text/plain; charset=ISO-8859-1").body(b"caf\xe9"[..].into()),
        "/refuse" => reply.status(413).body("too large".into()),
        _ => return describe(request).await,
    };
    Ok(response.unwrap())
}

macro_rules! behaviours {
    ($(async fn $name:ident($pair:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            for version in [Version::HTTP_10, Version::HTTP_11, Version::HTTP_2] {
                for is_tls in [false, true] {
                    println!("{version:?}, TLS {is_tls}");
                    phaseloop::block_on(async {
                        let $pair = Pair::new(version, is_tls);
                        $body
                    });
                }
            }
        }
    )*};
}

behaviours! {
    async fn the_response_has_the_version_that_was_agreed(pair) {
        assert_eq!(pair.get("/").await.unwrap().version(), pair.version);
    }

    async fn bodies_of_any_size_go_there_and_back(pair) {
        for sent in [0, 1, 65_536, 65_537, LARGE].map(noise) {
            let pieces: Vec<_> = sent.chunks(50_000).map(|piece| io::Result::Ok(sent.slice_ref(piece))).collect();
            for body in [Body::from(sent.clone()), Body::from_stream(stream::iter(pieces))] {
                let response = pair.request(Method::POST, "/echo").body(body).send().await.unwrap();
                assert!(response.bytes().await.unwrap() == sent);
            }
        }
    }

    async fn a_response_of_unknown_length_arrives_whole(pair) {
        assert_eq!(text(pair.request(Method::GET, "/streamed")).await, "one two");
    }

    async fn a_response_that_is_cut_is_an_error(pair) {
        assert!(async { pair.get("/cut").await?.text().await }.await.is_err());
    }

    async fn responses_that_are_not_being_read_stop_no_other(pair) {
        let responses = join_all((0..6).map(|_| pair.get("/large"))).await;
        assert_eq!(text(pair.request(Method::GET, "/streamed")).await, "one two");
        let expected = noise(LARGE);
        for response in responses.into_iter().rev() {
            assert!(response.unwrap().bytes().await.unwrap() == expected);
        }
    }

    async fn an_empty_body_has_a_length_where_a_body_is_expected(pair) {
        for method in [Method::POST, Method::PUT, Method::PATCH, Method::GET, Method::DELETE] {
            let seen = text(pair.request(method.clone(), "/")).await;
            assert_eq!(seen.contains("content-length: 0\n"), method.as_str().starts_with('P'), "{seen}");
        }
    }

    async fn a_head_a_204_and_a_304_have_no_body(pair) {
        let response = pair.request(Method::HEAD, "/large").send().await.unwrap();
        assert_eq!(response.body_limit(0).bytes().await.unwrap(), "");
        for path in ["/status?204", "/status?304"] {
            assert_eq!(text(pair.request(Method::GET, path)).await, "");
        }
    }

    async fn redirects_are_followed(pair) {
        let post = |path| text(pair.request(Method::POST, path).body("data"));
        assert!(post("/moved?303").await.starts_with("GET /describe\n"));
        assert!(post("/moved?307").await.ends_with("\n\ndata"));
    }

    async fn a_head_is_bounded_only_by_the_stated_limits(pair) {
        assert_eq!(pair.get("/headers?1000").await.unwrap().headers().get_all("set-cookie").iter().count(), 1000);
        assert_eq!(pair.get("/long-header?65000").await.unwrap().headers()["x-long"].len(), 65_000);
        for path in ["/long-header?66000", "/headers?2049"] {
            assert_fails(pair.get(path).await, ErrorKind::InvalidData, "over 65536 bytes");
        }
        assert_eq!(pair.get("/").await.unwrap().status(), StatusCode::OK);
    }

    async fn headers_about_the_connection_do_no_harm(pair) {
        let request = pair.request(Method::POST, "/").header("connection", "keep-alive").header("keep-alive", "timeout=5");
        let request = request.header("te", "gzip").header("transfer-encoding", "chunked").header("host", "app.test");
        assert!(text(request.body("data")).await.ends_with("\n\ndata"));
    }

    async fn a_compressed_body_is_decoded_within_the_limit(pair) {
        let limited = async |path| pair.get(path).await.unwrap().body_limit(100_000).bytes().await;
        assert!(limited("/gzip?100000").await.unwrap() == vec![b'z'; 100_000]);
        assert_fails(limited("/gzip?100001").await, ErrorKind::FileTooLarge, "limit of 100000 bytes");
    }

    async fn text_follows_its_charset(pair) {
        assert_eq!(text(pair.request(Method::GET, "/latin")).await, "caf\u{e9}");
    }

    async fn a_refusal_of_an_unread_upload_arrives_and_stops_it(pair) {
        let (feed, chunks) = mpsc::channel::<io::Result<Bytes>>(0);
        let feeding = phaseloop::spawn(stream::repeat(noise(65_536)).map(|chunk| Ok(Ok(chunk))).forward(feed));
        let response = pair.request(Method::POST, "/refuse").body(Body::from_stream(chunks)).send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.text().await.unwrap().as_str()), (413, "too large"));
        assert!(feeding.await.unwrap().unwrap_err().is_disconnected());
    }

    async fn a_stream_must_be_as_long_as_its_header_says(pair) {
        let post = |length, chunks| pair.request(Method::POST, "/").header("content-length", length).body(streamed(chunks));
        assert!(text(post(4, &["ab", "cd", ""])).await.ends_with("\nabcd"));
        for (length, chunks) in [(4, &["abc"][..]), (4, &["ab", "cde"]), (4, &["abcd", "", "e"]), (0, &["a"])] {
            assert_fails(post(length, chunks).send().await, ErrorKind::InvalidInput, "content-length");
        }
    }

    async fn dropped_requests_and_responses_harm_no_other(pair) {
        let held = pair.get("/large").await.unwrap();
        for _ in 0..3 {
            for response in join_all((0..10).map(|_| pair.get("/endless"))).await {
                response.unwrap().chunk().await.unwrap();
            }
            let slower: Vec<_> = (0..10).map(|_| Box::pin(pair.get("/streamed"))).collect();
            assert_eq!(futures::future::select_all(slower).await.0.unwrap().text().await.unwrap(), "one two");
        }
        assert_eq!(held.bytes().await.unwrap().len(), LARGE);
    }
}
