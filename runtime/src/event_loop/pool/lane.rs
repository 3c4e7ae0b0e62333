//! One queue of jobs, and the threads that work through it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::order::Order;
use crate::event_loop::work::discard;
use crate::util::slab::Key;
use crate::util::sync::channel::{self, Receiver, RecvTimeoutError, Sender};
use crate::util::sync::thread::{self, JoinHandle};
use crate::util::sync::{Lock, Mutex};

/// How long a thread waits for a job before it ends.
const IDLE_LIFE: Duration = Duration::from_secs(10);

/// Tells the loop that a job is done.
pub(super) type Report = Arc<dyn Fn(Key) + Send + Sync>;

pub(crate) struct Lane {
    name: &'static str,
    sender: Sender<Order>,
    orders: Receiver<Order>,
    crew: Arc<Mutex<Crew<JoinHandle<()>>>>,
    report: Report,
}

impl Lane {
    pub(crate) fn new(name: &'static str, limit: usize, report: Report) -> Self {
        let (sender, orders) = channel::unbounded();
        Self { name, sender, orders, crew: Arc::new(Mutex::new(Crew::new(limit))), report }
    }

    pub(crate) fn submit(&self, order: Order) -> io::Result<()> {
        self.crew.locked().admit(|number| {
            let (orders, crew, report) = (self.orders.clone(), self.crew.clone(), self.report.clone());
            thread::Builder::new().name(self.name.into()).spawn(move || work(number, &orders, &crew, &report))
        })?;
        self.sender.send(order).map_err(|_| unreachable!("the lane holds a receiver"))
    }

    /// Finishes the writes, drops the other queued jobs, and waits for every thread that is not in
    /// a call that may never return.
    pub(crate) fn close(self) {
        let threads = self.crew.locked().close();
        drop(self.sender);
        // All the workers may be stuck, so the queue cannot be left to them.
        while let Ok(order) = self.orders.try_recv() {
            if order.kind.must_finish() { order.run() } else { discard(order) }
        }
        threads.into_iter().for_each(|thread| discard(thread.join()));
    }
}

fn work(number: usize, orders: &Receiver<Order>, crew: &Mutex<Crew<JoinHandle<()>>>, report: &Report) {
    loop {
        let order = match orders.recv_timeout(IDLE_LIFE) {
            Ok(order) => order,
            Err(RecvTimeoutError::Timeout) if !crew.locked().retire(number) => continue,
            Err(_) => return,
        };
        let key = order.key;
        let wanted = crew.locked().begin(number, order.kind.must_finish());
        let finish = if wanted { Order::run } else { discard };
        finish(order);
        // Before the report, so that the job which the report leads to finds this worker free.
        crew.locked().end(number);
        report(key);
    }
}
