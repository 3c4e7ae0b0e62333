//! Faults that are drawn from the seed.

use std::time::Duration;

use super::{Link, World};
use crate::event_loop::clock::{self, Nanos};
use crate::signal::SignalKind;
use crate::time::sleep;

/// Which faults [`World::draw_faults`] draws, for which hosts, and how often.
///
/// ```
/// use std::time::Duration;
/// use phaseloop::sim::{Faults, Sim};
///
/// let idle = || std::future::pending();
/// Sim::new(3).host("a", idle).host("b", idle).run(async |world| {
///     let faults = Faults::among(["a", "b", "client"]).partitions().crashes();
///     // Join this with the work that is to be disturbed.
///     world.draw_faults(&faults, Duration::from_secs(60)).await;
///     assert!(world.is_running("a") && world.is_running("b"));
/// })?;
/// # Ok::<(), phaseloop::sim::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "faults do nothing until they are given to `World::draw_faults`"]
pub struct Faults {
    hosts: Vec<String>,
    kinds: Vec<FaultKind>,
    interval: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum FaultKind {
    Partition,
    BadLink,
    Crash,
    Pause,
}

impl Faults {
    /// Starts a choice of faults for these hosts, with no kind of fault yet. "client" gets only the network's.
    pub fn among(hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut names: Vec<_> = hosts.into_iter().map(|host| host.as_ref().to_ascii_lowercase()).collect();
        names.sort();
        names.dedup();
        Self { hosts: names, kinds: Vec::new(), interval: Duration::from_secs(1) }
    }

    /// Adds partitions: between two hosts, in one direction or both, or between one host and all the others.
    pub fn partitions(self) -> Self {
        self.with(FaultKind::Partition)
    }

    /// Adds links that take up to half a second, and lose and repeat one datagram in five.
    pub fn bad_links(self) -> Self {
        self.with(FaultKind::BadLink)
    }

    /// Adds [crashes](World::crash), [losses of power](World::power_off) and `SIGKILL`, each with a restart.
    pub fn crashes(self) -> Self {
        self.with(FaultKind::Crash)
    }

    /// Adds hosts that are [paused](World::pause), or [slowed down](World::slow_down) to up to 100 ms a turn.
    pub fn pauses(self) -> Self {
        self.with(FaultKind::Pause)
    }

    /// Sets the mean time from one fault to the next, which is also how long each lasts. The default is a second.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn every(mut self, interval: Duration) -> Self {
        assert!(!interval.is_zero(), "the time between two faults cannot be zero");
        self.interval = interval;
        self
    }

    fn with(mut self, kind: FaultKind) -> Self {
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
        self
    }
}

impl World {
    /// Causes faults that are drawn from the seed, for `duration`. Several can overlap.
    ///
    /// When it ends or is cancelled, it undoes those that are left: hosts are healed, restarted and resumed. See
    /// [`Faults`] for an example.
    ///
    /// # Panics
    ///
    /// If a name is no host's, or none of the kinds of fault can happen among the hosts.
    pub async fn draw_faults(&self, faults: &Faults, duration: Duration) {
        let hosts: Vec<_> = faults.hosts.iter().map(String::as_str).collect();
        let is_stoppable = |name: &&str| !self.simulation.host(self.find(name)).is_test();
        let stoppable: Vec<_> = hosts.iter().copied().filter(is_stoppable).collect();
        let is_possible = |kind: &FaultKind| match kind {
            FaultKind::Partition | FaultKind::BadLink => hosts.len() > 1,
            FaultKind::Crash | FaultKind::Pause => !stoppable.is_empty(),
        };
        let kinds: Vec<_> = faults.kinds.iter().copied().filter(is_possible).collect();
        assert!(!kinds.is_empty(), "no fault can be drawn from {faults:?}: add a kind, or hosts that it can happen to");

        let now = || self.simulation.now();
        let draw_time = || now().saturating_add(self.random(1..clock::span(faults.interval).saturating_mul(2)));
        let (end, mut next) = (now().saturating_add(clock::span(duration)), draw_time());
        let mut active = Active { world: self, faults: Vec::new() };
        loop {
            let time = active.faults.iter().map(|(until, _)| *until).fold(next.min(end), Nanos::min);
            sleep(Duration::from_nanos(time.saturating_sub(now()))).await;
            if now() >= end {
                return;
            }
            active.undo_until(now());
            if now() >= next {
                let until = draw_time();
                match pick(self, &kinds) {
                    FaultKind::Partition => active.partition(&hosts, until),
                    FaultKind::BadLink => active.spoil_link(&hosts, until),
                    kind => active.disturb(kind, pick(self, &stoppable), until),
                }
                next = draw_time();
            }
        }
    }
}

fn pick<T: Copy>(world: &World, items: &[T]) -> T {
    items[world.random(0..items.len() as u64) as usize]
}

/// A fault, with what it takes to undo it.
enum Fault<'a> {
    Cut(&'a str, &'a str),
    BadLink(&'a str, &'a str, Link),
    Down(&'a str),
    Paused(&'a str),
    Slow(&'a str, Duration),
}

/// The faults that are in force, each with the time at which it ends. None covers another, or one of the test's own.
struct Active<'a> {
    world: &'a World,
    faults: Vec<(Nanos, Fault<'a>)>,
}

impl<'a> Active<'a> {
    /// Draws a host, and returns it with the others.
    fn split(&self, hosts: &[&'a str]) -> (&'a str, Vec<&'a str>) {
        let one = pick(self.world, hosts);
        (one, hosts.iter().copied().filter(|&other| other != one).collect())
    }

    fn partition(&mut self, hosts: &[&'a str], until: Nanos) {
        let (world, (one, others)) = (self.world, self.split(hosts));
        let other = pick(world, &others);
        let cuts = match world.random(0..3) {
            0 => vec![(one, other)],
            1 => vec![(one, other), (other, one)],
            _ => others.iter().flat_map(|&other| [(one, other), (other, one)]).collect(),
        };
        for (from, to) in cuts {
            if !world.simulation.network.borrow().is_cut(world.find(from), world.find(to)) {
                world.partition_one_way(from, to);
                self.faults.push((until, Fault::Cut(from, to)));
            }
        }
    }

    fn spoil_link(&mut self, hosts: &[&'a str], until: Nanos) {
        let (world, (one, others)) = (self.world, self.split(hosts));
        let bad = Link::new().latency(Duration::from_millis(1)..=Duration::from_millis(500)).loss(0.2).duplication(0.2);
        let other = pick(world, &others);
        for (from, to) in [(one, other), (other, one)] {
            let old = world.simulation.network.borrow().link(world.find(from), world.find(to));
            if old != bad {
                world.set_link_one_way(from, to, bad);
                self.faults.push((until, Fault::BadLink(from, to, old)));
            }
        }
    }

    fn disturb(&mut self, kind: FaultKind, host: &'a str, until: Nanos) {
        let world = self.world;
        let (is_paused, turn_time) = {
            let turns = world.simulation.turns.borrow();
            (turns.is_paused(world.find(host)), Duration::from_nanos(turns.turn_time(world.find(host))))
        };
        let is_slow = self.faults.iter().any(|(_, fault)| matches!(fault, Fault::Slow(slow, _) if *slow == host));
        if !world.is_running(host) || is_paused || is_slow {
            return;
        }
        let fault = match (kind, world.random(0..6)) {
            (FaultKind::Crash, way) => {
                match way % 3 {
                    0 => world.crash(host),
                    1 => world.power_off(host),
                    _ => world.signal(host, SignalKind::from_raw(libc::SIGKILL)),
                }
                Fault::Down(host)
            }
            (_, ..3) => {
                world.pause(host);
                Fault::Paused(host)
            }
            _ => {
                world.slow_down(host, Duration::from_millis(world.random(1..101)));
                Fault::Slow(host, turn_time)
            }
        };
        self.faults.push((until, fault));
    }

    fn undo_until(&mut self, now: Nanos) {
        let world = self.world;
        for (_, fault) in self.faults.extract_if(.., |(until, _)| *until <= now) {
            match fault {
                Fault::Cut(from, to) => world.set_cut(world.find(from), world.find(to), false),
                Fault::BadLink(from, to, old) => world.set_link_one_way(from, to, old),
                Fault::Down(host) if !world.is_running(host) => world.restart(host),
                Fault::Down(_) => {}
                Fault::Paused(host) => world.resume(host),
                Fault::Slow(host, old) => world.slow_down(host, old),
            }
        }
    }
}

impl Drop for Active<'_> {
    fn drop(&mut self) {
        self.undo_until(Nanos::MAX);
    }
}
