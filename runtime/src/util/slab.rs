//! A slab whose keys go stale, so that a late handle or event never reaches the next value at its index.

use crate::util::shrink::{self, Shrink};

/// An index and a generation in one word, so that it is always moved and compared whole. A slab gives out no
/// generation of zero.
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

/// Indices below this are reused first, so that what comes after a burst does not keep the slab from shrinking.
const LOW_INDICES: u32 = 1024;

struct SlabEntry<T> {
    generation: u32,
    next_vacant: u32,
    value: Option<T>,
}

/// Built on the `slab` crate, arming and cancelling sleeps takes 1.1 times as long. That crate also reuses the last
/// index to be freed, which would keep a burst's memory.
pub(crate) struct Slab<T> {
    entries: Vec<SlabEntry<T>>,
    /// The heads of two lists of vacant entries: those with a low index, and the others.
    first_vacant: [u32; 2],
    /// The entries from here on are vacant, and in neither list.
    end: u32,
    len: u32,
    insertions: u32,
    grew_since_shrink: bool,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Slab<T> {
    pub(crate) const fn new() -> Self {
        Self {
            entries: Vec::new(),
            first_vacant: [NO_ENTRY; 2],
            end: 0,
            len: 0,
            insertions: 0,
            grew_since_shrink: false,
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> Key {
        let (index, entry) = match &mut self.first_vacant {
            [NO_ENTRY, NO_ENTRY] => {
                let index = self.end;
                if index as usize == self.entries.len() {
                    self.grow();
                }
                self.end += 1;
                (index, &mut self.entries[index as usize])
            }
            [NO_ENTRY, first] | [first, _] => {
                let entry = &mut self.entries[*first as usize];
                (std::mem::replace(first, entry.next_vacant), entry)
            }
        };
        (self.len, self.insertions) = (self.len + 1, self.insertions.wrapping_add(1).max(1));
        entry.generation = self.insertions;
        // The entry is vacant, and saying so saves a test of what it held.
        std::mem::forget(entry.value.replace(value));
        Key::new(index, self.insertions)
    }

    #[inline(never)]
    fn grow(&mut self) {
        assert!(self.end < FIRST_RESERVED_INDEX, "a loop holds at most four billion items of one kind");
        self.entries.push(SlabEntry { generation: 0, next_vacant: NO_ENTRY, value: None });
        self.grew_since_shrink = true;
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
        entry.next_vacant = std::mem::replace(list_for(&mut self.first_vacant, key.index()), key.index());
        self.len -= 1;
        if self.len == 0 {
            // Forgets the scrambled lists, so that the next burst fills memory in order.
            (self.first_vacant, self.end) = ([NO_ENTRY; 2], 0);
        }
        Some(value)
    }

    pub(crate) fn len(&self) -> usize {
        self.len as usize
    }

    /// Every value has an index below this.
    pub(crate) fn index_bound(&self) -> usize {
        self.end as usize
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        let entries = self.entries.iter().zip(0..self.end);
        entries.filter_map(|(entry, index)| Some((Key::new(index, entry.generation), entry.value.as_ref()?)))
    }
}

#[inline(always)]
fn list_for(first_vacant: &mut [u32; 2], index: u32) -> &mut u32 {
    &mut first_vacant[usize::from(index >= LOW_INDICES)]
}

/// A value never moves, so the slab can only be cut behind its last one.
impl<T> Shrink for Slab<T> {
    #[inline]
    fn is_sparse(&self) -> bool {
        shrink::is_sparse(self.len(), self.entries.len())
            && (self.grew_since_shrink || self.entries.last().is_some_and(|last| last.value.is_none()))
    }

    fn shrink(&mut self) {
        let last = self.entries[..self.end as usize].iter().rposition(|entry| entry.value.is_some());
        self.entries.truncate(last.map_or(0, |last| last + 1));
        self.entries.shrink_to_fit();
        (self.first_vacant, self.end, self.grew_since_shrink) = ([NO_ENTRY; 2], self.entries.len() as u32, false);
        // From the back, so that the lowest indices are reused first.
        for (entry, index) in self.entries.iter_mut().zip(0..self.end).rev().filter(|(entry, _)| entry.value.is_none())
        {
            entry.next_vacant = std::mem::replace(list_for(&mut self.first_vacant, index), index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_find_their_own_values_and_no_others_whenever_it_shrinks() {
        let (mut slab, mut random) = (Slab::default(), fastrand::Rng::with_seed(1));
        let (mut live, mut stale) = (Vec::new(), Vec::new());
        for round in 0..60 {
            live.extend((0..random.usize(..3000)).map(|number| (slab.insert((round, number)), (round, number))));
            random.shuffle(&mut live);
            let kept = random.usize(..=live.len()) >> random.u32(..14);
            for (key, value) in live.split_off(kept) {
                assert_eq!(slab.remove(key), Some(value));
                stale.push(key);
            }
            if random.bool() {
                slab.shrink();
            }
            assert_eq!((slab.len(), slab.iter().count()), (kept, kept));
            assert!(live.iter().all(|(key, value)| slab.get(*key) == Some(value)));
            assert!(stale.iter().all(|key| slab.get(*key).is_none()));
        }
    }

    #[test]
    fn a_survivor_of_a_burst_delays_the_shrinking_and_a_newcomer_does_not() {
        let mut slab = Slab::default();
        let mut keys: Vec<_> = (0..100_000).map(|number| slab.insert(number)).collect();
        let survivor = keys.remove(50_000);
        keys.into_iter().for_each(|key| _ = slab.remove(key));
        slab.insert(0);
        assert!(slab.is_sparse());
        slab.shrink();
        assert_eq!((slab.entries.capacity(), slab.is_sparse()), (50_001, false));
        slab.remove(survivor);
        assert!(slab.is_sparse());
        slab.shrink();
        assert!(slab.entries.capacity() <= LOW_INDICES as usize);
    }
}
