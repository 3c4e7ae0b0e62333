//! A slab whose keys go stale, so that a late handle or event never reaches the next value at its index.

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

const NO_ENTRY: u32 = u32::MAX;

struct SlabEntry<T> {
    generation: u32,
    next_vacant: u32,
    value: Option<T>,
}

/// The `slab` crate would do, but its insert and remove are not inlined, and copy each value once
/// more on the way.
pub(crate) struct Slab<T> {
    entries: Vec<SlabEntry<T>>,
    first_vacant: u32,
    len: usize,
    insertions: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), first_vacant: NO_ENTRY, len: 0, insertions: 0 }
    }
}

impl<T> Slab<T> {
    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        if self.first_vacant == NO_ENTRY {
            self.first_vacant = self.entries.len() as u32;
            assert!(self.first_vacant < FIRST_RESERVED_INDEX, "a loop holds at most four billion items of one kind");
            self.entries.extend(std::iter::once_with(|| SlabEntry {
                generation: 0,
                next_vacant: NO_ENTRY,
                value: None,
            }));
        }
        (self.len, self.insertions) = (self.len + 1, self.insertions.wrapping_add(1));
        let key = Key::new(self.first_vacant, self.insertions);
        let entry = &mut self.entries[key.index() as usize];
        (self.first_vacant, entry.generation) = (entry.next_vacant, key.generation());
        entry.value.get_or_insert(value);
        key
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.entries.get(key.index() as usize).filter(|entry| entry.generation == key.generation())?.value.as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.entries.get_mut(key.index() as usize).filter(|entry| entry.generation == key.generation())?.value.as_mut()
    }

    /// The value that is at `index` now, with its key.
    #[inline]
    pub(crate) fn at_index(&mut self, index: u32) -> Option<(Key, &mut T)> {
        let entry = self.entries.get_mut(index as usize)?;
        Some((Key::new(index, entry.generation), entry.value.as_mut()?))
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        let entry = self.entries.get_mut(key.index() as usize).filter(|entry| entry.generation == key.generation())?;
        let value = entry.value.take()?;
        entry.next_vacant = std::mem::replace(&mut self.first_vacant, key.index());
        self.len -= 1;
        if self.len == 0 {
            // Forgets the scrambled free list, so that the next burst fills memory in order.
            self.entries.clear();
            self.first_vacant = NO_ENTRY;
        }
        Some(value)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        let entries = self.entries.iter().zip(0..);
        entries.filter_map(|(entry, index)| Some((Key::new(index, entry.generation), entry.value.as_ref()?)))
    }
}
