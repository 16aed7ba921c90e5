//! Makes the table's rows: evaluates the outputs, sorts, and cuts.
//!
//! With a limit it is a top-k. Rows are buffered, and the best are selected whenever the buffer
//! has doubled. A row that is no better than the worst of those is not kept at all.

use std::cmp::Ordering;
use std::sync::Arc;

use rayon::prelude::*;
use relation::Top;

use super::Run;
use super::aggregate::Groups;
use super::rows::{Consumer, Rows};
use crate::error::Result;
use crate::select::syntax::{Aggregator, Grouping, Output};
use crate::select::table::Row;
use crate::select::{Cell, Table};
use crate::tuning::{MIN_TOP_K_BUFFER, OUTPUT_BLOCK_ROWS};

struct RowBuffer<'a> {
    run: &'a Run<'a>,
    output: &'a Output,
    /// How many rows are needed from the start of the order, if not all.
    capacity: Option<usize>,
    rows: Vec<Row>,
    /// The last of the best rows at the latest selection.
    threshold: Option<Row>,
    /// The rows that the budget was charged for ahead. All threads share its counter.
    prepaid: usize,
}

impl Run<'_> {
    pub(super) fn sorted_rows(&self) -> Result<Table> {
        let output = &self.statement.output;
        let mut offset = 0;
        if let Some(expr) = &output.offset {
            offset = self.eval_count(expr)? as usize;
        }
        let mut capacity = None;
        if let Some(expr) = &output.limit {
            capacity = Some(offset.saturating_add(self.eval_count(expr)? as usize));
        }

        let body = &self.statement.body;
        let mut buffer = RowBuffer {
            run: self,
            output,
            capacity,
            rows: Vec::new(),
            threshold: None,
            prepaid: 0,
        };
        match &output.grouping {
            None => self.solve(body, None, output.variables, &mut buffer)?,
            Some(grouping) => {
                let can_stop = output.order.is_empty() && grouping.aggregates.is_empty();
                let enough = capacity.filter(|_| can_stop);
                let top = top_by_count(output, grouping, capacity);
                let mut groups = Groups::new(self, grouping, enough, top);
                self.solve(body, None, output.variables, &mut groups)?;
                groups.for_each_group(|cells| {
                    buffer.add(&|variable| cells[variable.index()].clone(), 1)
                })?;
            }
        }

        buffer.select_best();
        let mut rows = buffer.rows;
        if !output.order.is_empty() {
            rows.par_sort_unstable_by(|left, right| row_order(output, left, right));
        }
        rows.drain(..offset.min(rows.len()));
        if output.columns.len() > output.names.len() {
            for row in &mut rows {
                *row = row[..output.names.len()].into();
            }
        }
        if self.dictionary.numbers_in.is_some() {
            // Whether a number shows as an atom must not depend on what else the space has.
            for cell in rows.iter_mut().flat_map(|row| row.iter_mut()) {
                if let (Cell::Atom(_), Some(number)) = (&*cell, cell.as_number()) {
                    *cell = Cell::Number(number);
                }
            }
        }
        // Whoever has asked for a few rows will read their names next.
        for cell in rows.iter().take(OUTPUT_BLOCK_ROWS).flatten() {
            if let Cell::Atom(atom) = cell {
                atom.prefetch_name();
            }
        }
        Ok(Table::new(Arc::clone(&output.names), rows))
    }
}

/// The groups that can be among the first `capacity` rows, if their counts alone decide that.
fn top_by_count(output: &Output, grouping: &Grouping, capacity: Option<usize>) -> Option<Top> {
    let [aggregate] = &grouping.aggregates[..] else {
        return None;
    };
    let first_key = output.order.first()?;
    let sorted_by = output.columns[first_key.column].as_variable()?;
    let is_count = aggregate.aggregator == Aggregator::Count && aggregate.operand.is_none();
    if !is_count || sorted_by.index() != grouping.keys.len() {
        return None;
    }
    Some(Top {
        len: capacity?.max(1),
        is_descending: first_key.is_descending,
    })
}

/// What is missing comes last in either direction. Ties are broken by the other columns, so the
/// result does not depend on the plan.
fn row_order(output: &Output, left: &[Cell], right: &[Cell]) -> Ordering {
    for key in &output.order {
        let [left, right] = [&left[key.column], &right[key.column]];
        let order = left.sort_order(right);
        if order.is_ne() {
            let is_reversed = key.is_descending && !left.is_missing() && !right.is_missing();
            return if is_reversed { order.reverse() } else { order };
        }
    }
    let mut orders = left
        .iter()
        .zip(right)
        .map(|(left, right)| left.sort_order(right));
    orders
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

impl RowBuffer<'_> {
    fn bytes_per_row(&self) -> usize {
        self.output.columns.len() * size_of::<Cell>() + 3 * size_of::<Row>()
    }

    /// Adds the row of one match, `weight` times.
    fn add(&mut self, scope: &dyn Fn(relation::Variable) -> Cell, weight: u64) -> Result<()> {
        if self.is_full() {
            return Ok(());
        }
        let mut row = Vec::with_capacity(self.output.columns.len());
        for column in &self.output.columns {
            row.push(self.run.eval(column, scope)?);
        }
        if let Some(threshold) = &self.threshold
            && row_order(self.output, &row, threshold).is_ge()
        {
            return Ok(());
        }

        let copies = (weight as usize).min(self.capacity.unwrap_or(usize::MAX));
        if copies > self.prepaid {
            let count = copies.max(self.rows.len().min(OUTPUT_BLOCK_ROWS));
            self.run
                .budget
                .charge(count.saturating_mul(self.bytes_per_row()))?;
            self.prepaid += count;
        }
        self.prepaid -= copies;
        self.rows.extend(std::iter::repeat_n(row.into(), copies));
        self.select_if_large();
        Ok(())
    }

    fn select_if_large(&mut self) {
        if self
            .capacity
            .is_some_and(|capacity| self.rows.len() / 2 >= capacity.max(MIN_TOP_K_BUFFER))
        {
            self.select_best();
        }
    }

    fn select_best(&mut self) {
        let Some(capacity) = self.capacity.filter(|capacity| *capacity < self.rows.len()) else {
            return;
        };
        if !self.output.order.is_empty() && capacity > 0 {
            let order = |left: &Row, right: &Row| row_order(self.output, left, right);
            let (_, last, _) = self.rows.select_nth_unstable_by(capacity - 1, order);
            self.threshold = Some(last.clone());
        }
        self.run
            .budget
            .refund((self.rows.len() - capacity) * self.bytes_per_row());
        self.rows.truncate(capacity);
    }
}

impl Consumer for RowBuffer<'_> {
    fn max_forks(&self) -> usize {
        match self.capacity {
            Some(_) if self.output.order.is_empty() => 1,
            _ => crate::tuning::MAX_GROUPING_FORKS,
        }
    }

    fn fork(&self) -> Self {
        Self {
            rows: Vec::new(),
            threshold: self.threshold.clone(),
            prepaid: 0,
            ..*self
        }
    }

    fn push(&mut self, rows: Rows) -> Result<()> {
        let run = self.run;
        for (row, &weight) in rows.weights.iter().enumerate() {
            if row.is_multiple_of(OUTPUT_BLOCK_ROWS) {
                rows.prefetch_atoms(row..rows.len().min(row + OUTPUT_BLOCK_ROWS));
            }
            self.add(&|variable| run.cell(&rows, row, variable), weight)?;
        }
        Ok(())
    }

    fn merge(&mut self, mut later: Self) -> Result<()> {
        if self.rows.is_empty() {
            self.rows = later.rows;
        } else {
            self.rows.append(&mut later.rows);
        }
        self.select_if_large();
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.capacity.is_some_and(|capacity| {
            capacity == 0 || (self.output.order.is_empty() && self.rows.len() >= capacity)
        })
    }
}
