//! A connection's socket and its buffers, which hyper and the connection's task share.
//!
//! hyper's writes go to the [`Output`], and its flushes and its shutdown do nothing. The task flushes after
//! each poll of hyper, so nothing waits for longer than that poll, and closes once hyper has ended.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::ReadBufCursor;

use super::flags::Flags;
use super::output::Output;
use super::peeking::PeekingStream;
use super::socket::Socket;
use crate::event_loop::state::{self, State};
use crate::http::rt::{poll_read_into, with_scratch};
use crate::util::sync::Lock;

const HTTP2_PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Less than hyper's first buffer, which it doubles for the life of the connection once a read has filled it.
const FIRST_READ: usize = 8000;

/// The lock is never contended. It is there because hyper upgrades only a stream that is `Send`.
#[derive(Default)]
pub(super) struct Transport {
    pub(super) flags: Flags,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    /// `None` during the TLS handshake, and once the connection has ended.
    socket: Option<Socket>,
    /// Input that has been read, and that hyper has yet to get.
    unread: Bytes,
    /// The turn in which the end of input was first read.
    ended_in: Option<u64>,
    output: Output,
    /// Whether a [`TransportIo`] exists.
    in_use: bool,
    /// These three are set only after an upgrade.
    reader: Option<Waker>,
    writer: Option<Waker>,
    supervisor: Option<Waker>,
}

fn open(socket: &mut Option<Socket>) -> io::Result<&mut Socket> {
    socket.as_mut().ok_or_else(|| io::Error::new(io::ErrorKind::ConnectionAborted, "the server has stopped"))
}

/// hyper takes the end of input for a client that has gone. One that only closed its side after the request, as
/// `nc -N` does, still gets an answer that needs no more than a few turns, such as a cached file.
fn hides_end(ended_in: &mut Option<u64>, flags: &Flags) -> bool {
    const TURNS: u64 = 3;
    let (is_first_look, turn) = (ended_in.is_none(), state::try_with(State::turn).unwrap_or(u64::MAX));
    let since = *ended_in.get_or_insert(turn);
    is_first_look || flags.handler_waits.get() && turn.saturating_sub(since) < TURNS
}

impl Transport {
    pub(super) fn attach(self: &Arc<Self>, mut socket: Socket) -> TransportIo {
        self.flags.peeking.set(matches!(socket.innermost(), Socket::Unix(stream) if stream.is_peeking()));
        let mut inner = self.inner.locked();
        (inner.socket, inner.in_use) = (Some(socket), true);
        TransportIo(self.clone())
    }

    /// Reads until it is plain whether the client speaks HTTP/2. One that chose it through ALPN opens in the
    /// same way.
    pub(super) fn poll_opens_with_http2(&self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let Inner { socket, unread, .. } = &mut *self.inner.locked();
        while unread.len() < HTTP2_PREFACE.len() && HTTP2_PREFACE.starts_with(unread) {
            *unread = ready!(with_scratch(|scratch| {
                Poll::Ready(match ready!(Pin::new(open(socket)?).poll_read(cx, &mut scratch[..FIRST_READ]))? {
                    0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
                    count => Ok([unread, &scratch[..count]].concat().into()),
                })
            }))?;
        }
        Poll::Ready(Ok(unread.starts_with(HTTP2_PREFACE)))
    }

    /// Takes back the `431` that hyper has just written, so that `input` can be parsed again with other limits.
    #[cold]
    pub(super) fn rewind(&self, input: &[u8]) -> bool {
        let mut inner = self.inner.locked();
        let retracted = inner.output.retract_head("431");
        if retracted {
            inner.unread = [input, &inner.unread].concat().into();
            self.flags.shut_down.set(false);
        }
        retracted
    }

    /// Calls `action` if the socket is one that peeks.
    #[inline]
    pub(super) fn if_peeking(&self, action: fn(&mut PeekingStream)) {
        if self.flags.peeking.get()
            && let Some(Socket::Unix(stream)) = self.inner.locked().socket.as_mut().map(Socket::innermost)
        {
            action(stream);
            self.flags.peeking.set(stream.is_peeking());
        }
    }

    #[inline]
    pub(super) fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.flags.unflushed.get() {
            return Poll::Ready(Ok(()));
        }
        let Inner { socket, output, .. } = &mut *self.inner.locked();
        let flushed = output.poll_flush(open(socket)?, cx);
        self.note_output(output, !matches!(flushed, Poll::Ready(Ok(()))));
        flushed
    }

    #[inline]
    fn note_output(&self, output: &mut Output, unflushed: bool) {
        self.flags.unflushed.set(unflushed);
        if output.take_resumed() {
            self.flags.progressed.set(true);
        }
    }

    /// Ends the output in good order, and returns whether the client may still be sending.
    pub(super) fn poll_close(&self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        ready!(self.poll_flush(cx))?;
        let Inner { socket, ended_in, .. } = &mut *self.inner.locked();
        let (socket, lingers) = (open(socket)?, ended_in.is_none() && !self.flags.skip_linger.get());
        // Dropping a TCP socket ends its output too.
        if lingers || !matches!(socket, Socket::Tcp(_)) {
            ready!(Pin::new(socket).poll_close(cx))?;
        }
        self.flags.close_delimited.set(false);
        Poll::Ready(Ok(lingers))
    }

    /// Discards input until the client closes too. Input that meets a closed socket makes the kernel reset the
    /// connection, and drop what it has not yet sent.
    pub(super) fn poll_linger(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.if_peeking(PeekingStream::stop_peeking);
        let Some(socket) = &mut self.inner.locked().socket else { return Poll::Ready(()) };
        while let Ok(1..) = ready!(with_scratch(|scratch| Pin::new(&mut *socket).poll_read(cx, scratch))) {
            self.flags.received.set(true);
        }
        Poll::Ready(())
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.inner.locked().in_use
    }

    /// Lets the writer of an upgraded stream go on, now that hyper's output is flushed, and waits for the
    /// stream to be dropped.
    pub(super) fn poll_upgraded(&self, cx: &Context<'_>) -> Poll<()> {
        let mut inner = self.inner.locked();
        inner.supervisor = Some(cx.waker().clone());
        let (writer, in_use) = (inner.writer.take(), inner.in_use);
        drop(inner);
        writer.into_iter().for_each(Waker::wake);
        if in_use { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Closes the socket, whatever is unsent. Those who wait on an upgraded stream get an error.
    pub(super) fn disconnect(&self) {
        let Inner { socket, reader, writer, .. } = std::mem::take(&mut *self.inner.locked());
        socket.filter(|_| self.flags.close_delimited.get()).into_iter().for_each(Socket::reset);
        reader.into_iter().chain(writer).for_each(Waker::wake);
    }
}

/// The transport as hyper's stream, and after an upgrade as the program's.
pub(super) struct TransportIo(Arc<Transport>);

impl TransportIo {
    /// Has [`Transport::disconnect`] wake the caller.
    fn register(&self, cx: &Context<'_>, waiter: fn(&mut Inner) -> &mut Option<Waker>) {
        let waker = cx.waker().clone();
        let replaced = waiter(&mut self.0.inner.locked()).replace(waker);
        drop(replaced);
    }

    /// Nothing flushes for an upgraded stream, so it writes to the socket itself.
    fn poll_unbuffered<R>(
        &self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut Socket>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        self.register(cx, |inner| &mut inner.writer);
        let mut inner = self.0.inner.locked();
        let socket = open(&mut inner.socket)?;
        if self.0.flags.unflushed.get() { Poll::Pending } else { operation(Pin::new(socket), cx) }
    }
}

impl hyper::rt::Read for TransportIo {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, mut cursor: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        let flags = &self.0.flags;
        if flags.released.get() {
            self.register(cx, |inner| &mut inner.reader);
        }
        let Inner { socket, unread, ended_in, .. } = &mut *self.0.inner.locked();
        if !unread.is_empty() {
            let mut input = std::mem::take(unread);
            let count = input.len().min(cursor.remaining());
            cursor.put_slice(&input[..count]);
            if count < input.len() {
                input.advance(count);
                *unread = input;
            }
            return Poll::Ready(Ok(()));
        }
        let room = cursor.remaining();
        let count = ready!(poll_read_into(open(socket)?, cx, &mut cursor))?;
        if count > 0 {
            flags.received.set(true);
        } else if room > 0 && hides_end(ended_in, flags) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for TransportIo {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.0.flags.released.get() {
            return self.poll_unbuffered(cx, |socket, cx| socket.poll_write(cx, bytes));
        }
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.0.flags.released.get() {
            return self.poll_unbuffered(cx, |socket, cx| socket.poll_write_vectored(cx, slices));
        }
        let Inner { socket, output, .. } = &mut *self.0.inner.locked();
        let written = output.poll_write(open(socket)?, cx, slices);
        self.0.note_output(output, true);
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.0.flags.released.get() { self.poll_unbuffered(cx, Socket::poll_flush) } else { Poll::Ready(Ok(())) }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.0.flags.released.get() {
            return self.poll_unbuffered(cx, Socket::poll_close);
        }
        self.0.flags.shut_down.set(true);
        Poll::Ready(Ok(()))
    }
}

impl Drop for TransportIo {
    fn drop(&mut self) {
        let mut inner = self.0.inner.locked();
        inner.in_use = false;
        let supervisor = inner.supervisor.take();
        drop(inner);
        supervisor.into_iter().for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives its bytes a few at a time.
    struct Drip(std::collections::VecDeque<u8>, usize);

    impl io::Read for Drip {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            io::Read::take(&mut self.0, self.1 as u64).read(buffer)
        }
    }

    impl io::Write for Drip {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            unreachable!("nothing is answered")
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn fuzz_the_protocol_is_told_however_the_bytes_arrive_and_none_is_lost() {
        let preface = str::from_utf8(HTTP2_PREFACE).unwrap();
        let pieces = [preface, &preface[..1], &preface[..16], &preface[16..], &preface[..23], "\n", "POST / HTTP/1.1"];
        for (round, input) in crate::testing::fuzz::inputs(&pieces, 1).enumerate() {
            let stream = futures::io::AllowStdIo::new(Drip(input.clone().into(), 1 + round % 30));
            let (transport, mut passed_on) = (Arc::<Transport>::default(), Vec::new());
            let mut io = crate::http::rt::Io::new(transport.attach(Socket::new(stream)));
            let is_http2 = futures::executor::block_on(async {
                let is_http2 = std::future::poll_fn(|cx| transport.poll_opens_with_http2(cx)).await;
                futures::AsyncReadExt::read_to_end(&mut io, &mut passed_on).await.and(is_http2).ok()
            });
            let is_undecided = input.len() < preface.len() && HTTP2_PREFACE.starts_with(&input);
            let expected = (!is_undecided).then(|| input.starts_with(HTTP2_PREFACE));
            assert_eq!((is_http2, &passed_on), (expected, &input), "round {round}");
        }
    }
}
