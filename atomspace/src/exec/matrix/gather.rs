//! Makes one matrix of the values that many atoms have under a key.

use std::borrow::Cow;

use rayon::prelude::*;

use super::axis::Origin;
use super::{Axis, Matrix, check_extent};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::{Element, Site};
use crate::store::rows::{self, ColumnNumber};
use crate::store::{Atom, AtomSpace};
use crate::types::{Float32Value, FloatValue, NumberNode};
use crate::value::{Value, Vector};

/// Where the rows of a matrix come from.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub space: &'a AtomSpace,
    pub key: &'a Atom,
    pub default: Option<&'a [f64]>,
    pub(super) origin: &'a Origin,
}

#[derive(Clone)]
pub struct Gathered {
    pub data: Data,
    pub width: usize,
    /// Whether the numbers change only when the store says so. Streams and device vectors do not.
    pub is_settled: bool,
    /// The rows of the atoms that are no longer meant, in order. They hold anything.
    pub skipped: Vec<u32>,
}

/// The positions below `len` that are not among the sorted `skipped`.
pub fn staying(len: usize, skipped: &[u32]) -> Vector<u32> {
    (0..len as u32)
        .filter(|position| skipped.binary_search(position).is_err())
        .collect()
}

impl Matrix {
    /// The values that these atoms have under `key`, one row each; a vector if each is one number.
    ///
    /// It is `f32` if all of them are. An atom without a value gets `default`, a whole row or one
    /// number; without that it is an error, and so are rows of different widths. The session keeps
    /// the matrix, wherever it is, and gathering it again moves only the rows that have changed.
    ///
    /// An atom that was listed by its type, a query or this key, and has left the space or lost the
    /// key since, gets no row.
    pub fn gather(
        context: &Context,
        rows: &Axis,
        key: &Atom,
        default: Option<&[f64]>,
    ) -> Result<Self> {
        check_extent(rows.len())?;
        let _isolation = context.space().isolate()?;
        let session = context.session();
        let column = Column {
            space: context.space(),
            key,
            default,
            origin: rows.origin(),
        };
        let Gathered {
            mut data,
            width,
            skipped,
            ..
        } = session.gathers().gather(column, rows, session)?;
        let mut rows = rows.clone();
        if !skipped.is_empty() {
            let staying = staying(rows.len(), &skipped);
            data =
                super::algebra::take_rows(&Site::of(&data, Some(session)), data, width, &staying)?;
            rows = rows.at(staying.iter().copied());
        }
        Self::checked(
            data,
            rows.len(),
            Some(width).filter(|&width| width != 1),
            Some(rows),
        )
    }
}

/// The copies of the atoms that have the values which the space sees.
pub fn seen<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Cow<'a, [Atom]> {
    let is_plain = |atom: &Atom| space.contains_directly(atom);
    // A short list is read under a lock, where this thread must not take on others' work.
    if if atoms.len() <= rows::CHUNK_ROWS {
        atoms.iter().all(is_plain)
    } else {
        atoms.par_iter().all(is_plain)
    } {
        return Cow::Borrowed(atoms);
    }
    let copy = |atom: &Atom| match space.find(atom) {
        Some(copy) => copy,
        // A frame hides it.
        None if space.lineage_owns(atom) => atom.stale_copy().unwrap_or_else(|_| atom.clone()),
        None => atom.clone(),
    };
    atoms.iter().map(copy).collect()
}

impl Column<'_> {
    pub fn read(self, atoms: &[Atom]) -> Result<Gathered> {
        let atoms = seen(self.space, atoms);
        let first = atoms
            .iter()
            .find_map(|atom| Some((atom, atom.value(self.key)?)));
        let Some((atom, value)) = first else {
            return self.read_as(
                &atoms,
                Element::F64,
                self.default.map_or(1, <[f64]>::len),
                None,
            );
        };
        let element = if value.is_a(Float32Value) {
            Element::F32
        } else {
            Element::F64
        };
        self.read_as(
            &atoms,
            element,
            self.numbers(atom, &value)?.len(),
            Some(atom),
        )
    }

    /// The result has doubles if any value has. The `model` is the atom that set the width.
    pub fn read_as(
        self,
        atoms: &[Atom],
        element: Element,
        width: usize,
        model: Option<&Atom>,
    ) -> Result<Gathered> {
        if element == Element::F32
            && let Some(singles) =
                self.fill(atoms, width, model, |number| number as f32, Data::F32)?
        {
            return Ok(singles);
        }
        Ok(self
            .fill(atoms, width, model, |number| number, Data::F64)?
            .expect("doubles hold every value"))
    }

    /// Whether an atom that has no value is no longer meant.
    fn skips(self, atom: &Atom) -> bool {
        let is_gone = match self.origin {
            Origin::Given => false,
            Origin::Owners(key) if key.same_content(self.key) => true,
            Origin::Found | Origin::Listed | Origin::Owners(_) => atom.is_stale(),
        };
        is_gone && self.default.is_none()
    }

    /// `None` if a value is more precise than `T`.
    fn fill<T: ColumnNumber + bytemuck::Pod>(
        self,
        atoms: &[Atom],
        width: usize,
        model: Option<&Atom>,
        convert: fn(f64) -> T,
        into_data: fn(Vector<T>) -> Data,
    ) -> Result<Option<Gathered>> {
        let mut fits = true;
        let mut is_settled = true;
        let mut skipped = Vec::new();
        let matrix = Vector::filled(atoms.len().saturating_mul(width), |matrix| {
            let others = match width {
                0 => Vec::from_iter(0..atoms.len()),
                _ => rows::read(atoms, self.key, width, matrix),
            };
            for (atom, at) in others.into_iter().map(|at| (&atoms[at], at)) {
                let row = &mut matrix[at * width..][..width];
                let Some(value) = atom.value(self.key) else {
                    if self.skips(atom) {
                        skipped.push(at as u32);
                        continue;
                    }
                    let numbers = self.default_for(atom, width)?.iter().cycle();
                    row.iter_mut()
                        .zip(numbers)
                        .for_each(|(to, number)| *to = convert(*number));
                    continue;
                };
                let numbers = self.numbers(atom, &value)?;
                if numbers.len() != width {
                    return Err(self.ragged(atom, numbers.len(), model, width));
                }
                fits = size_of::<T>() == size_of::<f64>() || value.is_a(Float32Value);
                if !fits {
                    break;
                }
                is_settled &= super::scatter::is_settled(&value);
                row.iter_mut()
                    .zip(&numbers)
                    .for_each(|(to, number)| *to = convert(*number));
            }
            Ok(())
        })?;
        Ok(fits.then(|| Gathered {
            data: into_data(matrix),
            width,
            is_settled,
            skipped,
        }))
    }

    fn numbers(self, atom: &Atom, value: &Value) -> Result<Vector<f64>> {
        if value
            .value_type()
            .is_any(&[FloatValue, Float32Value, NumberNode])
        {
            return value.to_floats();
        }
        let (atom, key) = (atom.excerpt(), self.key.excerpt());
        Err(Error::foreign(format!(
            "{atom} has {} under the key {key}, where numbers are needed",
            value.excerpt()
        )))
    }

    fn default_for(&self, atom: &Atom, width: usize) -> Result<&[f64]> {
        match self.default {
            None => Err(Error::MissingValue {
                atom: atom.excerpt(),
                key: self.key.excerpt(),
            }),
            Some(default) if default.len() == 1 || default.len() == width => Ok(default),
            Some(default) => Err(Error::foreign(format!(
                "the default has {} numbers, but the rows have {width}",
                default.len()
            ))),
        }
    }

    #[cold]
    fn ragged(self, atom: &Atom, has: usize, model: Option<&Atom>, width: usize) -> Error {
        let model = model.map_or("every other row".into(), Atom::excerpt);
        let (atom, key) = (atom.excerpt(), self.key.excerpt());
        Error::foreign(format!(
            "{atom} has {has} numbers under the key {key}, but {model} has {width}"
        ))
    }
}
