//! An axum app that calls another server for each request, through phaseloop's client, reqwest or bare hyper.

use axum::Router;
use axum::body::Bytes;
use axum::routing::get;

use super::hyper_client::HyperClient;
use crate::workloads::identity::Identity;

/// `/` passes the upstream's body on. With this before an upstream path, the reply is only that
/// body's length, so nearly all the work is the client's.
pub(crate) const LENGTH_OF: &str = "/length";

/// How the upstream is reached.
#[derive(Clone, Copy)]
pub(super) struct Upstream {
    pub(super) port: u16,
    pub(super) is_http2: bool,
    pub(super) is_tls: bool,
}

impl Upstream {
    /// `service` is `proxy`, with `-https`, `-http2` or both after it.
    pub(super) fn new(service: &str, port: u16) -> Self {
        Self { port, is_http2: service.contains("-http2"), is_tls: service.contains("-https") }
    }
}

/// `fetcher` prepares the call of one URL. A call that fails ends its connection, and so fails the row.
fn router<Fetch, Body>(upstream: Upstream, fetcher: impl Fn(String) -> Fetch) -> Router
where
    Fetch: Fn() -> Body + Clone + Send + Sync + 'static,
    Body: Future<Output = Bytes> + Send + 'static,
{
    let scheme = if upstream.is_tls { "https" } else { "http" };
    let fetcher = |path| fetcher(format!("{scheme}://127.0.0.1:{}{path}", upstream.port));
    let mut router = Router::new().route("/", get(fetcher("/")));
    for path in ["/json", "/large"] {
        let fetch = fetcher(path);
        router = router.route(&format!("{LENGTH_OF}{path}"), get(async move || fetch().await.len().to_string()));
    }
    router.with_state(())
}

pub(super) fn with_own_client(upstream: Upstream) -> Router {
    let builder = phaseloop::http::Client::builder().tls(Identity::new().phaseloop_connector());
    let client = if upstream.is_http2 { builder.http2_prior_knowledge() } else { builder.http1_only() }.build();
    router(upstream, |url| {
        // Leaked, so that neither side pays for clones of its client.
        let (client, url) = &*Box::leak(Box::new((client.clone(), url)));
        move || async move { client.get(url).send().await.unwrap().bytes().await.unwrap() }
    })
}

pub(super) fn with_reqwest(upstream: Upstream) -> Router {
    let builder = reqwest::Client::builder().no_proxy();
    let client = if upstream.is_http2 { builder.http2_prior_knowledge() } else { builder }.build().unwrap();
    router(upstream, |url| {
        let (client, url) = &*Box::leak(Box::new((client.clone(), reqwest::Url::parse(&url).unwrap())));
        move || async move { client.get(url.clone()).send().await.unwrap().bytes().await.unwrap() }
    })
}

pub(super) fn with_hyper(upstream: Upstream) -> Router {
    let client = &*Box::leak(Box::new(HyperClient::new(upstream)));
    router(upstream, |url| {
        let uri = &*Box::leak(Box::new(url.parse().unwrap()));
        move || async move { client.get(uri).await.unwrap() }
    })
}
