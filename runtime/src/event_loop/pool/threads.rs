//! The bookkeeping of one queue's threads: which are free, which sleep, and which a shutdown waits
//! for. The queue keeps it under the same lock as its jobs.

use std::io;
use std::sync::Arc;

use crate::util::slab::{Key, Slab};
use crate::util::sync::Condvar;
use crate::util::sync::thread::JoinHandle;

struct PoolThread {
    handle: Option<JoinHandle<()>>,
    /// It runs a job that may never end, and that nothing is lost by leaving.
    abandonable: bool,
}

#[derive(Default)]
pub(super) struct Threads {
    all: Slab<PoolThread>,
    /// The last to fall asleep is the first to be woken, so that the others can reach their idle limit.
    asleep: Vec<(Key, Arc<Condvar>)>,
    running: usize,
}

impl Threads {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    /// The number of threads that will look at the queue without being woken.
    pub(super) fn free(&self) -> usize {
        self.all.len() - self.running - self.asleep.len()
    }

    pub(super) fn add(&mut self, start: impl FnOnce(Key) -> io::Result<JoinHandle<()>>) -> io::Result<()> {
        let key = self.all.insert(PoolThread { handle: None, abandonable: false });
        let handle = start(key).inspect_err(|_| drop(self.all.remove(key)))?;
        self.thread(key).handle = Some(handle);
        Ok(())
    }

    pub(super) fn begin_job(&mut self, thread: Key, must_finish: bool) {
        self.thread(thread).abandonable = !must_finish;
        self.running += 1;
    }

    pub(super) fn end_job(&mut self, thread: Key) {
        self.thread(thread).abandonable = false;
        self.running -= 1;
    }

    pub(super) fn fall_asleep(&mut self, thread: Key, condvar: Arc<Condvar>) {
        self.asleep.push((thread, condvar));
    }

    pub(super) fn is_asleep(&self, thread: Key) -> bool {
        self.asleep.iter().any(|(key, _)| *key == thread)
    }

    /// Counts one sleeping thread as free. The caller notifies it.
    pub(super) fn wake_one(&mut self) -> Option<Arc<Condvar>> {
        self.asleep.pop().map(|(_, condvar)| condvar)
    }

    /// Lets a thread end whose sleep has timed out, unless a job has just counted on it.
    pub(super) fn retire(&mut self, thread: Key) -> bool {
        let spare = self.is_asleep(thread);
        if spare {
            self.asleep.retain(|(key, _)| *key != thread);
            self.all.remove(thread);
        }
        spare
    }

    /// Wakes every thread, and returns those that a shutdown waits for.
    pub(super) fn close(&mut self) -> Vec<JoinHandle<()>> {
        self.asleep.drain(..).for_each(|(_, condvar)| condvar.notify_one());
        let awaited: Vec<_> = self.all.iter().filter(|(_, thread)| !thread.abandonable).map(|(key, _)| key).collect();
        awaited.into_iter().filter_map(|key| self.thread(key).handle.take()).collect()
    }

    fn thread(&mut self, key: Key) -> &mut PoolThread {
        self.all.get_mut(key).expect("a thread keeps its entry until it retires")
    }
}
