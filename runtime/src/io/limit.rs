//! How many descriptors the process may have open.

use std::io;

use crate::sys;

/// Raises the process's limit on open descriptors as far as it is allowed to, and returns it.
///
/// Many systems start a program at 1,024, which is also the most connections that it can then hold.
/// Node raises the limit at start-up. Here a server asks for that, because child processes inherit
/// the limit, and one that uses `select` cannot handle descriptors past 1,024.
///
/// # Errors
///
/// If the OS refuses.
///
/// ```
/// println!("room for {} descriptors", phaseloop::io::raise_descriptor_limit()?);
/// # std::io::Result::Ok(())
/// ```
pub fn raise_descriptor_limit() -> io::Result<u64> {
    sys::socket::raise_descriptor_limit()
}
