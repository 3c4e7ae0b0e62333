//! What the clients among these examples share.

use std::io;

use futures::AsyncWriteExt;
use phaseloop::stdio::Stdout;

/// Gives `false` if the reader has gone, as `head` does when it has enough.
pub(crate) async fn print(stdout: &mut Stdout, bytes: &[u8]) -> io::Result<bool> {
    match stdout.write_all(bytes).await {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true),
    }
}
