//! What the servers among these examples share.

use std::ffi::OsStr;
use std::io::{self, Write};

use phaseloop::net::TcpListener;

/// Binds `address`, and prints the URL that it got.
pub(crate) fn listen(scheme: &str, address: &OsStr) -> crate::cli::Result<TcpListener> {
    let address = address.to_string_lossy();
    let listener = TcpListener::bind(&*address).map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let _ = writeln!(io::stdout(), "listening on {scheme}://{}", listener.local_addr()?);
    Ok(listener)
}
