//! A TCP echo server. An idle connection holds no buffer, and a request costs one read and one write.
//!
//! ```text
//! cargo run --release --example echo -- 127.0.0.1:7000
//! ```

mod listen;

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use futures::AsyncWriteExt;
use phaseloop::net::{TcpListener, TcpStream};

thread_local! {
    /// All connections share this, since none keeps it across an await.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 * 1024]);
}

fn main() -> ExitCode {
    listen::main("echo", "Sends back whatever a client sends.", serve)
}

async fn serve(listener: TcpListener) -> io::Result<()> {
    loop {
        let (client, _) = listener.accept().await?;
        // An error, such as a reset, ends that one connection.
        phaseloop::spawn(async move { echo(&client).await });
    }
}

async fn echo(mut client: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    loop {
        client.readable().await?;
        let unsent = match BUFFER.with_borrow_mut(|buffer| echo_at_once(client, buffer)) {
            Ok(Some(unsent)) => unsent,
            Ok(None) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Err(error) => return Err(error),
        };
        // No more is read from a client until it has taken this.
        client.write_all(&unsent).await?;
    }
}

/// Gives what the client had no room for, which is mostly nothing, or `None` at the end of its data.
fn echo_at_once(client: &TcpStream, buffer: &mut [u8]) -> io::Result<Option<Vec<u8>>> {
    let received = client.try_read(buffer)?;
    if received == 0 {
        return Ok(None);
    }
    let sent = match client.try_write(&buffer[..received]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
        sent => sent?,
    };
    Ok(Some(buffer[sent..received].to_vec()))
}
