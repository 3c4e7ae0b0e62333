//! Finds a loop by its id, from any thread. Wakers and `Send` handles hold an id, not a pointer.

pub(crate) mod inbox;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::event_loop::remote::inbox::Inbox;
use crate::event_loop::work::Site;
use crate::util::slab::Slab;

/// No two live loops share the low 16 bits, which are all that a waker has room for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct LoopId(u32);

impl LoopId {
    #[inline]
    pub(crate) fn short(self) -> u16 {
        self.0 as u16
    }
}

/// The parts of a loop that other threads may touch.
pub(crate) struct Remote {
    pub(crate) id: LoopId,
    pub(crate) inbox: Inbox,
    /// Lets a socket that is dropped on another thread leave the poll set before it closes.
    pub(crate) registry: mio::Registry,
    /// Where and when each keep-alive was made.
    pub(crate) keep_alives: Mutex<Slab<(Site, std::time::Instant)>>,
}

struct Directory {
    loops: BTreeMap<u16, Arc<Remote>>,
    last_id: u32,
}

static DIRECTORY: RwLock<Directory> = RwLock::new(Directory { loops: BTreeMap::new(), last_id: 0 });

pub(crate) fn register(inbox: Inbox, registry: mio::Registry) -> io::Result<Arc<Remote>> {
    let mut directory = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner);
    let id = (1..=1 << 16)
        .map(|step| LoopId(directory.last_id.wrapping_add(step)))
        .find(|id| !directory.loops.contains_key(&id.short()))
        .ok_or_else(|| io::Error::other("a process holds at most 65,536 runtimes at once"))?;
    let remote = Arc::new(Remote { id, inbox, registry, keep_alives: Mutex::default() });
    directory.last_id = id.0;
    directory.loops.insert(id.short(), remote.clone());
    Ok(remote)
}

pub(crate) fn deregister(id: LoopId) {
    DIRECTORY.write().unwrap_or_else(PoisonError::into_inner).loops.remove(&id.short());
}

pub(crate) fn find_short(id: u16) -> Option<Arc<Remote>> {
    DIRECTORY.read().unwrap_or_else(PoisonError::into_inner).loops.get(&id).cloned()
}

pub(crate) fn find(id: LoopId) -> Option<Arc<Remote>> {
    find_short(id.short()).filter(|remote| remote.id == id)
}
