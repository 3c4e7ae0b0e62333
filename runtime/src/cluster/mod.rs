//! One loop for each core, all serving one address: Node's `cluster`, with threads for processes.
//!
//! ```no_run
//! use std::pin::pin;
//!
//! use futures::StreamExt;
//! use phaseloop::cluster::Cluster;
//! use phaseloop::net::TcpListener;
//!
//! #[phaseloop::main]
//! async fn main() -> std::io::Result<()> {
//!     let listener = TcpListener::inherit_or_bind("127.0.0.1:7000")?;
//!     let serving = Cluster::new(listener).serve(async |listener, _index, stop| {
//!         let mut clients = pin!(listener.incoming().take_until(stop.cancelled()));
//!         while let Some(client) = clients.next().await {
//!             let client = client?;
//!             phaseloop::spawn(async move { futures::io::copy(&client, &mut &client).await });
//!         }
//!         Ok(())
//!     });
//!     serving.await
//! }
//! ```
//!
//! The loop that awaits [`Cluster::serve`] accepts, and deals the connections to the workers in
//! turn, so keep that loop free of blocking work. A connection that a worker has left waiting for
//! 25 to 50 ms goes to another. There is one listening socket, without `SO_REUSEPORT`, so no other
//! process can bind its port.

mod death;
mod post;

use std::future::{pending, poll_fn};
use std::num::NonZero;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io, thread};

pub use death::Death;
use post::{Configure, Staffing};

use crate::event_loop::work::Site;
use crate::net::TcpListener;
use crate::net::tcp::Dealer;
use crate::task::{CancellationToken, JoinSet};
use crate::time::timeout;
use crate::{Builder, signal};

/// How long a stop waits for the workers to take the connections that were already accepted.
const LAST_CALL: Duration = Duration::from_secs(1);

type Stop = Pin<Box<dyn Future<Output = ()>>>;

/// Configures and runs the workers of one listener. The [module](self) has an example.
#[must_use = "a cluster does nothing until `serve` is awaited"]
pub struct Cluster {
    listener: TcpListener,
    workers: usize,
    configure: Configure,
    on_death: Box<dyn Fn(&Death)>,
    stop: Option<Stop>,
    stop_timeout: Duration,
}

impl Cluster {
    /// A cluster that serves `listener`, which may be bound or [inherited](TcpListener::inherit).
    pub fn new(listener: TcpListener) -> Self {
        Self {
            listener,
            workers: thread::available_parallelism().map_or(1, NonZero::get),
            configure: Arc::new(|_, runtime| runtime),
            on_death: Box::new(Death::print),
            stop: None,
            stop_timeout: Duration::from_secs(60),
        }
    }

    /// The number of workers, from 1 to 1,024. The default is one for each core that the process may use.
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = count;
        self
    }

    /// Configures each worker's runtime. `configure` gets the worker's index, and runs on its thread.
    pub fn runtime(mut self, configure: impl Fn(usize, Builder) -> Builder + Send + Sync + 'static) -> Self {
        self.configure = Arc::new(configure);
        self
    }

    /// Is told of each worker that ends before the stop. The default writes a line to standard error.
    pub fn on_death(mut self, report: impl Fn(&Death) + 'static) -> Self {
        self.on_death = Box::new(report);
        self
    }

    /// Stops when `stop` ends. The default is [`signal::termination`].
    pub fn stop_on(mut self, stop: impl IntoFuture + 'static) -> Self {
        self.stop = Some(Box::pin(async { _ = stop.await }));
        self
    }

    /// How long the workers have to end once they are told to stop. The default is 60 seconds.
    pub fn stop_timeout(mut self, timeout: Duration) -> Self {
        self.stop_timeout = timeout;
        self
    }

    /// Runs `work` on each worker, with that worker's listener, its index and the stop signal.
    ///
    /// A worker lives as a `#[phaseloop::main]` program does: until `work` has returned and nothing
    /// else is alive, or until `work` fails or panics. If it ends before the stop, it is reported and
    /// replaced, after a pause that grows from 50 ms to 5 s while it keeps dying. Connections that
    /// it had not accepted go to the others, or wait for its replacement.
    ///
    /// At the stop, the cluster accepts no more, lets the workers take what it had accepted, cancels
    /// their signal, and waits for them. The default stop listens from this call on, before the
    /// future is awaited. Dropping the future terminates the workers.
    ///
    /// # Errors
    ///
    /// If the number of workers is out of range, if the listener fails, or if a worker fails while
    /// it stops. `TimedOut` if workers outlive the [`stop_timeout`](Self::stop_timeout); they are then
    /// terminated.
    #[track_caller]
    pub fn serve<W>(mut self, work: W) -> impl Future<Output = io::Result<()>> + use<W>
    where
        W: AsyncFn(TcpListener, usize, CancellationToken) -> io::Result<()> + Send + Sync + 'static,
    {
        let site = Location::caller();
        let stop = match self.stop.take() {
            Some(stop) => Ok(stop),
            None => signal::termination().map(|stop| Box::pin(stop) as Stop),
        };
        async move { self.supervise(work, stop?, site).await }
    }

    async fn supervise<W: post::Work>(self, work: W, stop: Stop, site: Site) -> io::Result<()> {
        let Self { listener, workers, configure, on_death, stop_timeout, .. } = self;
        if !(1..=1024).contains(&workers) {
            let message = format!("a cluster needs from 1 to 1024 workers, not {workers}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let (listener, dealer, stopping) = (Rc::new(listener), Dealer::new(workers), CancellationToken::new());
        let staffing = Rc::new(Staffing {
            listener: Rc::downgrade(&listener),
            dealer: dealer.clone(),
            work: Arc::new(work),
            configure,
            on_death,
            stopping: stopping.clone(),
            site,
        });
        let mut posts = JoinSet::new();
        for index in 0..workers {
            posts.spawn(staffing.clone().keep_filled(index));
        }

        let stopped = async {
            stop.await;
            Ok(())
        };
        // A post ends before the stop only if `on_death` panics.
        let post_failed = async {
            match posts.join_next().await {
                Some(joined) => joined?,
                None => pending().await,
            }
        };
        let dealing = async { Err(dealer.deal_from(&listener).await) };
        let mut outcome = sweeping(&dealer, first(first(stopped, post_failed), dealing)).await;

        drop(listener);
        let _ = sweeping(&dealer, timeout(LAST_CALL, dealer.all_taken())).await;
        stopping.cancel();
        let all_ended = async {
            while let Some(joined) = posts.join_next().await {
                outcome = std::mem::replace(&mut outcome, Ok(())).and(joined.unwrap_or_else(|error| Err(error.into())));
            }
        };
        if timeout(stop_timeout, all_ended).await.is_err() {
            let message = format!("{} of {workers} workers had not stopped after {stop_timeout:?}", posts.len());
            return outcome.and(Err(io::Error::new(io::ErrorKind::TimedOut, message)));
        }
        outcome
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("listener", &self.listener)
            .field("workers", &self.workers)
            .finish_non_exhaustive()
    }
}

async fn sweeping<T>(dealer: &Dealer, future: impl Future<Output = T>) -> T {
    first(future, async { match dealer.keep_sweeping().await {} }).await
}

/// The output of whichever ends first. `one` is polled before `other`.
async fn first<T>(one: impl Future<Output = T>, other: impl Future<Output = T>) -> T {
    let (mut one, mut other) = (pin!(one), pin!(other));
    poll_fn(|cx| match one.as_mut().poll(cx) {
        Poll::Pending => other.as_mut().poll(cx),
        ready => ready,
    })
    .await
}
