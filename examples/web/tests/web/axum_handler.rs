use std::net::SocketAddr;

use axum::extract::{ConnectInfo, State};
use axum::{Router, routing::get};
use futures::{AsyncReadExt, AsyncWriteExt};
use phaseloop::http::{self, Client};
use phaseloop::net::{TcpListener, TcpStream};

#[phaseloop::test]
async fn the_client_works_inside_an_axum_handler() {
    async fn relay(State((client, url)): State<(Client, String)>) -> String {
        client.get(url).send().await.unwrap().text().await.unwrap().to_uppercase()
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = Router::new().route("/inner", get(async || "hello")).route("/outer", get(relay));
    let app: Router = app.with_state((Client::new(), format!("{url}/inner")));
    phaseloop::spawn(http::serve(listener, app).into_future());
    assert_eq!(http::fetch(format!("{url}/outer")).await.unwrap().text().await.unwrap(), "HELLO");
}

#[phaseloop::test]
async fn connect_info_needs_no_tokio_runtime() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let app = Router::new().route("/", get(async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string()));
    phaseloop::spawn(http::serve(listener, app).into_future());
    client.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut response = String::new();
    client.read_to_string(&mut response).await.unwrap();
    assert!(response.ends_with(&format!("\r\n\r\n{}", client.local_addr().unwrap())), "{response}");
}
