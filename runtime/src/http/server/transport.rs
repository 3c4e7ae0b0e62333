//! A connection's stream as hyper gets it. It notes what moves, writes the responses to pipelined
//! requests together, and closes without losing a response.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use futures_io::{AsyncRead, AsyncWrite};

use super::activity::{Activity, Side};
use crate::net::{TcpStream, UnixStream};

const HTTP2_PREFACE: &[u8; 24] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const LARGEST_BATCH: usize = 16 * 1024;

#[allow(unreachable_pub, reason = "a sealed public trait names it, which Rust 1.88 does not see")]
pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// Makes dropping it an error for the peer, and not the end of the data. TLS does that by itself,
    /// and a Unix socket cannot.
    fn reset_on_drop(&self) {}
}

impl Duplex for TcpStream {
    fn reset_on_drop(&self) {
        let _ = self.set_zero_linger();
    }
}

impl Duplex for UnixStream {}

#[cfg(feature = "tls")]
impl<S: Duplex> Duplex for crate::tls::TlsStream<S> {}

pub(super) struct Transport<S: Duplex> {
    stream: S,
    activity: Arc<Activity>,
    /// What was read to tell the protocol, and the part of it that hyper has yet to get.
    opening: [u8; HTTP2_PREFACE.len()],
    unread: Range<usize>,
    at_end: bool,
    /// Before it answers the last request that it has, hyper tries to read. So while the latest read
    /// is one that gave data, more requests are waiting.
    has_input: bool,
    /// hyper's own `pipeline_flush` would hold a response behind a slow handler, and has no bound.
    batch: Vec<u8>,
}

impl<S: Duplex> Transport<S> {
    pub(super) fn new(stream: S, activity: Arc<Activity>) -> Self {
        Self {
            stream,
            activity,
            opening: Default::default(),
            unread: 0..0,
            at_end: false,
            has_input: false,
            batch: Vec::new(),
        }
    }

    /// Reads until it is plain whether the client speaks HTTP/2. One that chose it through ALPN
    /// opens in the same way.
    pub(super) async fn opens_with_http2(&mut self) -> io::Result<bool> {
        while self.unread.end < HTTP2_PREFACE.len() && HTTP2_PREFACE.starts_with(&self.opening[self.unread.clone()]) {
            match poll_fn(|cx| Pin::new(&mut self.stream).poll_read(cx, &mut self.opening[self.unread.end..])).await? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => self.unread.end += count,
            }
        }
        Ok(self.opening == *HTTP2_PREFACE)
    }

    /// Adds what has come behind the opening. Given part of a head, hyper would parse twice, and double
    /// its buffer for the life of the connection.
    #[cold]
    fn read_opening(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> io::Result<usize> {
        let count = io::Read::read(&mut &self.opening[self.unread.clone()], buffer)?;
        self.unread.start += count;
        let Poll::Ready(more) = Pin::new(&mut self.stream).poll_read(cx, &mut buffer[count..])? else {
            return Ok(count);
        };
        self.has_input = more > 0;
        Ok(count + more)
    }

    #[inline]
    fn expects_more(&self) -> bool {
        self.has_input && self.activity.may_batch.get() && !self.activity.batch_is_due.get()
    }

    /// Writes the batch, and then does `operation`.
    #[inline]
    fn write<R>(
        &mut self,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        self.activity.check(cx, Side::Write)?;
        let is_clear = self.batch.is_empty() || self.poll_batch(cx)?.is_ready();
        let polled = if is_clear { operation(Pin::new(&mut self.stream), cx) } else { Poll::Pending };
        self.activity.blocked.set(polled.is_pending());
        polled
    }

    fn poll_batch(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.batch.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.batch))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.batch = self.batch.split_off(count),
            }
        }
        self.activity.has_batch.set(false);
        self.activity.batch_is_due.set(false);
        Poll::Ready(Ok(()))
    }
}

impl<S: Duplex> AsyncRead for Transport<S> {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if !this.unread.is_empty() {
            return Poll::Ready(this.read_opening(cx, buffer));
        }
        this.activity.check(cx, Side::Read)?;
        this.has_input = false;
        let count = ready!(Pin::new(&mut this.stream).poll_read(cx, buffer))?;
        if count > 0 {
            this.has_input = true;
            this.activity.heard.set(true);
        } else if !std::mem::replace(&mut this.at_end, true) {
            // hyper takes the end of input for a client that has gone. One that only closed its side
            // after the request, as `nc -N` does, still gets an answer that is ready at once.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(count))
    }
}

impl<S: Duplex> AsyncWrite for Transport<S> {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let joins_batch = this.expects_more() || !this.batch.is_empty();
        if joins_batch && (1..=LARGEST_BATCH - this.batch.len()).contains(&bytes.len()) {
            this.batch.extend_from_slice(bytes);
            this.activity.has_batch.set(true);
            return Poll::Ready(Ok(bytes.len()));
        }
        this.write(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().write(cx, |stream, cx| stream.poll_write_vectored(cx, slices))
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.batch.is_empty() && self.expects_more() {
            return Poll::Ready(Ok(()));
        }
        self.get_mut().write(cx, S::poll_flush)
    }

    /// Input that meets a closed socket makes the kernel reset the connection, and drop what it has
    /// not yet sent. So this reads on until the client closes too, or the supervisor gives up.
    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.activity.lingering.get() {
            ready!(this.write(cx, S::poll_close))?;
            this.activity.close_means_whole.set(false);
            if this.at_end || this.activity.skip_linger.get() || this.activity.released.get() {
                return Poll::Ready(Ok(()));
            }
            this.activity.lingering.set(true);
        }
        let mut discarded = [0; 8192];
        while let Ok(1..) = ready!(Pin::new(&mut this.stream).poll_read(cx, &mut discarded)) {
            this.activity.heard.set(true);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Duplex> Drop for Transport<S> {
    fn drop(&mut self) {
        // A later request has failed the connection, which is no reason to lose the earlier responses.
        if !self.batch.is_empty() {
            let _ = self.write(&mut Context::from_waker(Waker::noop()), S::poll_flush);
        }
        if self.activity.close_means_whole.get() {
            self.stream.reset_on_drop();
        }
        self.activity.note_dropped();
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

    impl Duplex for futures::io::AllowStdIo<Drip> {}

    #[test]
    fn fuzz_the_protocol_is_told_however_the_bytes_arrive_and_none_is_lost() {
        let preface = str::from_utf8(HTTP2_PREFACE).unwrap();
        let pieces = [preface, &preface[..1], &preface[..16], &preface[16..], &preface[..23], "\n", "POST / HTTP/1.1"];
        for (round, input) in crate::testing::fuzz::inputs(&pieces, 1).enumerate() {
            let stream = futures::io::AllowStdIo::new(Drip(input.clone().into(), 1 + round % 30));
            let (mut transport, mut passed_on) = (Transport::new(stream, Arc::default()), Vec::new());
            let is_http2 = futures::executor::block_on(async {
                let is_http2 = transport.opens_with_http2().await;
                futures::AsyncReadExt::read_to_end(&mut transport, &mut passed_on).await.and(is_http2).ok()
            });
            let is_undecided = input.len() < preface.len() && HTTP2_PREFACE.starts_with(&input);
            let expected = (!is_undecided).then(|| input.starts_with(HTTP2_PREFACE));
            assert_eq!((is_http2, &passed_on), (expected, &input), "round {round}");
        }
    }
}
