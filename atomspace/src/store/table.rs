//! A hash set of atoms that is searched by content: open addressing, linear probing, and
//! backward-shift deletion.
//!
//! Interning waits on memory, not on arithmetic. Each slot holds its hash beside its atom, so a
//! search costs one cache miss, where a table with separate control bytes costs two.

use super::Atom;
use super::arena::prefetch;
use super::draft::Probe;
use crate::hash::widen;
use crate::tuning::MIN_TABLE_TO_GROW_EARLY;

#[derive(Default)]
pub(super) struct Table {
    /// At most four in five are taken, so every search ends at a free one.
    slots: Box<[Slot]>,
    len: usize,
}

#[derive(Default)]
struct Slot {
    hash: u32,
    atom: Option<Atom>,
}

impl Table {
    /// Where the search for a hash begins. Multiplying maps it to any size without a division.
    #[inline]
    fn ideal_index(&self, hash: u32) -> usize {
        (((widen(hash) >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn next_index(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() {
            0
        } else {
            index + 1
        }
    }

    /// How many steps a search takes from one index to another.
    fn distance(&self, from: usize, to: usize) -> usize {
        (to + self.slots.len() - from) % self.slots.len()
    }

    /// The first atom with this hash that `is_match` accepts, after its index.
    #[inline]
    fn search(&self, hash: u32, is_match: impl Fn(&Atom) -> bool) -> Option<(usize, &Atom)> {
        let mut index = self.ideal_index(hash);
        loop {
            let slot = self.slots.get(index)?;
            let atom = slot.atom.as_ref()?;
            if slot.hash == hash && is_match(atom) {
                return Some((index, atom));
            }
            index = self.next_index(index);
        }
    }

    #[inline]
    pub fn get(&self, probe: &impl Probe) -> Option<&Atom> {
        let is_match = |atom: &Atom| atom.atom_type() == probe.ty() && probe.matches(atom);
        let (_, atom) = self.search(probe.hash(), is_match)?;
        Some(atom)
    }

    /// The likeliest atom for a hash. Its record is not read.
    #[inline]
    pub fn first_with_hash(&self, hash: u32) -> Option<&Atom> {
        let (_, atom) = self.search(hash, |_| true)?;
        Some(atom)
    }

    /// Whether this very atom is here, and not only a copy.
    pub fn contains(&self, atom: &Atom) -> bool {
        self.index_of(atom).is_some()
    }

    fn index_of(&self, atom: &Atom) -> Option<usize> {
        let (index, _) = self.search(atom.content_hash(), |other| other == atom)?;
        Some(index)
    }

    /// Starts to load the slots where a search for this hash begins.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        let first = self.slots.as_ptr().wrapping_add(self.ideal_index(hash));
        prefetch(first.cast());
        // A search often runs on into the next cache line.
        prefetch(first.wrapping_add(5).cast());
    }

    /// Adds an atom whose content is not yet here.
    #[inline]
    pub fn insert(&mut self, atom: Atom) {
        self.len += 1;
        if 5 * self.len > 4 * self.slots.len() {
            self.grow();
        }
        self.place(Slot {
            hash: atom.content_hash(),
            atom: Some(atom),
        });
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        let mut index = self.ideal_index(slot.hash);
        while self.slots[index].atom.is_some() {
            index = self.next_index(index);
        }
        self.slots[index] = slot;
    }

    /// Whether the table is large, and will soon have to grow.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        self.len > MIN_TABLE_TO_GROW_EARLY && 4 * self.len > 3 * self.slots.len()
    }

    /// The new size does not depend on when this happens, so all shards' tables keep in step.
    pub fn grow(&mut self) {
        self.resize(self.slots.len() * 8 / 5 + 2);
    }

    #[cold]
    fn resize(&mut self, slot_count: usize) {
        let empty = (0..slot_count).map(|_| Slot::default()).collect();
        for slot in std::mem::replace(&mut self.slots, empty) {
            if slot.atom.is_some() {
                self.place(slot);
            }
        }
    }

    /// Removes this very atom, and says whether it was here. The caller keeps a handle to it.
    pub fn remove(&mut self, atom: &Atom) -> bool {
        let Some(mut gap) = self.index_of(atom) else {
            return false;
        };
        self.slots[gap].atom = None;
        self.len -= 1;

        // Later atoms of the run move into the gap, unless that lies before their ideal slot.
        let mut index = self.next_index(gap);
        while self.slots[index].atom.is_some() {
            let ideal = self.ideal_index(self.slots[index].hash);
            if self.distance(ideal, index) >= self.distance(gap, index) {
                self.slots.swap(gap, index);
                gap = index;
            }
            index = self.next_index(index);
        }

        if self.len < self.slots.len() / 16 {
            self.resize(2 * self.len);
        }
        true
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &Atom> {
        self.slots.iter().filter_map(|slot| slot.atom.as_ref())
    }

    /// Like `iter`, from a slot that changes with the length. Removing the first atom again and
    /// again then leaves no growing run of free slots to pass.
    pub fn sample(&self) -> impl Iterator<Item = &Atom> {
        let (before, after) = self.slots.split_at(self.ideal_index(self.len as u32));
        after
            .iter()
            .chain(before)
            .filter_map(|slot| slot.atom.as_ref())
    }
}
