//! The process's signal handler. It writes a byte to the socket of each subscriber, so that every
//! loop hears a signal as an ordinary event of its own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_int;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::{io, iter, mem, ptr};

#[cfg(target_os = "linux")]
use libc::__errno_location as errno_location;
#[cfg(not(target_os = "linux"))]
use libc::__error as errno_location;

use super::check;
use crate::util::sync::Lock;

/// No signal has this number.
const VACANT: c_int = 0;

/// One subscriber to one signal. The handler can take no lock, so slots form a list that only
/// grows, and are used again. They change only under the lock of [`CAUGHT`].
struct Slot {
    signal: AtomicI32,
    socket: AtomicI32,
    /// A forked copy of this process shares the socket, and must not report its own signals there.
    process: AtomicI32,
    /// The handlers that may be using `socket`, which stays open until they are done.
    visitors: AtomicUsize,
    next: OnceLock<Box<Slot>>,
}

impl Slot {
    const fn new() -> Self {
        Self {
            signal: AtomicI32::new(VACANT),
            socket: AtomicI32::new(-1),
            process: AtomicI32::new(0),
            visitors: AtomicUsize::new(0),
            next: OnceLock::new(),
        }
    }
}

static FIRST_SLOT: Slot = Slot::new();

/// For each signal that has subscribers, what it did before.
static CAUGHT: Mutex<BTreeMap<c_int, libc::sigaction>> = Mutex::new(BTreeMap::new());

fn slots() -> impl Iterator<Item = &'static Slot> {
    iter::successors(Some(&FIRST_SLOT), |slot| slot.next.get().map(Box::as_ref))
}

/// The highest number that a signal has.
pub(crate) fn highest() -> c_int {
    #[cfg(target_os = "linux")]
    return libc::SIGRTMAX();
    #[cfg(not(target_os = "linux"))]
    return libc::SIGUSR2;
}

fn own_pid() -> libc::pid_t {
    // SAFETY: it takes nothing, cannot fail, and is async-signal-safe.
    unsafe { libc::getpid() }
}

extern "C" fn handler(signal: c_int) {
    // SAFETY: the address of this thread's `errno` is valid for as long as the thread runs.
    let errno = unsafe { *errno_location() };
    for slot in slots() {
        slot.visitors.fetch_add(1, SeqCst);
        if slot.signal.load(SeqCst) == signal && slot.process.load(SeqCst) == own_pid() {
            // SAFETY: the socket is open while it has visitors, the buffer holds one byte, and `send`
            // is async-signal-safe. If the socket is full, its reader has been told already.
            unsafe { libc::send(slot.socket.load(SeqCst), [0u8].as_ptr().cast(), 1, libc::MSG_NOSIGNAL) };
        }
        slot.visitors.fetch_sub(1, SeqCst);
    }
    // SAFETY: as above. The interrupted code may be about to read `errno`.
    unsafe { *errno_location() = errno };
}

/// Catches `signal`, and returns what it did before.
fn catch(signal: c_int) -> io::Result<libc::sigaction> {
    // SAFETY: all zeros are a valid `sigaction`, with an empty mask. The handler has the signature
    // that goes without `SA_SIGINFO`, and makes only async-signal-safe calls.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = handler as extern "C" fn(c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART;
        check(libc::sigaction(signal, &action, &mut previous)).map(|_| previous)
    }
}

/// Keeps some signals caught. When a signal's last subscription is dropped, it acts as it did before.
pub(crate) struct Subscription {
    slots: Vec<&'static Slot>,
    sender: UnixStream,
}

impl Subscription {
    /// Also returns the non-blocking socket that turns readable when one of `signals` arrives.
    pub(crate) fn new(signals: &[c_int]) -> io::Result<(Self, UnixStream)> {
        let (sender, receiver) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        receiver.set_nonblocking(true)?;
        let mut subscription = Self { slots: Vec::new(), sender };
        signals.iter().try_for_each(|&signal| subscription.add(signal))?;
        Ok((subscription, receiver))
    }

    fn add(&mut self, signal: c_int) -> io::Result<()> {
        let mut caught = CAUGHT.locked();
        let mut slot = &FIRST_SLOT;
        while slot.signal.load(SeqCst) != VACANT {
            slot = slot.next.get_or_init(|| Box::new(Slot::new()));
        }
        // The slot is filled first, so that no signal is caught and then told to nobody.
        slot.socket.store(self.sender.as_raw_fd(), SeqCst);
        slot.process.store(own_pid(), SeqCst);
        slot.signal.store(signal, SeqCst);
        self.slots.push(slot);
        if let Entry::Vacant(entry) = caught.entry(signal) {
            entry.insert(catch(signal)?);
        }
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut caught = CAUGHT.locked();
        for slot in &self.slots {
            let signal = slot.signal.load(SeqCst);
            let is_last = slots().filter(|other| other.signal.load(SeqCst) == signal).count() == 1;
            if is_last && let Some(previous) = caught.remove(&signal) {
                // SAFETY: `previous` is what the kernel reported for this very signal.
                unsafe { libc::sigaction(signal, &previous, ptr::null_mut()) };
            }
            slot.signal.store(VACANT, SeqCst);
            // A handler that comes later sees the vacancy. One that came earlier never blocks.
            while slot.visitors.load(SeqCst) > 0 {
                std::thread::yield_now();
            }
        }
    }
}
