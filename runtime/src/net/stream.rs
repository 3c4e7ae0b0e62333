//! What TCP and Unix connections share with each other, and with their halves.
//!
//! Each such type has a method `stream`, which gives the connection, and each connection has a
//! `source` and a `note_read`.

/// Waits for and makes the reads of a connection.
macro_rules! read_methods {
    ($reader:ty) => {
        impl $reader {
            /// Waits until a read may succeed, without holding a buffer. Follow it with
            /// [`try_read`](Self::try_read), which may still find nothing.
            pub fn readable(&self) -> impl Future<Output = io::Result<()>> {
                self.stream().source.ready(Direction::Read)
            }

            /// [`readable`](Self::readable), for a hand-written future. Only the last caller is woken.
            pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.stream().source.poll_ready(cx, Direction::Read)
            }

            /// Reads what is there, or fails with `WouldBlock`. Zero is the end of the stream.
            #[inline]
            pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
                let count = self.stream().source.try_io(Direction::Read, |mut socket| socket.read(buffer))?;
                Ok(self.stream().note_read(count, buffer.len()))
            }

            /// Waits for data and copies it, but leaves it for the next read.
            pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.stream().source.io(Direction::Read, |socket| sys::socket::peek(socket, buffer)).await
            }
        }

        $crate::net::stream::read_methods!(@trait $reader);
    };
    (@trait $reader:ty) => {
        impl futures_io::AsyncRead for $reader {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                let read = self.stream().source.poll_io(cx, Direction::Read, |mut socket| socket.read(buffer));
                read.map_ok(|count| self.stream().note_read(count, buffer.len()))
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffers: &mut [io::IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                let buffers = sys::socket::readable_slices(buffers);
                self.stream().source.poll_io(cx, Direction::Read, |mut socket| socket.read_vectored(buffers))
            }
        }
    };
}

/// Waits for and makes the writes of a connection.
macro_rules! write_methods {
    ($writer:ty) => {
        impl $writer {
            /// Waits until a write may succeed. Follow it with [`try_write`](Self::try_write), which
            /// may still find no room.
            pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
                self.stream().source.ready(Direction::Write)
            }

            /// [`writable`](Self::writable), for a hand-written future. Only the last caller is woken.
            pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.stream().source.poll_ready(cx, Direction::Write)
            }

            /// Writes as much as there is room for, or fails with `WouldBlock`.
            #[inline]
            pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
                self.stream().source.try_io(Direction::Write, |socket| sys::socket::send(socket, bytes))
            }

            /// [`try_write`](Self::try_write), from several slices in one call.
            pub fn try_write_vectored(&self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.stream().source.try_io(Direction::Write, |socket| sys::socket::send_vectored(socket, slices))
            }
        }

        $crate::net::stream::write_methods!(@trait $writer);
    };
    (@trait $writer:ty) => {
        /// Nothing is buffered, so flushing does nothing. Closing ends the stream for the peer's
        /// reads, and leaves this side's reads open.
        impl futures_io::AsyncWrite for $writer {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
                self.stream().source.poll_io(cx, Direction::Write, |socket| sys::socket::send(socket, bytes))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.stream().source.poll_io(cx, Direction::Write, |socket| sys::socket::send_vectored(socket, slices))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(match self.stream().shutdown(std::net::Shutdown::Write) {
                    // The connection has ended in both directions already.
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
                    result => result,
                })
            }
        }
    };
}

/// Everything that a connection has whatever its kind, and its halves. `$std` is what it wraps.
macro_rules! stream_methods {
    ($stream:ident, $std:ty, $address:ty) => {
        use std::io::Read as _;
        use std::pin::Pin;
        use std::task::{Context, Poll};

        impl $stream {
            #[inline]
            fn stream(&self) -> &Self {
                self
            }

            /// Takes over a connection, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(stream: $std) -> io::Result<Self> {
                stream.set_nonblocking(true)?;
                Self::connected(stream, std::panic::Location::caller())
            }

            /// Shuts down one direction, or both.
            pub fn shutdown(&self, how: std::net::Shutdown) -> io::Result<()> {
                self.source.get_ref().shutdown(how)
            }
        }

        $crate::net::socket::socket_methods!($stream, $std, $address);
        $crate::net::stream::read_methods!($stream);
        $crate::net::stream::read_methods!(@trait &$stream);
        $crate::net::stream::write_methods!($stream);
        $crate::net::stream::write_methods!(@trait &$stream);
        $crate::net::halves::halves!($stream, $address);
    };
}

pub(super) use {read_methods, stream_methods, write_methods};
