//! A set of atoms that is searched by content.
//!
//! Interning waits on memory, not on arithmetic. Plain linear probing over pairs of hash and atom
//! costs one cache miss a search, where a table with separate control bytes costs two.

use super::Atom;
use super::arena::prefetch;
use super::draft::Probe;
use crate::hash::widen;

/// No more than four slots in five are taken, so every search ends at a free one.
#[derive(Default)]
pub(super) struct Table {
    slots: Box<[(u32, Option<Atom>)]>,
    len: usize,
}

impl Table {
    #[inline]
    fn home_of(&self, hash: u32) -> usize {
        (((widen(hash) >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, at: usize) -> usize {
        if at + 1 == self.slots.len() {
            0
        } else {
            at + 1
        }
    }

    #[inline]
    fn search(&self, hash: u32, is_match: impl Fn(&Atom) -> bool) -> Option<(usize, &Atom)> {
        let mut at = self.home_of(hash);
        loop {
            let (other, atom) = self.slots.get(at)?;
            let atom = atom.as_ref()?;
            if *other == hash && is_match(atom) {
                return Some((at, atom));
            }
            at = self.after(at);
        }
    }

    #[inline]
    pub fn get(&self, probe: &impl Probe) -> Option<&Atom> {
        let found = self.search(probe.hash(), |atom| {
            atom.atom_type() == probe.ty() && probe.matches(atom)
        });
        found.map(|(_, atom)| atom)
    }

    /// Starts to load the slot where a search for this hash begins.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        let home = self.slots.as_ptr().wrapping_add(self.home_of(hash));
        prefetch(home.cast());
        // A search often runs on into the next cache line.
        prefetch(home.wrapping_add(5).cast());
    }

    /// The likeliest atom for a hash, whose record is not read.
    #[inline]
    pub fn first_with(&self, hash: u32) -> Option<&Atom> {
        self.search(hash, |_| true).map(|(_, atom)| atom)
    }

    pub fn contains(&self, atom: &Atom) -> bool {
        self.search(atom.content_hash(), |other| other == atom)
            .is_some()
    }

    /// Adds an atom whose content is not yet here.
    #[inline]
    pub fn insert(&mut self, atom: Atom) {
        self.len += 1;
        if 5 * self.len > 4 * self.slots.len() {
            self.grow();
        }
        self.place(atom.content_hash(), atom);
    }

    #[inline]
    fn place(&mut self, hash: u32, atom: Atom) {
        let mut at = self.home_of(hash);
        while self.slots[at].1.is_some() {
            at = self.after(at);
        }
        self.slots[at] = (hash, Some(atom));
    }

    /// Whether the table is large, and will soon have to grow.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.len > 1000 && 4 * self.len > 3 * self.slots.len()
    }

    /// The sizes do not depend on when this happens, so that all shards' tables keep in step.
    pub fn grow(&mut self) {
        self.resize(self.slots.len() * 8 / 5 + 2);
    }

    #[cold]
    fn resize(&mut self, slots: usize) {
        let larger = (0..slots).map(|_| (0, None)).collect();
        for (hash, atom) in std::mem::replace(&mut self.slots, larger) {
            atom.into_iter().for_each(|atom| self.place(hash, atom));
        }
    }

    /// Removes this very atom, to which the caller keeps a handle, and says whether it was here.
    pub fn remove(&mut self, atom: &Atom) -> bool {
        let Some((mut gap, _)) = self.search(atom.content_hash(), |other| other == atom) else {
            return false;
        };
        self.slots[gap].1 = None;
        self.len -= 1;
        // Later atoms of the run move up, unless that would put them before their home.
        let mut at = self.after(gap);
        while let (hash, Some(_)) = self.slots[at] {
            let distance = |from: usize| (at + self.slots.len() - from) % self.slots.len();
            if distance(self.home_of(hash)) >= distance(gap) {
                self.slots.swap(gap, at);
                gap = at;
            }
            at = self.after(at);
        }
        if self.len < self.slots.len() / 16 {
            self.resize(2 * self.len);
        }
        true
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Like `iter`, from a slot that changes with the length. Taking the first atom again and again
    /// thus leaves no growing run of free slots to pass.
    pub fn sample(&self) -> impl Iterator<Item = &Atom> {
        let (before, after) = self.slots.split_at(self.home_of(self.len as u32));
        after
            .iter()
            .chain(before)
            .filter_map(|(_, atom)| atom.as_ref())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Atom> {
        self.slots.iter().filter_map(|(_, atom)| atom.as_ref())
    }
}
