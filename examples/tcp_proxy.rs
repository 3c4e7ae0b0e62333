//! A TCP proxy. On Linux, bulk data passes from socket to socket inside the kernel, and an idle
//! connection holds nothing but its two sockets.
//!
//! ```text
//! cargo run --release --example tcp_proxy -- localhost:5432 127.0.0.1:7000
//! ```

mod listen;

use std::io;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use futures::AsyncWriteExt;
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    let about = "Connects each client to UPSTREAM, a HOST:PORT, and relays both ways.";
    listen::main_with_operands("tcp_proxy", ["UPSTREAM"], about, serve)
}

async fn serve(listener: TcpListener, [upstream]: [String; 1]) -> io::Result<()> {
    let upstream: Rc<str> = upstream.into();
    loop {
        let ((client, peer), upstream) = (listener.accept().await?, upstream.clone());
        phaseloop::spawn(async move {
            if let Err(error) = relay(client, &upstream).await {
                let line = format!("tcp_proxy: {peer} to {upstream}: {error}\n");
                let _ = phaseloop::stdio::stderr().write_all(line.as_bytes()).await;
            }
        });
    }
}

async fn relay(mut client: TcpStream, upstream: &str) -> io::Result<()> {
    let mut server = timeout(CONNECT_TIMEOUT, TcpStream::connect(upstream)).await??;
    for side in [&client, &server] {
        side.set_nodelay(true)?;
        side.set_keepalive_after(Duration::from_secs(60))?;
    }
    let relayed = phaseloop::io::copy_bidirectional(&mut client, &mut server).await;
    relayed.map(drop).inspect_err(|_| {
        // A reset is passed on as one, so that a stream that was cut does not look whole.
        let _ = (client.set_zero_linger(), server.set_zero_linger());
    })
}
