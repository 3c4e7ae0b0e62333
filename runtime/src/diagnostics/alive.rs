//! What holds a loop open.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use crate::event_loop::clock::NEVER;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::{Phase, Queue};
use crate::event_loop::state::{self, Extension, ExtensionPoint, State, Step};
use crate::event_loop::work::{Hold, HoldDetail, Site};
use crate::signal::{SignalKind, signal};
use crate::sys;

/// The text lists this many holders of one kind and line, and counts the rest.
const LISTED_PER_SITE: usize = 3;

/// Lists everything that holds the current loop open. From another thread, [post](crate::Handle::post)
/// the call. It needs no [`Diagnostics`](super::Diagnostics).
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     let forgotten = phaseloop::set_interval(Duration::from_secs(60), || ());
///     let alive = phaseloop::diagnostics::why_alive();
///     println!("{alive}");
///     assert_eq!(alive.holders()[0].kind, "interval");
///     forgotten.clear();
/// });
/// ```
#[track_caller]
pub fn why_alive() -> Alive {
    state::with("why_alive", Alive::of)
}

/// Writes [`why_alive`] to standard error each time that the process gets the signal, for as long
/// as the current loop runs. This does not hold the loop. A loop that is blocked answers when it
/// next polls.
///
/// # Errors
///
/// As [`signal`].
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// use phaseloop::{diagnostics::why_alive_on_signal, signal::SignalKind};
///
/// phaseloop::run(|| why_alive_on_signal(SignalKind::user_defined1()).unwrap());
/// ```
#[track_caller]
pub fn why_alive_on_signal(kind: SignalKind) -> io::Result<()> {
    let mut signals = signal(kind)?;
    signals.unref();
    let answer = async move {
        while signals.recv().await.is_some() {
            crate::sys::log::print(why_alive());
        }
    };
    crate::task::spawn_named("why alive", answer).unref();
    Ok(())
}

/// Calls `hook` when the current loop is about to wait for ever with only tasks left: no timer,
/// handle, job, worker, port or keep-alive could wake one. Unless another thread will, that is a deadlock.
///
/// The hook runs in the prepare phase, once for each different set of tasks, and may abort them or
/// panic. It replaces an earlier hook, and does not hold the loop.
///
/// # Panics
///
/// Outside a runtime.
///
/// ```
/// phaseloop::run(|| {
///     let stuck = phaseloop::task::spawn_named("mailman", std::future::pending::<()>());
///     phaseloop::diagnostics::on_only_tasks_left(move |alive| {
///         assert_eq!(alive.holders()[0].name.as_deref(), Some("mailman"));
///         stuck.abort();
///     });
/// });
/// ```
#[track_caller]
pub fn on_only_tasks_left(hook: impl Fn(Alive) + 'static) {
    let hook = Some((Rc::new(hook) as Rc<dyn Fn(Alive)>, Location::caller()));
    let watch = state::with("on_only_tasks_left", State::extension::<OnlyTasksLeft>);
    watch.reported.take();
    watch.hook.replace(hook);
}

/// What holds a loop open. `Display` gives a report for people. See [`why_alive`] for an example.
#[derive(Clone, Debug)]
pub struct Alive {
    holders: Vec<Holder>,
}

impl Alive {
    fn of(state: &State) -> Self {
        let now = state.clock().now();
        let describe = |Hold { kind, site, created_at, detail }| {
            let mut holder =
                Holder { kind, location: site, age: created_at.age(now), name: None, due_in: None, address: None };
            match detail {
                HoldDetail::None => {}
                HoldDetail::Name(name) => holder.name = Some(name.to_string()),
                HoldDetail::Deadline(NEVER) => holder.due_in = Some(Duration::MAX),
                HoldDetail::Deadline(time) => holder.due_in = Some(Duration::from_nanos(time.saturating_sub(now))),
                HoldDetail::Descriptor(fd) => holder.address = sys::describe::descriptor(fd),
            }
            holder
        };
        let mut holders: Vec<_> = state.holds().into_iter().map(describe).collect();
        holders.sort_by_key(|holder| (holder.location, holder.kind, std::cmp::Reverse(holder.age)));
        Self { holders }
    }

    /// The holders, by file and line, and from one line the oldest first.
    pub fn holders(&self) -> &[Holder] {
        &self.holders
    }
}

impl fmt::Display for Alive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.holders.len() {
            0 => f.write_str("nothing holds the loop open")?,
            1 => f.write_str("1 thing holds the loop open:")?,
            count => write!(f, "{count} things hold the loop open:")?,
        }
        for alike in self.holders.chunk_by(|a, b| (a.location, a.kind) == (b.location, b.kind)) {
            alike.iter().take(LISTED_PER_SITE).try_for_each(|holder| write!(f, "\n  {holder}"))?;
            if alike.len() > LISTED_PER_SITE {
                write!(f, "\n  and {} more from that line", alike.len() - LISTED_PER_SITE)?;
            }
        }
        Ok(())
    }
}

/// One thing that holds a loop open. See [`why_alive`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Holder {
    /// A noun such as "task", "interval" or "TCP listener".
    pub kind: &'static str,
    /// The line that made it.
    pub location: &'static Location<'static>,
    /// How long ago that was, on the loop's clock, in steps of 17 ms.
    pub age: Duration,
    /// A task's name, if it has one.
    pub name: Option<String>,
    /// The time until a timer's deadline. `Duration::MAX` is never.
    pub due_in: Option<Duration>,
    /// A socket's address and its peer's, or what the OS calls another kind of descriptor.
    pub address: Option<String>,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " {name:?}"))?;
        write!(f, " made at {}, {:.1} s ago", self.location, self.age.as_secs_f64())?;
        self.address.iter().try_for_each(|address| write!(f, ", {}", address.escape_debug()))?;
        match self.due_in {
            Some(Duration::MAX) => f.write_str(", never due"),
            Some(time) => write!(f, ", due in {time:.1?}"),
            None => Ok(()),
        }
    }
}

type Hook = (Rc<dyn Fn(Alive)>, Site);

#[derive(Default)]
struct OnlyTasksLeft {
    hook: Cell<Option<Hook>>,
    /// A task that another thread feeds comes back to the same wait again and again.
    reported: RefCell<Vec<(Site, Option<String>)>>,
}

impl Extension for OnlyTasksLeft {
    fn next_step(&self, state: &State, point: ExtensionPoint) -> Option<Step> {
        if point != ExtensionPoint::Prepare || !only_tasks_are_left(state) {
            return None;
        }
        let alive = Alive::of(state);
        let tasks: Vec<_> = alive.holders.iter().map(|task| (task.location, task.name.clone())).collect();
        if *self.reported.borrow() == tasks {
            return None;
        }
        self.reported.replace(tasks);
        let (hook, site) = self.hook.take()?;
        self.hook.set(Some((hook.clone(), site)));
        let origin = Origin { api: "on_only_tasks_left", queue: Queue::Hook, site };
        Some(Step { phase: Phase::Prepare, queue: Queue::Hook, callback: state.bind(origin, move || hook(alive)) })
    }

    fn abandon(&self) {
        self.hook.take();
    }
}

fn only_tasks_are_left(state: &State) -> bool {
    !state.is_alive_without_tasks()
        && state.is_alive()
        && !state.has_urgent_work()
        && state.jobs_in_flight() == 0
        && state.guest().is_none()
        && state.next_deadline().is_none()
        && !state.extensions().any(|extension| extension.expects_news())
}
