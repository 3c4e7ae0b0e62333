//! What listeners share: accepting through the failures that are not the listener's own.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use mio::Interest;

use crate::event_loop::reactor::Label;
use crate::event_loop::work::Site;
use crate::io::Source;
use crate::sys;

/// How long a listener that is out of descriptors waits before it tries again.
const RETRY_AFTER: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub(super) struct Acceptor<L> {
    pub(super) source: Source<L>,
    /// Where the listener was made, which its connections give as their own site.
    pub(super) site: Site,
    /// The retry timer holds a clone. Without that mark, each new client would start another timer.
    retry: Arc<()>,
}

impl<L: AsFd> Acceptor<L> {
    #[track_caller]
    pub(super) fn new(listener: L, interest: Interest, label: Label) -> io::Result<Self> {
        Ok(Self { source: Source::new(listener, interest, label)?, site: label.site, retry: Arc::new(()) })
    }
}

impl<L: 'static> Acceptor<L> {
    /// Turns the errors of one `accept` call that will pass into those on which a `Source` goes on.
    pub(super) fn outlast<C>(&self, accepted: io::Result<C>) -> io::Result<C> {
        match accepted {
            Err(error) if sys::socket::is_connection_error(&error) => Err(io::ErrorKind::Interrupted.into()),
            Err(error) if sys::socket::is_exhaustion(&error) => {
                // The backlog is not empty, so no new edge will come when descriptors are freed.
                if Arc::strong_count(&self.retry) == 1 {
                    let (mark, read_again) = (self.retry.clone(), self.source.read_again_later());
                    let retry = move || {
                        drop(mark);
                        read_again();
                    };
                    crate::set_timeout(RETRY_AFTER, retry).unref();
                }
                Err(io::ErrorKind::WouldBlock.into())
            }
            other => other,
        }
    }
}

/// Gives a listener `accept` and `incoming`, on its `accept_now` and `adopt`.
macro_rules! accept_methods {
    ($listener:ident, $stream:ty, $address:ty) => {
        impl $listener {
            /// Waits for a connection, and gives it with the address of its other end.
            ///
            /// Any number of tasks can wait, and cancelling one loses no connection. It passes over
            /// connections that failed in the queue, and while the process is out of descriptors it
            /// keeps waiting, so an error is rare and worth reporting.
            pub async fn accept(&self) -> std::io::Result<($stream, $address)> {
                self.adopt(
                    self.acceptor
                        .source
                        .io($crate::event_loop::reactor::Direction::Read, |_| self.accept_now())
                        .await?,
                )
            }

            /// [`accept`](Self::accept), for a hand-written future. Only the last caller is woken.
            pub fn poll_accept(
                &self,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<($stream, $address)>> {
                let accepted = self
                    .acceptor
                    .source
                    .poll_io(cx, $crate::event_loop::reactor::Direction::Read, |_| self.accept_now());
                accepted.map(|accepted| self.adopt(accepted?))
            }

            /// The connections as a stream that never ends. It waits as [`accept`](Self::accept) does.
            pub fn incoming(&self) -> Incoming<'_> {
                let queued = self.acceptor.source.queued($crate::event_loop::reactor::Direction::Read);
                Incoming { listener: self, queued }
            }
        }

        #[doc = concat!("The stream of [`", stringify!($listener), "::incoming`].")]
        #[must_use = "a stream does nothing unless it is polled"]
        #[derive(Debug)]
        pub struct Incoming<'a> {
            listener: &'a $listener,
            queued: $crate::io::Queued<'a>,
        }

        impl futures_core::Stream for Incoming<'_> {
            type Item = std::io::Result<$stream>;

            fn poll_next(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Option<Self::Item>> {
                let Self { listener, queued } = self.get_mut();
                let accepted = listener.acceptor.source.poll_queued(cx, queued, |_| listener.accept_now());
                accepted.map(|accepted| Some(accepted.and_then(|accepted| Ok(listener.adopt(accepted)?.0))))
            }
        }
    };
}

pub(super) use accept_methods;
