//! The rows that a query found.

use crate::store::Atom;

/// The rows of a query, flat. A variable that a row leaves ungrounded stands for itself.
#[derive(Default)]
pub struct Groundings {
    pub width: usize,
    pub rows: usize,
    pub cells: Vec<Atom>,
}

impl Groundings {
    pub fn row(&self, at: usize) -> &[Atom] {
        &self.cells[at * self.width..][..self.width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Atom]> {
        (0..self.rows).map(|at| self.row(at))
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&[Atom]) -> bool) {
        let kept: Vec<bool> = self.iter().map(&mut keep).collect();
        self.keep_only(&kept);
    }

    fn keep_only(&mut self, kept: &[bool]) {
        let mut cells = kept
            .iter()
            .flat_map(|&is_kept| std::iter::repeat_n(is_kept, self.width));
        self.cells.retain(|_| cells.next() == Some(true));
        self.rows = kept.iter().filter(|&&is_kept| is_kept).count();
    }

    /// The first of each set of equal rows.
    pub fn distinct(mut self) -> Self {
        let hash = |&at: &u32| {
            self.row(at as usize).iter().fold(0, |hash, atom| {
                crate::hash::mix(hash, atom.content_hash().into())
            })
        };
        let mut seen = hashbrown::HashTable::with_capacity(self.rows);
        let is_first = |at: u32| {
            let is_same = |&other: &u32| {
                self.row(at as usize)
                    .iter()
                    .zip(self.row(other as usize))
                    .all(|(a, b)| a.same_content(b))
            };
            *seen.entry(hash(&at), is_same, hash).or_insert(at).get() == at
        };
        let kept: Vec<bool> = (0..self.rows as u32).map(is_first).collect();
        self.keep_only(&kept);
        self
    }
}
