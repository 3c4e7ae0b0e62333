//! Deals the connections of one listener to listeners on other loops, in turn.
//!
//! Left to accept from one socket by themselves, the first loop to wake takes a whole burst. And
//! `SO_REUSEPORT` would let other processes in, and cannot be added to an inherited socket.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, io};

use super::listener::TcpListener;
use super::listening::Accepted;
use super::shared::SharedListener;
use crate::time::sleep;
use crate::util::sync::Lock;

/// A connection that a seat has left for this long, or at most twice as long, goes to any other.
const PATIENCE: Duration = Duration::from_millis(25);

/// Past this many untaken connections for each seat, new ones stay in the kernel's backlog.
const ROOM_PER_SEAT: usize = 128;

type Bell = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Hand {
    /// Each with the number of sweeps that there had been when it was dealt.
    dealt: VecDeque<(u64, Accepted)>,
    bell: Option<Bell>,
    /// Its last `take` found nothing, and it has not been rung since.
    asleep: bool,
    /// It is vacant or has left a connection waiting. It is dealt nothing until it asks again.
    passed_over: bool,
}

#[derive(Default)]
struct Table {
    hands: Vec<Hand>,
    /// Taken back from a seat, for whoever asks first.
    spare: VecDeque<Accepted>,
    /// The connections in all hands, and the spare ones.
    untaken: usize,
    next: usize,
    sweeps: u64,
    /// The task that waits for room, or for the table to empty.
    dealer: Option<Waker>,
}

impl Table {
    fn has_room(&self) -> bool {
        self.untaken < self.hands.len() * ROOM_PER_SEAT && self.hands.iter().any(|hand| !hand.passed_over)
    }

    fn deal(&mut self, connection: Accepted) {
        let count = self.hands.len();
        self.untaken += 1;
        match (self.next..self.next + count).map(|seat| seat % count).find(|&seat| !self.hands[seat].passed_over) {
            Some(seat) => {
                self.hands[seat].dealt.push_back((self.sweeps, connection));
                self.next = seat + 1;
            }
            None => self.spare.push_back(connection),
        }
    }

    fn sweep(&mut self) {
        for seat in 0..self.hands.len() {
            if self.hands[seat].dealt.front().is_some_and(|(dealt_at, _)| *dealt_at < self.sweeps) {
                self.pass_over(seat);
            }
        }
        self.sweeps += 1;
    }

    fn pass_over(&mut self, seat: usize) {
        self.hands[seat].passed_over = true;
        self.spare.extend(self.hands[seat].dealt.drain(..).map(|(_, connection)| connection));
    }

    /// The bells of the sleeping seats that have something to take, or must ask to be dealt to again.
    fn bells_to_ring(&mut self) -> Vec<Bell> {
        let any_spare = !self.spare.is_empty();
        let due = self.hands.iter_mut().filter(|hand| any_spare || hand.passed_over || !hand.dealt.is_empty());
        due.filter_map(|hand| std::mem::take(&mut hand.asleep).then(|| hand.bell.clone())?).collect()
    }
}

#[derive(Clone)]
pub(crate) struct Dealer(Arc<Mutex<Table>>);

impl Dealer {
    /// Every seat is dealt to from the start, so that the first loop to come up does not get all.
    pub(crate) fn new(seats: usize) -> Self {
        Self(Arc::new(Mutex::new(Table { hands: (0..seats).map(|_| Hand::default()).collect(), ..Table::default() })))
    }

    /// A newer `Seat` of the same index takes the place of an older one.
    pub(crate) fn seat(&self, index: usize) -> Seat {
        Seat { dealer: self.clone(), index }
    }

    /// Deals until `listener` fails. Cancelling it loses no connection.
    pub(crate) async fn deal_from(&self, listener: &TcpListener) -> io::Error {
        loop {
            self.until(Table::has_room).await;
            match listener.accept_unregistered().await {
                Ok(connection) => self.change(|table| table.deal(connection)),
                Err(error) => return error,
            }
        }
    }

    /// Takes connections back from seats that leave them waiting. It must run in the task that
    /// deals, and be polled after `deal_from`: with nothing dealt it sets no timer and no waker.
    pub(crate) async fn keep_sweeping(&self) -> Infallible {
        let any_dealt = || self.0.locked().hands.iter().any(|hand| !hand.dealt.is_empty());
        loop {
            poll_fn(|_| if any_dealt() { Poll::Ready(()) } else { Poll::Pending }).await;
            sleep(PATIENCE).await;
            self.change(Table::sweep);
        }
    }

    /// Waits until every connection that has left the kernel has been taken.
    pub(crate) async fn all_taken(&self) {
        self.until(|table| table.untaken == 0).await;
    }

    /// Only what a seat takes can make `condition` true.
    async fn until(&self, condition: impl Fn(&Table) -> bool) {
        poll_fn(|cx| {
            let mut table = self.0.locked();
            if condition(&table) {
                return Poll::Ready(());
            }
            table.dealer = Some(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    fn change(&self, change: impl FnOnce(&mut Table)) {
        let mut table = self.0.locked();
        change(&mut table);
        let bells = table.bells_to_ring();
        drop(table);
        bells.iter().for_each(|ring| ring());
    }
}

/// One loop's place at the table. Dropping it gives its connections to the others.
pub(crate) struct Seat {
    dealer: Dealer,
    index: usize,
}

impl Seat {
    /// `ring` is called, from any thread, when there is something to take after a `take` found nothing.
    pub(super) fn on_deal(&self, ring: impl Fn() + Send + Sync + 'static) {
        self.dealer.0.locked().hands[self.index].bell = Some(Arc::new(ring));
    }

    pub(super) fn take(&self) -> Option<Accepted> {
        let mut guard = self.dealer.0.locked();
        let table = &mut *guard;
        let hand = &mut table.hands[self.index];
        let taken = table.spare.pop_front().or_else(|| hand.dealt.pop_front().map(|(_, connection)| connection));
        (hand.asleep, hand.passed_over) = (taken.is_none(), false);
        table.untaken -= usize::from(taken.is_some());
        let dealer = table.dealer.take();
        drop(guard);
        dealer.into_iter().for_each(Waker::wake);
        taken
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.dealer.change(|table| table.pass_over(self.index));
    }
}

impl fmt::Debug for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Seat").field(&self.index).finish()
    }
}

impl Seat {
    pub(crate) fn with_socket(self, socket: std::net::TcpListener) -> Box<dyn SharedListener> {
        Box::new(Seated(socket, self))
    }
}

#[derive(Debug)]
struct Seated(std::net::TcpListener, Seat);

impl SharedListener for Seated {
    fn socket(&self) -> std::os::fd::BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&self.0)
    }

    fn local_addr(&self) -> io::Result<std::net::SocketAddr> {
        self.0.local_addr()
    }

    fn wake_with(&self, wake: Box<dyn Fn() + Send + Sync>) {
        self.1.on_deal(wake);
    }

    fn accept(&self) -> io::Result<Accepted> {
        self.1.take().ok_or_else(|| io::ErrorKind::WouldBlock.into())
    }
}
