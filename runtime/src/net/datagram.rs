//! What UDP and Unix datagram sockets share.

/// Everything but binding, connecting and `send_to`. `$std` is what the type's `source` wraps.
macro_rules! datagram_methods {
    ($socket:ident, $std:ty, $address:ty, $kind:literal) => {
        use std::task::{Context, Poll};

        impl $socket {
            /// Takes over a socket, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(socket: $std) -> io::Result<Self> {
                socket.set_nonblocking(true)?;
                let label = $crate::event_loop::reactor::Label { kind: &$kind, site: std::panic::Location::caller() };
                let interest = mio::Interest::READABLE | mio::Interest::WRITABLE;
                Ok(Self { source: Source::writable(socket, interest, label)? })
            }

            /// Sends one datagram to the address that it is connected to.
            pub async fn send(&self, datagram: &[u8]) -> io::Result<usize> {
                self.source.io(Direction::Write, |socket| $crate::sys::socket::send(socket, datagram)).await
            }

            /// Waits for one datagram. What does not fit in `buffer` is lost.
            pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.source.io(Direction::Read, |socket| socket.recv(buffer)).await
            }

            /// [`recv`](Self::recv), with the sender's address.
            pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, $address)> {
                self.source.io(Direction::Read, |socket| socket.recv_from(buffer)).await
            }

            /// Waits for one datagram and copies it, but leaves it for the next receive.
            pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.source.io(Direction::Read, |socket| $crate::sys::socket::peek(socket, buffer)).await
            }

            /// Waits until a receive may succeed, without holding a buffer. Follow it with
            /// [`try_recv`](Self::try_recv), which may still find nothing.
            pub async fn readable(&self) -> io::Result<()> {
                self.source.ready(Direction::Read).await
            }

            /// Waits until a send may succeed. Follow it with [`try_send`](Self::try_send), which may
            /// still find no room.
            pub async fn writable(&self) -> io::Result<()> {
                self.source.ready(Direction::Write).await
            }

            /// [`send`](Self::send), but it fails with `WouldBlock` where that would wait.
            pub fn try_send(&self, datagram: &[u8]) -> io::Result<usize> {
                self.source.try_io(Direction::Write, |socket| $crate::sys::socket::send(socket, datagram))
            }

            /// [`recv`](Self::recv), but it fails with `WouldBlock` where that would wait.
            pub fn try_recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.source.try_io(Direction::Read, |socket| socket.recv(buffer))
            }

            /// [`recv_from`](Self::recv_from), but it fails with `WouldBlock` where that would wait.
            pub fn try_recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, $address)> {
                self.source.try_io(Direction::Read, |socket| socket.recv_from(buffer))
            }

            /// [`send`](Self::send), for a hand-written future. Only the last caller is woken.
            pub fn poll_send(&self, cx: &mut Context<'_>, datagram: &[u8]) -> Poll<io::Result<usize>> {
                self.source.poll_io(cx, Direction::Write, |socket| $crate::sys::socket::send(socket, datagram))
            }

            /// [`recv`](Self::recv), for a hand-written future. Only the last caller is woken.
            pub fn poll_recv(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                self.source.poll_io(cx, Direction::Read, |socket| socket.recv(buffer))
            }

            /// [`recv_from`](Self::recv_from), for a hand-written future. Only the last caller is woken.
            pub fn poll_recv_from(
                &self,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<(usize, $address)>> {
                self.source.poll_io(cx, Direction::Read, |socket| socket.recv_from(buffer))
            }
        }

        $crate::net::socket::socket_methods!($socket, $std, $address);
    };
}

pub(super) use datagram_methods;
