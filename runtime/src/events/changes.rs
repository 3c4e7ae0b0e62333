//! Many changes, one report.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::panic::{self, Location};
use std::rc::{Rc, Weak};

use super::ListenerId;
use crate::event_loop::observer::Origin;
use crate::event_loop::phase::Queue;
use crate::event_loop::queues::Microtask;
use crate::event_loop::state::{self, Extension, State};
use crate::event_loop::work::{Callback, catch, discard};

/// Collects changes, and reports them together in one microtask, as `MutationObserver` does.
///
/// All the observers of a loop share that microtask: the first change to any of them queues it, and
/// they report in the order they were made. A change that is recorded during or after an observer's
/// report begins its next batch. Clones share one batch, and dropping them cancels no report.
///
/// ```
/// phaseloop::run(|| {
///     let observer = phaseloop::events::ChangeObserver::new(|changes| assert_eq!(changes, ["title", "size"]));
///     observer.record("title");
///     observer.record("size");
/// });
/// ```
pub struct ChangeObserver<T>(Rc<Batch<T>>);

type ReportFn<T> = Rc<RefCell<dyn FnMut(Vec<T>)>>;

struct Batch<T> {
    id: ListenerId,
    changes: RefCell<Vec<T>>,
    /// `None` once disconnected. Microtasks do not nest, so it is never called while it runs.
    report: RefCell<Option<ReportFn<T>>>,
    /// Alive while the report is due. A flag would stay set if the loop dropped it unrun.
    queued: Cell<Weak<()>>,
}

impl<T: 'static> ChangeObserver<T> {
    /// Creates an observer that gives each batch, never an empty one, to `report`.
    pub fn new(report: impl FnMut(Vec<T>) + 'static) -> Self {
        let report: ReportFn<T> = Rc::new(RefCell::new(report));
        Self(Rc::new(Batch {
            id: ListenerId::next(),
            changes: RefCell::default(),
            report: RefCell::new(Some(report)),
            queued: Cell::default(),
        }))
    }

    /// Adds a change to the batch.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn record(&self, change: T) {
        if self.0.report.borrow().is_none() {
            return;
        }
        let token = self.0.queued.take().upgrade().unwrap_or_else(|| Rc::new(()));
        self.0.queued.set(Rc::downgrade(&token));
        if Rc::strong_count(&token) == 1 {
            let observer = self.clone();
            let report = move || {
                drop(token);
                observer.report();
            };
            let origin = Origin { api: "ChangeObserver::record", queue: Queue::Microtask, site: Location::caller() };
            state::with(origin.api, |state| DueReports::add(state, self.0.id, state.bind(origin, report)));
        }
        self.0.changes.borrow_mut().push(change);
    }

    /// Takes the changes that have not been reported, so that they will not be.
    pub fn take_records(&self) -> Vec<T> {
        self.0.changes.take()
    }

    /// Drops the callback and the unreported changes, and ignores all later ones.
    pub fn disconnect(&self) {
        drop((self.0.report.take(), self.take_records()));
    }

    fn report(&self) {
        let (changes, report) = (self.take_records(), self.0.report.borrow().clone());
        if let Some(report) = report.filter(|_| !changes.is_empty()) {
            report.borrow_mut()(changes);
        }
    }
}

impl<T> Clone for ChangeObserver<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for ChangeObserver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeObserver").field("unreported", &self.0.changes.borrow().len()).finish_non_exhaustive()
    }
}

/// The reports that the shared microtask will make. It is queued whenever there are any.
#[derive(Default)]
struct DueReports(RefCell<BTreeMap<u64, Callback>>);

impl DueReports {
    fn add(state: &State, observer: ListenerId, report: Callback) {
        let due = state.extension::<Self>();
        let is_first = due.0.borrow().is_empty();
        due.0.borrow_mut().insert(observer.0, report);
        if is_first {
            queue(state, Box::new(move || make_all(due.0.take())));
        }
    }
}

impl Extension for DueReports {
    fn abandon(&self) {
        self.0.take().into_values().for_each(discard);
    }
}

fn make_all(mut reports: BTreeMap<u64, Callback>) {
    while let Some((_, report)) = reports.pop_first() {
        if let Err(payload) = catch(report) {
            // A microtask can give the loop only one panic, and the others may have their own.
            state::try_with(|state| queue(state, Box::new(move || make_all(reports))));
            panic::resume_unwind(payload);
        }
    }
}

fn queue(state: &State, microtask: Callback) {
    state.push_microtask(Microtask::Call(microtask));
}
