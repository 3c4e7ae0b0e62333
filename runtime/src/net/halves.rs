//! The read and write halves of a connection, borrowed and owned.

macro_rules! halves {
    ($stream:ident, $address:ty) => {
        impl $stream {
            /// Borrows a half to read from and a half to write to, for use side by side in one task.
            ///
            /// Where `futures::AsyncReadExt` is in scope, `stream.split()` is its method, which consumes
            #[doc = concat!("the stream. Write `", stringify!($stream), "::split(&mut stream)` for this one.")]
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf(self), WriteHalf(self))
            }

            /// Splits it into halves that can move to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = std::sync::Arc::new(self);
                (OwnedReadHalf(stream.clone()), OwnedWriteHalf(stream, true))
            }
        }

        #[doc = concat!("The read half of [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a>(&'a $stream);

        #[doc = concat!("The write half of [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a>(&'a $stream);

        #[doc = concat!("The read half of [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf(std::sync::Arc<$stream>);

        #[doc = concat!("The write half of [`", stringify!($stream), "::into_split`].")]
        /// Dropping it ends the stream for the peer's reads.
        #[derive(Debug)]
        pub struct OwnedWriteHalf(std::sync::Arc<$stream>, /** Whether dropping it shuts down. */ bool);

        impl OwnedReadHalf {
            /// Puts the halves together again.
            ///
            /// # Errors
            ///
            /// If they are of different connections. The error gives both back.
            pub fn reunite(self, writer: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !std::sync::Arc::ptr_eq(&self.0, &writer.0) {
                    return Err(ReuniteError(self, writer));
                }
                writer.forget();
                Ok(std::sync::Arc::into_inner(self.0).expect("a connection has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// As [`OwnedReadHalf::reunite`].
            pub fn reunite(self, reader: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                reader.reunite(self)
            }

            /// Drops it without ending the stream, which then ends with the read half.
            pub fn forget(mut self) {
                self.1 = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.1 {
                    // This fails only if the connection has ended already.
                    let _ = self.0.shutdown(std::net::Shutdown::Write);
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

        $crate::net::halves::halves!(@half ReadHalf<'_>, read_methods, $stream, $address);
        $crate::net::halves::halves!(@half WriteHalf<'_>, write_methods, $stream, $address);
        $crate::net::halves::halves!(@half OwnedReadHalf, read_methods, $stream, $address);
        $crate::net::halves::halves!(@half OwnedWriteHalf, write_methods, $stream, $address);
    };
    (@half $half:ty, $methods:ident, $stream:ident, $address:ty) => {
        impl $half {
            #[inline]
            fn stream(&self) -> &$stream {
                &self.0
            }

            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<$address> {
                self.0.local_addr()
            }

            /// The address of the other end.
            pub fn peer_addr(&self) -> io::Result<$address> {
                self.0.peer_addr()
            }
        }

        /// The whole connection, for its options and its ref.
        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                self.stream()
            }
        }

        $crate::net::stream::$methods!($half);
    };
}

pub(super) use halves;
