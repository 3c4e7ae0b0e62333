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

use super::connection::{BackgroundExecutor, ClientConnection, ConnectionFuture};
use super::settings::{ClientSettings, Protocols};
use crate::event_loop::remote::LoopId;
use crate::event_loop::state;
use crate::util::sync::Lock;
use crate::{Timer, set_interval, time};

pub(super) struct ConnectionPool {
    pub(super) settings: ClientSettings,
    origins: Mutex<HashMap<PoolKey, OriginPool>>,
}

type PoolKey = (LoopId, Origin);

#[derive(Default)]
struct OriginPool {
    /// Idle HTTP/1.1 connections, the most recently used last, and HTTP/2 connections whether busy or not.
    kept: Vec<PooledConnection>,
    /// `Some` while one request opens a connection that may turn out to be HTTP/2, and so serve these waiters too.
    waiters: Option<Vec<Waker>>,
}

struct PooledConnection {
    connection: Arc<ClientConnection>,
    last_used: Instant,
}

impl PooledConnection {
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

impl ConnectionPool {
    pub(super) fn new(settings: ClientSettings) -> Self {
        Self { settings, origins: Mutex::default() }
    }

    /// A host with nothing in it is forgotten, so the map does not grow with past origins and loops.
    fn with_origin<R>(&self, key: &PoolKey, body: impl FnOnce(&mut OriginPool) -> R) -> R {
        let mut origins = self.origins.locked();
        let (key, mut host) = origins.remove_entry(key).unwrap_or_else(|| (key.clone(), OriginPool::default()));
        let result = body(&mut host);
        if !host.kept.is_empty() || host.waiters.is_some() {
            origins.insert(key, host);
        }
        result
    }

    /// A connection that can take a request now: a kept one, or else a new one.
    pub(super) async fn lease(self: &Arc<Self>, url: &Url, reuse: Reuse) -> io::Result<Lease> {
        let key = (state::with("an HTTP request", |state| state.id()), url.origin());
        let may_be_http2 = match self.settings.protocols {
            Protocols::Either => url.scheme() == "https",
            protocols => protocols == Protocols::Http2,
        };
        let mut kept = self.take_kept(&key, reuse);
        let mut _first = None;
        if kept.is_none() && may_be_http2 {
            _first = ConnectGuard::claim(self, &key);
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

    fn take_kept(&self, key: &PoolKey, reuse: Reuse) -> Option<Arc<ClientConnection>> {
        let now = time::now();
        loop {
            let kept = self.with_origin(key, |host| {
                let suits = |kept: &PooledConnection| kept.connection.is_http2() || reuse == Reuse::Any;
                let index = host.kept.iter().rposition(|kept| suits(kept) && kept.connection.is_ready())?;
                Some(host.kept.remove(index))
            })?;
            // Outside the lock, since it asks the kernel. Only this loop takes from this host.
            if kept.is_busy() || (!kept.has_expired(now, self.settings.idle_timeout) && kept.connection.has_no_input())
            {
                self.share_if_http2(key, &kept.connection);
                return Some(kept.connection);
            }
        }
    }

    fn share_if_http2(&self, key: &PoolKey, connection: &Arc<ClientConnection>) {
        if connection.is_http2() {
            let kept = PooledConnection { connection: connection.clone(), last_used: time::now() };
            self.with_origin(key, |host| host.kept.push(kept));
        }
    }

    /// Waits once: if that connection is of no use to the waiters, they open theirs side by side.
    async fn wait_for_first(&self, key: &PoolKey) {
        let mut has_queued = false;
        let wait = poll_fn(|cx| {
            let waker = cx.waker().clone();
            self.with_origin(key, |host| match &mut host.waiters {
                // An empty queue is that of a later attempt.
                Some(waiters) if !(has_queued && waiters.is_empty()) => {
                    if !has_queued || !waiters.iter().any(|queued| queued.will_wake(&waker)) {
                        waiters.push(waker);
                    }
                    has_queued = true;
                    Poll::Pending
                }
                _ => Poll::Ready(()),
            })
        });
        wait.await;
    }

    async fn open(self: &Arc<Self>, key: &PoolKey, url: &Url) -> io::Result<Arc<ClientConnection>> {
        let (connection, driver) = ClientConnection::open(url, &self.settings).await?;
        let sweeper = Sweeper { pool: Arc::downgrade(self), key: key.clone() };
        BackgroundExecutor.execute(ConnectionTask { driver, sweeper, timer: None }.run(self.settings.idle_timeout));
        let connection = Arc::new(connection);
        self.share_if_http2(key, &connection);
        Ok(connection)
    }
}

impl fmt::Debug for ConnectionPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectionPool").finish_non_exhaustive()
    }
}

/// While this lives, other requests to the host wait.
struct ConnectGuard<'a> {
    pool: &'a ConnectionPool,
    key: &'a PoolKey,
}

impl<'a> ConnectGuard<'a> {
    fn claim(pool: &'a ConnectionPool, key: &'a PoolKey) -> Option<Self> {
        let is_first = pool.with_origin(key, |host| {
            let is_first = host.waiters.is_none();
            host.waiters.get_or_insert_default();
            is_first
        });
        is_first.then(|| Self { pool, key })
    }
}

impl Drop for ConnectGuard<'_> {
    fn drop(&mut self) {
        self.pool.with_origin(self.key, |host| host.waiters.take()).into_iter().flatten().for_each(Waker::wake);
    }
}

/// One request's use of a connection, until the end of its response.
pub(super) struct Lease {
    pool: Weak<ConnectionPool>,
    key: PoolKey,
    connection: Arc<ClientConnection>,
    was_reused: bool,
    is_retired: bool,
}

impl Lease {
    pub(super) fn connection(&self) -> &ClientConnection {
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
        pool.with_origin(&self.key, |host| {
            let has_place = if connection.is_http2() {
                let index = host.kept.iter().position(|kept| Arc::ptr_eq(&kept.connection, connection));
                index.map(|index| host.kept.remove(index)).is_some()
            } else {
                host.kept.len() < pool.settings.max_idle_per_host
            };
            if has_place && !self.is_retired && !connection.is_closed() {
                host.kept.push(PooledConnection { connection: connection.clone(), last_used });
            }
        });
    }
}

/// Drops a host's closed and expired connections.
#[derive(Clone)]
struct Sweeper {
    pool: Weak<ConnectionPool>,
    key: PoolKey,
}

impl Sweeper {
    fn sweep(&self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let (now, idle_timeout) = (time::now(), pool.settings.idle_timeout);
        pool.with_origin(&self.key, |host| {
            host.kept.retain(|kept| !kept.connection.is_closed() && !kept.has_expired(now, idle_timeout));
        });
    }
}

/// A connection's task. It also ends with its loop, which is how a shared client forgets that loop.
struct ConnectionTask {
    driver: ConnectionFuture,
    sweeper: Sweeper,
    timer: Option<Timer>,
}

impl ConnectionTask {
    async fn run(mut self, idle_timeout: Duration) {
        let sweeper = self.sweeper.clone();
        let period = (idle_timeout / 2).max(Duration::from_secs(1));
        self.timer.insert(set_interval(period, move || sweeper.sweep())).unref();
        self.driver.as_mut().await;
    }
}

impl Drop for ConnectionTask {
    fn drop(&mut self) {
        self.timer.iter().for_each(Timer::clear);
        // The connection counts as closed only once its driver is gone.
        self.driver = Box::pin(async {});
        self.sweeper.sweep();
    }
}
