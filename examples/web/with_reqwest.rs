//! Runs a library that needs tokio's runtime: here, reqwest.
//!
//! async-compat starts that runtime on a background thread, and enters it whenever a future that is wrapped with
//! `compat()` is polled. The future itself stays a part of our task, on our loop.
//!
//! ```text
//! cargo run --example with_reqwest -- http://127.0.0.1:8080/data
//! ```

mod cli;
mod print;

use std::process::ExitCode;
use std::time::Duration;

use async_compat::CompatExt;

const USAGE: &str = "\
usage: with_reqwest URL

Prints the body of an http:// URL. A 4xx or 5xx status is an error.
";

fn main() -> ExitCode {
    cli::run(USAGE, async |arguments| {
        let [url] = cli::operands(arguments, ["URL"])?;
        // The whole block is wrapped, because `send` already needs tokio when it is called, before any poll.
        let download = async {
            let client = reqwest::Client::builder().read_timeout(Duration::from_secs(60)).build()?;
            let request = client.get(url.to_str().ok_or("the URL is not UTF-8")?);
            let mut response = request.send().await?.error_for_status()?;
            let mut stdout = phaseloop::stdio::stdout();
            while let Some(chunk) = response.chunk().await?
                && print::print(&mut stdout, &chunk).await?
            {}
            Ok(())
        };
        download.compat().await
    })
}
