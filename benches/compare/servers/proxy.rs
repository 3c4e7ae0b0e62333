//! An axum app that calls another server for each request, through phaseloop's client or reqwest.

use axum::Router;
use axum::body::Bytes;
use axum::routing::get;

/// `/` passes the upstream's body on. With this before an upstream path, the reply is only that
/// body's length, so nearly all the work is the client's.
pub(crate) const LENGTH_OF: &str = "/length";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    Http1,
    Http2,
}

/// `fetcher` prepares the call of one URL. A call that fails ends its connection, and so fails the row.
fn router<Fetch, Body>(upstream: u16, fetcher: impl Fn(String) -> Fetch) -> Router
where
    Fetch: Fn() -> Body + Clone + Send + Sync + 'static,
    Body: Future<Output = Bytes> + Send + 'static,
{
    let fetcher = |path| fetcher(format!("http://127.0.0.1:{upstream}{path}"));
    let mut router = Router::new().route("/", get(fetcher("/")));
    for path in ["/json", "/large"] {
        let fetch = fetcher(path);
        router = router.route(&format!("{LENGTH_OF}{path}"), get(async move || fetch().await.len().to_string()));
    }
    router.with_state(())
}

pub(super) fn with_own_client(upstream: u16, version: Version) -> Router {
    let builder = phaseloop::http::Client::builder();
    let client = if version == Version::Http2 { builder.http2_prior_knowledge() } else { builder }.build();
    router(upstream, |url| {
        // Leaked, so that neither side pays for clones of its client.
        let (client, url) = &*Box::leak(Box::new((client.clone(), url)));
        move || async move { client.get(url).send().await.unwrap().bytes().await.unwrap() }
    })
}

pub(super) fn with_reqwest(upstream: u16, version: Version) -> Router {
    let builder = reqwest::Client::builder().no_proxy();
    let client = if version == Version::Http2 { builder.http2_prior_knowledge() } else { builder }.build().unwrap();
    router(upstream, |url| {
        let (client, url) = &*Box::leak(Box::new((client.clone(), reqwest::Url::parse(&url).unwrap())));
        move || async move { client.get(url.clone()).send().await.unwrap().bytes().await.unwrap() }
    })
}
