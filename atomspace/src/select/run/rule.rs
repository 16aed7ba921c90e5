//! Runs the body of a rule: for the rows of its head, for those that a change may affect, or for
//! the matches that a proof is made of.

use std::any::Any;
use std::sync::Arc;

use relation::{
    Batch, Clause, Demand, DistinctRows, Query, Relation, Role, Sink, Variable, VariableSet,
};

use super::Run;
use super::aggregate::Groups;
use super::derived::Change;
use super::ids::{Dictionary, MISSING};
use super::load::Loader;
use super::rows::{Collector, Column, Consumer, Rows};
use super::solve::joined_variables;
use crate::catalog::Shape;
use crate::error::Result;
use crate::select::Cell;
use crate::select::syntax::{Expr, ExprKind, Group, Grouping, Source, Term};

/// What keeps the atoms of some ids alive.
pub type Owners = Vec<Arc<dyn Any + Send + Sync>>;

/// Turns a rule's matches into the rows of its head. A row with a missing member is left out.
struct HeadRows<'a> {
    run: &'a Run<'a>,
    /// It gives the ids of members that are no atoms.
    cells: &'a Dictionary,
    /// Expressions that must not be negative.
    factors: &'a [Expr],
    rows: DistinctRows<'a>,
}

impl<'a> Run<'a> {
    /// The rows of the head, for the matches that agree with a row of `input`. Some may repeat.
    pub fn head_rows(
        &'a self,
        input: Option<Clause>,
        cells: &'a Dictionary,
        factors: &'a [Expr],
    ) -> Result<Relation> {
        let output = &self.statement.output;
        let mut head = HeadRows {
            run: self,
            cells,
            factors,
            rows: DistinctRows::new(&self.budget),
        };
        match &output.grouping {
            None => self.solve(&self.statement.body, input, output.variables, &mut head)?,
            Some(grouping) => head.push_groups(grouping, input)?,
        }
        Ok(head.rows.into_relation(output.columns.len()))
    }

    /// Ends the run's use of its ids. They stay those of their atoms while the result lives.
    pub fn take_owners(&self) -> Owners {
        let mut owners = std::mem::take(&mut *self.owners.lock());
        owners.push(Arc::new(self.dictionary.take()));
        owners
    }

    /// The shape of the stored links that a term matches, unless the space lacks one of its atoms.
    pub fn shape(&'a self, term: &Term) -> Option<Shape> {
        self.loader().shape(term)
    }

    fn loader(&'a self) -> Loader<'a> {
        Loader {
            run: self,
            clauses: Vec::new(),
        }
    }

    /// A superset of what some of the `wanted` variables are, in the matches that the run's change
    /// can make or break. `None` if there is no such match. The clause may have no variable.
    ///
    /// The change is joined with the facts around it, as far as they are connected. Tests,
    /// attributes and negations are left out, so nothing need be known of what they were before.
    pub fn affected(&'a self, wanted: VariableSet) -> Result<Option<Clause>> {
        let mut changed = None;
        self.statement
            .body
            .for_each_source(&mut |source, around, _| {
                if self.has_changed(source) {
                    changed = Some((source, around.to_vec()));
                }
            });
        let (source, around) = changed.expect("the run has a change");
        let mut loader = self.loader();
        match (source, self.change) {
            (Source::Fact(fact), _) => {
                loader.load_fact(&fact.term, fact.link, &fact.span, Role::Positive)?
            }
            (Source::Attribute(attribute), Some((_, Change::Atoms(atoms)))) => {
                let ids = atoms.iter().map(|atom| atom.id().number()).collect();
                loader.add(Relation::new(vec![ids]), &[Some(attribute.subject)], true);
            }
            _ => unreachable!("a change to a path is not followed"),
        }
        loader.load_connected(&around, wanted)?;
        if loader.is_empty() {
            return Ok(None);
        }

        let query = Query {
            output: (wanted & joined_variables(&loader)).iter().collect(),
            clauses: loader.clauses,
            not_equal: Vec::new(),
        };
        let join = self.plan(&self.statement.body, &query)?;
        if query.output.is_empty() {
            let everything = Clause::new(&Arc::new(Relation::new(vec![vec![0]])), [None]);
            return Ok((join.count(&self.runtime)? > 0).then_some(everything));
        }
        let mut rows = DistinctRows::new(&self.budget);
        join.run(&self.runtime, &mut rows)?;
        let rows = Arc::new(rows.into_relation(query.output.len()));
        Ok((!rows.is_empty()).then(|| Clause::new(&rows, query.output.iter().copied())))
    }

    /// Calls `visit` with the cells of all variables, for each match that agrees with `input`.
    pub fn for_each_match(
        &'a self,
        input: Option<Clause>,
        mut visit: impl FnMut(Vec<Cell>) -> Result<()>,
    ) -> Result<()> {
        let body = &self.statement.body;
        let variables: Vec<Variable> = body.may_bind.iter().collect();
        let mut collector = Collector::new(self, &variables);
        self.solve(body, input, body.may_bind, &mut collector)?;
        let batch = collector.into_matches().batch;
        for row in 0..batch.len() {
            self.runtime.monitor().check()?;
            let mut cells = vec![Cell::Missing; self.statement.variables.len()];
            for (variable, ids) in variables.iter().zip(&batch.columns) {
                cells[variable.index()] = self.dictionary.decode(ids[row]);
            }
            visit(cells)?;
        }
        Ok(())
    }

    /// An expression's result, given the cells of all variables.
    pub fn eval_with(&self, expr: &Expr, cells: &[Cell]) -> Result<Cell> {
        self.eval(expr, &|variable| cells[variable.index()].clone())
    }
}

impl Loader<'_> {
    /// Loads the facts of some groups that a chain of shared variables leads to, until the `wanted`
    /// variables are bound.
    fn load_connected(&mut self, groups: &[&Group], wanted: VariableSet) -> Result<()> {
        let mut pending: Vec<&Source> = groups.iter().flat_map(|group| &group.sources).collect();
        pending.retain(|source| !self.run.has_changed(source));
        while !self.is_empty() {
            let joined = joined_variables(self);
            let is_next = |index: &usize| match pending[*index] {
                Source::Fact(fact) if fact.variables().is_subset(joined) => true,
                Source::Fact(fact) => {
                    fact.variables().intersects(joined) && !wanted.is_subset(joined)
                }
                Source::Atom { variable, .. } => joined.contains(*variable),
                _ => false,
            };
            let candidates = (0..pending.len()).filter(is_next);
            let Some(next) = candidates.min_by_key(|&index| self.priority(pending[index], false))
            else {
                break;
            };
            match pending.remove(next) {
                Source::Fact(fact) => {
                    self.load_fact(&fact.term, fact.link, &fact.span, Role::Positive)?
                }
                Source::Atom { variable, atom } => self.load_atom(*variable, *atom),
                _ => {}
            }
        }
        Ok(())
    }
}

impl HeadRows<'_> {
    fn push_groups(&mut self, grouping: &Grouping, input: Option<Clause>) -> Result<()> {
        let run = self.run;
        let output = &run.statement.output;
        let mut groups = Groups::new(run, grouping, None, None);
        run.solve(&run.statement.body, input, output.variables, &mut groups)?;

        let mut columns = vec![Vec::new(); output.columns.len()];
        groups.for_each_group(|cells| {
            for (column, member) in columns.iter_mut().zip(&output.columns) {
                column.push(run.eval_with(member, cells)?);
            }
            Ok(())
        })?;
        let ids = columns.iter().map(|cells| self.encode(cells));
        self.push_ids(ids.collect::<Result<_>>()?)
    }

    /// An atom is kept alive by the run, and any other cell by the head's dictionary.
    fn encode(&self, cells: &[Cell]) -> Result<Vec<u32>> {
        let run = self.run;
        if cells.iter().any(|cell| matches!(cell, Cell::Atom(_))) {
            let ids = run.dictionary.encode(cells.iter().cloned(), &run.budget)?;
            return self.cells.adopt(&run.dictionary, &ids, &run.budget);
        }
        self.cells.encode(cells.iter().cloned(), &run.budget)
    }

    fn push_ids(&mut self, columns: Vec<Vec<u32>>) -> Result<()> {
        let is_whole = |row: usize| columns.iter().all(|ids| ids[row] != MISSING);
        let weights = (0..columns[0].len())
            .map(|row| is_whole(row).into())
            .collect();
        let mut batch = Batch { columns, weights };
        batch.drop_unmatched();
        if !batch.is_empty() {
            self.rows.push(batch)?;
        }
        Ok(())
    }
}

impl Consumer for HeadRows<'_> {
    fn demand(&self, _variables: &[Variable]) -> Demand {
        Demand::Groups
    }

    fn fork(&self) -> Self {
        Self {
            rows: self.rows.fork(),
            ..*self
        }
    }

    fn push(&mut self, rows: Rows) -> Result<()> {
        let run = self.run;
        let evaluate = |expr: &Expr| -> Result<Vec<Cell>> {
            (0..rows.len())
                .map(|row| run.eval_in(expr, &rows, row))
                .collect()
        };
        for factor in self.factors {
            let is_negative = |cell: &Cell| cell.as_number().is_some_and(|number| number < 0.0);
            if let Some(cell) = evaluate(factor)?.into_iter().find(is_negative) {
                return Err(run.wrong_kind(
                    factor,
                    "a factor from 0 in a recursive min or max",
                    &cell,
                ));
            }
        }

        let mut columns = Vec::new();
        for member in &run.statement.output.columns {
            let listed = member
                .as_variable()
                .and_then(|variable| rows.column(variable));
            columns.push(match (&member.kind, listed) {
                (_, Some(Column::Ids(ids))) => {
                    self.cells.adopt(&run.dictionary, ids, &run.budget)?
                }
                (ExprKind::Atom(atom), _) => vec![run.atom(*atom).id().number(); rows.len()],
                _ => self.encode(&evaluate(member)?)?,
            });
        }
        self.push_ids(columns)
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        Ok(self.rows.merge(later.rows)?)
    }
}
