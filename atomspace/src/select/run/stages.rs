//! Stages: `or`, `optional` and `not` in their general forms, as dependent joins.
//!
//! The distinct bindings that a stage shares with the matches so far become the input of its
//! clauses, which are solved once for all of them (Neumann and Kemper's unnesting). An inner, outer or
//! anti join brings the results back.

use std::sync::Arc;
use std::time::Instant;

use relation::pairs::{JoinKind, Keys, NO_ROW, Pairs, TableJoin};
use relation::{Batch, Clause, Relation, Variable, VariableSet};

use super::Run;
use super::ids::MISSING;
use super::log::Entry;
use super::rows::{Collector, Matches};
use crate::error::Result;
use crate::select::syntax::{Stage, StageKind};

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
        let mut device = None;
        for (missing, rows) in rows_by_missing(&matches, open) {
            let used = self.join_stage(stage, &matches, &rows, shared - missing, &mut result)?;
            device = device.or(used);
        }

        self.log.lock().push(Entry::Stage {
            kind: stage.kind,
            rows: result.batch.len(),
            time: start.elapsed(),
            device,
        });
        Ok(result)
    }

    /// Appends to `result` what the stage makes of some `rows`, given their `inputs`. Returns the
    /// name of the device that paired them with its solutions, unless the CPU did.
    fn join_stage(
        &'a self,
        stage: &'a Stage,
        matches: &Matches,
        rows: &[u32],
        inputs: VariableSet,
        result: &mut Matches,
    ) -> Result<Option<String>> {
        let inputs: Vec<Variable> = inputs.iter().collect();
        let mut left = Keys {
            columns: Vec::new(),
            rows: rows.len(),
        };
        for ids in inputs.iter().filter_map(|input| matches.column(*input)) {
            left.columns
                .push(rows.iter().map(|&row| ids[row as usize]).collect());
        }
        let wanted = result.variables.iter().copied().collect();
        let solutions = self.solve_stage(stage, &inputs, &left, wanted)?;
        let columns = inputs.iter().filter_map(|input| solutions.column(*input));
        let right = Keys {
            columns: columns.map(<[u32]>::to_vec).collect(),
            rows: solutions.batch.len(),
        };

        let join = TableJoin {
            kind: match stage.kind {
                StageKind::Either | StageKind::Required => JoinKind::Inner,
                StageKind::Optional => JoinKind::Outer,
                StageKind::Not => JoinKind::Anti,
            },
            budget: &self.budget,
            bytes_per_pair: result.bytes_per_row(),
        };
        let (mut pairs, device) = join.run(left, right, &self.runtime)?;
        for row in &mut pairs.left {
            *row = rows[*row as usize];
        }
        let batch = paired_rows(&pairs, matches, &solutions, &result.variables);
        result.append(batch);
        Ok(device)
    }

    /// The stage's own matches, for each distinct row of `bindings`.
    fn solve_stage(
        &'a self,
        stage: &'a Stage,
        inputs: &[Variable],
        bindings: &Keys,
        wanted: VariableSet,
    ) -> Result<Matches> {
        let mut input = None;
        if !inputs.is_empty() {
            let relation = Relation::new(bindings.columns.clone()).distinct(&self.runtime)?;
            input = Some(Clause {
                is_selective: true,
                ..Clause::new(&Arc::new(relation), inputs.iter().copied())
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
        for branch in self.open_branches(&stage.branches) {
            self.solve(branch, input.clone(), shown, &mut collector)?;
        }

        let mut matches = collector.into_matches();
        if is_union {
            let batch = &mut matches.batch;
            let mut len = batch.len().min(1);
            if !variables.is_empty() {
                let all = Relation::new(std::mem::take(&mut batch.columns));
                let distinct = all.distinct(&self.runtime)?;
                batch.columns = distinct.columns().to_vec();
                len = distinct.len();
            }
            batch.weights = vec![1; len];
        }
        Ok(matches)
    }
}

/// A row of `variables` for each pair of an old match and perhaps a solution.
fn paired_rows(
    pairs: &Pairs,
    matches: &Matches,
    solutions: &Matches,
    variables: &[Variable],
) -> Batch {
    let rows = || pairs.left.iter().zip(&pairs.right);
    let mut batch = Batch::default();
    for &variable in variables {
        let old = matches.column(variable);
        let new = solutions.column(variable);
        let id_of = |(&row, &solution): (&u32, &u32)| match (new, old) {
            (Some(new), _) if solution != NO_ROW => new[solution as usize],
            (_, Some(old)) => old[row as usize],
            _ => MISSING,
        };
        batch.columns.push(rows().map(id_of).collect());
    }
    for (&row, &solution) in rows() {
        let mut weight = matches.batch.weights[row as usize];
        if solution != NO_ROW {
            weight = weight.saturating_mul(solutions.batch.weights[solution as usize]);
        }
        batch.weights.push(weight);
    }
    batch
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
