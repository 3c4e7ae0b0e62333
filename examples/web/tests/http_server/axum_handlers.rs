//! axum wants its handlers to be `Send`, and so must be everything that they hold over an await.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures::{AsyncReadExt, AsyncWriteExt};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::{fs, http, time};

#[phaseloop::test]
async fn a_handler_can_use_the_whole_runtime() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("note");
    let everything = move || async move {
        time::sleep(Duration::from_millis(1)).await;

        fs::write(&path, "file").await.unwrap();
        let mut file = String::new();
        fs::File::open(&path).await.unwrap().read_to_string(&mut file).await.unwrap();

        let (mut stream, mut raw) = (TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(b"GET /word HTTP/1.0\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut raw).await.unwrap();
        let socket = raw.lines().last().unwrap();

        let client = http::fetch(format!("http://{address}/word")).await.unwrap().text().await.unwrap();
        let task = phaseloop::spawn(async { *std::rc::Rc::new("task") }).await.unwrap();
        let pool = phaseloop::spawn_blocking(|| "pool").await.unwrap();
        format!("{file} {socket} {client} {task} {pool} {}", http::peer_addr().unwrap().ip())
    };
    let app = Router::new().route("/", get(everything)).route("/word", get(async || "word"));
    phaseloop::spawn(http::serve(listener, app).into_future());

    let answer = http::fetch(format!("http://{address}/")).await.unwrap().text().await.unwrap();
    assert_eq!(answer, "file word word task pool 127.0.0.1");
}
