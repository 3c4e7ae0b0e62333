//! Runs the loop for a simulation, which does the waiting: each call returns where the poll would sleep.
//!
//! Together the calls do what [`Driver::run_to_end`] does, in the same order.

use super::{Driver, Wait};
use crate::util::slab::Key;

impl Driver<'_> {
    /// Polls the root as the main script, and goes on to the first poll phase. Returns whether there is one.
    pub(crate) fn start_to_poll(&mut self, root: Key) -> bool {
        self.main(|driver| driver.poll_now(root));
        self.go_to_poll(true)
    }

    /// Goes on from one poll phase to the next. Returns whether there is one.
    pub(crate) fn resume_at_poll(&mut self) -> bool {
        // Another host may have used one of this loop's handles.
        if self.state.has_checkpoint_work() {
            self.checkpoint();
        }
        self.poll_and_later_phases(Wait::Never);
        self.go_to_poll(false)
    }

    fn go_to_poll(&mut self, is_first_turn: bool) -> bool {
        let has_ended = !self.goes_on();
        if has_ended {
            self.before_exit();
            if !self.goes_on() {
                return false;
            }
        }
        if is_first_turn || has_ended {
            self.before_first_turn();
        }
        self.phases_before_poll();
        !self.state.is_stopping()
    }
}
