//! The command line of a server that takes one address.

use std::io::{self, Write};
use std::process::ExitCode;

use phaseloop::net::TcpListener;

const DEFAULT_ADDRESS: &str = "127.0.0.1:0";

/// Listens where the arguments say, prints that address, and runs `serve`.
#[allow(dead_code, reason = "each example uses one of the two")]
pub(crate) fn main(name: &str, about: &str, serve: impl AsyncFnOnce(TcpListener) -> io::Result<()>) -> ExitCode {
    main_with_operands(name, [], about, async |listener, []| serve(listener).await)
}

/// [`main`], for a server that needs `operands` before its address.
pub(crate) fn main_with_operands<const N: usize>(
    name: &str,
    operands: [&str; N],
    about: &str,
    serve: impl AsyncFnOnce(TcpListener, [String; N]) -> io::Result<()>,
) -> ExitCode {
    let usage = format!("usage: {} [HOST:PORT]", [&[name][..], &operands].concat().join(" "));
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|text| text.to_string_lossy().into()).collect();
    let outcome = match arguments.split_first_chunk() {
        _ if arguments.iter().any(|argument| argument == "--help" || argument == "-h") => {
            let _ = writeln!(io::stdout(), "{usage}\n\n{about}\nThe default is {DEFAULT_ADDRESS}, a free port.");
            Ok(())
        }
        Some((operands, address @ ([] | [_]))) => {
            let address = address.first().map_or(DEFAULT_ADDRESS, String::as_str);
            phaseloop::block_on(run(address, async |listener| serve(listener, operands.clone()).await))
        }
        _ => Err(usage),
    };
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "{name}: {message}");
    ExitCode::FAILURE
}

async fn run(address: &str, serve: impl AsyncFnOnce(TcpListener) -> io::Result<()>) -> Result<(), String> {
    // With a limit that stays low, the server still works; further clients wait for their turn.
    let _ = phaseloop::io::raise_descriptor_limit();
    let cannot_listen = |error| format!("cannot listen on {address:?}: {error}");
    let listener = TcpListener::inherit_or_bind(address).map_err(cannot_listen)?;
    let _ = writeln!(io::stdout(), "listening on {}", listener.local_addr().map_err(cannot_listen)?);
    serve(listener).await.map_err(|error| format!("cannot accept: {error}"))
}
