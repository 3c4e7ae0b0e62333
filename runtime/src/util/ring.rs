//! The FIFO under the checkpoint's queues.

use crate::util::shrink::{self, Shrink};

const SMALLEST: usize = 16;

/// `VecDeque` pushes through a call that is not inlined, which shows in the cost of a wake.
pub(crate) struct Ring<T> {
    /// Its length is a power of two. Exactly the cells from `head` up to `tail` are filled.
    buffer: Box<[Option<T>]>,
    head: usize,
    tail: usize,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Self { buffer: (0..SMALLEST).map(|_| None).collect(), head: 0, tail: 0 }
    }
}

impl<T> Ring<T> {
    #[inline(always)]
    pub(crate) fn push_back(&mut self, item: T) {
        self.make_room();
        self.fill(self.tail, item);
        self.tail = self.tail.wrapping_add(1);
    }

    #[inline]
    pub(crate) fn push_front(&mut self, item: T) {
        self.make_room();
        self.head = self.head.wrapping_sub(1);
        self.fill(self.head, item);
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let index = self.head & (self.buffer.len() - 1);
        self.head = self.head.wrapping_add(1);
        self.buffer[index].take()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    #[inline(always)]
    fn fill(&mut self, position: usize, item: T) {
        let index = position & (self.buffer.len() - 1);
        // The cell is empty, and saying so saves a test of what it held.
        std::mem::forget(self.buffer[index].replace(item));
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.len() == self.buffer.len() {
            self.resize(2 * self.len());
        }
    }

    #[cold]
    #[inline(never)]
    fn resize(&mut self, capacity: usize) {
        let first = self.head & (self.buffer.len() - 1);
        let mut buffer = std::mem::take(&mut self.buffer).into_vec();
        buffer.rotate_left(first);
        buffer.resize_with(capacity, || None);
        *self = Self { buffer: buffer.into(), head: 0, tail: self.len() };
    }
}

impl<T> Shrink for Ring<T> {
    #[inline]
    fn is_sparse(&self) -> bool {
        shrink::is_sparse(self.len(), self.buffer.len())
    }

    fn shrink(&mut self) {
        self.resize(self.len().next_power_of_two().max(SMALLEST));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::{Ring, Shrink};

    #[test]
    fn behaves_like_a_deque() {
        let (mut ring, mut model, mut random) = (Ring::default(), VecDeque::new(), fastrand::Rng::with_seed(1));
        for item in 0..20_000 {
            match random.u8(..9) {
                0 => (ring.push_front(item), model.push_front(item)).0,
                1..5 => (ring.push_back(item), model.push_back(item)).0,
                _ => assert_eq!(ring.pop_front(), model.pop_front()),
            }
            if item % 1000 == 0 {
                ring.shrink();
            }
            assert_eq!(ring.is_empty(), model.is_empty());
        }
    }
}
