//! The read and write halves of a connection, borrowed and owned.

/// Declares the four halves of `$stream`, and the way to put the owned ones together again.
///
/// They are not generic, so that `tcp` and `unix` each have types of their own, as in tokio.
macro_rules! half_types {
    ($stream:ident) => {
        #[doc = concat!("The read half of [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            pub(super) stream: &'a $stream,
        }

        #[doc = concat!("The write half of [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            pub(super) stream: &'a $stream,
        }

        #[doc = concat!("The read half of [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            pub(super) stream: std::sync::Arc<$stream>,
        }

        #[doc = concat!("The write half of [`", stringify!($stream), "::into_split`].")]
        /// Dropping it ends the stream for the peer's reads.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            pub(super) stream: std::sync::Arc<$stream>,
            pub(super) closes_on_drop: bool,
        }

        impl OwnedReadHalf {
            /// Puts the halves of a connection together again.
            ///
            /// # Errors
            ///
            /// If they are of different connections. The error gives both back.
            pub fn reunite(self, writer: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !std::sync::Arc::ptr_eq(&self.stream, &writer.stream) {
                    return Err(ReuniteError(self, writer));
                }
                writer.forget();
                Ok(std::sync::Arc::into_inner(self.stream).expect("a connection has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the halves of a connection together again, as [`OwnedReadHalf::reunite`] does.
            pub fn reunite(self, reader: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                reader.reunite(self)
            }

            /// Drops this half without ending the stream, which then ends with the read half.
            pub fn forget(mut self) {
                self.closes_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.closes_on_drop {
                    // This fails only if the connection has ended already.
                    let _ = self.stream.shutdown(std::net::Shutdown::Write);
                }
            }
        }

        /// Two halves that [`reunite`](OwnedReadHalf::reunite) found to be of different connections.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("these halves are of different connections")
            }
        }

        impl std::error::Error for ReuniteError {}
    };
}

/// Gives each half the addresses of its `$stream`, and a way to the rest.
macro_rules! half_methods {
    ($stream:ident: $($half:ty),+) => {$(
        impl $half {
            /// Returns the local address of the connection.
            #[inline]
            pub fn local_addr(&self) -> io::Result<SocketAddr> {
                self.stream.local_addr()
            }

            /// Returns the address of the other end of the connection.
            #[inline]
            pub fn peer_addr(&self) -> io::Result<SocketAddr> {
                self.stream.peer_addr()
            }
        }

        /// Gives the whole connection, for its options and its ref.
        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    )+};
}

/// Gives each half the methods with which its stream reads.
macro_rules! read_half_methods {
    ($($half:ty),+) => {$(
        impl $half {
            /// Waits until a read may succeed, without holding a buffer.
            #[inline]
            pub fn readable(&self) -> impl Future<Output = io::Result<()>> {
                self.stream.readable()
            }

            /// Polls for whether a read may succeed. Only the last caller is woken.
            #[inline]
            pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.stream.poll_read_ready(cx)
            }

            /// Reads what has arrived, or fails with `WouldBlock`. Zero is the end of the stream.
            #[inline]
            pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.stream.try_read(buffer)
            }

            /// Waits for data and copies it, but leaves it for the next read.
            #[inline]
            pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.stream.peek(buffer).await
            }
        }
    )+};
}

/// Gives each half the methods with which its stream writes.
macro_rules! write_half_methods {
    ($($half:ty),+) => {$(
        impl $half {
            /// Waits until a write may succeed.
            #[inline]
            pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
                self.stream.writable()
            }

            /// Polls for whether a write may succeed. Only the last caller is woken.
            #[inline]
            pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.stream.poll_write_ready(cx)
            }

            /// Writes as much as there is room for, or fails with `WouldBlock`.
            #[inline]
            pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
                self.stream.try_write(bytes)
            }

            /// Writes as much of several slices as there is room for, or fails with `WouldBlock`.
            #[inline]
            pub fn try_write_vectored(&self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.stream.try_write_vectored(slices)
            }
        }
    )+};
}

pub(super) use {half_methods, half_types, read_half_methods, write_half_methods};
