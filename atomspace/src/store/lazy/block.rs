//! A block: rows as sorted columns of ids, with their labels, their values, and a bit for each that
//! says whether it has been made.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use relation::Relation;
use smallvec::SmallVec;

use super::link_rows::ValueColumn;
use crate::store::{Atom, AtomSpace, IdSet};
use crate::types::Type;

/// The ids of a row's nodes.
pub(crate) type Tuple = SmallVec<[u32; 4]>;

/// The types of the links that a row stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Form {
    /// The link of the tuple's nodes.
    pub inner: Type,
    /// The link of the label and the inner link, if rows have labels.
    pub outer: Option<Type>,
}

pub(crate) struct Block {
    pub form: Form,
    /// Sorted. A tuple comes once for each of its labels.
    tuples: Arc<Relation>,
    /// The ids in each column.
    members: Vec<IdSet>,
    /// Keeps each of those ids that of its node.
    nodes: Vec<Atom>,
    /// By id.
    labels: Vec<Atom>,
    /// For each row, an index into `labels`. It is empty unless there are several.
    label_of_row: Vec<u32>,
    rows_of_label: OnceLock<Vec<Vec<u32>>>,
    pub(super) values: Vec<ValueColumn>,
    made: Vec<AtomicU64>,
    /// The lazy rows of each label. Without labels, there is one count.
    lazy_by_label: Vec<AtomicUsize>,
    /// The tuples that are lazy here, and in no older block.
    lazy_tuples: AtomicUsize,
}

/// The rows of a new block, which are sorted and distinct. Somebody keeps their atoms alive.
pub(super) struct SortedRows {
    pub columns: Vec<Vec<u32>>,
    /// The id of each row's label, or one for all rows, or none.
    pub labels: Vec<u32>,
    pub values: Vec<ValueColumn>,
    pub new_tuples: usize,
}

/// Which rows of a block had been made at some moment.
pub(crate) struct MadeRows {
    words: Vec<u64>,
}

impl MadeRows {
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn remove(&mut self, row: usize) {
        self.words[row / 64] &= !(1 << (row % 64));
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|word| *word == 0)
    }
}

/// The atoms of all these sets, by id.
pub(super) fn atoms_in(sets: &[IdSet]) -> Vec<Atom> {
    let ids = IdSet::union(sets).into_par_iter();
    ids.filter_map(Atom::from_number).collect()
}

impl Block {
    pub(super) fn new(form: Form, rows: SortedRows) -> Self {
        let len = rows.columns[0].len();
        let members: Vec<IdSet> = rows.columns.par_iter().map(|ids| IdSet::of(ids)).collect();
        let labels = atoms_in(&[IdSet::of(&rows.labels)]);

        let mut label_of_row = Vec::new();
        let mut counts = vec![len];
        if labels.len() > 1 {
            let index_of =
                |id: &u32| labels.partition_point(|label| label.id().number() < *id) as u32;
            label_of_row = rows.labels.par_iter().map(index_of).collect();
            counts = vec![0; labels.len()];
            for &label in &label_of_row {
                counts[label as usize] += 1;
            }
        }
        Self {
            form,
            tuples: Arc::new(Relation::new(rows.columns)),
            nodes: atoms_in(&members),
            members,
            labels,
            label_of_row,
            rows_of_label: OnceLock::new(),
            values: rows.values,
            made: (0..len.div_ceil(64)).map(|_| 0.into()).collect(),
            lazy_by_label: counts.into_iter().map(AtomicUsize::new).collect(),
            lazy_tuples: rows.new_tuples.into(),
        }
    }

    /// Builds both tries of a block that is one binary relation. Nearly every use of it needs them.
    pub(super) fn index_both_ways(&self) -> relation::Result<()> {
        if self.arity() == 2 && self.labels.len() <= 1 {
            self.tuples.trie(&[0, 1])?;
            self.tuples.trie(&[1, 0])?;
        }
        Ok(())
    }

    /// The tuples of all rows, made or not.
    pub fn tuples(&self) -> &Arc<Relation> {
        &self.tuples
    }

    pub fn len(&self) -> usize {
        self.tuples.len()
    }

    pub fn arity(&self) -> usize {
        self.members.len()
    }

    /// Whether its inner or its outer links have this type.
    pub fn has_type(&self, ty: Type) -> bool {
        self.form.inner == ty || self.form.outer == Some(ty)
    }

    pub fn labels(&self) -> &[Atom] {
        &self.labels
    }

    /// The space of its rows, unless all of their nodes have left that.
    pub fn space(&self) -> Option<AtomSpace> {
        self.nodes.iter().find_map(Atom::space)
    }

    /// Its nodes and its labels.
    pub(super) fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.nodes.iter().chain(&self.labels)
    }

    pub fn tuple(&self, row: usize) -> Tuple {
        let columns = self.tuples.columns().iter();
        columns.map(|column| column[row]).collect()
    }

    #[inline]
    fn label_index(&self, row: usize) -> usize {
        self.label_of_row
            .get(row)
            .map_or(0, |&index| index as usize)
    }

    #[inline]
    pub fn label(&self, row: usize) -> Option<&Atom> {
        self.labels.get(self.label_index(row))
    }

    fn index_of_label(&self, label: &Atom) -> Option<usize> {
        self.labels.binary_search_by_key(&label.id(), Atom::id).ok()
    }

    pub fn has_label(&self, label: &Atom) -> bool {
        self.index_of_label(label).is_some()
    }

    /// The rows of one of several labels.
    pub fn rows_with_label(&self, label: &Atom) -> &[u32] {
        let by_label = self.rows_of_label.get_or_init(|| {
            let mut by_label = vec![Vec::new(); self.labels.len()];
            for (row, &label) in (0..).zip(&self.label_of_row) {
                by_label[label as usize].push(row);
            }
            by_label
        });
        self.index_of_label(label)
            .map_or(&[], |index| &by_label[index])
    }

    /// The rows of a tuple whose inner link has this type.
    #[inline]
    pub fn rows_of(&self, inner: Type, tuple: &[u32]) -> Range<usize> {
        let may_be_here = inner == self.form.inner
            && tuple.len() == self.arity()
            && std::iter::zip(&self.members, tuple).all(|(members, &id)| members.contains(id));
        if may_be_here {
            self.rows_starting_with(tuple)
        } else {
            0..0
        }
    }

    fn rows_starting_with(&self, prefix: &[u32]) -> Range<usize> {
        let mut rows = 0..self.len();
        for (column, &id) in self.tuples.columns().iter().zip(prefix) {
            let start = rows.start + column[rows.clone()].partition_point(|&other| other < id);
            // Most runs are short, so their end is searched for by galloping.
            let rest = &column[start..rows.end];
            let mut bound = 1;
            while bound < rest.len() && rest[bound] == id {
                bound *= 2;
            }
            rows =
                start..start + rest[..bound.min(rest.len())].partition_point(|&other| other == id);
        }
        rows
    }

    /// Whether an inner link holds this atom: any, or one of the type `only`.
    pub(super) fn has_member(&self, atom: &Atom, only: Option<Type>) -> bool {
        only.is_none_or(|ty| ty == self.form.inner)
            && self
                .members
                .iter()
                .any(|members| members.contains(atom.id().number()))
    }

    /// The tuples that have this node, some perhaps twice. This may build an index on all cores.
    pub(super) fn tuples_with(&self, node: &Atom) -> Vec<Tuple> {
        let id = node.id().number();
        let mut tuples: Vec<Tuple> = self
            .rows_starting_with(&[id])
            .map(|row| self.tuple(row))
            .collect();
        for position in (1..self.arity()).filter(|&position| self.members[position].contains(id)) {
            let others: Vec<usize> = (0..self.arity())
                .filter(|&other| other != position)
                .collect();
            let rest = self.tuples.select(&[position], &[id], &others);
            let rest = rest.expect("a block is small enough for an index");
            for row in 0..rest.len() {
                let mut tuple: Tuple = rest.columns().iter().map(|column| column[row]).collect();
                tuple.insert(position, id);
                tuples.push(tuple);
            }
        }
        tuples
    }

    #[inline]
    pub(super) fn is_lazy(&self, row: usize) -> bool {
        self.made[row / 64].load(SeqCst) >> (row % 64) & 1 == 0
    }

    /// The row's links must be in the frame's tables by now.
    pub(super) fn mark_made(&self, row: usize) {
        self.made[row / 64].fetch_or(1 << (row % 64), SeqCst);
        self.lazy_by_label[self.label_index(row)].fetch_sub(1, SeqCst);
    }

    /// Called for the oldest block that had the tuple as a lazy row.
    pub(super) fn count_made_tuple(&self) {
        self.lazy_tuples.fetch_sub(1, SeqCst);
    }

    pub fn made_rows(&self) -> MadeRows {
        let words = self.made.iter().map(|word| word.load(SeqCst));
        MadeRows {
            words: words.collect(),
        }
    }

    pub fn lazy_rows(&self) -> usize {
        self.lazy_by_label
            .iter()
            .map(|count| count.load(SeqCst))
            .sum()
    }

    /// How many lazy links have this label: all of them, or those of one type.
    pub fn lazy_with_label(&self, label: &Atom, only: Option<Type>) -> usize {
        match self.index_of_label(label) {
            Some(index) if only.is_none() || only == self.form.outer => {
                self.lazy_by_label[index].load(SeqCst)
            }
            _ => 0,
        }
    }

    /// How many lazy links of each type the block adds to those of the older ones.
    pub(in crate::store) fn lazy_counts(&self) -> impl Iterator<Item = (Type, usize)> {
        let outer = self.form.outer.map(|ty| (ty, self.lazy_rows()));
        outer
            .into_iter()
            .chain([(self.form.inner, self.lazy_tuples.load(SeqCst))])
    }
}
