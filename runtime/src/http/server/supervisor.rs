//! Decides how long a connection may wait for its client, and ends it when the server stops.

use std::future::{Pending, pending, poll_fn};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::connection::Connection;
use super::shared::{Shared, Stage};
use crate::event_loop::clock::{self, Clock, MILLISECOND, NEVER, Nanos};
use crate::event_loop::state;
use crate::time::{self, Timeout};

/// How long a silent client is given once its connection is to end.
const LAST_CALL: Nanos = 2000 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaking {
    #[cfg(feature = "tls")]
    Handshake,
    /// Or it is too early to tell.
    Http1,
    Http2,
}

#[derive(Clone, Copy)]
enum Verdict {
    /// Have hyper end the connection in good order.
    Close,
    Cut,
}

/// Holds the connection's place under the server's cap.
pub(super) struct Supervisor {
    pub(super) connection: Rc<Connection>,
    pub(super) speaking: Speaking,
    seat: usize,
    progressed_at: Nanos,
    /// Set while the head of a request is due.
    head_since: Option<Nanos>,
    stopping_since: Option<Nanos>,
    /// When closing began, and when the client was last heard since.
    closing: Option<(Nanos, Nanos)>,
    /// Never later than the deadline. It is left alone when the deadline moves away, as it does with
    /// every request.
    alarm: Option<(Nanos, Timeout<Pending<()>>)>,
}

#[inline]
fn read_clock(read: impl FnOnce(&Clock) -> Nanos) -> Nanos {
    state::with("http::serve", |state| read(&state.clock))
}

impl Supervisor {
    pub(super) fn new(server: Rc<Shared>, peer: Option<SocketAddr>) -> Self {
        let now = read_clock(Clock::now);
        Self {
            seat: server.take_seat(),
            connection: Rc::new(Connection::new(server, peer)),
            speaking: Speaking::Http1,
            progressed_at: now,
            head_since: Some(now),
            stopping_since: None,
            closing: None,
            alarm: None,
        }
    }

    #[cfg(feature = "tls")]
    pub(super) fn end_handshake(&mut self) {
        (self.speaking, self.head_since) = (Speaking::Http1, Some(read_clock(Clock::now)));
    }

    /// Drives `work`, and gives `None` if the connection is to be cut. `close` asks it to end.
    pub(super) fn watch<F: Future>(
        &mut self,
        mut work: Pin<&mut F>,
        close: fn(Pin<&mut F>),
    ) -> impl Future<Output = Option<F::Output>> {
        poll_fn(move |cx| {
            self.connection.supervisor.get_or_init(|| {
                self.connection.server.set_waker(self.seat, cx.waker().clone());
                cx.waker().clone()
            });
            while self.connection.server.stage() != Stage::Stopped {
                self.connection.in_poll.set(true);
                let polled = work.as_mut().poll(cx);
                self.connection.in_poll.set(false);
                if polled.is_ready() {
                    return polled.map(Some);
                }
                self.connection.link.call_for_batch(cx);
                match ready!(self.poll_verdict(cx)) {
                    Verdict::Cut => break,
                    Verdict::Close => {
                        let now = read_clock(Clock::now);
                        self.closing = Some((now, now));
                        self.connection.link.skip_linger.set(self.speaking == Speaking::Http1);
                        close(work.as_mut());
                    }
                }
            }
            Poll::Ready(None)
        })
    }

    /// Keeps the seat for as long as an upgraded stream lives, and cuts it when the server has stopped.
    pub(super) async fn outlast_upgrade(&self) {
        let Connection { server, link, .. } = &*self.connection;
        link.released.set(true);
        poll_fn(|cx| if server.stage() == Stage::Stopped { Poll::Ready(()) } else { link.poll_dropped(cx) }).await;
        link.cut();
    }

    #[inline]
    fn poll_verdict(&mut self, cx: &mut Context<'_>) -> Poll<Verdict> {
        let recent = read_clock(Clock::recent);
        self.take_notes(recent);
        match self.deadline() {
            (0, verdict) => Poll::Ready(verdict),
            // The alarm has this task's waker, and cannot have rung.
            (deadline, _) if self.alarm.as_ref().is_some_and(|(time, _)| recent < *time && *time <= deadline) => {
                Poll::Pending
            }
            (deadline, verdict) => self.poll_alarm(cx, deadline).map(|()| verdict),
        }
    }

    #[inline(never)]
    fn poll_alarm(&mut self, cx: &mut Context<'_>, deadline: Nanos) -> Poll<()> {
        loop {
            if deadline < self.alarm.as_ref().map_or(NEVER, |(time, _)| *time) {
                // A timeout, unlike a sleep, lets input that came in time win over a blocked loop.
                self.alarm = Some((deadline, time::timeout_at(clock::to_instant(deadline), pending())));
            }
            let Some((time, alarm)) = &mut self.alarm else { return Poll::Pending };
            let _ = ready!(Pin::new(alarm).poll(cx));
            let is_due = deadline <= *time;
            self.alarm = None;
            if is_due {
                return Poll::Ready(());
            }
        }
    }

    #[inline]
    fn is_sending(&self) -> bool {
        let Connection { chunks, link, .. } = &*self.connection;
        chunks.get() > 0 || link.blocked.get() || link.has_batch.get()
    }

    /// Puts a time to what has happened since the last look.
    #[inline]
    fn take_notes(&mut self, recent: Nanos) {
        let Connection { server, link, requests, .. } = &*self.connection;
        let now = || read_clock(Clock::now);
        let heard = link.heard.take();
        if link.progressed.take() {
            // The loop's last reading is early by as long as handlers have blocked it in this turn.
            // That may shorten an idle wait, but must not count against a response.
            self.progressed_at = if self.is_sending() { now() } else { recent };
            self.head_since = None;
        } else if heard && self.speaking == Speaking::Http1 && requests.get() == 0 {
            self.head_since.get_or_insert_with(now);
        }
        if server.stage() == Stage::Stopping {
            self.stopping_since.get_or_insert_with(now);
        }
        match &mut self.closing {
            Some((_, heard_at)) if heard => *heard_at = now(),
            None if link.lingering.get() => self.closing = Some((now(), now())),
            _ => {}
        }
    }

    /// Zero stands for now.
    #[inline]
    fn deadline(&self) -> (Nanos, Verdict) {
        let settings = &self.connection.server.settings;
        if self.speaking == Speaking::Http2 && self.stopping_since.is_some() && self.closing.is_none() {
            return (0, Verdict::Close);
        }
        if self.is_sending() {
            return (self.progressed_at.saturating_add(settings.write_timeout), Verdict::Cut);
        }
        if self.connection.requests.get() > 0 && !self.connection.link.lingering.get() {
            return (NEVER, Verdict::Cut);
        }
        if let Some((since, heard_at)) = self.closing {
            let silent = heard_at.max(self.progressed_at) + LAST_CALL;
            let overdue = since.max(self.progressed_at).saturating_add(settings.write_timeout.max(LAST_CALL));
            return (silent.min(overdue), Verdict::Cut);
        }
        let Some(since) = self.head_since else {
            let idle = self.progressed_at.saturating_add(settings.idle_timeout);
            return (if self.stopping_since.is_some() { 0 } else { idle }, Verdict::Close);
        };
        let (allowed, verdict) = match self.speaking {
            #[cfg(feature = "tls")]
            Speaking::Handshake => (settings.handshake_timeout, Verdict::Cut),
            Speaking::Http1 => (settings.header_timeout, Verdict::Cut),
            Speaking::Http2 => (settings.header_timeout, Verdict::Close),
        };
        (since.saturating_add(allowed).min(self.stopping_since.map_or(NEVER, |since| since + LAST_CALL)), verdict)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.connection.server.leave_seat(self.seat);
    }
}
