//! The socket options of a TCP connection.

use std::any::Any;
use std::io;

use crate::io::MaybeSimulated;
use crate::net::options::{KEEPALIVE_IDLE, NODELAY};
use crate::net::{TcpListener, TcpStream};
use crate::sys;

/// The kernel takes no more than this for a client that is not reading. Behind a send buffer of
/// megabytes, a slow but steady reader would look stalled.
const MOST_UNSENT: u32 = 128 * 1024;

/// No timeout applies to an upgraded connection or a quiet stream. Without probes, a client that
/// vanished from one would keep its place for ever.
const PROBE_AFTER_SECONDS: u32 = 60;

const OPTIONS_ARE_INHERITED: bool = cfg!(all(target_os = "linux", not(phaseloop_portable)));

/// Where connections inherit the options of their listener, setting them there saves four system calls each.
pub(super) struct TcpOptions {
    nodelay: bool,
    inheritance: Inheritance,
}

#[derive(PartialEq, Eq, Debug)]
enum Inheritance {
    None,
    /// The backlog may still hold connections from before the listener had the options.
    Expected,
    Seen,
}

impl TcpOptions {
    pub(super) fn new(listener: &dyn Any, nodelay: bool) -> Self {
        let listener = listener.downcast_ref::<TcpListener>().filter(|_| OPTIONS_ARE_INHERITED);
        let is_set = listener.is_some_and(|listener| set(listener, nodelay).is_ok());
        Self { nodelay, inheritance: if is_set { Inheritance::Expected } else { Inheritance::None } }
    }

    pub(super) fn apply(&mut self, stream: &TcpStream) {
        // The backlog is in order, and the time of the probes is set last.
        if self.inheritance == Inheritance::Expected
            && KEEPALIVE_IDLE.get(stream).is_ok_and(|time| time == PROBE_AFTER_SECONDS)
            && stream.nodelay().is_ok_and(|nodelay| nodelay == self.nodelay)
            && stream.keepalive().unwrap_or(false)
        {
            self.inheritance = Inheritance::Seen;
        }
        if self.inheritance != Inheritance::Seen {
            // If this fails, the connection is dead already, and its first read will say so.
            let _ = set(stream, self.nodelay);
        }
    }
}

fn set(socket: &impl MaybeSimulated, nodelay: bool) -> io::Result<()> {
    NODELAY.set(socket, nodelay)?;
    if socket.as_simulated().is_none() {
        // Sandboxes refuse this one.
        let _ = sys::socket::limit_unsent(socket, MOST_UNSENT);
    }
    KEEPALIVE_IDLE.set(socket, PROBE_AFTER_SECONDS)
}

#[cfg(test)]
mod tests {
    use socket2::SockRef;

    use super::*;

    #[test]
    fn a_tcp_connection_is_probed_and_has_nodelay_as_set() {
        crate::block_on(async {
            for nodelay in [true, false] {
                let listener = TcpListener::bind("127.0.0.1:0").unwrap();
                let connect = async || TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
                let _early = [connect().await, connect().await];
                let mut options = TcpOptions::new(&listener, nodelay);
                let _late = [connect().await, connect().await];
                for _ in 0..4 {
                    let (stream, _) = listener.accept().await.unwrap();
                    options.apply(&stream);
                    assert_eq!((stream.nodelay().unwrap(), stream.keepalive().unwrap()), (nodelay, true));
                    assert_eq!(
                        SockRef::from(&stream).tcp_keepalive_time().unwrap().as_secs(),
                        u64::from(PROBE_AFTER_SECONDS)
                    );
                    #[cfg(target_os = "linux")]
                    assert_eq!(SockRef::from(&stream).tcp_notsent_lowat().unwrap(), MOST_UNSENT);
                }
                assert_eq!(options.inheritance == Inheritance::Seen, OPTIONS_ARE_INHERITED);
            }
        });
    }
}
