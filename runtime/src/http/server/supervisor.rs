//! Decides how long a connection may wait for its client, and ends it when the server stops.

use std::future::{Pending, pending, poll_fn};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::connection::Connection;
use super::shared::{ServerState, Shared};
use crate::event_loop::clock::{self, Clock, MILLISECOND, NEVER, Nanos};
use crate::event_loop::state;
use crate::time::{self, Timeout};
use crate::util::slab::Key;

/// How long a silent client is given once its connection is to end.
const GRACE_PERIOD: Nanos = 2000 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    #[cfg(feature = "tls")]
    Handshake,
    /// Or it is too early to tell.
    Http1,
    Http2,
}

#[derive(Clone, Copy)]
enum Action {
    /// Have hyper end the connection in good order.
    Close,
    Cut,
}

/// Holds the connection's place under the server's cap.
pub(super) struct Supervisor {
    pub(super) connection: Rc<Connection>,
    pub(super) protocol: Protocol,
    key: Key,
    progressed_at: Nanos,
    /// Set while the head of a request is due.
    head_since: Option<Nanos>,
    stopping_since: Option<Nanos>,
    /// When closing began, and when the client was last heard since.
    closing: Option<(Nanos, Nanos)>,
    /// Never later than the deadline. It is left alone when the deadline moves away, as it does with
    /// every request.
    timer: Option<(Nanos, Timeout<Pending<()>>)>,
}

#[inline]
fn read_clock(read: impl FnOnce(&Clock) -> Nanos) -> Nanos {
    state::with("http::serve", |state| read(state.clock()))
}

impl Supervisor {
    pub(super) fn new(server: Rc<Shared>, peer: Option<SocketAddr>) -> Self {
        let now = read_clock(Clock::now);
        Self {
            key: server.register(),
            connection: Rc::new(Connection::new(server, peer)),
            protocol: Protocol::Http1,
            progressed_at: now,
            head_since: Some(now),
            stopping_since: None,
            closing: None,
            timer: None,
        }
    }

    #[cfg(feature = "tls")]
    pub(super) fn end_handshake(&mut self) {
        (self.protocol, self.head_since) = (Protocol::Http1, Some(read_clock(Clock::now)));
    }

    /// Drives `work`, and gives `None` if the connection is to be cut. `close` asks it to end.
    pub(super) fn watch<F: Future>(
        &mut self,
        mut work: Pin<&mut F>,
        close: fn(Pin<&mut F>),
    ) -> impl Future<Output = Option<F::Output>> {
        poll_fn(move |cx| {
            self.connection.supervisor.get_or_init(|| {
                self.connection.server.set_waker(self.key, cx.waker().clone());
                cx.waker().clone()
            });
            while self.connection.server.state() != ServerState::Stopped {
                self.connection.in_poll.set(true);
                let polled = work.as_mut().poll(cx);
                self.connection.in_poll.set(false);
                if polled.is_ready() {
                    return polled.map(Some);
                }
                self.connection.activity.call_for_batch(cx);
                match ready!(self.poll_action(cx)) {
                    Action::Cut => break,
                    Action::Close => {
                        let now = read_clock(Clock::now);
                        self.closing = Some((now, now));
                        self.connection.activity.skip_linger.set(self.protocol == Protocol::Http1);
                        close(work.as_mut());
                    }
                }
            }
            Poll::Ready(None)
        })
    }

    /// Counts the connection for as long as an upgraded stream lives, and cuts it when the server has stopped.
    pub(super) async fn outlast_upgrade(&self) {
        let Connection { server, activity, .. } = &*self.connection;
        activity.released.set(true);
        poll_fn(|cx| if server.state() == ServerState::Stopped { Poll::Ready(()) } else { activity.poll_dropped(cx) })
            .await;
        activity.cut();
    }

    #[inline]
    fn poll_action(&mut self, cx: &mut Context<'_>) -> Poll<Action> {
        let recent = read_clock(Clock::recent);
        self.take_notes(recent);
        match self.deadline() {
            (0, action) => Poll::Ready(action),
            // The timer has this task's waker, and cannot have rung.
            (deadline, _) if self.timer.as_ref().is_some_and(|(time, _)| recent < *time && *time <= deadline) => {
                Poll::Pending
            }
            (deadline, action) => self.poll_timer(cx, deadline).map(|()| action),
        }
    }

    #[inline(never)]
    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Nanos) -> Poll<()> {
        loop {
            if deadline < self.timer.as_ref().map_or(NEVER, |(time, _)| *time) {
                // A timeout, unlike a sleep, lets input that came in time win over a blocked loop.
                self.timer = Some((deadline, time::timeout_at(clock::to_instant(deadline), pending())));
            }
            let Some((time, timer)) = &mut self.timer else { return Poll::Pending };
            let _ = ready!(Pin::new(timer).poll(cx));
            let is_due = deadline <= *time;
            self.timer = None;
            if is_due {
                return Poll::Ready(());
            }
        }
    }

    #[inline]
    fn is_sending(&self) -> bool {
        let Connection { chunks, activity, .. } = &*self.connection;
        chunks.get() > 0 || activity.blocked.get() || activity.has_batch.get()
    }

    /// Puts a time to what has happened since the last look.
    #[inline]
    fn take_notes(&mut self, recent: Nanos) {
        let Connection { server, activity, requests, .. } = &*self.connection;
        let now = || read_clock(Clock::now);
        let heard = activity.heard.take();
        if activity.progressed.take() {
            // The loop's last reading is early by as long as handlers have blocked it in this turn.
            // That may shorten an idle wait, but must not count against a response.
            self.progressed_at = if self.is_sending() { now() } else { recent };
            self.head_since = None;
        } else if heard && self.protocol == Protocol::Http1 && requests.get() == 0 {
            self.head_since.get_or_insert_with(now);
        }
        if server.state() == ServerState::Stopping {
            self.stopping_since.get_or_insert_with(now);
        }
        match &mut self.closing {
            Some((_, heard_at)) if heard => *heard_at = now(),
            None if activity.lingering.get() => self.closing = Some((now(), now())),
            _ => {}
        }
    }

    /// Zero stands for now.
    #[inline]
    fn deadline(&self) -> (Nanos, Action) {
        let settings = &self.connection.server.settings;
        if self.protocol == Protocol::Http2 && self.stopping_since.is_some() && self.closing.is_none() {
            return (0, Action::Close);
        }
        if self.is_sending() {
            return (self.progressed_at.saturating_add(settings.write_timeout), Action::Cut);
        }
        if self.connection.requests.get() > 0 && !self.connection.activity.lingering.get() {
            return (NEVER, Action::Cut);
        }
        if let Some((since, heard_at)) = self.closing {
            let silent = heard_at.max(self.progressed_at) + GRACE_PERIOD;
            let overdue = since.max(self.progressed_at).saturating_add(settings.write_timeout.max(GRACE_PERIOD));
            return (silent.min(overdue), Action::Cut);
        }
        let Some(since) = self.head_since else {
            let idle = self.progressed_at.saturating_add(settings.idle_timeout);
            return (if self.stopping_since.is_some() { 0 } else { idle }, Action::Close);
        };
        let (allowed, action) = match self.protocol {
            #[cfg(feature = "tls")]
            Protocol::Handshake => (settings.handshake_timeout, Action::Cut),
            Protocol::Http1 => (settings.header_timeout, Action::Cut),
            Protocol::Http2 => (settings.header_timeout, Action::Close),
        };
        (since.saturating_add(allowed).min(self.stopping_since.map_or(NEVER, |since| since + GRACE_PERIOD)), action)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.connection.server.deregister(self.key);
    }
}
