//! An axum app on phaseloop, over HTTP/1.1 and HTTP/2, on as many cores as you ask for.
//!
//! ```text
//! cargo run --release --example http_server -- 127.0.0.1:8080 --workers 2 --dir docs
//! curl http://127.0.0.1:8080/data
//! ```

#[path = "../cli.rs"]
mod cli;
mod options;
mod routes;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use options::{Options, USAGE};
use phaseloop::cluster::Cluster;
use phaseloop::diagnostics::{Diagnostics, Metrics};
use phaseloop::http;
use phaseloop::net::TcpListener;

fn main() -> ExitCode {
    cli::run(USAGE, async |arguments| Ok(serve(Options::parse(arguments)?).await?))
}

async fn serve(Options { address, workers, directory }: Options) -> io::Result<()> {
    // If the system refuses, the server still runs, with fewer connections at a time.
    let _ = phaseloop::io::raise_descriptor_limit();
    let listener = TcpListener::inherit_or_bind(&*address)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
    let address = listener.local_addr()?;

    let metrics: Arc<[Metrics]> = (0..workers).map(|_| Metrics::new()).collect();
    let app = routes::app(directory, metrics.clone());
    let cluster = Cluster::new(listener)
        .workers(workers)
        .runtime(move |index, builder| builder.diagnostics(Diagnostics::new().metrics(&metrics[index])))
        .serve(async move |listener, _, stop| http::serve(listener, app.clone()).stop_on(stop.cancelled_owned()).await);

    // The cluster listens for SIGTERM by now, so whoever reads this may send it at once.
    let _ = writeln!(io::stdout(), "listening on http://{address}");
    cluster.await
}
