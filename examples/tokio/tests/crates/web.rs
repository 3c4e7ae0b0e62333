//! axum, tower-http, reqwest and tokio-tungstenite.

use std::convert::Infallible;
use std::io::Read;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::extract::{ConnectInfo, Path};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::{Router, routing};
use futures::future::join_all;
use futures::{SinkExt, StreamExt, stream};
use phaseloop::time;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::Message;
use tower_http::compression::CompressionLayer;
use tower_http::services::ServeDir;
use tower_http::timeout::TimeoutLayer;

use crate::serving::{client, get, in_every_way, on_axum, on_phaseloop};

fn content() -> String {
    (0..400_000).map(|number| format!("{number}\n")).collect()
}

#[phaseloop::test(tokio)]
async fn connect_info_is_the_clients_address() {
    let tell = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
    for url in in_every_way(Router::new().route("/", routing::get(tell))).await {
        let mut stream = tokio::net::TcpStream::connect(&url["http://".len()..]).await.unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        assert!(response.ends_with(&format!("\r\n\r\n{}", stream.local_addr().unwrap())), "{response}");
    }
}

#[phaseloop::test(tokio)]
async fn the_websocket_extractor_talks_to_tokio_tungstenite() {
    async fn echo(mut socket: WebSocket) {
        while let Some(Ok(message)) = socket.recv().await {
            // axum runs this in a task of tokio's, where the loop's own timers work too.
            time::sleep(Duration::from_millis(1)).await;
            let _ = socket.send(message).await;
        }
    }
    let router = Router::new().route("/", routing::get(async |upgrade: WebSocketUpgrade| upgrade.on_upgrade(echo)));
    for url in in_every_way(router).await {
        let (mut socket, _) = tokio_tungstenite::connect_async(url.replace("http", "ws")).await.unwrap();
        for message in [Message::text("caf\u{e9}"), Message::binary(content()), Message::text("")] {
            socket.send(message.clone()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap() == message);
        }
        socket.close(None).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_close());
    }
}

#[phaseloop::test(tokio)]
async fn a_quiet_event_stream_is_kept_alive() {
    let events = async || {
        let events = stream::iter([Ok::<_, Infallible>(Event::default().data("first"))]).chain(stream::pending());
        Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_millis(5)).text("alive"))
    };
    for url in in_every_way(Router::new().route("/", routing::get(events))).await {
        let (mut response, mut text) = (client().get(url).send().await.unwrap(), String::new());
        while text.matches(": alive\n\n").count() < 3 {
            text += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
        }
        assert!(text.starts_with("data: first\n\n"), "{text}");
    }
}

/// `/ours/N` and `/tokio/N` sleep for N seconds, each on that runtime's timer.
fn sleepers(limit: Duration) -> Router {
    Router::new()
        .route("/ours/{n}", routing::get(async |Path(n)| time::sleep(Duration::from_secs(n)).await))
        .route("/tokio/{n}", routing::get(async |Path(n)| tokio::time::sleep(Duration::from_secs(n)).await))
        .layer(TimeoutLayer::with_status_code(StatusCode::GATEWAY_TIMEOUT, limit))
}

#[phaseloop::test(tokio)]
async fn tower_https_timeout_fires() {
    for url in in_every_way(sleepers(Duration::from_millis(10))).await {
        for timer in ["ours", "tokio"] {
            assert_eq!(client().get(format!("{url}/{timer}/600")).send().await.unwrap().status(), 504);
        }
    }
}

#[phaseloop::test(tokio, virtual_time)]
async fn tower_https_timeout_follows_virtual_time() {
    let router = sleepers(Duration::from_secs(30));
    let url = on_phaseloop(router);
    for timer in ["ours", "tokio"] {
        for (seconds, status, elapsed) in [(29, 200, 29), (600, 504, 30)] {
            let start = time::now();
            let response = phaseloop::http::fetch(format!("{url}/{timer}/{seconds}")).await.unwrap();
            assert_eq!((response.status().as_u16(), time::elapsed(start).as_secs()), (status, elapsed), "{timer}");
        }
    }
}

#[phaseloop::test(tokio)]
async fn serve_dir_sends_whole_files_and_ranges_and_compression_shrinks_them() {
    let (directory, content) = (tempfile::tempdir().unwrap(), content());
    std::fs::write(directory.path().join("numbers.txt"), &content).unwrap();
    let router = Router::new().fallback_service(ServeDir::new(directory.path())).layer(CompressionLayer::new());
    for url in in_every_way(router).await {
        let (client, url) = (client(), format!("{url}/numbers.txt"));
        assert!(join_all((0..4).map(|_| get(&client, &url))).await.iter().all(|text| *text == content));

        let part = client.get(&url).header("range", "bytes=1000-199999").send().await.unwrap();
        assert!(part.status() == 206 && part.text().await.unwrap() == content[1000..200_000]);

        let zipped = client.get(&url).header("accept-encoding", "gzip").send().await.unwrap().bytes().await.unwrap();
        let mut text = String::new();
        flate2::read::GzDecoder::new(&*zipped).read_to_string(&mut text).unwrap();
        assert!(text == content && zipped.len() < content.len() / 2);
    }
}

#[phaseloop::test(tokio)]
async fn reqwest_works_in_a_handler_with_its_lookup_and_its_timeout() {
    let upstream = on_axum(sleepers(Duration::MAX / 4)).await.replace("127.0.0.1", "localhost");
    let shared = client();
    let relay = move |Path(seconds): Path<u64>| async move {
        let timeout = Duration::from_millis(if seconds == 0 { 60_000 } else { 10 });
        match shared.get(format!("{upstream}/tokio/{seconds}")).timeout(timeout).send().await {
            Ok(response) => response.status().to_string(),
            Err(error) => format!("timeout: {}", error.is_timeout()),
        }
    };
    for url in in_every_way(Router::new().route("/{seconds}", routing::get(relay))).await {
        assert_eq!(get(&client(), &format!("{url}/0")).await, "200 OK");
        assert_eq!(get(&client(), &format!("{url}/600")).await, "timeout: true");
    }
}

#[phaseloop::test(tokio)]
async fn axums_graceful_shutdown_finishes_a_request_in_flight() {
    let stop = phaseloop::task::CancellationToken::new();
    let stopped = stop.clone().cancelled_owned();
    let stop_and_answer = move || async move {
        stop.cancel();
        time::sleep(Duration::from_millis(10)).await;
        "finished"
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (client, url) = (client(), format!("http://{}", listener.local_addr().unwrap()));
    let serving = axum::serve(listener, Router::new().fallback(stop_and_answer)).with_graceful_shutdown(stopped);
    let (served, text) = futures::join!(serving.into_future(), get(&client, &url));
    assert_eq!((served.ok(), text.as_str()), (Some(()), "finished"));
}
