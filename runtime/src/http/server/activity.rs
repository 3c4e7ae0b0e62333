//! How a connection's stream and request bodies, which must be `Send`, talk to its supervisor.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use crate::util::sync::Lock;

/// Orders nothing, and so costs no more than a `Cell`.
#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    #[inline]
    pub(super) fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, value: bool) {
        self.0.store(value, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn take(&self) -> bool {
        let value = self.get();
        self.set(false);
        value
    }
}

#[derive(Default)]
pub(super) struct Activity {
    /// Bytes have arrived.
    pub(super) heard: Flag,
    /// A request has begun or ended, or part of a body has moved.
    pub(super) progressed: Flag,
    /// The last write had to wait.
    pub(super) blocked: Flag,
    /// The latest response may wait for those of the requests behind it.
    pub(super) may_batch: Flag,
    /// Responses wait in the stream's batch.
    pub(super) has_batch: Flag,
    /// hyper has paused, so the batch must go out.
    pub(super) batch_is_due: Flag,
    /// Everything is written, and the client has yet to close its side.
    pub(super) lingering: Flag,
    /// The client has nothing on its way, so closing need not wait for it.
    pub(super) skip_linger: Flag,
    /// The client will take an orderly close for the end of the response.
    pub(super) close_means_whole: Flag,
    /// hyper is done with the stream. If it is still open, it has been upgraded.
    pub(super) released: Flag,
    upgrade: Mutex<UpgradeState>,
}

#[derive(Default)]
struct UpgradeState {
    cut: bool,
    dropped: bool,
    /// By `Side`.
    users: [Option<Waker>; 2],
    supervisor: Option<Waker>,
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Read,
    Write,
}

impl Activity {
    fn upgrade(&self) -> MutexGuard<'_, UpgradeState> {
        self.upgrade.locked()
    }

    /// Has the next poll write the batch, if there is one.
    #[inline]
    pub(super) fn call_for_batch(&self, cx: &Context<'_>) {
        if self.has_batch.get() {
            self.batch_is_due.set(true);
            if !self.blocked.get() {
                cx.waker().wake_by_ref();
            }
        }
    }

    /// Fails if the stream has been cut, and otherwise sees to it that a cut wakes the caller.
    #[inline]
    pub(super) fn check(&self, cx: &Context<'_>, side: Side) -> io::Result<()> {
        if self.released.get() { self.check_upgraded(cx.waker().clone(), side) } else { Ok(()) }
    }

    fn check_upgraded(&self, waker: Waker, side: Side) -> io::Result<()> {
        let mut upgrade = self.upgrade();
        if upgrade.cut {
            return Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the server has stopped"));
        }
        let _displaced = upgrade.users[side as usize].replace(waker);
        drop(upgrade);
        Ok(())
    }

    pub(super) fn cut(&self) {
        let mut upgrade = self.upgrade();
        upgrade.cut = true;
        let users = std::mem::take(&mut upgrade.users);
        drop(upgrade);
        users.into_iter().flatten().for_each(Waker::wake);
    }

    pub(super) fn note_dropped(&self) {
        let mut upgrade = self.upgrade();
        upgrade.dropped = true;
        let supervisor = upgrade.supervisor.take();
        drop(upgrade);
        supervisor.into_iter().for_each(Waker::wake);
    }

    pub(super) fn poll_dropped(&self, cx: &Context<'_>) -> Poll<()> {
        let mut upgrade = self.upgrade();
        if upgrade.dropped {
            return Poll::Ready(());
        }
        upgrade.supervisor = Some(cx.waker().clone());
        Poll::Pending
    }
}
