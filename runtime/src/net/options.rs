//! Socket options. Every one is read and set through [`with_socket`].

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use socket2::{SockRef, Socket, TcpKeepalive};

/// An option that can be both read and set.
pub(super) struct SocketOption<V> {
    get: fn(&Socket) -> io::Result<V>,
    set: fn(&Socket, V) -> io::Result<()>,
}

impl<V> SocketOption<V> {
    const fn new(get: fn(&Socket) -> io::Result<V>, set: fn(&Socket, V) -> io::Result<()>) -> Self {
        Self { get, set }
    }

    pub(super) fn get(&self, socket: &impl AsFd) -> io::Result<V> {
        with_socket(socket, self.get)
    }

    pub(super) fn set(&self, socket: &impl AsFd, value: V) -> io::Result<()> {
        with_socket(socket, |socket| (self.set)(socket, value))
    }
}

pub(super) const NODELAY: SocketOption<bool> = SocketOption::new(Socket::tcp_nodelay, Socket::set_tcp_nodelay);
pub(super) const KEEPALIVE: SocketOption<bool> = SocketOption::new(Socket::keepalive, Socket::set_keepalive);
pub(super) const TTL: SocketOption<u32> = SocketOption::new(Socket::ttl_v4, Socket::set_ttl_v4);
pub(super) const REUSE_ADDRESS: SocketOption<bool> =
    SocketOption::new(Socket::reuse_address, Socket::set_reuse_address);
pub(super) const REUSE_PORT: SocketOption<bool> = SocketOption::new(Socket::reuse_port, Socket::set_reuse_port);
pub(super) const ONLY_V6: SocketOption<bool> = SocketOption::new(Socket::only_v6, Socket::set_only_v6);
pub(super) const BROADCAST: SocketOption<bool> = SocketOption::new(Socket::broadcast, Socket::set_broadcast);
pub(super) const MULTICAST_LOOP_V4: SocketOption<bool> =
    SocketOption::new(Socket::multicast_loop_v4, Socket::set_multicast_loop_v4);
pub(super) const MULTICAST_LOOP_V6: SocketOption<bool> =
    SocketOption::new(Socket::multicast_loop_v6, Socket::set_multicast_loop_v6);
pub(super) const MULTICAST_TTL_V4: SocketOption<u32> =
    SocketOption::new(Socket::multicast_ttl_v4, Socket::set_multicast_ttl_v4);
pub(super) const MULTICAST_IF_V6: SocketOption<u32> =
    SocketOption::new(Socket::multicast_if_v6, Socket::set_multicast_if_v6);

pub(super) const SEND_BUFFER_SIZE: SocketOption<u32> = SocketOption::new(
    |socket| socket.send_buffer_size().map(|size| size as u32),
    |socket, size| socket.set_send_buffer_size(fit_in_int(size)),
);
pub(super) const RECV_BUFFER_SIZE: SocketOption<u32> = SocketOption::new(
    |socket| socket.recv_buffer_size().map(|size| size as u32),
    |socket, size| socket.set_recv_buffer_size(fit_in_int(size)),
);

fn fit_in_int(size: u32) -> usize {
    size.min(i32::MAX as u32) as usize
}

pub(super) fn set_keepalive_after(socket: &impl AsFd, idle: Duration) -> io::Result<()> {
    let keepalive = TcpKeepalive::new().with_time(idle.max(Duration::from_secs(1)));
    with_socket(socket, |socket| socket.set_tcp_keepalive(&keepalive))
}

pub(super) fn set_zero_linger(socket: &impl AsFd) -> io::Result<()> {
    with_socket(socket, |socket| socket.set_linger(Some(Duration::ZERO)))
}

pub(super) fn take_error(socket: &impl AsFd) -> io::Result<Option<io::Error>> {
    with_socket(socket, Socket::take_error)
}

pub(super) fn with_socket<R>(socket: &impl AsFd, call: impl FnOnce(&Socket) -> io::Result<R>) -> io::Result<R> {
    call(&SockRef::from(socket))
}
