//! Records a pool job, from the thread that runs it.

use std::sync::{Arc, Mutex};

use super::Event;
use super::log::{EventLog, Subject};
use crate::event_loop::observer::JobObserver;
use crate::util::slab::Key;
use crate::util::sync::Lock;

pub(super) struct JobRecorder {
    log: Arc<Mutex<EventLog>>,
    key: Key,
    /// Its event and its track.
    running: Option<(u64, Key)>,
}

impl JobRecorder {
    pub(super) fn new(log: Arc<Mutex<EventLog>>, key: Key) -> Self {
        Self { log, key, running: None }
    }
}

impl JobObserver for JobRecorder {
    fn started(&mut self) {
        let mut log = self.log.locked();
        let Some(job) = log.waiting.remove(&Subject::Job(self.key)) else { return };
        let track = log.pool_tracks.insert(());
        let id = log.begin(Event { track: track.index() as usize + 1, ..job });
        log.last_run.insert(self.key.index(), (self.key, id));
        self.running = Some((id, track));
    }

    fn finished(&mut self) {
        if let Some((id, track)) = self.running {
            let mut log = self.log.locked();
            log.end(id);
            log.pool_tracks.remove(track);
        }
    }
}

impl Drop for JobRecorder {
    fn drop(&mut self) {
        if self.running.is_none() {
            self.log.locked().cancel(Subject::Job(self.key));
        }
    }
}
