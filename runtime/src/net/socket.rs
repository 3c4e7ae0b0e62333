//! What connections and datagram sockets share.

/// `$std` is what the type's `source` wraps.
macro_rules! socket_methods {
    ($socket:ident, $std:ty, $address:ty) => {
        impl $socket {
            /// Takes it off the loop. It stays non-blocking.
            pub fn into_std(self) -> io::Result<$std> {
                Ok(self.source.into_inner())
            }

            /// Its own address.
            pub fn local_addr(&self) -> io::Result<$address> {
                self.source.get_ref().local_addr()
            }

            /// The address that it is connected to.
            pub fn peer_addr(&self) -> io::Result<$address> {
                self.source.get_ref().peer_addr()
            }
        }

        $crate::io::handle_methods!($socket, source);
    };
}

pub(super) use socket_methods;
