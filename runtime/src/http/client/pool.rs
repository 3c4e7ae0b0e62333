//! The connections that a client keeps, for each loop and origin.
//!
//! hyper-util's pool is not used: it knows nothing of which loop a connection belongs to, and its tasks would hold
//! the loop alive.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, io};

use foldhash::HashMap;
use hyper::rt::Executor;
use url::{Origin, Url};

use super::connection::{Background, Connection, Driver};
use super::settings::{Protocols, Settings};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state;
use crate::util::sync::Lock;
use crate::{Timer, set_interval, time};

pub(super) struct Pool {
    pub(super) settings: Settings,
    hosts: Mutex<HashMap<Key, Host>>,
}

type Key = (LoopId, Origin);

#[derive(Default)]
struct Host {
    /// Idle HTTP/1.1 connections, the most recently used last, and HTTP/2 connections whether busy or not.
    kept: Vec<Kept>,
    /// `Some` while one request opens a connection that may turn out to be HTTP/2, and so serve these waiters too.
    waiting: Option<Vec<Waker>>,
}

struct Kept {
    connection: Arc<Connection>,
    last_used: Instant,
}

impl Kept {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.connection) > 1
    }

    fn has_expired(&self, now: Instant, idle_timeout: Duration) -> bool {
        !self.is_busy() && now.saturating_duration_since(self.last_used) >= idle_timeout
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reuse {
    Any,
    Http2Only,
}

impl Pool {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, hosts: Mutex::default() }
    }

    /// A host with nothing in it is forgotten, so the map does not grow with past origins and loops.
    fn with_host<R>(&self, key: &Key, body: impl FnOnce(&mut Host) -> R) -> R {
        let mut hosts = self.hosts.locked();
        let (key, mut host) = hosts.remove_entry(key).unwrap_or_else(|| (key.clone(), Host::default()));
        let result = body(&mut host);
        if !host.kept.is_empty() || host.waiting.is_some() {
            hosts.insert(key, host);
        }
        result
    }

    /// A connection that can take a request now: a kept one, or else a new one.
    pub(super) async fn lease(self: &Arc<Self>, url: &Url, reuse: Reuse) -> io::Result<Lease> {
        let key = (state::with("an HTTP request", |state| state.id), url.origin());
        let may_be_http2 = match self.settings.protocols {
            Protocols::Either => url.scheme() == "https",
            protocols => protocols == Protocols::Http2,
        };
        let mut kept = self.take_kept(&key, reuse);
        let mut _first = None;
        if kept.is_none() && may_be_http2 {
            _first = FirstToOpen::claim(self, &key);
            if _first.is_none() {
                self.wait_for_first(&key).await;
                kept = self.take_kept(&key, reuse);
            }
        }
        let was_reused = kept.is_some();
        let connection = match kept {
            Some(connection) => connection,
            None => self.open(&key, url).await?,
        };
        Ok(Lease { pool: Arc::downgrade(self), key: key.clone(), connection, was_reused, is_retired: false })
    }

    fn take_kept(&self, key: &Key, reuse: Reuse) -> Option<Arc<Connection>> {
        let now = time::now();
        loop {
            let kept = self.with_host(key, |host| {
                let suits = |kept: &Kept| kept.connection.is_http2() || reuse == Reuse::Any;
                let index = host.kept.iter().rposition(|kept| suits(kept) && kept.connection.is_ready())?;
                Some(host.kept.remove(index))
            })?;
            // Outside the lock, since it asks the kernel. Only this loop takes from this host.
            if kept.is_busy() || (!kept.has_expired(now, self.settings.idle_timeout) && kept.connection.is_quiet()) {
                self.share_if_http2(key, &kept.connection);
                return Some(kept.connection);
            }
        }
    }

    fn share_if_http2(&self, key: &Key, connection: &Arc<Connection>) {
        if connection.is_http2() {
            let kept = Kept { connection: connection.clone(), last_used: time::now() };
            self.with_host(key, |host| host.kept.push(kept));
        }
    }

    /// Waits once: if that connection is of no use to the waiters, they open theirs side by side.
    async fn wait_for_first(&self, key: &Key) {
        let mut has_queued = false;
        let wait = poll_fn(|cx| {
            let waker = cx.waker().clone();
            self.with_host(key, |host| match &mut host.waiting {
                // An empty queue is that of a later attempt.
                Some(waiting) if !(has_queued && waiting.is_empty()) => {
                    if !has_queued || !waiting.iter().any(|queued| queued.will_wake(&waker)) {
                        waiting.push(waker);
                    }
                    has_queued = true;
                    Poll::Pending
                }
                _ => Poll::Ready(()),
            })
        });
        wait.await;
    }

    async fn open(self: &Arc<Self>, key: &Key, url: &Url) -> io::Result<Arc<Connection>> {
        let (connection, driver) = Connection::open(url, &self.settings).await?;
        let sweeper = Sweeper { pool: Arc::downgrade(self), key: key.clone() };
        Background.execute(Running { driver, sweeper, timer: None }.run(self.settings.idle_timeout));
        let connection = Arc::new(connection);
        self.share_if_http2(key, &connection);
        Ok(connection)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

/// While this lives, other requests to the host wait.
struct FirstToOpen<'a> {
    pool: &'a Pool,
    key: &'a Key,
}

impl<'a> FirstToOpen<'a> {
    fn claim(pool: &'a Pool, key: &'a Key) -> Option<Self> {
        let is_first = pool.with_host(key, |host| {
            let is_first = host.waiting.is_none();
            host.waiting.get_or_insert_default();
            is_first
        });
        is_first.then(|| Self { pool, key })
    }
}

impl Drop for FirstToOpen<'_> {
    fn drop(&mut self) {
        self.pool.with_host(self.key, |host| host.waiting.take()).into_iter().flatten().for_each(Waker::wake);
    }
}

/// One request's use of a connection, until the end of its response.
pub(super) struct Lease {
    pool: Weak<Pool>,
    key: Key,
    connection: Arc<Connection>,
    was_reused: bool,
    is_retired: bool,
}

impl Lease {
    pub(super) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(super) fn was_reused(&self) -> bool {
        self.was_reused
    }

    /// No new request gets this connection after the lease ends. Those that are on it go on.
    pub(super) fn retire(&mut self) {
        self.is_retired = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let (connection, last_used) = (&self.connection, time::now());
        pool.with_host(&self.key, |host| {
            let has_place = if connection.is_http2() {
                let index = host.kept.iter().position(|kept| Arc::ptr_eq(&kept.connection, connection));
                index.map(|index| host.kept.remove(index)).is_some()
            } else {
                host.kept.len() < pool.settings.max_idle_per_host
            };
            if has_place && !self.is_retired && !connection.is_closed() {
                host.kept.push(Kept { connection: connection.clone(), last_used });
            }
        });
    }
}

/// Drops a host's closed and expired connections.
#[derive(Clone)]
struct Sweeper {
    pool: Weak<Pool>,
    key: Key,
}

impl Sweeper {
    fn sweep(&self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let (now, idle_timeout) = (time::now(), pool.settings.idle_timeout);
        pool.with_host(&self.key, |host| {
            host.kept.retain(|kept| !kept.connection.is_closed() && !kept.has_expired(now, idle_timeout));
        });
    }
}

/// A connection's task. It also ends with its loop, which is how a shared client forgets that loop.
struct Running {
    driver: Driver,
    sweeper: Sweeper,
    timer: Option<Timer>,
}

impl Running {
    async fn run(mut self, idle_timeout: Duration) {
        let sweeper = self.sweeper.clone();
        let period = (idle_timeout / 2).max(Duration::from_secs(1));
        self.timer.insert(set_interval(period, move || sweeper.sweep())).unref();
        self.driver.as_mut().await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.timer.iter().for_each(Timer::clear);
        // The connection counts as closed only once its driver is gone.
        self.driver = Box::pin(async {});
        self.sweeper.sweep();
    }
}
