//! The three ways to serve a `Router`.

use std::net::SocketAddr;

use axum::Router;
use phaseloop::cluster::Cluster;
use phaseloop::http;
use phaseloop::net::TcpListener;

pub(crate) fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub(crate) async fn on_axum(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    url
}

pub(crate) fn on_phaseloop(router: Router) -> String {
    let (listener, url) = listen();
    phaseloop::spawn(http::serve(listener, router).into_future());
    url
}

fn on_cluster(router: Router) -> String {
    let (listener, url) = listen();
    let cluster = Cluster::new(listener).workers(2).stop_on(std::future::pending::<()>());
    phaseloop::spawn(cluster.serve(async move |listener, _, _| http::serve(listener, router.clone()).await));
    url
}

/// Returns the URL of each.
pub(crate) async fn in_every_way(router: Router) -> [String; 3] {
    [on_axum(router.clone()).await, on_phaseloop(router.clone()), on_cluster(router)]
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Returns the body of a successful GET.
pub(crate) async fn get(client: &reqwest::Client, url: &str) -> String {
    let response = client.get(url).send().await.unwrap();
    let (status, text) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{url}: {status}: {text}");
    text
}
