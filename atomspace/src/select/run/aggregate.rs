//! Hash aggregation. A row's weight counts as that many matches, so counts and sums never list them.

use std::cmp::Ordering;

use relation::{Demand, RowSet, Top, Variable};

use super::Run;
use super::ids::MISSING;
use super::rows::{Column, Consumer, Rows};
use crate::error::Result;
use crate::select::Cell;
use crate::select::syntax::{Aggregate, Aggregator, Expr, Grouping};
use crate::tuning::MAX_GROUPING_FORKS;

/// The groups so far, with each aggregate's state for each.
pub struct Groups<'a> {
    run: &'a Run<'a>,
    grouping: &'a Grouping,
    keys: RowSet,
    states: Vec<State>,
    /// With so many groups, no more rows are wanted.
    enough: Option<usize>,
    /// The groups that are wanted, if the one aggregate is their count and decides that.
    top: Option<Top>,
    /// What has been charged to the budget.
    bytes: usize,
}

/// One aggregate, for all groups.
enum State {
    Counts(Vec<u64>),
    Sums(Vec<Sum>),
    /// The least or the greatest.
    Extremes(Vec<Cell>),
    /// Pairs of a group and an id, each with its weight.
    Members {
        pairs: RowSet,
        weights: Vec<u64>,
    },
}

/// Neumaier's compensated sum, so that the order of the terms hardly shows.
#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    lost: f64,
    count: f64,
}

impl Sum {
    fn add(&mut self, term: f64, count: f64) {
        let total = self.total + term;
        let (large, small) = if self.total.abs() >= term.abs() {
            (self.total, term)
        } else {
            (term, self.total)
        };
        self.lost += (large - total) + small;
        self.total = total;
        self.count += count;
    }

    fn value(self) -> f64 {
        if self.total.is_finite() {
            self.total + self.lost
        } else {
            self.total
        }
    }
}

impl State {
    fn new(aggregator: Aggregator) -> Self {
        match aggregator {
            Aggregator::Count => Self::Counts(Vec::new()),
            Aggregator::Sum | Aggregator::Mean => Self::Sums(Vec::new()),
            Aggregator::Min | Aggregator::Max => Self::Extremes(Vec::new()),
            Aggregator::CountDistinct | Aggregator::Collect => Self::Members {
                pairs: RowSet::new(2),
                weights: Vec::new(),
            },
        }
    }

    fn grow(&mut self, groups: usize) {
        match self {
            Self::Counts(counts) => counts.resize(groups, 0),
            Self::Sums(sums) => sums.resize(groups, Sum::default()),
            Self::Extremes(cells) => cells.resize(groups, Cell::Missing),
            Self::Members { .. } => {}
        }
    }

    fn bytes(&self) -> usize {
        2 * match self {
            Self::Counts(counts) => size_of_val(&**counts),
            Self::Sums(sums) => size_of_val(&**sums),
            Self::Extremes(cells) => size_of_val(&**cells),
            Self::Members { pairs, .. } => pairs.len() * pairs.bytes_per_row(),
        }
    }
}

fn add_member(pairs: &mut RowSet, weights: &mut Vec<u64>, pair: [u32; 2], weight: u64) {
    let index = pairs.insert(&pair);
    weights.resize(pairs.len(), 0);
    weights[index] = weights[index].saturating_add(weight);
}

impl<'a> Groups<'a> {
    pub fn new(
        run: &'a Run<'a>,
        grouping: &'a Grouping,
        enough: Option<usize>,
        top: Option<Top>,
    ) -> Self {
        let states = grouping
            .aggregates
            .iter()
            .map(|aggregate| State::new(aggregate.aggregator));
        Self {
            run,
            grouping,
            keys: RowSet::new(grouping.keys.len()),
            states: states.collect(),
            enough,
            top,
            bytes: 0,
        }
    }

    /// Each group's keys, and then its aggregates. Without keys there is always one group.
    pub fn for_each_group(mut self, mut visit: impl FnMut(&[Cell]) -> Result<()>) -> Result<()> {
        if self.grouping.keys.is_empty() && !self.states.is_empty() {
            self.keys.insert(&[]);
        }
        let mut is_wanted = vec![true; self.keys.len()];
        if let (Some(top), [State::Counts(counts)]) = (self.top, &self.states[..]) {
            let range = top.range_among(counts);
            for (is_wanted, count) in is_wanted.iter_mut().zip(counts) {
                *is_wanted = range.contains(count);
            }
        }

        let mut results = Vec::new();
        for (aggregate, mut state) in self
            .grouping
            .aggregates
            .iter()
            .zip(std::mem::take(&mut self.states))
        {
            state.grow(self.keys.len());
            results.push(self.results(aggregate.aggregator, state)?.into_iter());
        }

        let mut cells = Vec::new();
        for (group, is_wanted) in is_wanted.into_iter().enumerate() {
            if !is_wanted {
                for result in &mut results {
                    result.next();
                }
                continue;
            }
            cells.clear();
            cells.extend(
                self.keys
                    .row(group)
                    .iter()
                    .map(|&id| self.run.dictionary.decode(id)),
            );
            cells.extend(results.iter_mut().filter_map(Iterator::next));
            visit(&cells)?;
        }
        Ok(())
    }

    fn results(&self, aggregator: Aggregator, state: State) -> Result<Vec<Cell>> {
        let exact = |count: u64| match i64::try_from(count) {
            Ok(count) => Ok(Cell::Integer(count)),
            Err(_) => Err(relation::Error::CountOverflow.into()),
        };
        match state {
            State::Counts(counts) => counts.into_iter().map(exact).collect(),
            State::Sums(sums) => {
                let mut cells = Vec::with_capacity(sums.len());
                for sum in sums {
                    exact(sum.count as u64)?;
                    cells.push(match aggregator {
                        Aggregator::Sum => Cell::Number(sum.value()),
                        _ if sum.count == 0.0 => Cell::Missing,
                        _ => Cell::Number(sum.value() / sum.count),
                    });
                }
                Ok(cells)
            }
            State::Extremes(cells) => Ok(cells),
            State::Members { pairs, .. } if aggregator == Aggregator::CountDistinct => {
                let mut counts = vec![0; self.keys.len()];
                for index in 0..pairs.len() {
                    counts[pairs.row(index)[0] as usize] += 1;
                }
                Ok(counts.into_iter().map(Cell::Integer).collect())
            }
            State::Members { pairs, weights } => self.lists(&pairs, &weights),
        }
    }

    /// Each group's members in order, as often as they came.
    fn lists(&self, pairs: &RowSet, weights: &[u64]) -> Result<Vec<Cell>> {
        let total = weights.iter().copied().fold(0, u64::saturating_add);
        self.run
            .budget
            .charge((total as usize).saturating_mul(2 * size_of::<Cell>()))?;
        let mut lists = vec![Vec::new(); self.keys.len()];
        for (index, &weight) in weights.iter().enumerate() {
            let pair = pairs.row(index);
            lists[pair[0] as usize].extend(std::iter::repeat_n(
                self.run.dictionary.decode(pair[1]),
                weight as usize,
            ));
        }
        for list in &mut lists {
            list.sort_by(Cell::sort_order);
        }
        Ok(lists
            .into_iter()
            .map(|list| Cell::List(list.into()))
            .collect())
    }

    /// The group of each row.
    fn groups_of(&mut self, rows: &Rows) -> Result<Vec<usize>> {
        if self.grouping.keys.is_empty() {
            return Ok(vec![self.keys.insert(&[]); rows.len()]);
        }
        let mut columns = Vec::with_capacity(self.grouping.keys.len());
        for key in &self.grouping.keys {
            columns.push(self.run.ids_of(key, rows)?);
        }
        let mut groups = Vec::with_capacity(rows.len());
        let mut key = Vec::with_capacity(columns.len());
        for row in 0..rows.len() {
            key.clear();
            key.extend(columns.iter().map(|column| column[row]));
            groups.push(self.keys.insert(&key));
        }
        Ok(groups)
    }

    fn update_budget(&mut self) -> Result<()> {
        let states: usize = self.states.iter().map(State::bytes).sum();
        let bytes = states + self.keys.len() * self.keys.bytes_per_row();
        let grown = bytes - std::mem::replace(&mut self.bytes, bytes);
        Ok(self.run.budget.charge(grown)?)
    }
}

impl Run<'_> {
    fn accumulate(
        &self,
        aggregate: &Aggregate,
        state: &mut State,
        groups: &[usize],
        rows: &Rows,
    ) -> Result<()> {
        let weighted = groups
            .iter()
            .copied()
            .zip(rows.weights.iter().copied())
            .enumerate();
        match (state, &aggregate.operand) {
            (State::Counts(counts), operand) => {
                for (row, (group, weight)) in weighted {
                    if self.is_present(operand.as_ref(), rows, row)? {
                        counts[group] = counts[group].saturating_add(weight);
                    }
                }
            }
            (State::Sums(sums), Some(operand)) => {
                for (row, (group, weight)) in weighted {
                    let cell = self.eval_in(operand, rows, row)?;
                    if !cell.is_missing() {
                        sums[group]
                            .add(self.number(operand, &cell)? * weight as f64, weight as f64);
                    }
                }
            }
            (State::Extremes(cells), Some(operand)) => {
                for (row, (group, _)) in weighted {
                    self.keep_extreme(
                        aggregate,
                        &mut cells[group],
                        self.eval_in(operand, rows, row)?,
                    )?;
                }
            }
            (State::Members { pairs, weights }, Some(operand)) => {
                let ids = self.ids_of(operand, rows)?;
                pairs.reserve(rows.len());
                for (row, (group, weight)) in weighted {
                    if ids[row] != MISSING {
                        add_member(pairs, weights, [group as u32, ids[row]], weight);
                    }
                }
            }
            (_, None) => unreachable!("only a count has no operand"),
        }
        Ok(())
    }

    fn is_present(&self, operand: Option<&Expr>, rows: &Rows, row: usize) -> Result<bool> {
        let Some(operand) = operand else {
            return Ok(true);
        };
        match operand
            .as_variable()
            .and_then(|variable| rows.column(variable))
        {
            Some(Column::Ids(ids)) => Ok(ids[row] != MISSING),
            _ => Ok(!self.eval_in(operand, rows, row)?.is_missing()),
        }
    }

    fn keep_extreme(&self, aggregate: &Aggregate, best: &mut Cell, cell: Cell) -> Result<()> {
        if cell.is_missing() {
            return Ok(());
        }
        if let Some(operand) = &aggregate.operand
            && !best.is_missing()
            && best.kind() != cell.kind()
        {
            return Err(self.unlike(operand, best, &cell));
        }
        let better = if aggregate.aggregator == Aggregator::Min {
            Ordering::Less
        } else {
            Ordering::Greater
        };
        if best.is_missing() || cell.sort_order(best) == better {
            *best = cell;
        }
        Ok(())
    }
}

impl Consumer for Groups<'_> {
    fn max_forks(&self) -> usize {
        let has_members = self
            .states
            .iter()
            .any(|state| matches!(state, State::Members { .. }));
        match self.enough {
            Some(_) => 1,
            None if self.grouping.keys.is_empty() && !has_members => usize::MAX,
            None => MAX_GROUPING_FORKS,
        }
    }

    fn demand(&self, variables: &[Variable]) -> Demand {
        let keys: Option<Vec<Variable>> =
            self.grouping.keys.iter().map(Expr::as_variable).collect();
        let are_rows_groups =
            keys.is_some_and(|keys| variables.iter().all(|own| keys.contains(own)));
        match self.top {
            _ if self.enough.is_some() => Demand::Rows,
            Some(top) if are_rows_groups => Demand::Top(top),
            _ => Demand::Groups,
        }
    }

    fn fork(&self) -> Self {
        Self::new(self.run, self.grouping, self.enough, self.top)
    }

    fn push(&mut self, rows: Rows) -> Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        let groups = self.groups_of(&rows)?;
        for (aggregate, state) in self.grouping.aggregates.iter().zip(&mut self.states) {
            state.grow(self.keys.len());
            self.run.accumulate(aggregate, state, &groups, &rows)?;
        }
        self.update_budget()
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        if self.keys.is_empty() {
            *self = later;
            return Ok(());
        }
        let groups: Vec<usize> = (0..later.keys.len())
            .map(|group| self.keys.insert(later.keys.row(group)))
            .collect();
        let states = self.states.iter_mut().zip(later.states);
        for (aggregate, (state, other)) in self.grouping.aggregates.iter().zip(states) {
            state.grow(self.keys.len());
            match (state, other) {
                (State::Counts(counts), State::Counts(others)) => {
                    for (&group, other) in groups.iter().zip(others) {
                        counts[group] = counts[group].saturating_add(other);
                    }
                }
                (State::Sums(sums), State::Sums(others)) => {
                    for (&group, other) in groups.iter().zip(others) {
                        sums[group].add(other.total, other.count);
                        sums[group].lost += other.lost;
                    }
                }
                (State::Extremes(cells), State::Extremes(others)) => {
                    for (&group, other) in groups.iter().zip(others) {
                        self.run.keep_extreme(aggregate, &mut cells[group], other)?;
                    }
                }
                (
                    State::Members { pairs, weights },
                    State::Members {
                        pairs: others,
                        weights: other_weights,
                    },
                ) => {
                    for (index, weight) in other_weights.into_iter().enumerate() {
                        let pair = others.row(index);
                        add_member(
                            pairs,
                            weights,
                            [groups[pair[0] as usize] as u32, pair[1]],
                            weight,
                        );
                    }
                }
                _ => unreachable!("a fork has the same aggregates"),
            }
        }
        self.run.budget.refund(later.bytes);
        self.update_budget()
    }

    fn is_full(&self) -> bool {
        self.enough.is_some_and(|enough| self.keys.len() >= enough)
    }
}
