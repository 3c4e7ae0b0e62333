//! Who is at the other end of a Unix connection.

use std::io;

use crate::net::UnixStream;
use crate::sys;

/// A process as it was when it made its end of a connection, from [`UnixStream::peer_cred`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct UCred {
    uid: u32,
    gid: u32,
    pid: Option<i32>,
}

impl UCred {
    /// Returns the process's effective user id.
    pub fn uid(&self) -> u32 {
        self.uid
    }

    /// Returns the process's effective group id.
    pub fn gid(&self) -> u32 {
        self.gid
    }

    /// Returns the process's id. Only Linux tells, and only of a process that this one can see.
    pub fn pid(&self) -> Option<i32> {
        self.pid
    }
}

impl UnixStream {
    /// Returns the process at the other end of this connection, as the kernel knows it.
    ///
    /// ```
    /// phaseloop::block_on(async {
    ///     let (near, far) = phaseloop::net::UnixStream::pair()?;
    ///     assert_eq!(near.peer_cred()?.uid(), far.peer_cred()?.uid());
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn peer_cred(&self) -> io::Result<UCred> {
        sys::socket::peer_credentials(self).map(|(uid, gid, pid)| UCred { uid, gid, pid })
    }
}
