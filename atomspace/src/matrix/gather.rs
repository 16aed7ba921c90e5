//! Makes one matrix of the values that many atoms have under a key.
//!
//! The store copies the rows that lie in its dense columns, on all cores. Any other value, and any
//! missing one, is then dealt with one by one.

use std::borrow::Cow;

use bytemuck::Pod;
use rayon::prelude::*;
use tensor::{Data, Element, Monitor, NarrowRows, Packing, Runtime, Tensor, Vector, VectorMut};

use super::axis::Origin;
use super::gather_cache::GatherCache;
use super::layout::{Layout, check_extent};
use super::{Axis, Matrix};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::store::rows::{self, ColumnNumber};
use crate::store::{Atom, AtomSpace};
use crate::types::{Float32Value, FloatValue, NumberNode};
use crate::value::{NarrowValue, TruthValue, Value};

/// What a gather reads: the values under one key, as one space sees them.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub space: &'a AtomSpace,
    pub key: &'a Atom,
    pub default: Option<&'a [f64]>,
    /// How the atoms were chosen.
    pub origin: &'a Origin,
}

/// A row for each atom.
#[derive(Clone)]
pub(super) struct Gathered {
    pub data: Data,
    pub width: usize,
    /// Whether the numbers change only when the change log says so.
    pub is_cacheable: bool,
    /// The rows of atoms that have left their listing since, in order. These rows hold anything.
    pub dropped_rows: Vec<u32>,
}

impl Matrix {
    /// The values that these atoms have under `key`, one row each. If each is one number, the
    /// result is a vector.
    ///
    /// It is `f32` if all of the values are, and [narrow](Self::narrow) if all are in one format.
    /// An atom without a value gets `default`, which is a
    /// whole row or one number. Without a default that is an error, and so are rows of different
    /// widths. The session keeps the matrix, wherever it is, and gathering it again moves only the
    /// rows that have changed.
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
        let column = Column {
            space: context.space(),
            key,
            default,
            origin: rows.origin(),
        };
        let cache = context.session().extension::<GatherCache>();
        let Gathered {
            mut data,
            width,
            dropped_rows,
            ..
        } = cache.gather(column, rows, context.monitor())?;

        let mut rows = rows.clone();
        if !dropped_rows.is_empty() {
            let remaining = complement(rows.len(), &dropped_rows);
            data = take_rows(data, width, &remaining, context.monitor())?;
            rows = rows.select(&remaining);
        }
        Ok(Self {
            data,
            layout: Layout::of_rows(rows.len(), width, Some(rows))?,
        })
    }
}

/// Whether any of these atoms has an array of several axes under `key`, which a gather flattens.
pub(crate) fn has_shaped_values(context: &Context, rows: &Axis, key: &Atom) -> bool {
    let column = Column {
        space: context.space(),
        key,
        default: None,
        origin: rows.origin(),
    };
    let cache = context.session().extension::<GatherCache>();
    // Only plain vectors are cached. Reading each of those could fetch it from a device.
    if cache
        .gather(column, rows, context.monitor())
        .is_ok_and(|gathered| gathered.is_cacheable)
    {
        return false;
    }
    let is_shaped = |atom: &Atom| matches!(atom.value(key), Some(Value::Foreign(value)) if value.shape().is_some());
    visible_copies(context.space(), rows).iter().any(is_shaped)
}

/// The positions below `len` that are not among the sorted `excluded`.
pub(super) fn complement(len: usize, excluded: &[u32]) -> Vector<u32> {
    (0..len as u32)
        .filter(|position| excluded.binary_search(position).is_err())
        .collect()
}

/// Some rows of a matrix. They are taken wherever the matrix is, so that it does not move.
pub(super) fn take_rows(
    matrix: Data,
    width: usize,
    rows: &Vector<u32>,
    monitor: Monitor<'_>,
) -> Result<Data> {
    let runtime = Runtime::beside(&matrix).with_monitor(monitor);
    let height = matrix.len().checked_div(width).unwrap_or(0);
    let matrix = Tensor::from(matrix).reshape(&[height, width])?;
    Ok(runtime.evaluate(matrix.take_rows(rows.clone().into())?)?)
}

/// Whether a value reads the same every time. A stream or a device's array may not.
pub(crate) fn is_constant(value: &Value) -> bool {
    !matches!(value, Value::Foreign(_))
        || value.downcast_ref::<TruthValue>().is_some()
        || value.downcast_ref::<NarrowValue>().is_some()
}

/// The copies of the atoms that have the values which `space` sees.
pub(super) fn visible_copies<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Cow<'a, [Atom]> {
    let is_own = |atom: &Atom| space.contains_directly(atom);
    // A short list may be read under a lock, where this thread must not take on others' work.
    let are_all_own = if atoms.len() <= rows::CHUNK_ROWS {
        atoms.iter().all(is_own)
    } else {
        atoms.par_iter().all(is_own)
    };
    if are_all_own {
        return Cow::Borrowed(atoms);
    }
    let visible_copy = |atom: &Atom| match space.find(atom) {
        Some(copy) => copy,
        // A frame hides it.
        None if space.lineage_owns(atom) => atom.stale_copy().unwrap_or_else(|_| atom.clone()),
        None => atom.clone(),
    };
    atoms.iter().map(visible_copy).collect()
}

/// What each row must look like.
#[derive(Clone, Copy)]
pub(super) struct RowFormat<'a> {
    pub element: Element,
    pub width: usize,
    /// The atom whose value set the width, for error messages.
    pub first_atom: Option<&'a Atom>,
}

/// `f32` or `f64`.
trait Float: ColumnNumber<Shape = usize> + Pod {
    const IS_DOUBLE: bool;
    fn from_f64(number: f64) -> Self;
    fn into_data(numbers: Vector<Self>) -> Data;
}

impl Float for f32 {
    const IS_DOUBLE: bool = false;

    fn from_f64(number: f64) -> Self {
        number as f32
    }

    fn into_data(numbers: Vector<Self>) -> Data {
        numbers.into()
    }
}

impl Float for f64 {
    const IS_DOUBLE: bool = true;

    fn from_f64(number: f64) -> Self {
        number
    }

    fn into_data(numbers: Vector<Self>) -> Data {
        numbers.into()
    }
}

impl Column<'_> {
    /// Reads a row for each atom. The first value sets the width.
    pub fn read(self, atoms: &[Atom]) -> Result<Gathered> {
        let atoms = visible_copies(self.space, atoms);
        let mut format = RowFormat {
            element: Element::F64,
            width: self.default.map_or(1, <[f64]>::len),
            first_atom: None,
        };
        if let Some((atom, value)) = atoms
            .iter()
            .find_map(|atom| Some((atom, atom.value(self.key)?)))
        {
            if let Some(packing) = value.downcast_ref().map(NarrowValue::packing)
                && let Some(rows) = self.read_narrow(&atoms, packing)?
            {
                return Ok(Gathered {
                    data: Data::Narrow(rows),
                    width: packing.width,
                    is_cacheable: true,
                    dropped_rows: Vec::new(),
                });
            }
            format.width = self.numbers_of(atom, &value)?.len();
            format.first_atom = Some(atom);
            if value.is_a(Float32Value) {
                format.element = Element::F32;
            }
        }
        self.read_as(&atoms, format)
    }

    /// `None` unless each of these visible copies has a narrow value with this packing.
    pub fn read_narrow(self, atoms: &[Atom], packing: Packing) -> Result<Option<NarrowRows>> {
        let pitch = packing.pitch();
        let mut words = VectorMut::zeroed(atoms.len().saturating_mul(pitch))?;
        let matrix = words.as_mut_slice();
        for index in rows::read::<u32>(atoms, self.key, packing, matrix) {
            let value = atoms[index].value(self.key);
            match value.as_ref().and_then(Value::downcast_ref::<NarrowValue>) {
                Some(row) if row.packing() == packing => {
                    matrix[index * pitch..][..pitch].copy_from_slice(row.words());
                }
                _ => return Ok(None),
            }
        }
        let words = words.freeze();
        Ok(Some(NarrowRows { packing, words }))
    }

    /// Reads atoms that are visible copies already. The result has doubles if any value has.
    pub fn read_as(self, atoms: &[Atom], format: RowFormat<'_>) -> Result<Gathered> {
        if format.element == Element::F32
            && let Some(singles) = self.try_read::<f32>(atoms, format)?
        {
            return Ok(singles);
        }
        Ok(self
            .try_read::<f64>(atoms, format)?
            .expect("doubles hold every value"))
    }

    /// `None` if a value is more precise than `T`.
    fn try_read<T: Float>(self, atoms: &[Atom], format: RowFormat<'_>) -> Result<Option<Gathered>> {
        let width = format.width;
        let mut output = VectorMut::zeroed(atoms.len().saturating_mul(width))?;
        let matrix = output.as_mut_slice();
        let unread_rows = match width {
            0 => (0..atoms.len()).collect(),
            _ => rows::read(atoms, self.key, width, matrix),
        };

        let mut is_cacheable = true;
        let mut dropped_rows = Vec::new();
        for index in unread_rows {
            let atom = &atoms[index];
            let row = &mut matrix[index * width..][..width];
            match atom.value(self.key) {
                None if self.has_left_its_listing(atom) => dropped_rows.push(index as u32),
                None => fill_row(row, self.default_for(atom, width)?),
                Some(value) => {
                    let numbers = self.numbers_of(atom, &value)?;
                    if numbers.len() != width {
                        return Err(self.ragged(atom, numbers.len(), format));
                    }
                    if !T::IS_DOUBLE && !value.is_a(Float32Value) {
                        return Ok(None);
                    }
                    is_cacheable &= is_constant(&value);
                    fill_row(row, &numbers);
                }
            }
        }
        Ok(Some(Gathered {
            data: T::into_data(output.freeze()),
            width,
            is_cacheable,
            dropped_rows,
        }))
    }

    /// Whether an atom without a value would no longer be listed, so that it needs no row.
    fn has_left_its_listing(self, atom: &Atom) -> bool {
        let has_left = match self.origin {
            Origin::Given => false,
            Origin::Key(key) if key.same_content(self.key) => true,
            Origin::Query | Origin::Type | Origin::Key(_) => atom.is_stale(),
        };
        has_left && self.default.is_none()
    }

    fn numbers_of(self, atom: &Atom, value: &Value) -> Result<Vector<f64>> {
        if !value
            .value_type()
            .is_any(&[FloatValue, Float32Value, NumberNode])
        {
            let error = MatrixError::NotNumeric {
                atom: atom.excerpt(),
                value: value.excerpt(),
                key: self.key.excerpt(),
            };
            return Err(error.into());
        }
        value.to_floats()
    }

    fn default_for(&self, atom: &Atom, width: usize) -> Result<&[f64]> {
        match self.default {
            None => Err(Error::MissingValue {
                atom: atom.excerpt(),
                key: self.key.excerpt(),
            }),
            Some(default) if default.len() == 1 || default.len() == width => Ok(default),
            Some(default) => Err(MatrixError::DefaultWidth {
                len: default.len(),
                width,
            }
            .into()),
        }
    }

    #[cold]
    fn ragged(self, atom: &Atom, len: usize, format: RowFormat<'_>) -> Error {
        let error = MatrixError::Ragged {
            atom: atom.excerpt(),
            len,
            key: self.key.excerpt(),
            other: format
                .first_atom
                .map_or("every other row".into(), Atom::excerpt),
            width: format.width,
        };
        error.into()
    }
}

/// A single number fills the whole row.
fn fill_row<T: Float>(row: &mut [T], numbers: &[f64]) {
    for (element, &number) in row.iter_mut().zip(numbers.iter().cycle()) {
        *element = T::from_f64(number);
    }
}
