//! The FIFO under the checkpoint's queues.

/// `VecDeque` pushes through a call that is not inlined, which shows in the cost of a wake.
pub(crate) struct Ring<T> {
    /// Its length is a power of two. Exactly the places from `head` up to `tail` are filled.
    places: Box<[Option<T>]>,
    head: usize,
    tail: usize,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Self { places: (0..16).map(|_| None).collect(), head: 0, tail: 0 }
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
        let place = self.head & (self.places.len() - 1);
        self.head = self.head.wrapping_add(1);
        self.places[place].take()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline(always)]
    fn fill(&mut self, position: usize, item: T) {
        let place = position & (self.places.len() - 1);
        // The place is empty, and saying so saves a test of what it held.
        std::mem::forget(self.places[place].replace(item));
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.tail.wrapping_sub(self.head) == self.places.len() {
            self.grow();
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        let mut places = std::mem::take(&mut self.places).into_vec();
        let len = places.len();
        places.rotate_left(self.head & (len - 1));
        places.resize_with(2 * len, || None);
        *self = Self { places: places.into(), head: 0, tail: len };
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
