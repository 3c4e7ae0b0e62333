//! Sends an HTTP request, and streams the response's body to standard output.
//!
//! ```text
//! cargo run --example fetch -- http://127.0.0.1:8080/data
//! cargo run --example fetch -- --data hello http://127.0.0.1:8080/echo
//! ```

mod cli;
mod print;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use phaseloop::http::{Client, Method};
use phaseloop::tls::TlsConnector;

const USAGE: &str = "\
usage: fetch [OPTIONS] URL

Prints the body of the response. A 4xx or 5xx status is an error.

  --method METHOD         GET by default, or POST with --data
  --header 'NAME: VALUE'  adds a header; may be repeated
  --data TEXT             the body of the request
  --cacert FILE           trusts these certificates beside the system's
";

fn main() -> ExitCode {
    cli::run(USAGE, async |mut arguments| {
        let as_typed = |value: &std::ffi::OsStr| io::Result::Ok(value.to_owned());
        let method: Option<String> = arguments.opt_value_from_str("--method")?;
        let headers: Vec<String> = arguments.values_from_str("--header")?;
        let data = arguments.opt_value_from_os_str("--data", as_typed)?.map(OsString::into_encoded_bytes);
        let roots = arguments.opt_value_from_os_str("--cacert", as_typed)?;
        let [url] = cli::operands(arguments, ["URL"])?;

        let mut connector = TlsConnector::new();
        if let Some(path) = roots {
            connector = connector.with_roots_pem_file(path)?;
        }
        let method = match method {
            Some(name) => name.to_uppercase().parse()?,
            None if data.is_some() => Method::POST,
            None => Method::GET,
        };
        let client = Client::builder().tls(connector).build();
        let mut request = client.request(method, url.to_str().ok_or("the URL is not UTF-8")?);
        for header in &headers {
            let (name, value) = header.split_once(':').ok_or("a header is written 'NAME: VALUE'")?;
            request = request.header(name.trim(), value.trim());
        }

        let mut response = request.body(data.unwrap_or_default()).send().await?.error_for_status()?;
        let mut stdout = phaseloop::stdio::stdout();
        while let Some(chunk) = response.chunk().await?
            && print::print(&mut stdout, &chunk).await?
        {}
        Ok(())
    })
}
