//! Stages: `or`, `optional` and `not` in their general forms, as dependent joins.
//!
//! The distinct bindings that a stage shares with the matches so far become the input of its
//! clauses, which are solved once for all of them (Neumann and Kemper's unnesting). A hash join
//! brings the results back.

use std::sync::Arc;
use std::time::Instant;

use relation::{Batch, Clause, Relation, RowSet, Variable, VariableSet};

use super::Run;
use super::ids::MISSING;
use super::log::Entry;
use super::rows::{Collector, Matches};
use crate::error::Result;
use crate::select::syntax::{Stage, StageKind};

/// A stage's results, by the bindings that they belong to.
struct Solutions {
    matches: Matches,
    /// For each binding, the rows of `matches`.
    rows_by_binding: Vec<Vec<u32>>,
}

impl<'a> Run<'a> {
    /// The matches after a stage. `needed` are the variables that anything later reads.
    pub(super) fn apply_stage(
        &'a self,
        stage: &'a Stage,
        matches: Matches,
        needed: VariableSet,
    ) -> Result<Matches> {
        let start = Instant::now();
        let known: VariableSet = matches.variables.iter().copied().collect();
        let shared = stage.mentions() & known;
        let mut variables = matches.variables.clone();
        variables.extend(((stage.may_bind() & needed) - known).iter());
        let mut result = Matches::empty(variables);

        // An optional may bind what an earlier one left missing. To any other stage that is no atom.
        let mut open = VariableSet::default();
        if stage.kind == StageKind::Optional {
            open = shared & stage.may_bind();
        }
        for (missing, rows) in rows_by_missing(&matches, open) {
            self.join_stage(stage, &matches, &rows, shared - missing, &mut result)?;
        }

        self.log.lock().push(Entry::Stage {
            kind: stage.kind,
            rows: result.batch.len(),
            time: start.elapsed(),
        });
        Ok(result)
    }

    /// Appends to `result` what the stage makes of some `rows`, given their `inputs`.
    fn join_stage(
        &'a self,
        stage: &'a Stage,
        matches: &Matches,
        rows: &[u32],
        inputs: VariableSet,
        result: &mut Matches,
    ) -> Result<()> {
        let inputs: Vec<Variable> = inputs.iter().collect();
        let mut bindings = RowSet::new(inputs.len());
        let binding_of_row =
            number_rows(matches, &inputs, rows, |binding| bindings.insert(binding));
        let wanted = result.variables.iter().copied().collect();
        let solutions = self.solve_stage(stage, &inputs, &bindings, wanted)?;

        // Each new row is an old one, and perhaps a solution.
        let mut pairs: Vec<(u32, Option<u32>)> = Vec::new();
        let is_kept_alone = matches!(stage.kind, StageKind::Optional | StageKind::Not);
        let mut count = 0;
        for &binding in &binding_of_row {
            count += if stage.kind == StageKind::Not {
                1
            } else {
                solutions.rows_by_binding[binding].len().max(1)
            };
        }
        self.budget
            .charge(count.saturating_mul(result.bytes_per_row()))?;
        for (&row, &binding) in rows.iter().zip(&binding_of_row) {
            let found = &solutions.rows_by_binding[binding];
            if found.is_empty() && is_kept_alone {
                pairs.push((row, None));
            } else if stage.kind != StageKind::Not {
                pairs.extend(found.iter().map(|&solution| (row, Some(solution))));
            }
        }
        self.runtime.monitor().check()?;

        let mut batch = Batch::default();
        for &variable in &result.variables {
            let old = matches.column(variable);
            let new = solutions.matches.column(variable);
            let id_of = |&(row, solution): &(u32, Option<u32>)| match (new, solution, old) {
                (Some(new), Some(solution), _) => new[solution as usize],
                (_, _, Some(old)) => old[row as usize],
                _ => MISSING,
            };
            batch.columns.push(pairs.iter().map(id_of).collect());
        }
        for (row, solution) in pairs {
            let weight = solution.map_or(1, |solution| {
                solutions.matches.batch.weights[solution as usize]
            });
            batch
                .weights
                .push(weight.saturating_mul(matches.batch.weights[row as usize]));
        }
        result.append(batch);
        Ok(())
    }

    fn solve_stage(
        &'a self,
        stage: &'a Stage,
        inputs: &[Variable],
        bindings: &RowSet,
        wanted: VariableSet,
    ) -> Result<Solutions> {
        let mut input = None;
        if !inputs.is_empty() {
            let relation = Arc::new(Relation::new(bindings.to_columns()));
            input = Some(Clause {
                is_selective: true,
                ..Clause::new(&relation, inputs.iter().copied())
            });
        }
        // A match that two branches share counts once, which takes all of their variables to see.
        let is_union = stage.branches.len() > 1;
        let found = if is_union {
            stage.may_bind()
        } else {
            stage.may_bind() & wanted
        };
        let shown = found | inputs.iter().copied().collect();
        let variables: Vec<Variable> = shown.iter().collect();
        let mut collector = Collector::new(self, &variables);
        for branch in &stage.branches {
            self.solve(branch, input.clone(), shown, &mut collector)?;
        }

        let mut matches = collector.into_matches();
        let mut rows: Vec<u32> = (0..matches.batch.len() as u32).collect();
        if is_union {
            let mut distinct = RowSet::new(variables.len());
            number_rows(&matches, &variables, &rows, |row| distinct.insert(row));
            matches.batch = Batch {
                columns: distinct.to_columns(),
                weights: vec![1; distinct.len()],
            };
            rows.truncate(distinct.len());
        }
        let mut rows_by_binding = vec![Vec::new(); bindings.len()];
        let binding_of = |binding: &[u32]| {
            bindings
                .find(binding)
                .expect("a solution agrees with the input")
        };
        for (row, binding) in rows
            .iter()
            .zip(number_rows(&matches, inputs, &rows, binding_of))
        {
            rows_by_binding[binding].push(*row);
        }
        Ok(Solutions {
            matches,
            rows_by_binding,
        })
    }
}

/// What `number` gives for the ids of `variables` in each of `rows`.
fn number_rows(
    matches: &Matches,
    variables: &[Variable],
    rows: &[u32],
    mut number: impl FnMut(&[u32]) -> usize,
) -> Vec<usize> {
    let columns: Vec<&[u32]> = variables
        .iter()
        .filter_map(|variable| matches.column(*variable))
        .collect();
    let mut ids = Vec::with_capacity(columns.len());
    let mut numbers = Vec::with_capacity(rows.len());
    for &row in rows {
        ids.clear();
        ids.extend(columns.iter().map(|column| column[row as usize]));
        numbers.push(number(&ids));
    }
    numbers
}

/// Parts the rows by which of `variables` are missing in them.
fn rows_by_missing(matches: &Matches, variables: VariableSet) -> Vec<(VariableSet, Vec<u32>)> {
    let mut missing = vec![VariableSet::default(); matches.batch.len()];
    for variable in variables.iter() {
        for (set, &id) in missing
            .iter_mut()
            .zip(matches.column(variable).unwrap_or_default())
        {
            if id == MISSING {
                *set |= VariableSet::of(variable);
            }
        }
    }
    let mut parts: Vec<(VariableSet, Vec<u32>)> = Vec::new();
    for (row, set) in (0..).zip(missing) {
        match parts.iter_mut().find(|(own, _)| *own == set) {
            Some((_, rows)) => rows.push(row),
            None => parts.push((set, vec![row])),
        }
    }
    parts
}
