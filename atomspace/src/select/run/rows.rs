//! Rows on their way from a join to the result, and what takes them.

use std::ops::Range;

use relation::{Batch, Demand, Variable};
use smallvec::SmallVec;

use super::Run;
use super::ids::MISSING;
use crate::error::Result;
use crate::select::Cell;
use crate::select::syntax::Expr;
use crate::store::Atom;

/// Matches as columns. Each row stands for as many as its weight says, and 0 drops it.
pub struct Rows {
    pub columns: SmallVec<[(Variable, Column); 4]>,
    pub weights: Vec<u64>,
}

pub enum Column {
    Ids(Vec<u32>),
    Numbers(Vec<f64>),
    Cells(Vec<Cell>),
}

/// Takes rows. It is forked and merged as a [`relation::Sink`] is.
pub trait Consumer: Send + Sized {
    fn max_forks(&self) -> usize {
        usize::MAX
    }

    /// What it needs of rows that have just these variables.
    fn demand(&self, _variables: &[Variable]) -> Demand {
        Demand::Rows
    }

    fn fork(&self) -> Self;

    /// No weight is 0.
    fn push(&mut self, rows: Rows) -> Result<()>;

    fn merge(&mut self, later: Self) -> Result<()>;

    fn is_full(&self) -> bool {
        false
    }
}

impl Rows {
    pub fn new(variables: &[Variable], batch: Batch) -> Self {
        let columns = batch.columns.into_iter().map(Column::Ids);
        Self {
            columns: variables.iter().copied().zip(columns).collect(),
            weights: batch.weights,
        }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn column(&self, variable: Variable) -> Option<&Column> {
        self.columns
            .iter()
            .find(|(own, _)| *own == variable)
            .map(|(_, column)| column)
    }

    /// Taking a handle is an atomic operation, which would wait for each record in turn.
    pub fn prefetch_atoms(&self, rows: Range<usize>) {
        for (_, column) in &self.columns {
            if let Column::Ids(ids) = column {
                for &id in &ids[rows.clone()] {
                    Atom::prefetch_numbered(id);
                }
            }
        }
    }

    /// Removes the rows whose weight is 0.
    pub fn drop_unmatched(&mut self) {
        if !self.weights.contains(&0) {
            return;
        }
        for (_, column) in &mut self.columns {
            let mut weights = self.weights.iter();
            match column {
                Column::Ids(ids) => ids.retain(|_| weights.next() != Some(&0)),
                Column::Numbers(numbers) => numbers.retain(|_| weights.next() != Some(&0)),
                Column::Cells(cells) => cells.retain(|_| weights.next() != Some(&0)),
            }
        }
        self.weights.retain(|weight| *weight > 0);
    }
}

impl Run<'_> {
    /// What a variable is in one row. One that nothing has bound is missing.
    pub(super) fn cell(&self, rows: &Rows, row: usize, variable: Variable) -> Cell {
        match rows.column(variable) {
            Some(Column::Ids(ids)) => self.dictionary.decode(ids[row]),
            Some(Column::Numbers(numbers)) => Cell::Number(numbers[row]),
            Some(Column::Cells(cells)) => cells[row].clone(),
            None => Cell::Missing,
        }
    }

    pub(super) fn eval_in(&self, expr: &Expr, rows: &Rows, row: usize) -> Result<Cell> {
        self.eval(expr, &|variable| self.cell(rows, row, variable))
    }

    /// A variable's id in each row.
    pub(super) fn ids_of_variable(&self, variable: Variable, rows: &Rows) -> Result<Vec<u32>> {
        match rows.column(variable) {
            Some(Column::Ids(ids)) => Ok(ids.clone()),
            Some(_) => {
                let cells =
                    Vec::from_iter((0..rows.len()).map(|row| self.cell(rows, row, variable)));
                self.dictionary.encode(cells, &self.budget)
            }
            None => Ok(vec![MISSING; rows.len()]),
        }
    }

    /// The id of an expression's result in each row.
    pub(super) fn ids_of(&self, expr: &Expr, rows: &Rows) -> Result<Vec<u32>> {
        if let Some(variable) = expr.as_variable() {
            return self.ids_of_variable(variable, rows);
        }
        let mut cells = Vec::with_capacity(rows.len());
        for row in 0..rows.len() {
            cells.push(self.eval_in(expr, rows, row)?);
        }
        self.dictionary.encode(cells, &self.budget)
    }
}

/// All matches of a group, as the ids of some variables.
pub struct Matches {
    pub variables: Vec<Variable>,
    pub batch: Batch,
}

impl Matches {
    pub fn empty(variables: Vec<Variable>) -> Self {
        let batch = Batch {
            columns: vec![Vec::new(); variables.len()],
            weights: Vec::new(),
        };
        Self { variables, batch }
    }

    pub fn column(&self, variable: Variable) -> Option<&[u32]> {
        let position = self.variables.iter().position(|own| *own == variable)?;
        Some(&self.batch.columns[position])
    }

    /// What one row takes, with room for its vectors to grow.
    pub fn bytes_per_row(&self) -> usize {
        2 * (size_of::<u64>() + self.variables.len() * size_of::<u32>())
    }

    pub fn append(&mut self, later: Batch) {
        for (column, ids) in self.batch.columns.iter_mut().zip(later.columns) {
            column.extend(ids);
        }
        self.batch.weights.extend(later.weights);
    }
}

/// Gathers [`Matches`].
pub struct Collector<'a> {
    run: &'a Run<'a>,
    variables: &'a [Variable],
    batches: Vec<Batch>,
}

impl<'a> Collector<'a> {
    pub fn new(run: &'a Run<'a>, variables: &'a [Variable]) -> Self {
        Self {
            run,
            variables,
            batches: Vec::new(),
        }
    }

    pub fn into_matches(self) -> Matches {
        let mut matches = Matches::empty(self.variables.into());
        for batch in self.batches {
            matches.append(batch);
        }
        matches
    }
}

impl Consumer for Collector<'_> {
    fn demand(&self, _variables: &[Variable]) -> Demand {
        Demand::Groups
    }

    fn fork(&self) -> Self {
        Self::new(self.run, self.variables)
    }

    fn push(&mut self, rows: Rows) -> Result<()> {
        let bytes_per_row = Matches::empty(self.variables.into()).bytes_per_row();
        self.run.budget.charge(rows.len() * bytes_per_row)?;
        let mut columns = Vec::with_capacity(self.variables.len());
        for &variable in self.variables {
            columns.push(self.run.ids_of_variable(variable, &rows)?);
        }
        self.batches.push(Batch {
            columns,
            weights: rows.weights,
        });
        Ok(())
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.batches.extend(later.batches);
        Ok(())
    }
}
