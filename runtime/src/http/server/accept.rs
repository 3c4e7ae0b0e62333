//! The life of a server: it accepts until it is told to stop, and then waits for its connections.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use super::settings::Settings;
use super::shared::{ServerState, Shared};
use super::supervisor::Supervisor;
use super::{Handler, Listener, protocol};
use crate::event_loop::work::Site;
use crate::{task, time};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

struct CutOnDrop<'a>(&'a Shared);

impl Drop for CutOnDrop<'_> {
    fn drop(&mut self) {
        self.0.enter(ServerState::Stopped);
    }
}

pub(super) async fn run<K: 'static>(
    listener: impl Listener,
    handler: impl Handler<K>,
    mut stop: Pin<Box<dyn Future<Output = ()>>>,
    settings: Settings,
    site: Site,
) -> io::Result<()> {
    let server = Rc::new(Shared::new(settings, site));
    let _cut = CutOnDrop(&server);
    let result = {
        let mut accepting = pin!(accept_all(listener, Rc::new(handler), &server));
        // Accepting goes first, because closing the listener resets the clients in its backlog.
        poll_fn(|cx| match accepting.as_mut().poll(cx) {
            Poll::Ready(error) => Poll::Ready(Err(error)),
            Poll::Pending => stop.as_mut().poll(cx).map(Ok),
        })
        .await
    };
    drop(stop);
    drain(&server).await;
    result
}

/// Ends only if the listener is of no more use.
async fn accept_all<K: 'static>(
    listener: impl Listener,
    handler: Rc<impl Handler<K>>,
    server: &Rc<Shared>,
) -> io::Error {
    let settings = &server.settings;
    loop {
        server.fewer_than(settings.max_connections).await;
        match listener.next_connection(settings.nodelay).await {
            Ok((stream, peer)) => {
                let supervisor = Supervisor::new(server.clone(), peer);
                task::spawn_at(server.site, protocol::serve(stream, handler.clone(), supervisor));
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput || error.raw_os_error().is_none() => {
                return error;
            }
            Err(error) => {
                (settings.on_error)(&io::Error::new(error.kind(), format!("cannot accept a connection: {error}")));
                time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

async fn drain(server: &Shared) {
    server.enter(ServerState::Stopping);
    if time::timeout(server.settings.stop_timeout, server.fewer_than(1)).await.is_err() {
        let message = format!("the stop deadline has passed; connections cut: {}", server.connections());
        (server.settings.on_error)(&io::Error::new(io::ErrorKind::TimedOut, message));
        server.enter(ServerState::Stopped);
        server.fewer_than(1).await;
    }
}
