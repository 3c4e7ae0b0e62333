//! The child's side of a fork: the channel that this process was started with.

use std::os::unix::net::UnixStream;
use std::panic::Location;
use std::sync::{LazyLock, Mutex};
use std::{env, io};

use super::Channel;
use crate::event_loop::state;
use crate::sys;
use crate::util::sync::Lock;

pub(super) const FD_VARIABLE: &str = "NODE_CHANNEL_FD";
pub(super) const MODE_VARIABLE: &str = "NODE_CHANNEL_SERIALIZATION_MODE";
const VARIABLES: [&str; 2] = [FD_VARIABLE, MODE_VARIABLE];

/// Claimed on first use, and kept here until the program asks for it.
static INHERITED: LazyLock<Mutex<Option<io::Result<UnixStream>>>> = LazyLock::new(|| Mutex::new(claim()));

fn claim() -> Option<io::Result<UnixStream>> {
    let number = env::var_os(FD_VARIABLE)?;
    let mode = env::var_os(MODE_VARIABLE).filter(|mode| mode != "json");
    sys::process::remove_variables_if_alone(&VARIABLES);
    let socket = number.to_str().and_then(|number| sys::process::adopt_inherited_socket(number.parse().ok()?));
    Some(match (socket, mode) {
        (Some(socket), None) => Ok(socket),
        (Some(_), Some(mode)) => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            format!("the parent's channel uses the serialization {mode:?}: fork with `serialization: 'json'`"),
        )),
        (None, _) => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{FD_VARIABLE} is {number:?}, which is not a Unix stream socket that this process inherited"),
        )),
    })
}

/// Keeps this process's channel from a child, whether or not the program has asked for it yet.
pub(super) fn withhold_channel(command: &mut std::process::Command) {
    LazyLock::force(&INHERITED);
    for name in VARIABLES {
        if env::var_os(name).is_some() && command.get_envs().all(|(chosen, _)| chosen != name) {
            command.env_remove(name);
        }
    }
}

/// The [`Channel`] to the parent, if this process was started by [`Command::fork`](super::Command::fork)
/// or by Node's `fork`. Only the first call gets it.
///
/// No child of a [`Command`](super::Command) inherits the channel. If the program starts children in
/// other ways too, call this before it starts any, and before it starts a thread: only then can
/// `NODE_CHANNEL_FD` be safely taken out of the environment.
///
/// # Errors
///
/// `Unsupported` if a Node parent chose `serialization: 'advanced'`, and `InvalidInput` if
/// `NODE_CHANNEL_FD` names no inherited socket.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// #[phaseloop::main]
/// async fn main() -> std::io::Result<()> {
///     let Some(parent) = phaseloop::process::parent_channel()? else { return Ok(()) };
///     while let Some(number) = parent.recv::<f64>().await? {
///         parent.send(&number.sqrt()).await?;
///     }
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn parent_channel() -> io::Result<Option<Channel>> {
    state::with("parent_channel", |_| ());
    let site = Location::caller();
    let inherited = INHERITED.locked().take();
    inherited.map(|socket| Channel::new(socket?, site)).transpose()
}
