//! Makes a table of columns, straight from those of the matches, where nothing is grouped, sorted or cut.

use std::sync::Arc;

use super::Run;
use super::ids::is_atom;
use super::rows::{Column, Consumer, Rows};
use crate::error::Result;
use crate::select::column::TableColumn;
use crate::select::syntax::Expr;
use crate::select::table::Row;
use crate::select::{Cell, Table};
use crate::store::Atom;
use crate::tuning::OUTPUT_BLOCK_ROWS;

struct ColumnBuffer<'a> {
    run: &'a Run<'a>,
    len: usize,
    columns: Vec<TableColumn>,
}

impl Run<'_> {
    /// `None` if the output needs rows.
    pub(super) fn plain_columns(&self) -> Result<Option<Table>> {
        let output = &self.statement.output;
        let is_cut = output.limit.is_some() || output.offset.is_some();
        if is_cut
            || output.grouping.is_some()
            || !output.order.is_empty()
            || self.dictionary.numbers_in.is_some()
        {
            return Ok(None);
        }
        let mut buffer = ColumnBuffer::new(self);
        self.solve(&self.statement.body, None, output.variables, &mut buffer)?;
        // Whoever has asked for a few rows will read their names next.
        for column in &buffer.columns {
            let first_rows = 0..buffer.len.min(OUTPUT_BLOCK_ROWS);
            first_rows
                .filter_map(|row| column.atom(row))
                .for_each(Atom::prefetch_name);
        }
        Ok(Some(Table::of_columns(
            Arc::clone(&output.names),
            buffer.len,
            buffer.columns,
        )))
    }

    /// An output for each of the `len` matches that the rows stand for.
    fn output_column(&self, expr: &Expr, rows: &Rows, len: usize) -> Result<TableColumn> {
        let copies = |row: usize| rows.weights[row] as usize;
        match expr
            .as_variable()
            .and_then(|variable| rows.column(variable))
        {
            Some(Column::Numbers(numbers)) if len == rows.len() => {
                return Ok(TableColumn::Numbers(numbers.clone()));
            }
            Some(Column::Ids(ids)) if ids.iter().all(|&id| is_atom(id)) => {
                let mut atoms = Vec::with_capacity(len);
                for (block, ids) in ids.chunks(OUTPUT_BLOCK_ROWS).enumerate() {
                    // Taking a handle is an atomic operation, which would wait for each record in turn.
                    ids.iter().copied().for_each(Atom::prefetch_numbered);
                    for (row, &id) in (block * OUTPUT_BLOCK_ROWS..).zip(ids) {
                        if let Some(atom) = Atom::from_number(id) {
                            atoms.extend(std::iter::repeat_n(atom, copies(row)));
                        }
                    }
                }
                if atoms.len() == len {
                    return Ok(TableColumn::Atoms(atoms));
                }
            }
            _ => {}
        }
        let mut cells = Vec::with_capacity(len);
        for row in 0..rows.len() {
            cells.extend(std::iter::repeat_n(
                self.eval_in(expr, rows, row)?,
                copies(row),
            ));
        }
        Ok(TableColumn::Cells(cells))
    }
}

impl<'a> ColumnBuffer<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        let outputs = run.statement.output.columns.iter();
        Self {
            run,
            len: 0,
            columns: outputs.map(|_| TableColumn::default()).collect(),
        }
    }
}

impl Consumer for ColumnBuffer<'_> {
    fn max_forks(&self) -> usize {
        crate::tuning::MAX_GROUPING_FORKS
    }

    fn fork(&self) -> Self {
        Self::new(self.run)
    }

    fn push(&mut self, rows: Rows) -> Result<()> {
        let count = rows.weights.iter().copied().fold(0, u64::saturating_add) as usize;
        // The table's rows may be asked for later, when a refusal is no longer possible.
        let bytes_per_row = self.columns.len() * size_of::<Cell>() + 3 * size_of::<Row>();
        self.run
            .budget
            .charge(count.saturating_mul(bytes_per_row))?;
        for (column, expr) in self
            .columns
            .iter_mut()
            .zip(&self.run.statement.output.columns)
        {
            column.append(self.len, self.run.output_column(expr, &rows, count)?, count);
        }
        self.len += count;
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        for (column, more) in self.columns.iter_mut().zip(later.columns) {
            column.append(self.len, more, later.len);
        }
        self.len += later.len;
        Ok(())
    }
}
