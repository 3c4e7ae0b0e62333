//! A stream after its handshake.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};
use rustls::pki_types::CertificateDer;

/// Either side of a TLS connection over `S`. It is `Send` if `S` is, and resumes in the phase that `S` does.
///
/// Like a `BufWriter`, it may hold back what was written until `flush`. End it with `close`: a connection that
/// ends without TLS's `close_notify` gives its reader `UnexpectedEof`, since it may have been cut short.
///
/// The [module](super) has an example.
pub struct TlsStream<S> {
    inner: Box<futures_rustls::TlsStream<S>>,
    needs_close_notify: bool,
}

impl<S> TlsStream<S> {
    pub(super) fn new(inner: impl Into<futures_rustls::TlsStream<S>>) -> Self {
        Self { inner: Box::new(inner.into()), needs_close_notify: true }
    }

    /// Makes the end of the underlying stream a clean end, with or without `close_notify`.
    #[cfg(feature = "http")]
    pub(crate) fn without_close_notify(self) -> Self {
        Self { needs_close_notify: false, ..self }
    }

    /// Returns the underlying stream.
    pub fn get_ref(&self) -> &S {
        self.inner.get_ref().0
    }

    /// Returns the underlying stream mutably. Reading or writing it breaks the connection.
    pub fn get_mut(&mut self) -> &mut S {
        self.inner.get_mut().0
    }

    /// Returns the protocol that ALPN chose, if any.
    pub fn alpn_protocol(&self) -> Option<&[u8]> {
        self.inner.get_ref().1.alpn_protocol()
    }

    /// Returns the peer's verified chain, its own certificate first. A server has one only if it asked for it.
    pub fn peer_certificates(&self) -> Option<&[CertificateDer<'static>]> {
        self.inner.get_ref().1.peer_certificates()
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for TlsStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        // futures-rustls would take the count of zero for the end of the stream, and drop the rest.
        if buffer.is_empty() {
            return Poll::Ready(Ok(0));
        }
        Pin::new(&mut self.inner).poll_read(cx, buffer).map(|result| match result {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && !self.needs_close_notify => Ok(0),
            result => result,
        })
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for TlsStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // Each side's own method puts all the slices in one record.
        match &mut *self.inner {
            futures_rustls::TlsStream::Client(side) => Pin::new(side).poll_write_vectored(cx, slices),
            futures_rustls::TlsStream::Server(side) => Pin::new(side).poll_write_vectored(cx, slices),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_close(cx)
    }
}

impl<S: fmt::Debug> fmt::Debug for TlsStream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TlsStream").field(self.get_ref()).finish()
    }
}
