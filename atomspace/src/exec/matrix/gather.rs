//! Makes one matrix of the values that many atoms have under a key.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{Axis, Matrix, check_extent};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::formula::Element;
use crate::formula::backend::Data;
use crate::store::rows::{self, Stored};
use crate::store::{Atom, AtomSpace};
use crate::types::{Float32Value, FloatValue, NumberNode};
use crate::value::{Value, Vector};

/// Where the rows of a matrix come from.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub space: &'a AtomSpace,
    pub key: &'a Atom,
    pub default: Option<&'a [f64]>,
}

/// Rows on the host.
pub struct Gathered {
    pub data: Data,
    pub width: usize,
    /// Whether the numbers change only when the store says so. Streams and device vectors do not.
    pub is_settled: bool,
}

impl Matrix {
    /// The values that these atoms have under `key`, one row each; a vector if each is one number.
    ///
    /// It is `f32` if all of them are. An atom without a value gets `default`, a whole row or one
    /// number; without that it is an error, and so are rows of different widths. The session keeps
    /// the matrix, wherever it is, and gathering it again moves only the rows that have changed.
    pub fn gather(
        context: &Context,
        rows: &Axis,
        key: &Atom,
        default: Option<&[f64]>,
    ) -> Result<Self> {
        check_extent(rows.len())?;
        let column = Column { space: context.space(), key, default };
        let (data, width) = context.session().columns().gather(column, rows, context.session())?;
        Self::checked(data, rows.len(), Some(width).filter(|&it| it != 1), Some(rows.clone()))
    }
}

/// The copies of the atoms that have the values which the space sees.
pub fn seen<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Cow<'a, [Atom]> {
    let is_plain = |atom: &Atom| space.plainly_holds(atom);
    // A short list is read under a lock, where this thread must not take on others' work.
    if if atoms.len() <= rows::SHARE {
        atoms.iter().all(is_plain)
    } else {
        atoms.par_iter().all(is_plain)
    } {
        return Cow::Borrowed(atoms);
    }
    let copy = |atom: &Atom| match space.find(atom) {
        Some(copy) => copy,
        // A frame hides it.
        None if space.is_over(atom) => atom.stale_copy().unwrap_or_else(|_| atom.clone()),
        None => atom.clone(),
    };
    atoms.iter().map(copy).collect()
}

impl Column<'_> {
    pub fn read(self, atoms: &[Atom]) -> Result<Gathered> {
        let atoms = seen(self.space, atoms);
        let first = atoms.iter().find_map(|atom| Some((atom, atom.value(self.key)?)));
        let Some((atom, value)) = first else {
            return self.read_as(&atoms, Element::F64, self.default.map_or(1, <[f64]>::len), None);
        };
        let element = if value.is_a(Float32Value) { Element::F32 } else { Element::F64 };
        self.read_as(&atoms, element, self.numbers(atom, &value)?.len(), Some(atom))
    }

    /// The result has doubles if any value has. The `model` is the atom that set the width.
    pub fn read_as(
        self,
        atoms: &[Atom],
        element: Element,
        width: usize,
        model: Option<&Atom>,
    ) -> Result<Gathered> {
        let singles = match element {
            Element::F32 => self.fill(atoms, width, model, |it| it as f32)?,
            _ => None,
        };
        let (data, is_settled) = match singles {
            Some((singles, is_settled)) => (Data::F32(singles), is_settled),
            None => {
                let doubles =
                    self.fill(atoms, width, model, |it| it)?.expect("doubles hold every value");
                (Data::F64(doubles.0), doubles.1)
            }
        };
        Ok(Gathered { data, width, is_settled })
    }

    /// `None` if a value is more precise than `T`.
    fn fill<T: Stored + bytemuck::Pod>(
        self,
        atoms: &[Atom],
        width: usize,
        model: Option<&Atom>,
        convert: fn(f64) -> T,
    ) -> Result<Option<(Vector<T>, bool)>> {
        let (mut fits, mut is_settled) = (true, true);
        let matrix = Vector::filled(atoms.len().saturating_mul(width), |matrix| {
            let others = match width {
                0 => Vec::from_iter(0..atoms.len()),
                _ => rows::read(atoms, self.key, width, matrix),
            };
            for (atom, at) in others.into_iter().map(|at| (&atoms[at], at)) {
                let row = &mut matrix[at * width..][..width];
                let Some(value) = atom.value(self.key) else {
                    let numbers = self.default_for(atom, width)?.iter().cycle();
                    row.iter_mut().zip(numbers).for_each(|(to, number)| *to = convert(*number));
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
                row.iter_mut().zip(&numbers).for_each(|(to, number)| *to = convert(*number));
            }
            Ok(())
        })?;
        Ok(fits.then_some((matrix, is_settled)))
    }

    fn numbers(self, atom: &Atom, value: &Value) -> Result<Vector<f64>> {
        if value.value_type().is_any(&[FloatValue, Float32Value, NumberNode]) {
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
            None => Err(Error::MissingValue { atom: atom.excerpt(), key: self.key.excerpt() }),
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
