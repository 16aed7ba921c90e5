//! Adding rows as a block. They are sorted, and then sifted while the space is frozen: a row that
//! cannot be lazy, such as one whose inner link exists, is added as atoms afterwards.

use std::sync::Arc;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::block::{SortedRows, Tuple, atoms_in};
use super::id_set::IdSet;
use super::link_rows::gather;
use super::{Block, LinkRows, can_be_rows};
use crate::error::{Error, Result};
use crate::limits::MAX_LINK_ROW_MEMBERS;
use crate::store::draft::LinkDraft;
use crate::store::{Atom, AtomSpace, TransactionHandle};
use crate::tuning::{BLOCKS_PER_DOUBLING, MIN_LAZY_ROWS};
use crate::types::UnorderedSig;

/// The given rows as ids.
struct Ids {
    columns: Vec<Vec<u32>>,
    /// One for each row, or one for all, or none.
    labels: Vec<u32>,
}

/// A given row, behind the start of its tuple.
#[derive(Clone, Copy)]
struct SortKey {
    first_two: [u32; 2],
    row: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// It is the first lazy row of its tuple, in any block.
    FirstOfTuple,
    Lazy,
    /// An equal row is lazy, and this one has no values.
    Redundant,
    Atoms,
}

/// Decides the fate of rows, while the space is frozen.
struct Sieve<'a> {
    space: &'a AtomSpace,
    rows: &'a LinkRows,
    ids: &'a Ids,
    older: &'a [Arc<Block>],
    /// The atoms that no lazy row may have.
    unfit: foldhash::HashSet<u32>,
    /// Whether the space's tables have any link of the inner type.
    has_inner_links: bool,
}

impl AtomSpace {
    /// Adds many links, with their values, on all cores. It returns no handles, so links of nodes
    /// can stay rows of a few bytes each. Such a row becomes an atom when any call asks for that.
    ///
    /// Of several values for one link and key, the last stays. After an error, some of the links may
    /// have been added.
    pub fn add_rows(&self, mut rows: LinkRows) -> Result<()> {
        rows.check_lengths()?;
        if rows.len() * rows.columns.len() > MAX_LINK_ROW_MEMBERS {
            return Err(Error::Limit {
                what: "members in the rows of one call",
                limit: MAX_LINK_ROW_MEMBERS,
            });
        }
        self.ensure_writable()?;

        let mut left_over = None;
        if self.keeps_rows_lazy(rows.len())
            && can_be_rows(rows.form.inner)
            && rows
                .form
                .outer
                .is_none_or(|ty| can_be_rows(ty) && !ty.is_a(UnorderedSig))
        {
            rows.order_members();
            left_over = self.add_block(&rows)?;
        }
        let left_over = left_over.unwrap_or_else(|| (0..rows.len() as u32).collect());
        rows.add_as_atoms(self, &left_over)?;
        rows.drop_in_parallel();
        Ok(())
    }

    /// Whether so many new rows would stay lazy. An undo log and a database's feed need each atom.
    pub(crate) fn keeps_rows_lazy(&self, count: usize) -> bool {
        // A lookup searches every block, so each further one must be larger.
        let block_count = self.blocks().map_or(0, |blocks| blocks.len());
        count >= MIN_LAZY_ROWS << (block_count / BLOCKS_PER_DOUBLING)
            && self.is_flat()
            && !self.has_feed()
            && !TransactionHandle::current().is_open()
    }

    /// Returns the rows that are still to be added, in their order. `None` stands for all.
    fn add_block(&self, rows: &LinkRows) -> Result<Option<Vec<u32>>> {
        let ids = Ids::of(rows);
        let order = ids.sort();

        let _frozen = self.freeze()?;
        if !self.keeps_rows_lazy(rows.len()) {
            return Ok(None);
        }
        self.ensure_writable()?;
        // Locking each shard once waits for the simple writes that began before the freeze.
        self.frame().shards().for_each(drop);
        let all = self.frame().lock_all_stripes();
        let older = all.blocks().clone();
        let tuples_made = all.tuples_made();
        drop(all);

        let fates = Sieve::new(self, rows, &ids, &older).sift(&order);
        let rows_with = |wanted: &[Fate]| -> Vec<u32> {
            let pairs = order.par_iter().zip(&fates);
            pairs
                .filter(|(_, fate)| wanted.contains(fate))
                .map(|(key, _)| key.row)
                .collect()
        };
        let lazy = rows_with(&[Fate::FirstOfTuple, Fate::Lazy]);
        if !lazy.is_empty() {
            let sorted = SortedRows {
                columns: ids
                    .columns
                    .iter()
                    .map(|column| gather(column, &lazy))
                    .collect(),
                labels: if ids.labels.len() > 1 {
                    gather(&ids.labels, &lazy)
                } else {
                    ids.labels.clone()
                },
                values: rows
                    .values
                    .iter()
                    .map(|column| column.select(&lazy))
                    .collect(),
                new_tuples: fates
                    .par_iter()
                    .filter(|fate| **fate == Fate::FirstOfTuple)
                    .count(),
            };
            if !self.publish(&Arc::new(Block::new(rows.form, sorted)), tuples_made) {
                return Ok(None);
            }
        }
        let mut left_over = rows_with(&[Fate::Atoms]);
        left_over.par_sort_unstable();
        Ok(Some(left_over))
    }

    /// Fails if a reader has made a tuple since the rows were sifted. It might be one of theirs.
    fn publish(&self, block: &Arc<Block>, tuples_made: u64) -> bool {
        let mut all = self.frame().lock_all_stripes();
        if all.tuples_made() != tuples_made {
            return false;
        }
        for atom in block.atoms() {
            atom.handle.set_in_rows(true);
        }
        let blocks = all.blocks().iter().chain([block]).cloned().collect();
        let old = all.replace_blocks(blocks);
        drop(all);
        drop(old);
        if let Some(log) = self.frame().log.get() {
            log.restart_caches();
        }
        true
    }
}

impl LinkRows {
    /// Puts the members of unordered links into their canonical order.
    fn order_members(&mut self) {
        if !self.form.inner.is_a(UnorderedSig) {
            return;
        }
        for row in 0..self.len() {
            let mut members: SmallVec<[Atom; 4]> = self
                .columns
                .iter()
                .map(|column| column[row].clone())
                .collect();
            members.sort_unstable_by(Atom::content_order);
            for (column, member) in self.columns.iter_mut().zip(members) {
                column[row] = member;
            }
        }
    }
}

impl Ids {
    fn of(rows: &LinkRows) -> Self {
        let ids_of = |atoms: &Vec<Atom>| atoms.par_iter().map(|atom| atom.id().number()).collect();
        Self {
            columns: rows.columns.iter().map(ids_of).collect(),
            labels: ids_of(&rows.labels),
        }
    }

    #[inline]
    fn label(&self, key: SortKey) -> Option<u32> {
        self.labels
            .get(key.row as usize)
            .or(self.labels.first())
            .copied()
    }

    #[inline]
    fn after_two(&self, key: SortKey) -> impl Iterator<Item = u32> {
        self.columns
            .iter()
            .skip(2)
            .map(move |column| column[key.row as usize])
    }

    #[inline]
    fn tuple(&self, key: SortKey) -> Tuple {
        let ids = key.first_two.into_iter().chain(self.after_two(key));
        ids.take(self.columns.len()).collect()
    }

    #[inline]
    fn is_same_tuple(&self, left: SortKey, right: SortKey) -> bool {
        left.first_two == right.first_two && self.after_two(left).eq(self.after_two(right))
    }

    /// By tuple, then by label, and then in the given order.
    fn sort(&self) -> Vec<SortKey> {
        let key_of = |row: usize| SortKey {
            first_two: [0, 1].map(|index| self.columns.get(index).map_or(0, |column| column[row])),
            row: row as u32,
        };
        let packed =
            |key: &SortKey| u64::from(key.first_two[0]) << 32 | u64::from(key.first_two[1]);
        let mut keys: Vec<SortKey> = (0..self.columns[0].len())
            .into_par_iter()
            .map(key_of)
            .collect();
        keys.par_sort_unstable_by_key(packed);
        keys.par_chunk_by_mut(|left, right| left.first_two == right.first_two)
            .filter(|ties| ties.len() > 1)
            .for_each(|ties| {
                ties.sort_by_cached_key(|&key| (self.tuple(key), self.label(key), key.row))
            });
        keys
    }
}

impl<'a> Sieve<'a> {
    fn new(
        space: &'a AtomSpace,
        rows: &'a LinkRows,
        ids: &'a Ids,
        older: &'a [Arc<Block>],
    ) -> Self {
        let columns = ids.columns.par_iter().chain([&ids.labels]);
        let sets: Vec<IdSet> = columns.map(|ids| IdSet::of(ids)).collect();
        let is_fit = |atom: &Atom| {
            space.contains_directly(atom)
                && !atom.is_link()
                && !atom.is_space()
                && !atom.may_be_pattern()
        };
        let unfit = atoms_in(&sets).into_iter().filter(|atom| !is_fit(atom));

        let inner = rows.form.inner;
        let mut shards = space.frame().shards();
        Self {
            space,
            rows,
            ids,
            older,
            unfit: unfit.map(|atom| atom.id().number()).collect(),
            has_inner_links: shards
                .any(|shard| shard.table(inner).is_some_and(|table| table.len() > 0)),
        }
    }

    /// The fate of each row of `order`.
    fn sift(&self, order: &[SortKey]) -> Vec<Fate> {
        let mut fates: Vec<Fate> = (0..order.len())
            .into_par_iter()
            .map(|position| self.fate(order[position], order[..position].last().copied()))
            .collect();

        // Only the first lazy row of a tuple counts for its inner link.
        let mut counted: Option<SortKey> = None;
        for (&key, fate) in order.iter().zip(&mut fates) {
            if *fate == Fate::FirstOfTuple {
                if counted.is_some_and(|counted| self.ids.is_same_tuple(counted, key)) {
                    *fate = Fate::Lazy;
                }
                counted = Some(key);
            }
        }
        fates
    }

    fn fate(&self, key: SortKey, previous: Option<SortKey>) -> Fate {
        let row = key.row as usize;
        let label = self.ids.label(key);
        let repeats =
            |previous| self.ids.is_same_tuple(previous, key) && self.ids.label(previous) == label;
        if previous.is_some_and(repeats) {
            return self.fate_of_repeat(row);
        }
        let tuple = self.ids.tuple(key);
        let is_unfit =
            !self.unfit.is_empty() && tuple.iter().chain(&label).any(|id| self.unfit.contains(id));
        if is_unfit || (self.has_inner_links && self.has_inner_link(row)) {
            return Fate::Atoms;
        }

        let mut fate = Fate::FirstOfTuple;
        let form = self.rows.form;
        for block in self.older {
            for other in block
                .rows_of(form.inner, &tuple)
                .filter(|&other| block.is_lazy(other))
            {
                if block.form == form && block.label(other) == self.rows.label(row) {
                    return self.fate_of_repeat(row);
                }
                fate = Fate::Lazy;
            }
        }
        fate
    }

    fn fate_of_repeat(&self, row: usize) -> Fate {
        if self.rows.values.iter().any(|column| column.has(row)) {
            Fate::Atoms
        } else {
            Fate::Redundant
        }
    }

    /// It looks in the tables alone, and makes nothing.
    fn has_inner_link(&self, row: usize) -> bool {
        let members: SmallVec<[&Atom; 4]> = self
            .rows
            .columns
            .iter()
            .map(|column| &column[row])
            .collect();
        let draft = LinkDraft::plain(self.rows.form.inner, &members);
        self.space.frame().shard_for(&draft).get(&draft).is_some()
    }
}
