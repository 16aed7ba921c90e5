//! Writes the rows of a matrix onto their atoms, or the entries of a sparse one onto their links.
//!
//! Narrow rows are copied into the store's columns. Wide ones are *lent*: the store notes which row
//! each atom has, and reads it from the matrix on demand, so a result on a device stays there.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use tensor::{Data, Element, Monitor};

use super::axis::Origin;
use super::edge_links::LinkNumbers;
use super::gather::{Column, Gathered, take_rows};
use super::gather_cache::{GatherCache, subscribe};
use super::sparse::SparseLayout;
use super::{Axis, Matrix};
use crate::Context;
use crate::error::Result;
use crate::store::rows::{self, MAX_ROW_WIDTH, RowSource};
use crate::store::{Atom, AtomSpace, save_old_values};
use crate::tuning::{
    DOWNLOAD_LATENCY_BYTES, FREE_ROW_DOWNLOADS, MIN_LENT_WIDTH, ROW_DOWNLOAD_BYTES,
};
use crate::types::Type;
use crate::value::tensor::{plain_value, value_type_of};
use crate::value::{NarrowValue, Value};

impl Matrix {
    /// Stores each row on its atom under `key`, or each entry of a sparse matrix on the links that
    /// it was made from. Returns how many atoms took a value. Extracted atoms are left out.
    ///
    /// Rows of 16 numbers or more that a device holds stay there, and are fetched as they are read.
    pub fn scatter(&self, context: &Context, key: &Atom) -> Result<usize> {
        let space = context.space();
        space.ensure_writable()?;
        if let Some(sparse) = self.layout.as_sparse() {
            return self.by_link(context, sparse)?.scatter(context, key);
        }
        let rows = self.operand().expect_rows("a scatter")?;
        let width = self.layout.width();

        let _write = space.begin_write()?;
        let targets = writable_copies(space, rows)?;
        save_old_values(&targets, key);
        context
            .session()
            .extension::<GatherCache>()
            .evict_overwritten(space, key, rows.len());
        if self.data.is_on_device() && width >= MIN_LENT_WIDTH {
            return Ok(self.lend_from_device(context, key, rows, &targets));
        }

        if let Data::Narrow(narrow) = &self.data
            && narrow.packing.width == width
        {
            if width <= MAX_ROW_WIDTH {
                return Ok(rows::write::<u32>(
                    &targets,
                    key,
                    narrow.packing,
                    &narrow.words,
                ));
            }
            let row_at = |row| NarrowValue::of_words(narrow.packing, narrow.row(row).into());
            return set_each(space, &targets, key, |row| {
                row_at(row).expect("they are one row")
            });
        }

        match plain_value(&self.data, context.monitor())? {
            Value::Float(numbers) if width <= MAX_ROW_WIDTH => {
                Ok(rows::write(&targets, key, width, &numbers))
            }
            Value::Float32(numbers) if width <= MAX_ROW_WIDTH => {
                Ok(rows::write(&targets, key, width, &numbers))
            }
            numbers => set_each(space, &targets, key, |row| row_of(&numbers, width, row)),
        }
    }

    /// Like `scatter`, but wide rows on the host are lent too, and not copied.
    #[doc(hidden)]
    pub fn hand_over(self, context: &Context, key: &Atom) -> Result<usize> {
        let space = context.space();
        let width = self.layout.width();
        if matches!(self.data, Data::Device(_) | Data::Narrow(_))
            || self.layout.as_sparse().is_some()
            || width < MIN_LENT_WIDTH
        {
            return self.scatter(context, key);
        }
        space.ensure_writable()?;
        let _write = space.begin_write()?;
        let targets = writable_copies(space, self.operand().expect_rows("a scatter")?)?;
        save_old_values(&targets, key);
        let source = HostRows {
            numbers: self.numbers()?,
            width,
        };
        Ok(rows::lend(&targets, key, Box::new(source)).written)
    }

    /// The entries of this sparse matrix, as a vector with a row for each link.
    fn by_link(&self, context: &Context, sparse: &SparseLayout) -> Result<Self> {
        let Some(links) = &sparse.links else {
            let expected = "a sparse matrix whose pattern has one clause with both of its variables, \
                and which did not come from selecting rows or from a search";
            return Err(self.operand().refuse("a scatter", expected));
        };
        let entries = self.data.to_f64s(context.monitor())?;
        let LinkNumbers { links, numbers } =
            links.with_numbers(context.space(), sparse, entries)?;
        let data = match self.data.element() {
            Element::F64 => numbers.into(),
            narrower => Data::from_f64s(narrower, &numbers),
        };
        Ok(Self::vector(data, links))
    }

    /// The matrix also becomes the cached gather of its column, so gathering it again is free.
    fn lend_from_device(
        &self,
        context: &Context,
        key: &Atom,
        rows: &Axis,
        targets: &[Atom],
    ) -> usize {
        let width = self.layout.width();
        let source = DeviceRows {
            data: self.data.clone(),
            width,
            single_reads: AtomicUsize::new(0),
        };
        let loan = rows::lend(targets, key, Box::new(source));

        let column = Column {
            space: context.space(),
            key,
            default: None,
            origin: &Origin::Given,
        };
        let changes = subscribe(column.space, column.key, rows.len());
        // A change before the subscription would have ended the loan of its row.
        if loan.is_whole() {
            let gathered = Gathered {
                data: self.data.clone(),
                width,
                is_cacheable: true,
                dropped_rows: Vec::new(),
            };
            context
                .session()
                .extension::<GatherCache>()
                .insert(column, rows, gathered, changes);
        }
        loan.written
    }
}

/// Sets rows that are too wide for a column, one by one.
fn set_each(
    space: &AtomSpace,
    atoms: &[Atom],
    key: &Atom,
    row_at: impl Fn(usize) -> Value,
) -> Result<usize> {
    let mut written = 0;
    for (row, atom) in atoms.iter().enumerate() {
        if !atom.is_stale() {
            space.set_value(atom, key, row_at(row))?;
            written += 1;
        }
    }
    Ok(written)
}

/// The copies that take the values. A stale atom stands for one that has left the space.
fn writable_copies<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Result<Cow<'a, [Atom]>> {
    if atoms
        .par_iter()
        .with_min_len(rows::CHUNK_ROWS)
        .all(|atom| space.contains_directly(atom))
    {
        return Ok(Cow::Borrowed(atoms));
    }
    let writable_copy = |atom: &Atom| match space.find(atom) {
        Some(visible) => space.writable_copy(&visible),
        None if atom.is_stale() => Ok(atom.clone()),
        None if space.lineage_owns(atom) => atom.stale_copy(),
        None => space.writable_copy(atom),
    };
    atoms.iter().map(writable_copy).collect()
}

/// One row of a plain vector of floats.
fn row_of(numbers: &Value, width: usize, row: usize) -> Value {
    let range = row * width..(row + 1) * width;
    match numbers {
        Value::Float32(numbers) => Value::Float32(numbers[range].into()),
        Value::Float(numbers) => Value::Float(numbers[range].into()),
        _ => unreachable!("a matrix holds floats"),
    }
}

/// A matrix on the host whose rows are lent to atoms.
struct HostRows {
    numbers: Value,
    width: usize,
}

impl RowSource for HostRows {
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

/// A matrix on a device whose rows are lent to atoms.
struct DeviceRows {
    data: Data,
    width: usize,
    /// How often a single row has been read.
    single_reads: AtomicUsize,
}

impl DeviceRows {
    /// Downloads a block around the row. Once such reads have cost as much as downloading
    /// everything, it does that, and the device keeps the copy.
    fn single_row(&self, row: usize) -> Result<Value> {
        let monitor = Monitor::default();
        let width = self.width;
        let max_reads = FREE_ROW_DOWNLOADS + self.data.bytes() / DOWNLOAD_LATENCY_BYTES;
        if self.single_reads.fetch_add(1, Relaxed) > max_reads {
            return Ok(row_of(&plain_value(&self.data, monitor)?, width, row));
        }
        let rows_per_block = (ROW_DOWNLOAD_BYTES / (width * self.data.element().size())).max(1);
        let first_row = row - row % rows_per_block;
        let end = ((first_row + rows_per_block) * width).min(self.data.len());
        let block = self.data.slice_to_host(first_row * width..end, monitor)?;
        Ok(row_of(
            &plain_value(&block, monitor)?,
            width,
            row - first_row,
        ))
    }
}

impl RowSource for DeviceRows {
    fn row_type(&self) -> Type {
        value_type_of(self.data.element())
    }

    fn rows(&self, rows: &[u32]) -> Result<Vec<Value>> {
        if let &[row] = rows {
            return Ok(vec![self.single_row(row as usize)?]);
        }
        let monitor = Monitor::default();
        let taken = take_rows(self.data.clone(), self.width, &rows.into(), monitor)?;
        let numbers = plain_value(&taken, monitor)?;
        Ok((0..rows.len())
            .map(|row| row_of(&numbers, self.width, row))
            .collect())
    }
}
