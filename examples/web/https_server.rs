//! An HTTPS server. ALPN gives each client HTTP/2 or HTTP/1.1.
//!
//! ```text
//! openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
//!     -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
//! cargo run --example https_server -- 127.0.0.1:8443 cert.pem key.pem
//! curl --cacert cert.pem https://localhost:8443/
//! ```

mod cli;
mod listen;

use std::process::ExitCode;

use phaseloop::http::{self, Request};
use phaseloop::signal;
use phaseloop::tls::TlsAcceptor;

const USAGE: &str = "\
usage: https_server ADDRESS CERTIFICATE KEY

Greets every request, until SIGTERM or Ctrl-C. CERTIFICATE (the whole chain) and KEY are PEM files.
";

fn main() -> ExitCode {
    cli::run(USAGE, async |arguments| {
        let [address, certificate, key] = cli::operands(arguments, ["ADDRESS", "CERTIFICATE", "KEY"])?;
        let acceptor = TlsAcceptor::from_pem_files(certificate, key)?;
        let stop = signal::termination()?;
        let greet = async |request: Request| format!("hello over {:?} and TLS\n", request.version());
        Ok(http::serve(listen::listen("https", &address)?, greet).tls(acceptor).stop_on(stop).await?)
    })
}
