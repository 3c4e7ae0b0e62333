//! The message channel between a parent and a forked child.

mod message;
mod parent;

use std::future::poll_fn;
use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard};
use std::{fmt, mem};

use message::{HANDLE_ACK, Internal};
use mio::Interest;
pub use parent::parent_channel;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event_loop::reactor::{Direction, Label};
use crate::event_loop::work::Site;
use crate::io::{Source, impl_as_fd, ref_methods};
use crate::stdio::{LineSplitter, TooLong};
use crate::sys;
use crate::util::sync::Lock;

const READ_SIZE: usize = 32 * 1024;

/// A channel of JSON messages to and from another process, in the format of Node's `fork`. It comes from
/// [`Command::fork`](super::Command::fork) or [`parent_channel`].
///
/// Several tasks can send and receive at once. Nothing is read ahead of `recv` beyond one buffer, so
/// a slow receiver slows the sender. The channel holds the loop alive while something waits on it,
/// and dropping it disconnects.
///
/// Doubles arrive exactly, and as in JavaScript, one that is not finite is sent as `null`. Half a
/// surrogate pair is received as U+FFFD.
///
/// ```no_run
/// use phaseloop::process::Command;
/// use serde_json::{Value, json};
///
/// # phaseloop::block_on(async {
/// let script = "process.on('message', ({ a, b }) => process.send({ sum: a + b }))";
/// let (mut child, channel) = Command::new("node").args(["-e", script]).fork()?;
/// channel.send(&json!({ "a": 1, "b": 2 })).await?;
/// assert_eq!(channel.recv::<Value>().await?, Some(json!({ "sum": 3 })));
/// drop(channel);
/// assert!(child.wait().await?.success());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct Channel {
    source: Source<UnixStream>,
    limit: usize,
    buffers: Mutex<Buffers>,
}

#[derive(Default)]
struct Buffers {
    incoming: LineSplitter,
    /// The message that came with a handle. It follows the error about that handle.
    unwrapped: Option<Vec<u8>>,
    /// A message that has begun, of which `sent` bytes are out. Nothing may overtake the rest.
    outgoing: Vec<u8>,
    sent: usize,
    /// Counts the messages that have begun, so that a sender can tell its own from a later one.
    begun: u64,
    owes_ack: bool,
}

impl Buffers {
    fn has_output(&self) -> bool {
        !self.outgoing.is_empty() || self.owes_ack
    }

    fn flush(&mut self, socket: &UnixStream) -> io::Result<()> {
        while self.has_output() {
            if self.sent == self.outgoing.len() {
                self.outgoing = if mem::take(&mut self.owes_ack) { HANDLE_ACK.into() } else { Vec::new() };
                self.sent = 0;
            } else {
                self.sent += sys::socket::send(socket, &self.outgoing[self.sent..])?;
            }
        }
        Ok(())
    }

    /// Takes one step towards a message. `Interrupted` asks for another, which the loop charges for,
    /// so that no peer can keep it here. `WouldBlock` comes only when no message is buffered.
    fn receive(&mut self, mut socket: &UnixStream, limit: usize) -> io::Result<Option<Vec<u8>>> {
        let Some(line) = self.unwrapped.take().map(Ok).or_else(|| self.incoming.next_line(limit)) else {
            let mut chunk = [0; READ_SIZE];
            // A reset only says that the peer left without reading all that it was sent.
            let count = socket.read(&mut chunk).or_else(|error| match error.kind() {
                ErrorKind::ConnectionReset => Ok(0),
                _ => Err(error),
            })?;
            self.incoming.push(&chunk[..count]);
            return match count {
                0 if self.incoming.last_line(limit).is_none() => Ok(None),
                0 => Err(io::Error::new(ErrorKind::UnexpectedEof, "the channel closed in the middle of a message")),
                _ => Err(ErrorKind::Interrupted.into()),
            };
        };
        let line = line.map_err(|TooLong| {
            io::Error::new(ErrorKind::InvalidData, format!("skipped a message over the limit of {limit} bytes"))
        })?;
        match message::as_internal(&line) {
            None => Ok(Some(line)),
            Some(Internal::Other) => Err(ErrorKind::Interrupted.into()),
            Some(Internal::Handle(wrapped)) => {
                (self.unwrapped, self.owes_ack) = (Some(wrapped), true);
                // What does not go out now goes with the next call.
                let _ = self.flush(socket);
                Err(io::Error::new(ErrorKind::Unsupported, "closed a handle that came with the next message"))
            }
        }
    }
}

impl Channel {
    /// The default limit on the JSON text of one message: 16 MiB.
    pub const DEFAULT_MESSAGE_LIMIT: usize = 16 * 1024 * 1024;

    pub(super) fn new(socket: UnixStream, site: Site) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let label = Label { kind: &"message channel", site };
        let source = Source::writable(socket, Interest::READABLE | Interest::WRITABLE, label)?;
        Ok(Self { source, limit: Self::DEFAULT_MESSAGE_LIMIT, buffers: Mutex::default() })
    }

    /// Sets the most bytes of JSON in a message that this end sends or receives.
    pub fn set_message_limit(&mut self, bytes: usize) {
        self.limit = bytes;
    }

    /// Sends a message, and ends when the OS has all of it. If that takes a wait, it resumes in the
    /// poll phase.
    ///
    /// # Cancel safety
    ///
    /// A cancelled message arrives whole or not at all. If it had begun, the rest goes out during the
    /// next `send`, `recv` or `disconnect`; if the channel is dropped first, it is not delivered.
    ///
    /// # Errors
    ///
    /// `BrokenPipe` after a disconnect. `InvalidInput`, with nothing sent, for a message that is over
    /// the limit, has no JSON form, or has a `cmd` field that starts with `NODE_`, which Node reserves.
    pub fn send<'a, T: Serialize + ?Sized>(&'a self, message: &T) -> impl Future<Output = io::Result<()>> + use<'a, T> {
        let line = message::encode(message, self.limit);
        async { self.send_line(line?).await }
    }

    fn send_line(&self, mut line: Vec<u8>) -> impl Future<Output = io::Result<()>> {
        let mut own_number = None;
        self.source.io(Direction::Write, move |socket| {
            let mut buffers = self.buffers();
            if own_number.is_none() {
                buffers.flush(socket)?;
                buffers.sent = sys::socket::send(socket, &line)?;
                buffers.outgoing = mem::take(&mut line);
                buffers.begun += 1;
                own_number = Some(buffers.begun);
                if buffers.sent < buffers.outgoing.len() {
                    // A `recv` that waits already must learn of the rest, in case this is cancelled.
                    self.source.read_again_later()();
                }
            }
            if own_number == Some(buffers.begun) { buffers.flush(socket) } else { Ok(()) }
        })
    }

    /// Receives the next message, or `None` once the other side has disconnected.
    ///
    /// `serde_json::Value` takes any message. Node's own messages, whose `cmd` starts with `NODE_`, are
    /// passed over.
    ///
    /// If it has to wait, it resumes in the poll phase. Cancelling it loses nothing.
    ///
    /// # Errors
    ///
    /// The channel goes on after each of these:
    ///
    /// - `InvalidData` in place of a message that is over the limit, is nested more than 127 deep, or
    ///   is not a `T`.
    /// - `Unsupported` if Node sent a socket or a server, which is closed. Its message comes next.
    /// - `UnexpectedEof` if the other side went away in the middle of a message.
    pub async fn recv<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let mut line = pin!(self.source.io(Direction::Read, |socket| self.buffers().receive(socket, self.limit)));
        let mut flush = pin!(self.flush());
        let line = poll_fn(|cx| {
            // The answer may depend on the rest of a cancelled send. Its error is for the next send.
            let has_output = self.buffers().has_output();
            if has_output && flush.as_mut().poll(cx).is_ready() {
                flush.set(self.flush());
            }
            line.as_mut().poll(cx)
        });
        line.await?.map(|line| message::decode(&line)).transpose()
    }

    /// Tells the other side that no more messages will come. Its own can still be received, but a
    /// Node process sends none after it has seen this.
    ///
    /// It first writes what is left of earlier messages, and resumes in the poll phase if that has to
    /// wait. If it is cancelled then, the channel stays open and nothing is lost.
    pub async fn disconnect(&self) -> io::Result<()> {
        let finish = |socket: &UnixStream| {
            self.buffers().flush(socket)?;
            socket.shutdown(Shutdown::Write)
        };
        self.source.io(Direction::Write, finish).await
    }

    fn flush(&self) -> impl Future<Output = io::Result<()>> {
        self.source.io(Direction::Write, |socket| self.buffers().flush(socket))
    }

    fn buffers(&self) -> MutexGuard<'_, Buffers> {
        self.buffers.locked()
    }
}

ref_methods!(Channel, source);
impl_as_fd!(Channel, source);

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").field("socket", self.source.get_ref()).field("limit", &self.limit).finish()
    }
}
