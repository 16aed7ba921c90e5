//! Converts the table of a `select` to Arrow's record batches, on all cores.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{LargeStringBuilder, PrimitiveBuilder};
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, Int64Array, LargeListArray,
    NullArray, RecordBatch,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Schema};
use atomspace::internal::{TableColumn, packed_columns};
use atomspace::select::{Cell, FromCell, Table};
use atomspace::{Error, Result, Value, types};
use rayon::prelude::*;

use crate::tuning::BATCH_ROWS;

/// What all cells of a column can be written as.
#[derive(Clone, PartialEq)]
enum ColumnType {
    /// All are missing.
    Null,
    Bool,
    Integer,
    Number,
    Text,
    Singles,
    Doubles,
    List(Box<Self>),
}

/// The rows of a table as one record batch or more.
///
/// A node is its name, and a link its text. Counts are `Int64`, other numbers `Float64`, and vectors
/// and lists are lists. A column with unlike cells, such as names and numbers, is text.
pub fn to_record_batches(table: &Table) -> Result<Vec<RecordBatch>> {
    let starts = (0..table.len().max(1)).step_by(BATCH_ROWS);
    let batches = Vec::from_iter(starts.map(|start| start..table.len().min(start + BATCH_ROWS)));
    let mut columns = Vec::new();
    for position in 0..table.columns().len() {
        let packed =
            packed_columns(table).and_then(|columns| packed_arrays(&columns[position], &batches));
        columns.push(packed.map_or_else(|| arrays(table, position, &batches), Ok)?);
    }

    let field =
        |(name, arrays): (_, &Vec<ArrayRef>)| Field::new(name, arrays[0].data_type().clone(), true);
    let schema = Arc::new(Schema::new(Vec::from_iter(
        table.columns().iter().zip(&columns).map(field),
    )));
    let to_batch = |batch: usize| {
        let arrays = columns.iter().map(|arrays| Arc::clone(&arrays[batch]));
        RecordBatch::try_new(Arc::clone(&schema), arrays.collect()).map_err(Error::foreign)
    };
    (0..batches.len()).map(to_batch).collect()
}

/// An array for each batch of a column that is numbers or names.
fn packed_arrays(column: &TableColumn, batches: &[Range<usize>]) -> Option<Vec<ArrayRef>> {
    let of_batch = |rows: &Range<usize>| -> Option<ArrayRef> {
        if let TableColumn::Numbers(numbers) = column {
            return Some(Arc::new(Float64Array::from(numbers[rows.clone()].to_vec())));
        }
        let mut names = LargeStringBuilder::with_capacity(rows.len(), 16 * rows.len());
        for row in rows.clone() {
            match column.atom(row) {
                Some(node) if node.is_a(types::Node) && node.numbers().is_none() => {
                    names.append_value(node.name())
                }
                None if column.is_of_atoms() => names.append_null(),
                _ => return None,
            }
        }
        (!rows.is_empty()).then(|| Arc::new(names.finish()) as ArrayRef)
    };
    batches.par_iter().map(of_batch).collect()
}

/// The same for any column.
fn arrays(table: &Table, column: usize, batches: &[Range<usize>]) -> Result<Vec<ArrayRef>> {
    let cells = |rows: &Range<usize>| rows.clone().map(move |row| table.cell(row, column));
    let type_of = |rows| {
        cells(rows)
            .map(|cell| ColumnType::of(&cell))
            .fold(ColumnType::Null, ColumnType::join)
    };
    let column_type = batches
        .par_iter()
        .map(type_of)
        .reduce(|| ColumnType::Null, ColumnType::join);
    let to_array = |rows| {
        let cells = Vec::from_iter(cells(rows));
        column_type.array(&Vec::from_iter(cells.iter().map(Cow::as_ref)))
    };
    batches.par_iter().map(to_array).collect()
}

impl ColumnType {
    fn of(cell: &Cell) -> Self {
        match cell {
            Cell::Missing => Self::Null,
            Cell::Bool(_) => Self::Bool,
            Cell::Integer(_) => Self::Integer,
            _ if cell.as_number().is_some() => Self::Number,
            Cell::Value(value) if value.is_a(types::Float32Value) => Self::Singles,
            Cell::Value(value) if value.is_a(types::FloatValue) => Self::Doubles,
            _ => match members(cell) {
                Some(members) => Self::List(Box::new(Self::of_all(members.iter()))),
                None => Self::Text,
            },
        }
    }

    fn of_all<'a>(cells: impl Iterator<Item = &'a Cell>) -> Self {
        cells.map(Self::of).fold(Self::Null, Self::join)
    }

    /// A vector of one item is read as that item, so among lists a single item is a list too.
    fn join(self, other: Self) -> Self {
        use ColumnType::*;
        match (self, other) {
            (left, right) if left == right => left,
            (Null, only) | (only, Null) => only,
            (Integer | Number, Integer | Number) => Number,
            (Integer | Number | Singles | Doubles, Integer | Number | Singles | Doubles) => Doubles,
            (List(left), List(right)) => List(Box::new(left.join(*right))),
            (List(item), single) | (single, List(item)) => List(Box::new(item.join(single))),
            _ => Text,
        }
    }

    fn array(&self, cells: &[&Cell]) -> Result<ArrayRef> {
        let all = cells.iter().copied();
        Ok(match self {
            Self::Null => Arc::new(NullArray::new(cells.len())),
            Self::Bool => Arc::new(BooleanArray::from_iter(all.map(bool::from_cell))),
            Self::Integer => Arc::new(Int64Array::from_iter(all.map(i64::from_cell))),
            Self::Number => Arc::new(Float64Array::from_iter(all.map(Cell::as_number))),
            Self::Text => texts(cells),
            Self::Singles => vectors::<Float32Type>(cells, |value, items| {
                if let Value::Float32(singles) = &*value.contents()? {
                    items.append_slice(singles);
                }
                Ok(())
            })?,
            Self::Doubles => vectors::<Float64Type>(cells, |value, items| {
                items.append_slice(&value.to_floats()?);
                Ok(())
            })?,
            Self::List(item) => {
                let mut lists = Vec::new();
                for cell in all {
                    let single = &std::slice::from_ref(cell)[..usize::from(!cell.is_missing())];
                    lists.push(members(cell).unwrap_or(single.into()));
                }
                let items = Vec::from_iter(lists.iter().flat_map(|list| list.iter()));
                let lengths = lists.iter().map(|list| list.len()).collect();
                list_array(cells, lengths, item.array(&items)?)?
            }
        })
    }
}

/// The members of a list, or of a plain value that is not of floats.
fn members(cell: &Cell) -> Option<Cow<'_, [Cell]>> {
    let member = |value: &Value| Cell::of_value(value.clone()).unwrap_or_default();
    Some(match cell {
        Cell::List(cells) => Cow::Borrowed(cells),
        Cell::Value(Value::String(texts)) => texts.iter().cloned().map(Cell::from).collect(),
        Cell::Value(Value::Bool(bits)) => bits.iter().copied().map(Cell::Bool).collect(),
        Cell::Value(Value::Link(values)) => values.iter().map(member).collect(),
        _ => return None,
    })
}

fn texts(cells: &[&Cell]) -> ArrayRef {
    let mut builder = LargeStringBuilder::with_capacity(cells.len(), 8 * cells.len());
    for cell in cells {
        match cell {
            Cell::Missing => builder.append_null(),
            Cell::Atom(node) if node.is_a(types::Node) => builder.append_value(node.name()),
            Cell::Text(text) => builder.append_value(text),
            other => builder.append_value(other.to_string()),
        }
    }
    Arc::new(builder.finish())
}

fn vectors<T: ArrowPrimitiveType>(
    cells: &[&Cell],
    append: impl Fn(&Value, &mut PrimitiveBuilder<T>) -> Result<()>,
) -> Result<ArrayRef> {
    let mut items = PrimitiveBuilder::new();
    let mut lengths = Vec::with_capacity(cells.len());
    for cell in cells {
        let start = items.values_slice().len();
        if !cell.is_missing() {
            append(&cell.to_value(), &mut items)?;
        }
        lengths.push(items.values_slice().len() - start);
    }
    list_array(cells, lengths, Arc::new(items.finish()))
}

fn list_array(cells: &[&Cell], lengths: Vec<usize>, items: ArrayRef) -> Result<ArrayRef> {
    let field = Field::new_list_field(items.data_type().clone(), true);
    let nulls = NullBuffer::from_iter(cells.iter().map(|cell| !cell.is_missing()));
    let offsets = OffsetBuffer::from_lengths(lengths);
    let lists = LargeListArray::try_new(field.into(), offsets, items, Some(nulls));
    Ok(Arc::new(lists.map_err(Error::foreign)?))
}
