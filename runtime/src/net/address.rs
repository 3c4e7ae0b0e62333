//! Turns what a program calls an address into socket addresses.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::panic::Location;

use super::connect::fail_in_pending_phase;
use crate::event_loop::pool::JobKind;
use crate::event_loop::simulation;
use crate::event_loop::work::Site;
use crate::task::offload;

/// A socket address, a slice of them, `"host:port"`, or a pair of a host and a port.
///
/// It takes what std's trait of this name does, and cannot be implemented elsewhere.
///
/// A name is looked up on the pool's slow queue, so it delays neither the loop nor files. A literal
/// address needs no thread. See [`lookup_host`] for an example.
pub trait ToSocketAddrs: sealed::Address {}

impl<T: sealed::Address + ?Sized> ToSocketAddrs for T {}

#[allow(unreachable_pub, reason = "a public trait can only stand on public items")]
mod sealed {
    use super::{SocketAddr, io};

    pub trait Address {
        fn target(&self) -> io::Result<Target>;
    }

    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        Name(String, u16),
    }
}

use sealed::Address;
pub(super) use sealed::Target;

/// Looks up the addresses of a host, in the system's order of preference. There is at least one.
///
/// A name resumes in the poll phase, and a literal address at once. Cancelling a lookup does not
/// stop the thread that makes it, but dropping the runtime does not wait for that thread.
///
/// # Errors
///
/// If the port is missing or out of range, or the name is not known.
///
/// ```
/// let mut found = phaseloop::block_on(phaseloop::net::lookup_host("localhost:80"))?;
/// assert!(found.all(|address| address.ip().is_loopback() && address.port() == 80));
/// # std::io::Result::Ok(())
/// ```
#[track_caller]
pub fn lookup_host(host: impl ToSocketAddrs) -> impl Future<Output = io::Result<std::vec::IntoIter<SocketAddr>>> {
    let found = resolve(host.target(), Location::caller());
    async move { found.await.map(Vec::into_iter) }
}

/// Gives at least one address.
pub(super) async fn resolve(target: io::Result<Target>, site: Site) -> io::Result<Vec<SocketAddr>> {
    match target {
        Ok(name @ Target::Name(..)) => look_up(site, move || name.resolve_in_place()).await,
        Ok(literal) => literal.resolve_in_place(),
        Err(error) => fail_in_pending_phase(error, site).await,
    }
}

async fn look_up<T: Send + 'static>(
    site: Site,
    resolver: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    offload(JobKind::Slow, site, resolver).await
}

/// Binds the first address of `address` that this machine has.
pub(super) fn bind_first<T>(address: impl ToSocketAddrs, bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    let mut outcome = Err(no_address());
    for address in address.target()?.resolve_in_place()? {
        outcome = bind(address);
        // A second server must not slip in on the other address of a name that the first one has.
        if !outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse) {
            break;
        }
    }
    outcome
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the list of addresses is empty")
}

impl Target {
    /// Blocks, for a name.
    fn resolve_in_place(self) -> io::Result<Vec<SocketAddr>> {
        match self {
            Self::One(address) => Ok(vec![address]),
            Self::Many(addresses) => Ok(addresses),
            Self::Name(host, port) => match simulation::with_os(|os| os.look_up(&host)) {
                Some(found) => Ok(vec![(found?, port).into()]),
                None => Ok(std::net::ToSocketAddrs::to_socket_addrs(&(&*host, port))?.collect()),
            },
        }
    }
}

macro_rules! literal_addresses {
    ($($literal:ty),*) => {$(
        impl Address for $literal {
            fn target(&self) -> io::Result<Target> {
                Ok(Target::One((*self).into()))
            }
        }
    )*};
}

literal_addresses!(SocketAddr, SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl Address for [SocketAddr] {
    fn target(&self) -> io::Result<Target> {
        if self.is_empty() { Err(no_address()) } else { Ok(Target::Many(self.to_vec())) }
    }
}

impl Address for (&str, u16) {
    fn target(&self) -> io::Result<Target> {
        let (host, port) = *self;
        Ok(host.parse::<IpAddr>().map_or_else(|_| Target::Name(host.into(), port), |ip| Target::One((ip, port).into())))
    }
}

impl Address for (String, u16) {
    fn target(&self) -> io::Result<Target> {
        (self.0.as_str(), self.1).target()
    }
}

impl Address for str {
    fn target(&self) -> io::Result<Target> {
        if let Ok(address) = self.parse() {
            return Ok(Target::One(address));
        }
        match self.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
            Some((host, Ok(port))) if !host.is_empty() && !host.ends_with(':') => (host, port).target(),
            _ => {
                let message = format!("{self:?} is not of the form HOST:PORT, with a port from 0 to 65535");
                Err(io::Error::new(io::ErrorKind::InvalidInput, message))
            }
        }
    }
}

impl Address for String {
    fn target(&self) -> io::Result<Target> {
        self.as_str().target()
    }
}

impl<T: Address + ?Sized> Address for &T {
    fn target(&self) -> io::Result<Target> {
        (**self).target()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_stuck_lookups_hold_up_neither_files_nor_the_exit() {
        let (_release, stuck) = crossbeam_channel::bounded::<()>(0);
        let (started, starts) = crossbeam_channel::unbounded();
        crate::block_on(async {
            for _ in 0..100 {
                let (stuck, started) = (stuck.clone(), started.clone());
                crate::spawn(look_up(Location::caller(), move || Ok((started.send(()), stuck.recv()))));
            }
            crate::spawn_blocking(move || starts.iter().take(100).count()).await.unwrap();
            // A file of /proc is never read from the cache, so this needs a thread.
            assert!(!crate::fs::read("/proc/self/status").await.unwrap().is_empty());
        });
    }

    #[test]
    fn fuzz_text_gives_the_host_and_port_that_it_spells_or_a_one_line_error() {
        let pieces = ["host", "127.0.0.1", "::1", "[::1]", "[", "]", ":", ":80", ":0", "65536", "%1", "+", " ", "\n"];
        for input in crate::testing::fuzz::inputs(&pieces, 1) {
            let text = &*String::from_utf8_lossy(&input);
            let spelled = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
            match text.target() {
                Ok(Target::One(address)) => {
                    let (host, port) = spelled.unwrap();
                    let ip = host.split(['[', '%', ']']).find(|part| !part.is_empty()).unwrap();
                    assert_eq!((ip.parse(), port), (Ok(address.ip()), address.port()), "{text:?}");
                }
                Ok(Target::Name(host, port)) => assert_eq!(Some((&*host, port)), spelled, "{text:?}"),
                Ok(Target::Many(_)) => panic!("{text:?} is not a list"),
                Err(error) => {
                    assert!(spelled.is_none_or(|(host, _)| host.is_empty() || host.ends_with(':')), "{text:?}");
                    assert!(!error.to_string().contains('\n'), "{text:?}");
                }
            }
        }
    }
}
