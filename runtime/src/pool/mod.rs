//! The threads that run blocking calls: a lane for files, and one for calls that may never return.

mod crew;
mod job;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crew::Crew;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
pub(crate) use job::{Job, Runnable};

use crate::directory::Shared;
use crate::inbox::Message;
use crate::key::Key;
use crate::observer::JobObserver;
use crate::sys::sync::{Mutex, lock};
use crate::work::discard;

/// How long a thread waits for a job before it ends.
const IDLE_LIFE: Duration = Duration::from_secs(10);

/// What a job does, which decides its lane and what a shutdown does with it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum JobKind {
    /// Looks at the file system. A shutdown leaves it behind.
    FileRead,
    /// Changes the file system. A shutdown finishes it.
    FileWrite,
    /// May block for ever, as a name lookup or a read of a terminal may. A shutdown leaves it behind.
    Slow,
    /// A write that may block for long, as one to a terminal may. A shutdown finishes it.
    SlowWrite,
}

impl JobKind {
    pub(crate) fn is_file(self) -> bool {
        matches!(self, Self::FileRead | Self::FileWrite)
    }

    fn must_finish(self) -> bool {
        matches!(self, Self::FileWrite | Self::SlowWrite)
    }
}

pub(crate) struct Order {
    pub(crate) key: Key,
    pub(crate) kind: JobKind,
    pub(crate) job: Arc<dyn Runnable>,
    pub(crate) observer: Option<Box<dyn JobObserver>>,
}

impl Order {
    fn run(mut self) {
        self.observer.iter_mut().for_each(|observer| observer.started());
        self.job.run();
        self.observer.iter_mut().for_each(|observer| observer.finished());
        // If the loop has let go of the job, its result is dropped here.
        discard(self);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolLimits {
    pub(crate) file_threads: usize,
    pub(crate) blocking_threads: usize,
}

/// A lane exists from its first job on.
pub(crate) struct Pool {
    limits: PoolLimits,
    files: Option<Lane>,
    slow: Option<Lane>,
}

impl Pool {
    pub(crate) fn new(limits: PoolLimits) -> Self {
        Self { limits, files: None, slow: None }
    }

    /// Queues a job, which will be reported to `home`. Fails if no thread can be had for it.
    pub(crate) fn submit(&mut self, order: Order, home: &Arc<Shared>) -> io::Result<()> {
        let (lane, name, limit) = if order.kind.is_file() {
            (&mut self.files, "phaseloop-file", self.limits.file_threads)
        } else {
            (&mut self.slow, "phaseloop-slow", self.limits.blocking_threads)
        };
        lane.get_or_insert_with(|| Lane::new(name, limit)).submit(order, home)
    }

    /// Gives up the lanes, for the caller to close. Later jobs start new ones.
    pub(crate) fn take_lanes(&mut self) -> Vec<Lane> {
        self.files.take().into_iter().chain(self.slow.take()).collect()
    }
}

pub(crate) struct Lane {
    name: &'static str,
    sender: Sender<Order>,
    orders: Receiver<Order>,
    crew: Arc<Mutex<Crew<JoinHandle<()>>>>,
}

impl Lane {
    fn new(name: &'static str, limit: usize) -> Self {
        let (sender, orders) = crossbeam_channel::unbounded();
        Self { name, sender, orders, crew: Arc::new(Mutex::new(Crew::new(limit))) }
    }

    fn submit(&self, order: Order, home: &Arc<Shared>) -> io::Result<()> {
        lock(&self.crew).admit(|number| {
            let (orders, crew, home) = (self.orders.clone(), self.crew.clone(), home.clone());
            thread::Builder::new().name(self.name.into()).spawn(move || work(number, &orders, &crew, home))
        })?;
        self.sender.send(order).map_err(|_| unreachable!("the lane holds a receiver"))
    }

    /// Finishes the writes, drops the other queued jobs, and waits for every thread that is not in
    /// a call that may never return.
    pub(crate) fn close(self) {
        let threads = lock(&self.crew).close();
        drop(self.sender);
        // All the workers may be stuck, so the queue cannot be left to them.
        for order in self.orders.try_iter() {
            if order.kind.must_finish() { order.run() } else { discard(order) }
        }
        threads.into_iter().for_each(|thread| discard(thread.join()));
    }
}

fn work(number: usize, orders: &Receiver<Order>, crew: &Mutex<Crew<JoinHandle<()>>>, home: Arc<Shared>) {
    // A stuck worker must not keep the descriptors of a loop that is gone.
    let home = Arc::downgrade(&{ home });
    loop {
        let order = match orders.recv_timeout(IDLE_LIFE) {
            Ok(order) => order,
            Err(RecvTimeoutError::Timeout) if !lock(crew).retire(number) => continue,
            Err(_) => return,
        };
        let key = order.key;
        let wanted = lock(crew).begin(number, order.kind.must_finish());
        if wanted {
            order.run()
        } else {
            discard(order)
        }
        // Before the report, so that the job which the report leads to finds this worker free.
        lock(crew).end(number);
        if let Some(home) = home.upgrade() {
            let _ = home.inbox.send(Message::JobDone(key));
        }
    }
}
