//! `Body` on its own.

use std::io::{self, ErrorKind};

use futures::{StreamExt, stream};
use phaseloop::http::{Body, Upgraded};

const _: fn() = || {
    fn send<T: Send>() {}
    fn send_and_sync<T: Send + Sync>() {}
    send_and_sync::<Body>();
    send::<Upgraded>();
};

fn pieces() -> Body {
    Body::from_stream(stream::iter([&b"a\xc3"[..], b"", b"\xa9b"].map(io::Result::Ok)))
}

#[phaseloop::test]
async fn a_body_is_collected_up_to_its_limit_exactly() {
    assert_eq!(pieces().text(4).await.unwrap(), "aéb");
    assert_eq!(pieces().bytes(3).await.unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!(Body::empty().text(0).await.unwrap(), "");
    assert_eq!(crate::harness::endless(|| ()).bytes(100_000).await.unwrap_err().kind(), ErrorKind::FileTooLarge);
}

#[phaseloop::test]
async fn errors_keep_their_kind() {
    let failing = Body::from_stream(pieces().chain(stream::iter([Err(ErrorKind::PermissionDenied.into())])));
    assert_eq!(failing.bytes(100).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert_eq!(Body::from(vec![0xff]).text(1).await.unwrap_err().kind(), ErrorKind::InvalidData);
}

#[phaseloop::test(virtual_time)]
async fn a_small_body_that_is_kept_keeps_no_read_buffer() {
    let server = crate::harness::TestServer::new(async |request: phaseloop::http::Request| {
        let (is_whole, mut body) = (request.uri().path() == "/whole", request.into_body());
        let bytes = if is_whole { body.bytes(10).await? } else { body.chunk().await?.unwrap() };
        io::Result::Ok(format!("{:?}", bytes.try_into_mut().map(|owned| owned.capacity())))
    });
    let (mut client, http2) = (server.connect().await, server.http2().await);
    for path in ["/whole", "/chunk"] {
        client.send(format!("POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: 5\r\n\r\nhello")).await;
        assert_eq!(client.response().await.1, "Ok(5)");
        assert_eq!(
            http2.send("POST", path, "hello".into()).await.unwrap().into_body().text(99).await.unwrap(),
            "Ok(5)"
        );
    }
}
