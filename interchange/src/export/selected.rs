//! Converts the cells of a `select`'s table to the values that an export writes.
//!
//! Counts stay integers, and a list becomes a vector. Both are decided for a whole column, so that
//! its type does not change from row to row.

use atomspace::Value;
use atomspace::select::{Cell, FromCell, Table};
use opencl_values::Array;

/// A table with the type of each column.
#[derive(Clone, Debug)]
pub(super) struct Selected {
    table: Table,
    columns: Vec<ColumnType>,
}

#[derive(Clone, Copy, Debug, Default)]
struct ColumnType {
    /// `None` until a cell has an element.
    element: Option<Element>,
    has_lists: bool,
}

/// What all cells of a column are, or all members of its lists.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Element {
    Integer,
    Number,
    Text,
    Bool,
    /// Atoms, vectors, or cells of several kinds.
    Other,
}

impl Selected {
    pub fn new(table: &Table) -> Self {
        let mut columns = vec![ColumnType::default(); table.columns().len()];
        for (position, column) in columns.iter_mut().enumerate() {
            for row in 0..table.len() {
                column.widen(&table.cell(row, position));
            }
        }
        Self {
            table: table.clone(),
            columns,
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn has_lists(&self, column: usize) -> bool {
        self.columns[column].has_lists
    }

    pub fn row(&self, index: usize) -> Vec<Value> {
        let columns = self.columns.iter().enumerate();
        columns
            .map(|(position, column)| column.value_of(&self.table.cell(index, position)))
            .collect()
    }
}

/// The members of a list, or else the cell itself.
fn elements(cell: &Cell) -> &[Cell] {
    match cell {
        Cell::Missing => &[],
        Cell::List(members) => members,
        _ => std::slice::from_ref(cell),
    }
}

impl ColumnType {
    fn widen(&mut self, cell: &Cell) {
        use Element::{Bool, Integer, Number, Other, Text};
        self.has_lists |= matches!(cell, Cell::List(_));
        for element in elements(cell) {
            let own = match element {
                Cell::Integer(_) => Integer,
                Cell::Number(_) => Number,
                Cell::Text(_) => Text,
                Cell::Bool(_) => Bool,
                _ => Other,
            };
            self.element = Some(match (self.element.unwrap_or(own), own) {
                (known, own) if known == own => own,
                (Integer | Number, Integer | Number) => Number,
                _ => Other,
            });
        }
    }

    fn value_of(self, cell: &Cell) -> Value {
        match self.element {
            _ if cell.is_missing() => Value::Void,
            Some(Element::Integer) => Array::from(read_all::<i64>(cell)).into(),
            Some(Element::Number) => read_all::<f64>(cell).into(),
            Some(Element::Text) => Value::String(read_all::<String>(cell).into()),
            Some(Element::Bool) => read_all::<bool>(cell).into(),
            Some(Element::Other) | None => cell.to_value(),
        }
    }
}

fn read_all<T: FromCell>(cell: &Cell) -> Vec<T> {
    elements(cell).iter().filter_map(T::from_cell).collect()
}
