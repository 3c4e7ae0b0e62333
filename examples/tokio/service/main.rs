//! A service on axum, tower-http, sqlx, redis and reqwest. This file is the only one that knows of phaseloop.
//!
//! ```text
//! export DATABASE_URL=postgres://me@localhost/notes REDIS_URL=redis://localhost
//! cargo run --example service
//! curl -d 'buy milk' 127.0.0.1:8080/notes
//! curl 127.0.0.1:8080/notes/1
//! ```

mod app;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use phaseloop::cluster::Cluster;
use phaseloop::http;
use phaseloop::net::TcpListener;

const USAGE: &str = "\
usage: service

Keeps notes in PostgreSQL, with Redis as a cache. The environment configures it:

  DATABASE_URL   required, such as postgres://me@localhost/notes
  REDIS_URL      required, such as redis://localhost
  LISTEN         the address to serve on (default 127.0.0.1:8080)
  WEBHOOK_URL    an http:// URL that is told of each new note
  STATIC_DIR     a directory to serve under /static
";

// The one change that a tokio program needs. It was `#[tokio::main]`.
#[phaseloop::main(tokio)]
async fn main() -> ExitCode {
    if std::env::args_os().len() > 1 {
        let _ = write!(io::stdout(), "{USAGE}");
        let asks_for_help = std::env::args_os().any(|argument| argument == "--help" || argument == "-h");
        return if asks_for_help { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let Err(error) = serve().await else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "service: {error}");
    ExitCode::FAILURE
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let router = app::router().await?;
    let address = std::env::var("LISTEN").unwrap_or_else(|_| "127.0.0.1:8080".to_owned());
    let listener =
        TcpListener::inherit_or_bind(&*address).map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let url = format!("http://{}", listener.local_addr()?);

    // `axum::serve` would work as it is, on one core. A cluster uses them all, and stops gracefully on SIGTERM or
    // Ctrl-C. Its workers share the router, and so its pools.
    let serving = Cluster::new(listener).serve(async move |listener, _, stop| {
        http::serve(listener, router.clone()).stop_on(stop.cancelled_owned()).await
    });
    let _ = writeln!(io::stdout(), "listening on {url}");
    Ok(serving.await?)
}
