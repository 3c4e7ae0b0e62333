//! The FIFO under the checkpoint's queues.

/// `VecDeque` pushes through a call that is not inlined, which shows in the cost of a wake.
pub(crate) struct Ring<T> {
    /// Its length is a power of two. Exactly the cells from `head` up to `tail` are filled.
    buffer: Box<[Option<T>]>,
    head: usize,
    tail: usize,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Self { buffer: (0..16).map(|_| None).collect(), head: 0, tail: 0 }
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
    fn fill(&mut self, position: usize, item: T) {
        let index = position & (self.buffer.len() - 1);
        // The cell is empty, and saying so saves a test of what it held.
        std::mem::forget(self.buffer[index].replace(item));
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.tail.wrapping_sub(self.head) == self.buffer.len() {
            self.grow();
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let mut buffer = std::mem::take(&mut self.buffer).into_vec();
        let len = buffer.len();
        buffer.rotate_left(self.head & (len - 1));
        buffer.resize_with(2 * len, || None);
        *self = Self { buffer: buffer.into(), head: 0, tail: len };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::Ring;

    #[test]
    fn behaves_like_a_deque() {
        let (mut ring, mut model, mut random) = (Ring::default(), VecDeque::new(), fastrand::Rng::with_seed(1));
        for item in 0..20_000 {
            match random.u8(..9) {
                0 => (ring.push_front(item), model.push_front(item)).0,
                1..5 => (ring.push_back(item), model.push_back(item)).0,
                _ => assert_eq!(ring.pop_front(), model.pop_front()),
            }
            assert_eq!(ring.is_empty(), model.is_empty());
        }
    }
}
