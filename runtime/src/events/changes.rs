//! Many changes, one report.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use crate::schedule::queue_microtask;

/// Collects changes, and reports them together in one microtask, as `MutationObserver` does.
///
/// The first change of a batch queues the microtask. A change that is recorded during or after the
/// report begins the next batch. Clones share one batch, and dropping them cancels no report.
///
/// ```
/// phaseloop::run(|| {
///     let observer = phaseloop::events::ChangeObserver::new(|changes| assert_eq!(changes, ["title", "size"]));
///     observer.record("title");
///     observer.record("size");
/// });
/// ```
pub struct ChangeObserver<T>(Rc<Batch<T>>);

type Report<T> = Rc<RefCell<dyn FnMut(Vec<T>)>>;

struct Batch<T> {
    changes: RefCell<Vec<T>>,
    /// `None` once disconnected. Microtasks do not nest, so it is never called while it runs.
    report: RefCell<Option<Report<T>>>,
    /// Alive while the microtask is queued. A flag would stay set if the loop dropped it unrun.
    queued: Cell<Weak<()>>,
}

impl<T: 'static> ChangeObserver<T> {
    /// An observer that gives each batch, never an empty one, to `report`.
    pub fn new(report: impl FnMut(Vec<T>) + 'static) -> Self {
        let report: Report<T> = Rc::new(RefCell::new(report));
        Self(Rc::new(Batch {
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
            queue_microtask(move || {
                drop(token);
                observer.report();
            });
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
