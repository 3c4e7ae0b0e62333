//! The microtask queue, which holds callbacks, promise reactions and polls of tasks in one order.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::event_loop::work::Callback;
use crate::util::shrink::Shrink;
use crate::util::slab::{FIRST_RESERVED_INDEX, Key};

pub(crate) enum Microtask {
    Call(Callback),
    React(Rc<dyn DueReaction>),
    Poll(Key),
}

/// A reaction whose promise has settled, without its types.
pub(crate) trait DueReaction {
    fn run(self: Rc<Self>);
}

/// One FIFO of all three kinds. Each takes one word of `order`, so that a wake moves no more than that.
#[derive(Default)]
pub(crate) struct Microtasks {
    /// A task's key, or a mark that stands for the oldest of `calls` or of `reactions`.
    order: VecDeque<u64>,
    calls: VecDeque<Callback>,
    reactions: VecDeque<Rc<dyn DueReaction>>,
}

const CALL: u64 = FIRST_RESERVED_INDEX as u64;
const REACT: u64 = CALL + 1;

impl Microtasks {
    #[inline(always)]
    pub(crate) fn push_back(&mut self, microtask: Microtask) {
        let word = match microtask {
            Microtask::Poll(task) => task.to_bits(),
            Microtask::Call(callback) => {
                self.calls.push_back(callback);
                CALL
            }
            Microtask::React(reaction) => {
                self.reactions.push_back(reaction);
                REACT
            }
        };
        self.order.push_back(word);
    }

    pub(crate) fn poll_next(&mut self, task: Key) {
        self.order.push_front(task.to_bits());
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self) -> Option<Microtask> {
        match self.order.pop_front()? {
            CALL => self.calls.pop_front().map(Microtask::Call),
            REACT => self.reactions.pop_front().map(Microtask::React),
            task => Some(Microtask::Poll(Key::from_bits(task))),
        }
    }

    #[inline]
    pub(crate) fn for_each_container(&mut self, visit: &mut impl FnMut(&mut dyn Shrink)) {
        visit(&mut self.order);
        visit(&mut self.calls);
        visit(&mut self.reactions);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
