//! Writes the rows of a matrix onto their atoms, or its entries onto their edges.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::algebra::take_rows;
use super::axis::Origin;
use super::gather::{Column, Gathered};
use super::gather_cache::subscribe;
use super::{Axis, Matrix};
use crate::error::Result;
use crate::exec::Context;
use crate::formula::Site;
use crate::formula::backend::Data;
use crate::store::rows::{self, MAX_ROW_WIDTH, RowSource};
use crate::store::{Atom, AtomSpace, save_old_values};
use crate::types::Type;
use crate::value::{TruthValue, Value};

/// Narrower rows take little more memory than their places in the store would, and are downloaded.
const NARROWEST_LENT: usize = 16;
/// About how many bytes are downloaded for one row.
const PIECE: usize = 16 << 10;
/// The wait for one piece is about as long as the download of so many more bytes.
const COST_OF_A_PIECE: usize = 128 << 10;
/// So many pieces may be downloaded however small the matrix is.
const FREE_PIECES: usize = 64;

impl Matrix {
    /// Stores each row on its atom under `key`; or each entry of a sparse matrix on the links that
    /// it was made from. Returns how many atoms took a value: those that were extracted are left out.
    ///
    /// Rows of 16 numbers or more that a device holds stay there, and are fetched as they are read.
    pub fn scatter(&self, context: &Context, key: &Atom) -> Result<usize> {
        let (space, session) = (context.space(), Some(context.session()));
        space.ensure_writable()?;
        if let Some(entries) = self.entries() {
            return entries.on_links(context, self)?.scatter(context, key);
        }
        let (rows, width) = (self.expect_rows("a scatter")?, self.shape()[1]);
        let _step = space.begin_write()?;
        let holders = holders(space, rows)?;
        save_old_values(&holders, key);
        context
            .session()
            .gathers()
            .forget_overwritten(space, key, rows.len());
        if matches!(self.data, Data::Resident(_)) && width >= NARROWEST_LENT {
            return Ok(self.lend(context, key, rows, &holders));
        }
        let numbers = self.data.to_plain(session)?;
        Ok(match &numbers {
            Value::Float(all) if width <= MAX_ROW_WIDTH => rows::write(&holders, key, width, all),
            Value::Float32(all) if width <= MAX_ROW_WIDTH => rows::write(&holders, key, width, all),
            _ => {
                let fresh = || {
                    holders
                        .iter()
                        .enumerate()
                        .filter(|(_, atom)| !atom.is_stale())
                };
                for (at, atom) in fresh() {
                    let row = Site::fetch(&self.data, at * width..(at + 1) * width, session)?;
                    space.set_value(atom, key, row.to_plain(None)?)?;
                }
                fresh().count()
            }
        })
    }

    /// Like `scatter`, but wide rows are not copied until most of them have been replaced.
    #[doc(hidden)]
    pub fn hand_over(self, context: &Context, key: &Atom) -> Result<usize> {
        let (space, width) = (context.space(), self.shape()[1]);
        let is_plain = matches!(self.data, Data::F32(_) | Data::F64(_)) && self.entries().is_none();
        if !is_plain || width < NARROWEST_LENT {
            return self.scatter(context, key);
        }
        space.ensure_writable()?;
        let _step = space.begin_write()?;
        let holders = holders(space, self.expect_rows("a scatter")?)?;
        save_old_values(&holders, key);
        let source = HandedOver {
            numbers: self.data.to_plain(None)?,
            width,
        };
        Ok(rows::lend(&holders, key, Box::new(source)).written)
    }

    fn lend(&self, context: &Context, key: &Atom, rows: &Axis, holders: &[Atom]) -> usize {
        let width = self.shape()[1];
        let source = OnDevice {
            data: self.data.clone(),
            width,
            pieces: AtomicUsize::new(0),
        };
        let lending = rows::lend(holders, key, Box::new(source));
        let column = Column {
            space: context.space(),
            key,
            default: None,
            origin: &Origin::Given,
        };
        let changes = subscribe(column, rows.len());
        // A change before the subscription would have ended the loan of its row.
        if lending.is_whole() {
            let gathered = Gathered {
                data: self.data.clone(),
                width,
                is_settled: true,
                skipped: Vec::new(),
            };
            context
                .session()
                .gathers()
                .keep(column, rows, gathered, changes);
        }
        lending.written
    }
}

/// The atoms that take the values. A stale one stands for one that has left the space.
fn holders<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Result<Cow<'a, [Atom]>> {
    if atoms
        .par_iter()
        .with_min_len(rows::CHUNK_ROWS)
        .all(|atom| space.contains_directly(atom))
    {
        return Ok(Cow::Borrowed(atoms));
    }
    let holder = |atom: &Atom| match space.find(atom) {
        Some(seen) => space.writable_copy(&seen),
        None if atom.is_stale() => Ok(atom.clone()),
        None if space.lineage_owns(atom) => atom.stale_copy(),
        None => space.writable_copy(atom),
    };
    atoms.iter().map(holder).collect()
}

/// Whether a value reads the same every time.
pub fn is_settled(value: &Value) -> bool {
    !matches!(value, Value::Foreign(_)) || value.downcast_ref::<TruthValue>().is_some()
}

/// One row of a plain matrix.
fn row_of(numbers: &Value, width: usize, row: usize) -> Value {
    let span = row * width..(row + 1) * width;
    match numbers {
        Value::Float32(all) => Value::Float32(all[span].into()),
        Value::Float(all) => Value::Float(all[span].into()),
        _ => unreachable!("only floats are lent"),
    }
}

/// A matrix on the host, whose rows are atoms' values.
struct HandedOver {
    numbers: Value,
    width: usize,
}

impl RowSource for HandedOver {
    fn row_type(&self) -> Type {
        self.numbers.value_type()
    }

    fn rows(&self, rows: &[u32]) -> Result<Vec<Value>> {
        Ok(rows
            .iter()
            .map(|&row| row_of(&self.numbers, self.width, row as usize))
            .collect())
    }

    fn on_host(&self) -> Option<(&Value, usize)> {
        Some((&self.numbers, self.width))
    }
}

/// A matrix on a device, whose rows are atoms' values.
struct OnDevice {
    data: Data,
    width: usize,
    /// How many single rows have been read.
    pieces: AtomicUsize,
}

impl OnDevice {
    fn one_row(&self, row: usize) -> Result<Value> {
        let Self {
            data,
            width,
            pieces,
        } = self;
        // Whoever reads many rows is better served by one download of all, which the device keeps.
        if pieces.fetch_add(1, Relaxed) > FREE_PIECES + data.bytes() / COST_OF_A_PIECE {
            return Ok(row_of(&data.to_plain(None)?, *width, row));
        }
        let rows_in_a_piece = (PIECE / (width * data.element().size())).max(1);
        let first = row / rows_in_a_piece * rows_in_a_piece;
        let range = first * width..((first + rows_in_a_piece) * width).min(data.count());
        Ok(row_of(
            &Site::fetch(data, range, None)?.to_plain(None)?,
            *width,
            row - first,
        ))
    }
}

impl RowSource for OnDevice {
    fn row_type(&self) -> Type {
        self.data.element().value_type()
    }

    fn rows(&self, rows: &[u32]) -> Result<Vec<Value>> {
        if let &[row] = rows {
            return Ok(vec![self.one_row(row as usize)?]);
        }
        let taken = take_rows(
            &Site::of(&self.data, None),
            self.data.clone(),
            self.width,
            &rows.into(),
        )?;
        let numbers = taken.to_plain(None)?;
        Ok((0..rows.len())
            .map(|row| row_of(&numbers, self.width, row))
            .collect())
    }
}
