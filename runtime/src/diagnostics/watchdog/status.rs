//! What the loop records for the watchdog's thread, and when that becomes a report.

use std::time::{Duration, Instant};

use super::{Stall, StallKind};
use crate::event_loop::phase::Phase;
use crate::event_loop::work::Site;

/// Work that has returned is mostly about to be followed by the next. The thread waits for this
/// part of the threshold before it blames the cleanup.
const GRACE_DIVISOR: u32 = 8;

/// Without a limit, a hook that never returns would make the reports a leak.
const MAX_WAITING_REPORTS: usize = 1000;

/// One call of a callback, or one poll.
#[derive(Clone, Copy)]
pub(super) struct RunningWork {
    pub(super) is_poll: bool,
    pub(super) api: &'static str,
    pub(super) site: Site,
    pub(super) phase: Phase,
    pub(super) began: Instant,
}

#[derive(Default)]
pub(super) struct WatchStatus {
    /// It stays after it has returned, until the loop begins other work or looks for events.
    pub(super) outer: Option<RunningWork>,
    /// The name of `outer`, in a buffer that is used again. Inner work has none.
    name: String,
    is_named: bool,
    /// What the running poll is at, or nothing.
    pub(super) activity: String,
    /// What runs inside `outer`: an async call is first polled inside its caller.
    pub(super) inner: Vec<RunningWork>,
    /// `outer` has had its report.
    pub(super) reported: bool,
    /// When the thread first found that `outer` had returned.
    seen_returned: Option<Instant>,
    /// Work has begun since the thread last looked.
    pub(super) has_new_work: bool,
    /// The thread waits with no timeout.
    pub(super) parked: bool,
    pub(super) closed: bool,
    pub(super) reports: Vec<Stall>,
}

impl WatchStatus {
    #[inline]
    pub(super) fn begin(&mut self, work: RunningWork, name: Option<&str>) {
        (self.outer, self.reported, self.seen_returned, self.has_new_work) = (Some(work), false, None, true);
        self.is_named = name.is_some();
        if let Some(name) = name {
            name.clone_into(&mut self.name);
        }
    }

    /// Reports the work if it is overdue, or else says how soon to look again.
    pub(super) fn check(&mut self, threshold: Duration, has_returned: bool) -> Option<Duration> {
        let (outer, now) = (self.outer.filter(|_| !self.reported)?, Instant::now());
        let elapsed = now - outer.began;
        if elapsed < threshold {
            return Some(threshold - elapsed);
        }
        if has_returned {
            let (waited, grace) = (now - *self.seen_returned.get_or_insert(now), threshold / GRACE_DIVISOR);
            if waited < grace {
                return Some(grace - waited);
            }
        }
        self.report(has_returned.then_some(StallKind::Cleanup), elapsed, false);
        self.reported = true;
        None
    }

    /// Names the innermost work that has run for half of the time or more.
    #[cold]
    pub(super) fn report(&mut self, kind: Option<StallKind>, elapsed: Duration, has_ended: bool) {
        let Some(outer) = self.outer.filter(|_| self.reports.len() < MAX_WAITING_REPORTS) else { return };
        let inner = self.inner.iter().rfind(|inner| inner.began - outer.began <= elapsed / 2);
        let &RunningWork { is_poll, api, site, phase, .. } = inner.unwrap_or(&outer);
        let kind = kind.unwrap_or(if is_poll { StallKind::Poll } else { StallKind::Callback });
        let name = (self.is_named && inner.is_none()).then(|| self.name.clone());
        let activity = (!self.activity.is_empty()).then(|| self.activity.clone());
        self.reports.push(Stall { kind, api, name, activity, location: site, phase, elapsed, has_ended });
    }
}
