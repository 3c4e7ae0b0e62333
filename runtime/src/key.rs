//! A slab whose keys go stale, so that a late handle or event never reaches a slot's next tenant.

use slab::Slab;

/// An index and a generation in one word, so that it is always moved and compared whole.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Key(u64);

impl Key {
    #[inline]
    pub(crate) const fn new(index: u32, generation: u32) -> Self {
        Self((generation as u64) << 32 | index as u64)
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// Indices from here up are never given out, and are free to be used as markers.
pub(crate) const FIRST_RESERVED_INDEX: u32 = u32::MAX - 7;

pub(crate) struct Keyed<T> {
    slots: Slab<(u32, T)>,
    insertions: u32,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self { slots: Slab::new(), insertions: 0 }
    }
}

impl<T> Keyed<T> {
    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        self.insertions = self.insertions.wrapping_add(1);
        let index = self.slots.insert((self.insertions, value));
        assert!(index < FIRST_RESERVED_INDEX as usize, "a loop holds at most four billion items of one kind");
        Key::new(index as u32, self.insertions)
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.slots.get(key.index() as usize).filter(|slot| slot.0 == key.generation()).map(|slot| &slot.1)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key.index() as usize).filter(|slot| slot.0 == key.generation()).map(|slot| &mut slot.1)
    }

    /// The present tenant of `index`.
    #[inline]
    pub(crate) fn tenant(&mut self, index: u32) -> Option<(Key, &mut T)> {
        self.slots.get_mut(index as usize).map(|slot| (Key::new(index, slot.0), &mut slot.1))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        self.get(key)?;
        let (_, value) = self.slots.remove(key.index() as usize);
        if self.slots.is_empty() {
            // Forgets the scrambled free list, so that the next burst fills memory in order.
            self.slots.clear();
        }
        Some(value)
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        self.slots.iter().map(|(index, slot)| (Key::new(index as u32, slot.0), &slot.1))
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = T> {
        self.slots.drain().map(|slot| slot.1)
    }
}
