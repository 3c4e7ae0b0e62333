//! One round of load: clients of every kind at once, bursts of connections, and pauses of the server.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use fastrand::Rng;

use crate::exchange::{self, Behaviour, payload};
use crate::process::ServerProcess;
use crate::server::DESCRIPTOR_LIMIT;
use crate::support::ms;
use crate::wire::{BusyConnection, Outcome, Service};
use crate::{HANG_LIMIT, comes_true};

/// Each with one connection at a time.
const CLIENTS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Event {
    Exchange(Service, Behaviour),
    Burst(Service),
    Refusal(Service),
    Pause,
}

impl Event {
    fn exchanges() -> impl Iterator<Item = (Service, Behaviour)> {
        Service::ALL.into_iter().flat_map(|service| Behaviour::ALL.map(|behaviour| (service, behaviour)))
    }

    fn all() -> impl Iterator<Item = Self> {
        (Self::exchanges().map(|(service, behaviour)| Self::Exchange(service, behaviour)))
            .chain(BURSTS.map(Self::Burst))
            .chain(NEED_DESCRIPTORS.map(Self::Refusal))
            .chain([Self::Pause])
    }
}

/// One for each listener.
const BURSTS: [Service; 2] = [Service::Echo, Service::Http];
const NEED_DESCRIPTORS: [Service; 3] = [Service::WholeFile, Service::StreamedFile, Service::Child];

#[derive(Default)]
pub(crate) struct EventCounts(BTreeMap<Event, u64>);

impl fmt::Display for EventCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(event, count)| writeln!(f, "{count:9} {event:?}"))
    }
}

/// Lasts for `length`, and then until every kind of event has happened in this round.
pub(crate) fn apply(process: &ServerProcess, seed: u64, length: Duration, total: &mut EventCounts) {
    let load = &Load { process, seen: Mutex::default(), is_over: AtomicBool::new(false) };
    let (mut random, start) = (Rng::with_seed(seed), Instant::now());
    let missing = || Event::all().filter(|event| !load.seen.lock().unwrap().contains_key(event)).collect::<Vec<_>>();
    thread::scope(|scope| {
        let steps =
            [Load::exchanges as fn(_, &mut Rng); CLIENTS].into_iter().chain([Load::bursts as _, Load::pause as _]);
        let repeat = |step: fn(_, &mut Rng)| {
            let mut random = random.fork();
            scope.spawn(move || {
                while !load.is_over() {
                    step(load, &mut random);
                }
            })
        };
        let threads: Vec<_> = steps.map(repeat).collect();
        let is_due = || start.elapsed() >= length + if missing().is_empty() { Duration::ZERO } else { HANG_LIMIT };
        // A thread ends early only by a panic, which the scope passes on.
        while !is_due() && !threads.iter().any(|thread| thread.is_finished()) {
            thread::sleep(ms(20));
        }
        load.is_over.store(true, Ordering::Relaxed);
    });
    assert_eq!(missing(), [], "these never happened");
    load.seen.lock().unwrap().iter().for_each(|(event, count)| *total.0.entry(*event).or_default() += count);
    // A backlog keeps its order, so these leave both empty.
    for service in BURSTS {
        service.ask(&service.connect(process), b"last");
    }
}

struct Load<'a> {
    process: &'a ServerProcess,
    seen: Mutex<BTreeMap<Event, u64>>,
    is_over: AtomicBool,
}

impl Load<'_> {
    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    fn count(&self, event: Event) {
        *self.seen.lock().unwrap().entry(event).or_default() += 1;
    }

    fn exchanges(&self, random: &mut Rng) {
        let mut kinds: Vec<_> = Event::exchanges().collect();
        random.shuffle(&mut kinds);
        for (service, behaviour) in kinds.into_iter().take_while(|_| !self.is_over()) {
            self.count(match exchange::run(self.process, service, behaviour, random) {
                Outcome::Whole => Event::Exchange(service, behaviour),
                Outcome::Refused => Event::Refusal(service),
            });
            thread::sleep(ms(1));
        }
    }

    /// Opens more connections than the server can hold. It must refuse work that needs a descriptor,
    /// go on with work that does not, and get to every connection in the end.
    fn bursts(&self, random: &mut Rng) {
        for service in BURSTS {
            let mut early = BusyConnection::new(self.process);
            let burst: Vec<_> = (0..DESCRIPTOR_LIMIT * 3 / 2).map(|_| service.connect(self.process)).collect();
            for other in NEED_DESCRIPTORS {
                let is_refused = || early.ask(other, payload(random, 100)) == Outcome::Refused;
                assert!(comes_true(is_refused), "the server never runs out of descriptors");
                self.count(Event::Refusal(other));
            }
            early.ask(Service::Http, payload(random, 100));
            for stream in burst {
                service.ask(&stream, payload(random, 1000));
            }
            self.count(Event::Burst(service));
            thread::sleep(ms(random.u64(100..400)));
        }
    }

    fn pause(&self, random: &mut Rng) {
        thread::sleep(ms(random.u64(100..600)));
        self.process.pause(ms(random.u64(..60)));
        self.count(Event::Pause);
    }
}
