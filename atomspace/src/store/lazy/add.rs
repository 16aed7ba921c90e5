//! Adding rows as a block. They are sorted, and then sifted while the space is frozen: a row that
//! cannot be lazy, such as one whose inner link exists, is added as atoms afterwards.

use std::sync::Arc;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::block::{SortedRows, Tuple, atoms_in};
use super::{Block, LinkRows, can_be_rows};
use crate::error::{Error, Result};
use crate::limits::MAX_LINK_ROW_MEMBERS;
use crate::store::draft::LinkDraft;
use crate::store::{Atom, AtomSpace, IdSet, TransactionHandle};
use crate::tuning::{BLOCKS_PER_DOUBLING, MIN_LAZY_ROWS};
use crate::types::UnorderedSig;

/// The given rows by tuple, then by label, and then in the given order.
struct Sorted {
    columns: Vec<Vec<u32>>,
    /// One for each row, or one for all, or none.
    labels: Vec<u32>,
    /// The number that each row had.
    given: Vec<u32>,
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
    sorted: &'a Sorted,
    older: &'a [Arc<Block>],
    /// The atoms that no lazy row may have.
    unfit: foldhash::HashSet<u32>,
    /// The members of links that are atoms already, if there are any.
    linked: Option<IdSet>,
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
        let sorted = Sorted::of(rows);

        let frozen = self.freeze()?;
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

        let fates = Sieve::new(self, rows, &sorted, &older).sift();
        let mut left_over = with_fate(&sorted.given, &fates, |fate| fate == Fate::Atoms);
        left_over.par_sort_unstable();
        let lazy = sorted.into_lazy(&fates);
        if !lazy.given.is_empty() {
            let is_first = |fate: &&Fate| **fate == Fate::FirstOfTuple;
            let values = rows.values.iter();
            let block = SortedRows {
                values: values.map(|column| column.select(&lazy.given)).collect(),
                columns: lazy.columns,
                labels: lazy.labels,
                new_tuples: fates.par_iter().filter(is_first).count(),
            };
            let block = Arc::new(Block::new(rows.form, block));
            if !self.publish(&block, tuples_made) {
                return Ok(None);
            }
            drop(frozen);
            block.index_both_ways()?;
        }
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
            let mut members = self.members(row);
            members.sort_unstable_by(Atom::content_order);
            for (column, member) in self.columns.iter_mut().zip(members) {
                column[row] = member.id().number();
            }
        }
    }
}

impl Fate {
    fn is_lazy(self) -> bool {
        matches!(self, Self::FirstOfTuple | Self::Lazy)
    }
}

/// The ids of the rows whose fates are wanted.
fn with_fate(ids: &[u32], fates: &[Fate], is_wanted: impl Fn(Fate) -> bool + Sync) -> Vec<u32> {
    let rows = ids.par_iter().zip(fates);
    let wanted = rows.filter_map(|(&id, &fate)| is_wanted(fate).then_some(id));
    wanted.collect()
}

impl Sorted {
    fn of(rows: &LinkRows) -> Self {
        let numbers: Vec<u32> = (0..rows.len() as u32).into_par_iter().collect();
        let has_several_labels = rows.labels.par_iter().any(|id| *id != rows.labels[0]);
        let mut keys: Vec<&[u32]> = rows.columns.iter().map(Vec::as_slice).collect();
        if has_several_labels {
            keys.push(&rows.labels);
        }
        keys.push(&numbers);

        let mut columns = relation::sort_rows(&keys);
        let given = columns.pop().unwrap_or_default();
        let labels = columns.pop_if(|_| has_several_labels);
        Self {
            columns,
            labels: labels.unwrap_or_else(|| Vec::from_iter(rows.label(0))),
            given,
        }
    }

    /// Keeps the rows that stay lazy.
    fn into_lazy(mut self, fates: &[Fate]) -> Self {
        if fates.par_iter().all(|fate| fate.is_lazy()) {
            return self;
        }
        let labels = (self.labels.len() > 1).then_some(&mut self.labels);
        for ids in self
            .columns
            .iter_mut()
            .chain(labels)
            .chain([&mut self.given])
        {
            *ids = with_fate(ids, fates, Fate::is_lazy);
        }
        self
    }

    #[inline]
    fn label(&self, row: usize) -> Option<u32> {
        self.labels.get(row).or(self.labels.first()).copied()
    }

    #[inline]
    fn ids(&self, row: usize) -> impl Iterator<Item = u32> {
        self.columns.iter().map(move |column| column[row])
    }

    #[inline]
    fn is_same_tuple(&self, left: usize, right: usize) -> bool {
        let mut columns = self.columns.iter().rev();
        columns.all(|column| column[left] == column[right])
    }
}

impl<'a> Sieve<'a> {
    fn new(
        space: &'a AtomSpace,
        rows: &'a LinkRows,
        sorted: &'a Sorted,
        older: &'a [Arc<Block>],
    ) -> Self {
        let columns = sorted.columns.iter().chain([&sorted.labels]);
        let atoms = atoms_in(&Vec::from_iter(columns.map(|ids| IdSet::of(ids))));
        let is_fit = |atom: &Atom| {
            space.contains_directly(atom)
                && !atom.is_link()
                && !atom.is_space()
                && !atom.may_be_pattern()
        };
        let is_linked = |atom: &Atom| {
            let inner = rows.form.inner;
            atom.handle
                .with_incoming(|links| links.estimate_count(inner) > 0)
        };
        let ids_where = |test: &(dyn Fn(&Atom) -> bool + Sync)| -> Vec<u32> {
            let passed = atoms.par_iter().filter(|atom| test(atom));
            passed.map(|atom| atom.id().number()).collect()
        };
        let linked = ids_where(&is_linked);
        Self {
            space,
            rows,
            sorted,
            older,
            unfit: ids_where(&|atom| !is_fit(atom)).into_iter().collect(),
            linked: (!linked.is_empty()).then(|| IdSet::of(&linked)),
        }
    }

    /// The fate of each sorted row.
    fn sift(&self) -> Vec<Fate> {
        let rows = (0..self.sorted.given.len()).into_par_iter();
        let mut fates: Vec<Fate> = rows.map(|row| self.fate(row)).collect();
        if self.sorted.labels.len() <= 1 {
            return fates;
        }

        // Only the first lazy row of a tuple counts for its inner link.
        let mut counted = None;
        for (row, fate) in fates.iter_mut().enumerate() {
            if *fate == Fate::FirstOfTuple {
                if counted.is_some_and(|counted| self.sorted.is_same_tuple(counted, row)) {
                    *fate = Fate::Lazy;
                }
                counted = Some(row);
            }
        }
        fates
    }

    #[inline]
    fn fate(&self, row: usize) -> Fate {
        let sorted = self.sorted;
        let label = sorted.label(row);
        if row > 0 && sorted.is_same_tuple(row - 1, row) && sorted.label(row - 1) == label {
            return self.fate_of_repeat(row);
        }
        let is_unfit = |id| self.unfit.contains(&id);
        if !self.unfit.is_empty() && sorted.ids(row).chain(label).any(is_unfit) {
            return Fate::Atoms;
        }
        if let Some(linked) = &self.linked
            && sorted.ids(row).all(|id| linked.contains(id))
            && self.has_inner_link(row)
        {
            return Fate::Atoms;
        }
        if self.older.is_empty() {
            return Fate::FirstOfTuple;
        }

        let mut fate = Fate::FirstOfTuple;
        let form = self.rows.form;
        let tuple: Tuple = sorted.ids(row).collect();
        for block in self.older {
            for other in block
                .rows_of(form.inner, &tuple)
                .filter(|&other| block.is_lazy(other))
            {
                let other_label = block.label(other).map(|label| label.id().number());
                if block.form == form && other_label == label {
                    return self.fate_of_repeat(row);
                }
                fate = Fate::Lazy;
            }
        }
        fate
    }

    fn fate_of_repeat(&self, row: usize) -> Fate {
        let given = self.sorted.given[row] as usize;
        if self.rows.values.iter().any(|column| column.has(given)) {
            Fate::Atoms
        } else {
            Fate::Redundant
        }
    }

    /// It looks in the tables alone, and makes nothing.
    fn has_inner_link(&self, row: usize) -> bool {
        let atoms = self.rows.members(self.sorted.given[row] as usize);
        let members: SmallVec<[&Atom; 4]> = atoms.iter().collect();
        let draft = LinkDraft::plain(self.rows.form.inner, &members);
        self.space.frame().shard_for(&draft).get(&draft).is_some()
    }
}
