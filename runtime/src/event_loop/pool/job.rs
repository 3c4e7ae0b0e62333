//! One closure on its way through the pool, shared by the loop and the thread that runs it.

use crate::event_loop::executor::JoinError;
use crate::event_loop::work::{catch, discard};
use crate::util::sync::{Lock, Mutex};

type Work<T> = Box<dyn FnOnce() -> T + Send>;

enum Stage<T> {
    Queued(Work<T>),
    /// Running, withdrawn, or the result was taken.
    Empty,
    Finished(Result<T, JoinError>),
}

/// Whoever takes the closure first has it: it runs once, or is withdrawn and never runs.
pub(crate) struct Job<T>(Mutex<Stage<T>>);

impl<T> Job<T> {
    pub(crate) fn new(work: Work<T>) -> Self {
        Self(Mutex::new(Stage::Queued(work)))
    }

    pub(crate) fn withdraw(&self) -> Option<Work<T>> {
        let mut stage = self.0.locked();
        match std::mem::replace(&mut *stage, Stage::Empty) {
            Stage::Queued(work) => Some(work),
            other => {
                *stage = other;
                None
            }
        }
    }

    /// Ends a job that no thread could be started for.
    pub(crate) fn fail(&self, error: JoinError) {
        discard(self.withdraw());
        *self.0.locked() = Stage::Finished(Err(error));
    }

    /// The result of a job that has been reported as done.
    pub(crate) fn take_result(&self) -> Result<T, JoinError> {
        let stage = std::mem::replace(&mut *self.0.locked(), Stage::Empty);
        match stage {
            Stage::Finished(result) => result,
            _ => Err(JoinError::cancelled()),
        }
    }
}

/// A job without its type.
pub(crate) trait Runnable: Send + Sync {
    fn run(&self);
}

impl<T: Send> Runnable for Job<T> {
    fn run(&self) {
        if let Some(work) = self.withdraw() {
            let result = catch(work).map_err(JoinError::panic);
            *self.0.locked() = Stage::Finished(result);
        }
    }
}
