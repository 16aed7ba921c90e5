//! Writes the rows of a matrix onto their atoms, or its entries onto their edges.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::gather::Column;
use super::{Axis, Matrix};
use crate::error::Result;
use crate::exec::Context;
use crate::formula::Site;
use crate::formula::backend::Data;
use crate::store::rows::{self, RowSource, WIDEST_ROW, Watch};
use crate::store::{Atom, AtomSpace};
use crate::types::Type;
use crate::value::{ForeignValue, TruthValue, Value};

/// Narrower rows take little more memory than their places in the store would, and are downloaded.
const NARROWEST_LENT: usize = 16;
/// About how many bytes are downloaded for one row.
const PIECE: usize = 16 << 10;
/// The wait for one piece is about as long as the download of so many more bytes.
const COST_OF_A_PIECE: usize = 128 << 10;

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
        let holders = holders(space, rows)?;
        if matches!(self.data, Data::Resident(_)) && width >= NARROWEST_LENT {
            return Ok(self.lend(context, key, rows, &holders));
        }
        let numbers = self.data.to_plain(session)?;
        Ok(match &numbers {
            Value::Float(all) if width <= WIDEST_ROW => rows::write(&holders, key, width, all),
            Value::Float32(all) if width <= WIDEST_ROW => rows::write(&holders, key, width, all),
            _ => {
                let fresh = || holders.iter().enumerate().filter(|(_, atom)| !atom.is_stale());
                for (at, atom) in fresh() {
                    let row = Site::fetch(&self.data, at * width..(at + 1) * width, session)?;
                    space.set_value(atom, key, row.to_plain(None)?)?;
                }
                fresh().count()
            }
        })
    }

    /// Like `scatter`, but wide rows are not copied: all of the matrix stays while an atom has one.
    #[doc(hidden)]
    pub fn hand_over(self, context: &Context, key: &Atom) -> Result<usize> {
        let (space, width) = (context.space(), self.shape()[1]);
        let is_plain = matches!(self.data, Data::F32(_) | Data::F64(_)) && self.entries().is_none();
        if !is_plain || width < NARROWEST_LENT {
            return self.scatter(context, key);
        }
        space.ensure_writable()?;
        let holders = holders(space, self.expect_rows("a scatter")?)?;
        let source: Arc<dyn RowSource> = Arc::new(HandedOver(self.data.to_plain(None)?, width));
        Ok(rows::lend(&holders, key, &source, None))
    }

    fn lend(&self, context: &Context, key: &Atom, rows: &Axis, holders: &[Atom]) -> usize {
        let (space, data, width) = (context.space(), self.data.clone(), self.shape()[1]);
        let source: Arc<dyn RowSource> =
            Arc::new(Lent { data: data.clone(), width, pieces: 0.into() });
        let (layering, watch) = (space.layering(), Watch::dormant(key, rows.len()));
        let written = rows::lend(holders, key, &source, Some(&watch));
        if written == rows.len() && !rows.has_repeats() {
            let column = Column { space, key, default: None };
            context.session().columns().keep(layering, column, rows, (data, width), watch);
        }
        written
    }
}

/// The atoms that take the values. A stale one stands for one that has left the space.
fn holders<'a>(space: &AtomSpace, atoms: &'a [Atom]) -> Result<Cow<'a, [Atom]>> {
    if atoms.par_iter().with_min_len(rows::SHARE).all(|atom| space.plainly_holds(atom)) {
        return Ok(Cow::Borrowed(atoms));
    }
    let holder = |atom: &Atom| match space.find(atom) {
        Some(seen) => space.copy_to_change(&seen),
        None if atom.is_stale() => Ok(atom.clone()),
        None if space.is_over(atom) => atom.stale_copy(),
        None => space.copy_to_change(atom),
    };
    atoms.iter().map(holder).collect()
}

/// Whether a value reads the same every time.
pub fn is_settled(value: &Value) -> bool {
    !matches!(value, Value::Foreign(_))
        || value.downcast_ref::<Row>().is_some()
        || value.downcast_ref::<TruthValue>().is_some()
}

/// The numbers of a matrix on the host, and its width.
struct HandedOver(Value, usize);

impl RowSource for HandedOver {
    fn row(self: Arc<Self>, row: u32) -> Value {
        let span = row as usize * self.1..(row as usize + 1) * self.1;
        match &self.0 {
            Value::Float32(all) => Value::Float32(all[span].into()),
            Value::Float(all) => Value::Float(all[span].into()),
            _ => unreachable!("only floats are handed over"),
        }
    }

    fn on_host(&self) -> Option<(&Value, usize)> {
        Some((&self.0, self.1))
    }
}

/// A matrix on a device, whose rows are atoms' values.
struct Lent {
    data: Data,
    width: usize,
    /// How many rows have been read.
    pieces: AtomicUsize,
}

struct Row(Arc<Lent>, usize);

impl RowSource for Lent {
    fn row(self: Arc<Self>, row: u32) -> Value {
        Value::foreign(Row(self, row as usize))
    }
}

impl ForeignValue for Row {
    fn value_type(&self) -> Type {
        self.0.data.element().value_type()
    }

    fn contents(&self, caller: Option<&mut Context>) -> Result<Value> {
        let (Lent { data, width, pieces }, session) = (&*self.0, caller.map(|it| it.session()));
        // Whoever reads many rows is better served by one download of all.
        let (piece, first) = match data {
            Data::Resident(all)
                if pieces.fetch_add(1, Relaxed) > 64 + data.bytes() / COST_OF_A_PIECE =>
            {
                (all.download(session)?, 0)
            }
            _ => {
                let rows = (PIECE / (width * data.element().size())).max(1);
                let first = self.1 / rows * rows;
                let range = first * width..((first + rows) * width).min(data.count());
                (Site::fetch(data, range, session)?, first)
            }
        };
        let start = (self.1 - first) * width;
        Site::fetch(&piece, start..start + width, None)?.to_plain(None)
    }

    fn known_len(&self) -> Option<usize> {
        Some(self.0.width)
    }
}
