//! A UDP socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::panic::Location;

use socket2::{Domain, SockRef, Type};

use super::address::{Target, ToSocketAddrs, bind_first, no_address, resolve};
use super::datagram::datagram_methods;
use super::options::options;
use crate::event_loop::reactor::Direction;
use crate::event_loop::work::Site;
use crate::io::Source;
use crate::sys;

/// A UDP socket. The [module](crate::net) has the rules that all sockets keep.
///
/// To set an option before binding, make the socket with `socket2` and give it to
/// [`from_std`](Self::from_std).
///
/// ```
/// use phaseloop::net::UdpSocket;
///
/// phaseloop::block_on(async {
///     let (sender, receiver) = (UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?);
///     sender.send_to(b"ping", receiver.local_addr()?).await?;
///     let mut buffer = [0; 1500];
///     let (count, from) = receiver.recv_from(&mut buffer).await?;
///     assert_eq!((&buffer[..count], from), (&b"ping"[..], sender.local_addr()?));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UdpSocket {
    source: Source<std::net::UdpSocket>,
}

datagram_methods!(UdpSocket, std::net::UdpSocket, SocketAddr, "UDP socket");
options!(UdpSocket: broadcast, multicast, ttl, buffer_sizes);

impl UdpSocket {
    /// Binds to `address`, which is taken as by [`TcpListener::bind`](super::TcpListener::bind): a
    /// host name is looked up in place.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::from_std(bind_first(address, std::net::UdpSocket::bind)?)
    }

    /// [`bind`](Self::bind), to a port that other sockets may share if they ask to: Node's `reuseAddr`.
    /// Each of them gets a multicast or a broadcast, and only one gets any other datagram.
    #[track_caller]
    pub fn bind_shared(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::from_std(bind_first(address, |address| {
            let socket = sys::socket::open(Domain::for_address(address), Type::DGRAM)?;
            sys::socket::share_datagram_port(&socket)?;
            socket.bind(&address.into()).map(|()| socket.into())
        })?)
    }

    /// Sends to and receives from `address` alone. If nothing listens there, a later send or receive
    /// fails with `ConnectionRefused`. Of several addresses, it takes the first of its own family.
    #[track_caller]
    pub fn connect(&self, address: impl ToSocketAddrs) -> impl Future<Output = io::Result<()>> {
        let (target, site) = (address.target(), Location::caller());
        async move {
            let address = self.choose(target, site).await?;
            self.source.get_ref().connect(address)
        }
    }

    /// Sends one datagram to `address`, or of several, to the first of its own family. A name is
    /// looked up on every call.
    #[track_caller]
    pub fn send_to(&self, datagram: &[u8], address: impl ToSocketAddrs) -> impl Future<Output = io::Result<usize>> {
        let (target, site) = (address.target(), Location::caller());
        async move {
            let address = self.choose(target, site).await?;
            self.source.io(Direction::Write, |socket| socket.send_to(datagram, address)).await
        }
    }

    /// [`send_to`](Self::send_to), but it fails with `WouldBlock` where that would wait.
    pub fn try_send_to(&self, datagram: &[u8], address: SocketAddr) -> io::Result<usize> {
        self.source.try_io(Direction::Write, |socket| socket.send_to(datagram, address))
    }

    /// [`send_to`](Self::send_to), for a hand-written future. Only the last caller is woken.
    pub fn poll_send_to(&self, cx: &mut Context<'_>, datagram: &[u8], address: SocketAddr) -> Poll<io::Result<usize>> {
        self.source.poll_io(cx, Direction::Write, |socket| socket.send_to(datagram, address))
    }

    /// [`peek`](Self::peek), with the sender's address.
    pub async fn peek_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.source.io(Direction::Read, |socket| socket.peek_from(buffer)).await
    }

    /// Receives what is sent to `group` on the interface with the address `interface`. With
    /// `0.0.0.0`, the system picks one.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.source.get_ref().join_multicast_v4(&group, &interface)
    }

    /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.source.get_ref().leave_multicast_v4(&group, &interface)
    }

    /// Receives what is sent to `group` on the interface with the index `interface`. With 0, the
    /// system picks one.
    pub fn join_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.source.get_ref().join_multicast_v6(group, interface)
    }

    /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
    pub fn leave_multicast_v6(&self, group: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.source.get_ref().leave_multicast_v6(group, interface)
    }

    /// Sets the address of the interface that IPv4 multicasts leave by.
    pub fn set_multicast_if_v4(&self, interface: Ipv4Addr) -> io::Result<()> {
        SockRef::from(self).set_multicast_if_v4(&interface)
    }

    async fn choose(&self, target: io::Result<Target>, site: Site) -> io::Result<SocketAddr> {
        if let Ok(Target::One(address)) = target {
            return Ok(address);
        }
        let addresses = resolve(target, site).await?;
        let is_v6 = self.local_addr()?.is_ipv6();
        addresses.into_iter().min_by_key(|address| address.is_ipv6() != is_v6).ok_or_else(no_address)
    }
}
