use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use phaseloop::http::header::HeaderValue;
use phaseloop::http::{self, Body, Client, Method, Request, Response};

use crate::peers::{assert_fails, client_address, describe, serve, streamed, text};

/// `/STATUS?LOCATION` redirects, and any other request is described.
async fn redirector(request: Request) -> io::Result<Response> {
    let Ok(status) = request.uri().path()[1..].parse::<u16>() else { return describe(request).await };
    let response = Response::builder().status(status).header("location", request.uri().query().unwrap());
    request.into_body().bytes(100).await?;
    Ok(response.body(Body::from("moved")).unwrap())
}

#[phaseloop::test]
async fn the_method_and_body_change_as_in_fetch() {
    let (url, client) = (serve(redirector), Client::new());
    for (status, method, becomes_get) in [
        (301, Method::POST, true),
        (302, Method::POST, true),
        (302, Method::PUT, false),
        (303, Method::PUT, true),
        (307, Method::POST, false),
        (308, Method::POST, false),
    ] {
        let response = client.request(method.clone(), format!("{url}/{status}?a/../end")).json("data").send().await;
        let response = response.unwrap();
        assert_eq!(response.url(), format!("{url}/end"));
        let seen = response.text().await.unwrap();
        let method = if becomes_get { Method::GET } else { method };
        assert!(seen.starts_with(&format!("{method} /end\n")), "{status}: {seen}");
        assert_eq!([seen.ends_with("\"data\""), seen.contains("content-")], [!becomes_get; 2], "{status}: {seen}");
    }
}

#[phaseloop::test]
async fn credentials_do_not_cross_origins_or_come_back() {
    let (home, away) = (serve(redirector), serve(redirector));
    let mut key = HeaderValue::from_static("secret");
    key.set_sensitive(true);
    let defaults = [(http::header::AUTHORIZATION, HeaderValue::from_static("secret"))].into_iter().collect();
    let client = Client::builder().default_headers(defaults).build();
    for (path, secrets) in [("/end".into(), 5), (format!("{away}/end"), 0), (format!("{away}/302?{home}/end"), 0)] {
        let request = client.get(format!("{home}/302?{path}")).header("x-api-key", &key).header("x-plain", "kept");
        let request = request.header("cookie", "secret").header("proxy-authorization", "secret");
        let seen = text(request.header("host", "secret")).await;
        assert!(seen.matches("secret").count() == secrets && seen.contains("x-plain: kept"), "{path}: {seen}");
    }
}

#[phaseloop::test]
async fn a_loop_of_redirects_ends() {
    let requests = Rc::new(Cell::new(0));
    let counted = requests.clone();
    let url = serve(async move |_| {
        counted.set(counted.get() + 1);
        Response::builder().status(302).header("location", "/").body(Body::empty())
    });
    assert_fails(http::fetch(&url).await, ErrorKind::InvalidData, "more than 20 redirects");
    assert_eq!(requests.get(), 21);
    assert_eq!(Client::builder().max_redirects(0).build().get(&url).send().await.unwrap().status(), 302);
}

#[phaseloop::test]
async fn a_redirect_that_cannot_be_followed_is_an_error() {
    let (url, client) = (serve(redirector), Client::new());
    assert_fails(http::fetch(format!("{url}/302?data:,text")).await, ErrorKind::InvalidData, "must start with http");
    let post = |status| client.post(format!("{url}/{status}?/end")).body(streamed(&["once"]));
    assert_fails(post(307).send().await, ErrorKind::InvalidData, "cannot be sent twice");
    assert!(text(post(303)).await.starts_with("GET /end\n"));
}

#[phaseloop::test]
async fn a_get_that_a_proxy_passes_on_can_be_redirected() {
    let target = format!("{}/302?/end", serve(redirector));
    let proxy = serve(async move |request: Request| {
        Client::new().get(&target).body(request.into_body()).send().await.map(Response::from)
    });
    assert!(text(Client::new().get(proxy)).await.starts_with("GET /end\n"));
}

#[phaseloop::test]
async fn a_redirect_with_a_small_body_leaves_its_connection_for_the_next_request() {
    let url = serve(async |request: Request| match request.uri().path() {
        "/moved" => Response::builder().status(302).header("location", "/").body(Body::from("moved")),
        _ => Ok(Response::new(client_address(request).await.into())),
    });
    let client = Client::new();
    assert_eq!(text(client.get(&url)).await, text(client.get(format!("{url}/moved"))).await);
}
