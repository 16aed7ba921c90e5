//! [`LinkRows`]: many links of one shape as columns, and adding them as ordinary atoms.

use rayon::prelude::*;
use smallvec::SmallVec;
use tensor::ShapeError;

use super::Form;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, checks};
use crate::tuning::LINK_ROWS_CHUNK;
use crate::types::{self, Type};
use crate::value::Value;

/// Many links of one shape, as one column for each member. [`AtomSpace::add_rows`] adds them.
///
/// ```
/// use atomese_atomspace::{AtomSpace, LinkRows, types::*};
///
/// let space = AtomSpace::new();
/// let sources = space.nodes(ConceptNode, &["Leek", "Leek", "Hull"])?;
/// let targets = space.nodes(ConceptNode, &["Hull", "York", "York"])?;
/// let road = space.node(PredicateNode, "road")?;
/// let km = space.node(PredicateNode, "km")?;
///
/// let roads = LinkRows::labelled(EdgeLink, vec![road], vec![sources, targets]);
/// space.add_rows(roads.with_numbers(&km, vec![160.0, 140.0, 60.0]))?;
/// assert_eq!(space.count(EdgeLink), 3);
/// # Ok::<(), atomese_atomspace::Error>(())
/// ```
pub struct LinkRows {
    pub(super) form: Form,
    /// An id for each row, or one for all of them.
    pub(super) labels: Vec<u32>,
    pub(super) columns: Vec<Vec<u32>>,
    /// They keep the atoms of those ids alive.
    pub(super) owners: Vec<Vec<Atom>>,
    pub(super) values: Vec<ValueColumn>,
}

/// What each row has under one key.
pub(super) struct ValueColumn {
    pub key: Atom,
    cells: Cells,
}

enum Cells {
    Numbers(Vec<f64>),
    Values(Vec<Option<Value>>),
}

impl ValueColumn {
    fn len(&self) -> usize {
        match &self.cells {
            Cells::Numbers(numbers) => numbers.len(),
            Cells::Values(values) => values.len(),
        }
    }

    pub fn has(&self, row: usize) -> bool {
        match &self.cells {
            Cells::Numbers(_) => true,
            Cells::Values(values) => values[row].is_some(),
        }
    }

    pub fn get(&self, row: usize) -> Option<Value> {
        match &self.cells {
            Cells::Numbers(numbers) => Some(numbers[row].into()),
            Cells::Values(values) => values[row].clone(),
        }
    }

    /// The cells of these rows, in their order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let cells = match &self.cells {
            Cells::Numbers(numbers) => Cells::Numbers(gather(numbers, rows)),
            Cells::Values(values) => Cells::Values(gather(values, rows)),
        };
        Self {
            key: self.key.clone(),
            cells,
        }
    }
}

pub(super) fn gather<T: Clone + Send + Sync>(items: &[T], rows: &[u32]) -> Vec<T> {
    rows.par_iter()
        .map(|&row| items[row as usize].clone())
        .collect()
}

fn ids_of(atoms: &[Atom]) -> Vec<u32> {
    let atoms = atoms.par_iter().with_min_len(LINK_ROWS_CHUNK);
    atoms.map(|atom| atom.id().number()).collect()
}

pub(super) fn atom_of(id: u32) -> Atom {
    Atom::from_number(id).expect("rows keep their atoms alive")
}

/// Whether links of this type are plain data, which the store neither checks nor rewrites.
pub fn can_be_rows(ty: Type) -> bool {
    const SPECIAL: &[Type] = &[
        types::ConstraintSig,
        types::TriggerLink,
        types::ScopeLink,
        types::ChoiceLink,
        types::SignatureLink,
        types::SexprAst,
    ];
    ty.is_a(types::Link) && !ty.is_any(SPECIAL) && !ty.is_any(checks::CHECKED)
}

impl LinkRows {
    /// Links such as `(Inheritance a b)`.
    pub fn new(ty: Type, columns: Vec<Vec<Atom>>) -> Self {
        Self {
            form: Form {
                inner: ty,
                outer: None,
            },
            labels: Vec::new(),
            columns: columns.iter().map(|atoms| ids_of(atoms)).collect(),
            owners: columns,
            values: Vec::new(),
        }
    }

    /// Links such as `(Edge label (List a b))`. There is a label for each row, or one for all.
    pub fn labelled(ty: Type, labels: Vec<Atom>, columns: Vec<Vec<Atom>>) -> Self {
        let mut rows = Self::new(types::ListLink, columns);
        rows.form.outer = Some(ty);
        rows.labels = ids_of(&labels);
        rows.owners.push(labels);
        rows
    }

    /// Gives each row's link one number under `key`.
    #[must_use]
    pub fn with_numbers(self, key: &Atom, numbers: Vec<f64>) -> Self {
        self.with_cells(key, Cells::Numbers(numbers))
    }

    /// Gives each row's link a value under `key`, or with `None` leaves it as it is.
    #[must_use]
    pub fn with_values(self, key: &Atom, values: Vec<Option<Value>>) -> Self {
        self.with_cells(key, Cells::Values(values))
    }

    fn with_cells(mut self, key: &Atom, cells: Cells) -> Self {
        let key = key.clone();
        self.values.retain(|column| !column.key.same_content(&key));
        self.values.push(ValueColumn { key, cells });
        self
    }

    pub(super) fn len(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }

    #[inline]
    pub(super) fn label(&self, row: usize) -> Option<u32> {
        self.labels.get(row).or(self.labels.first()).copied()
    }

    pub(super) fn members(&self, row: usize) -> SmallVec<[Atom; 4]> {
        self.columns.iter().map(|ids| atom_of(ids[row])).collect()
    }

    pub(super) fn check_lengths(&self) -> Result<()> {
        let has_label_column = self.form.outer.is_some() && self.labels.len() != 1;
        let members = self.columns.iter().map(Vec::len);
        let values = self.values.iter().map(ValueColumn::len);
        let labels = has_label_column.then_some(self.labels.len());
        let left = self.len();
        match members.chain(values).chain(labels).find(|len| *len != left) {
            Some(right) => Err(ShapeError::Lengths { left, right }.into()),
            None => Ok(()),
        }
    }

    /// Adds some of the rows as atoms, and sets their values in this order.
    pub(super) fn add_as_atoms(&self, space: &AtomSpace, rows: &[u32]) -> Result<()> {
        for rows in rows.chunks(LINK_ROWS_CHUNK) {
            let rows = rows.iter().map(|&row| row as usize);
            let tuples = Vec::from_iter(rows.clone().map(|row| self.members(row)));
            let mut links = space.links(self.form.inner, &tuples)?;
            if let Some(outer) = self.form.outer {
                let labels = rows.clone().filter_map(|row| self.label(row));
                let pairs: Vec<[Atom; 2]> =
                    labels.map(atom_of).zip(links).map(Into::into).collect();
                links = space.links(outer, &pairs)?;
            }

            for column in &self.values {
                for (row, link) in rows.clone().zip(&links) {
                    if let Some(value) = column.get(row) {
                        space.set_value(link, &column.key, value)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Letting go of a handle misses the cache, so that is done on all cores.
    pub(super) fn drop_in_parallel(self) {
        for column in self.owners {
            column
                .into_par_iter()
                .with_min_len(LINK_ROWS_CHUNK)
                .for_each(drop);
        }
    }
}
