//! Finds a loop by its id, from any thread. Wakers and `Send` handles hold an id, not a pointer.

pub(crate) mod inbox;
pub(crate) mod unfinished;

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::event_loop::remote::inbox::{Inbox, Message, ShortKey};
use crate::event_loop::remote::unfinished::Unfinished;
use crate::event_loop::work::Site;
use crate::util::slab::Slab;

/// No two live loops share the low 16 bits, which are all that a waker has room for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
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
    /// Lets a socket that is dropped on another thread leave the poll set before it closes. A simulated loop has none.
    pub(crate) registry: Option<mio::Registry>,
    pub(crate) unfinished: Unfinished,
    /// Where and when each keep-alive was made.
    pub(crate) keep_alives: Mutex<Slab<(Site, std::time::Instant)>>,
}

impl Remote {
    /// For callers that hold a `Runtime` or a real source, neither of which a simulation gives out.
    pub(crate) fn real_registry(&self) -> &mio::Registry {
        self.registry.as_ref().expect("a loop that is not simulated has a poller")
    }
}

/// The loop that has one short id. Each has a lock and a cache line of its own, so that wakes of
/// different loops share nothing. All zero at first, so only the entries in use take memory.
#[repr(align(64))]
struct DirectoryEntry(RwLock<Option<Arc<Remote>>>);

static DIRECTORY: [DirectoryEntry; 1 << 16] = [const { DirectoryEntry(RwLock::new(None)) }; 1 << 16];
static NEXT_ID: AtomicU32 = AtomicU32::new(1);

fn entry(short: u16) -> &'static RwLock<Option<Arc<Remote>>> {
    &DIRECTORY[usize::from(short)].0
}

pub(crate) fn register(inbox: Inbox, registry: Option<mio::Registry>) -> io::Result<Arc<Remote>> {
    let free = |_| {
        let id = LoopId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Some((id, entry(id.short()).write().unwrap_or_else(PoisonError::into_inner))).filter(|(_, it)| it.is_none())
    };
    let (id, mut entry) = (0..DIRECTORY.len())
        .find_map(free)
        .ok_or_else(|| io::Error::other("a process holds at most 65,536 runtimes at once"))?;
    Ok(entry
        .insert(Arc::new(Remote {
            id,
            inbox,
            registry,
            unfinished: Unfinished::default(),
            keep_alives: Mutex::default(),
        }))
        .clone())
}

pub(crate) fn deregister(id: LoopId) {
    entry(id.short()).write().unwrap_or_else(PoisonError::into_inner).take();
}

/// Queues a wake of `task` for the loop with this short id, if there is one.
#[cold]
pub(crate) fn wake(short: u16, task: ShortKey) {
    if let Some(remote) = &*entry(short).read().unwrap_or_else(PoisonError::into_inner) {
        // A closed inbox has no tasks left to wake.
        let _ = remote.inbox.send(Message::Wake(task));
    }
}

pub(crate) fn find(id: LoopId) -> Option<Arc<Remote>> {
    entry(id.short()).read().unwrap_or_else(PoisonError::into_inner).clone().filter(|remote| remote.id == id)
}
