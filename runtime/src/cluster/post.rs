//! Keeps a worker in each post of a cluster.

use std::io;
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use super::Death;
use crate::event_loop::work::Site;
use crate::net::TcpListener;
use crate::net::tcp::Dealer;
use crate::task::CancellationToken;
use crate::worker::{self, Worker};
use crate::{Builder, time};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// A worker that lives this long has also earned its replacement the shortest pause again.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) type Configure = Arc<dyn Fn(usize, Builder) -> Builder + Send + Sync>;

pub(super) trait Work:
    AsyncFn(TcpListener, usize, CancellationToken) -> io::Result<()> + Send + Sync + 'static
{
}

impl<W: AsyncFn(TcpListener, usize, CancellationToken) -> io::Result<()> + Send + Sync + 'static> Work for W {}

/// What it takes to start a worker.
pub(super) struct Staffing<W> {
    /// Gone from the stop on, so that the port closes with the last worker's listener.
    pub(super) listener: Weak<TcpListener>,
    pub(super) dealer: Dealer,
    pub(super) work: Arc<W>,
    pub(super) configure: Configure,
    pub(super) on_death: Box<dyn Fn(&Death)>,
    pub(super) stopping: CancellationToken,
    pub(super) site: Site,
}

impl<W: Work> Staffing<W> {
    /// Ends after the stop, with the result of the worker that was stopped.
    pub(super) async fn keep_filled(self: Rc<Self>, index: usize) -> io::Result<()> {
        let mut pause = SHORTEST_PAUSE;
        while let Some(started) = self.listener.upgrade().map(|listener| self.start(index, &listener)) {
            let created_at = time::now();
            let result = async { (&mut started?.0).await? }.await;
            if self.stopping.is_cancelled() {
                return result;
            }
            if time::now() - created_at >= LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            let cause = result.err().unwrap_or_else(|| io::Error::other("it returned before the stop"));
            (self.on_death)(&Death { index, cause, restart_in: pause });
            let _ = time::timeout(pause, self.stopping.cancelled()).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Ok(())
    }

    fn start(&self, index: usize, listener: &TcpListener) -> io::Result<Employed> {
        let (seat, socket) = (self.dealer.seat(index), listener.as_fd().try_clone_to_owned()?);
        let (work, configure, stopping) = (self.work.clone(), self.configure.clone(), self.stopping.clone());
        let site = self.site;
        let builder = worker::Builder::new().name(format!("worker-{index}"));
        let worker = builder.runtime(move |runtime| configure(index, runtime)).spawn_at(site, async move || {
            // A token of its own, so that a worker which cancels it stops only itself.
            let working = async {
                work(TcpListener::shared(seat.with_socket(socket.into()), site)?, index, stopping.child_token()).await
            };
            working.await.inspect_err(|_| worker::end_this_loop())
        });
        worker.map(Employed)
    }
}

/// A worker that does not outlive its post.
struct Employed(Worker<io::Result<()>>);

impl Drop for Employed {
    fn drop(&mut self) {
        self.0.terminate();
    }
}
