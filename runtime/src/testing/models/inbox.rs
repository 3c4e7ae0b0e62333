//! Mail, remote wakes, keep-alives and closing.

use std::collections::VecDeque;
use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::thread;

use super::Signal;
use crate::event_loop::remote::inbox::{Doorbell, Inbox, Message, ShortKey};
use crate::util::slab::Key;

impl Doorbell for Signal {
    fn ring(&self) {
        self.raise();
    }
}

fn inbox() -> (Arc<Inbox<Signal>>, Signal) {
    let bell = Signal::default();
    (Arc::new(Inbox::new(bell.clone())), bell)
}

fn letter() -> Message {
    Message::JobDone(Key::from_bits(0))
}

/// The calls that a poll phase makes. Returns how many messages it got.
fn poll_phase(inbox: &Inbox<Signal>, bell: &Signal) -> usize {
    let mut mail = VecDeque::new();
    if !inbox.has_mail() {
        bell.wait();
    }
    if inbox.has_mail() {
        inbox.take(&mut mail);
    }
    mail.len()
}

#[test]
fn no_message_is_slept_through() {
    loom::model(|| {
        let (inbox, bell) = inbox();
        for inbox in [inbox.clone(), inbox.clone()] {
            thread::spawn(move || assert!(inbox.send(letter()).is_ok()));
        }
        let mut received = 0;
        while received < 2 {
            received += poll_phase(&inbox, &bell);
        }
    });
}

#[test]
fn a_poll_follows_the_last_of_several_remote_wakes() {
    loom::model(|| {
        let ((inbox, bell), progress) = (inbox(), Arc::new(AtomicUsize::new(0)));
        for (inbox, progress) in std::iter::repeat_n((inbox.clone(), progress.clone()), 2) {
            thread::spawn(move || {
                progress.fetch_add(1, Ordering::Relaxed);
                assert!(inbox.send(Message::Wake(ShortKey { index: 0, generation: 1 })).is_ok());
            });
        }
        // The task looks at its condition only when it has been woken.
        while poll_phase(&inbox, &bell) == 0 || progress.load(Ordering::Relaxed) < 2 {}
    });
}

#[test]
fn a_keep_alive_ends_the_loop_only_after_its_mail() {
    loom::model(|| {
        let (inbox, bell) = inbox();
        inbox.retain();
        let remote = inbox.clone();
        thread::spawn(move || {
            assert!(remote.send(letter()).is_ok());
            remote.release();
        });
        let mut received = 0;
        while inbox.holds_loop() {
            received += poll_phase(&inbox, &bell);
        }
        assert_eq!(received, 1);
    });
}

#[test]
fn mail_that_races_a_shutdown_is_returned_to_one_side() {
    loom::model(|| {
        let (inbox, _) = inbox();
        let remote = inbox.clone();
        let refused = thread::spawn(move || remote.send(letter()).is_err());
        assert_eq!(inbox.close().len() + usize::from(refused.join().unwrap()), 1);
    });
}
