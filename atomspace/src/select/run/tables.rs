//! The clauses `row` and `nearest`, each of which joins the rows of a table.
//!
//! `nearest` must give the k nearest atoms that have a match. So before the run itself, trial runs find
//! out which atoms have one.

use std::time::Instant;

use relation::{Relation, Variable, VariableSet};
use tensor::Metric;

use super::Run;
use super::load::Loader;
use super::log::Origin;
use super::rows::Collector;
use crate::Context;
use crate::error::Result;
use crate::select::error::Fault;
use crate::select::syntax::{Expr, Search, Source, TableClause, TableOrigin};
use crate::select::{Cell, Table};
use crate::store::Atom;
use crate::tuning::NEAREST_OVERFETCH;
use crate::types::ConceptNode;

/// What a `nearest` clause asks of the vectors under a key.
pub struct VectorSearch {
    pub key: Atom,
    /// An atom, or numbers.
    pub query: Cell,
    pub index: Option<String>,
    pub metric: Option<Metric>,
}

/// Runs the statement with some tables, and lists the atoms that a variable has in its matches.
pub type Trial<'a> = &'a dyn Fn(&[Option<Table>], Variable) -> Result<Vec<Atom>>;

impl<'a> Run<'a> {
    /// The statement's tables.
    pub fn make_tables(&self, context: &Context, trial: Trial<'_>) -> Result<Vec<Option<Table>>> {
        let origins = &self.statement.tables;
        let mut tables = Vec::with_capacity(origins.len());
        for origin in origins {
            let TableOrigin::Parameter { index, width, span } = origin else {
                tables.push(None);
                continue;
            };
            let given = self.parameters[*index];
            let wrong = |expected, got| self.error(span, Fault::WrongKind { expected, got });
            let Some(table) = context.table_of(given)? else {
                return Err(wrong("a table, or a matrix with atoms", given.describe()));
            };
            if table.columns().len() != *width {
                let got = format!("{width} for `{}`", table.columns().join("`, `"));
                return Err(wrong("a variable or `_` for each column", got));
            }
            tables.push(Some(self.with_concepts(table, tables.len())?));
        }
        for (position, origin) in origins.iter().enumerate() {
            if let TableOrigin::Search(search) = origin {
                let mut tried = tables.clone();
                let matched = |candidates: Option<&Table>| {
                    tried[position] = candidates.cloned();
                    trial(&tried, search.atom)
                };
                tables[position] = Some(self.nearest_with_matches(context, search, matched)?);
            }
        }
        Ok(tables)
    }

    /// Where a table's column is joined with atoms, a text stands for its `Concept`, as a parameter does.
    fn with_concepts(&self, table: Table, position: usize) -> Result<Table> {
        let mut atoms = VariableSet::default();
        let mut variables = Vec::new();
        self.statement
            .body
            .for_each_source(&mut |source, _, _| match source {
                Source::Fact(fact) => atoms |= self.atom_variables(fact),
                Source::Attribute(attribute) => atoms |= VariableSet::of(attribute.subject),
                Source::Path(_) => atoms |= source.variables(),
                Source::Table(clause) if clause.table == position => {
                    variables.clone_from(&clause.variables)
                }
                _ => {}
            });
        let is_name = |cell: &Cell, variable: &Option<Variable>| {
            matches!(cell, Cell::Text(_))
                && variable.is_some_and(|variable| atoms.contains(variable))
        };
        let has_names = |row: &[Cell]| {
            row.iter()
                .zip(&variables)
                .any(|(cell, variable)| is_name(cell, variable))
        };
        if !table.rows().any(has_names) {
            return Ok(table);
        }
        let mut rows = Vec::from_iter(table.rows().map(Vec::from));
        for (cell, variable) in rows
            .iter_mut()
            .flat_map(|row| row.iter_mut().zip(&variables))
        {
            if let Cell::Text(name) = &*cell
                && is_name(cell, variable)
            {
                *cell = Atom::node(ConceptNode, name)?.into();
            }
        }
        Table::from_rows(table.columns().into(), rows)
    }

    /// `matched` lists the atoms of a table that have a match, or without a table all that do.
    fn nearest_with_matches(
        &self,
        context: &Context,
        search: &Search,
        mut matched: impl FnMut(Option<&Table>) -> Result<Vec<Atom>>,
    ) -> Result<Table> {
        let request = self.request_of(search)?;
        let k = self.eval_count(&search.count)? as usize;
        let body = &self.statement.body;
        if body.sources.len() == 1 && body.tests.is_empty() && body.stages.is_empty() {
            return context.nearest_table(&request, k, None);
        }

        let mut first_matched = |count: usize| -> Result<(Table, bool)> {
            let candidates = context.nearest_table(&request, count, None)?;
            let passed: foldhash::HashSet<Atom> = matched(Some(&candidates))?.into_iter().collect();
            let has_passed =
                |row: &&[Cell]| matches!(&row[0], Cell::Atom(atom) if passed.contains(atom));
            let rows = candidates.rows().filter(has_passed).take(k);
            let table =
                Table::from_rows(candidates.columns().into(), rows.map(Vec::from).collect())?;
            let is_complete = table.len() == k || candidates.len() < count;
            Ok((table, is_complete))
        };
        let (table, is_complete) = first_matched(k.saturating_mul(NEAREST_OVERFETCH))?;
        if is_complete {
            Ok(table)
        } else if self.can_run_without(search) {
            context.nearest_table(&request, k, Some(matched(None)?))
        } else {
            Ok(first_matched(usize::MAX)?.0)
        }
    }

    /// Whether another source binds the search's atom, and no clause needs its score.
    fn can_run_without(&self, search: &Search) -> bool {
        let body = &self.statement.body;
        let others = body
            .sources
            .iter()
            .filter(|source| source.span() != Some(&search.span));
        let mut is_bound = false;
        let mut mentioned = VariableSet::default();
        for source in others {
            // Alone, a path of no steps leaves out the atoms that have no edge.
            is_bound |= source.variables().contains(search.atom)
                && !matches!(source, Source::Path(_) | Source::Union(_));
            mentioned |= source.variables();
        }
        for test in &body.tests {
            mentioned |= test.variables();
        }
        for stage in &body.stages {
            mentioned |= stage.mentions();
        }
        let has_anchored_path = body.sources.iter().any(|source| {
            matches!(source, Source::Path(path) if source.variables() == VariableSet::of(search.atom)
                && path.ends.iter().any(|end| end.has_constant(&self.statement.atoms)))
        });
        (is_bound || has_anchored_path)
            && !search.score.is_some_and(|score| mentioned.contains(score))
    }

    fn request_of(&self, search: &Search) -> Result<VectorSearch> {
        let text_of = |expr: &Expr| match self.eval_constant(expr)? {
            Cell::Text(text) => Ok(String::from(&*text)),
            other => Err(self.wrong_kind(expr, "a text", &other)),
        };
        let metric_of = |expr: &Expr| {
            let name = text_of(expr)?;
            match Metric::NAMED.iter().find(|(known, _)| *known == name) {
                Some(&(_, metric)) => Ok(metric),
                None => {
                    Err(self.wrong_kind(expr, "cosine, dot or euclidean", &name.as_str().into()))
                }
            }
        };
        let query = match self.eval_constant(&search.query)? {
            Cell::Text(name) => Cell::Atom(Atom::node(ConceptNode, &name)?),
            query @ (Cell::Atom(_) | Cell::Value(_) | Cell::Number(_) | Cell::Integer(_)) => query,
            other => return Err(self.wrong_kind(&search.query, "a vector or an atom", &other)),
        };
        Ok(VectorSearch {
            key: self.atom(search.key).clone(),
            query,
            index: search.index.as_ref().map(text_of).transpose()?,
            metric: search.metric.as_ref().map(metric_of).transpose()?,
        })
    }

    /// The atoms that a variable has in the matches, each once.
    pub fn matched_atoms(&'a self, variable: Variable) -> Result<Vec<Atom>> {
        let variables = [variable];
        let mut collector = Collector::new(self, &variables);
        self.solve(
            &self.statement.body,
            None,
            VariableSet::of(variable),
            &mut collector,
        )?;
        let mut ids = collector.into_matches().batch.columns.remove(0);
        ids.sort_unstable();
        ids.dedup();
        let atom_of = |id| match self.dictionary.decode(id) {
            Cell::Atom(atom) => Some(atom),
            _ => None,
        };
        Ok(ids.into_iter().filter_map(atom_of).collect())
    }

    /// The variables of a clause whose columns have nothing but atoms.
    pub(super) fn atom_columns(&self, clause: &TableClause) -> VariableSet {
        let Some(Some(table)) = self.tables.get(clause.table) else {
            return clause.variables.iter().take(1).flatten().copied().collect();
        };
        let has_atoms = |column: usize| {
            table
                .rows()
                .all(|row| matches!(row[column], Cell::Atom(_) | Cell::Missing))
        };
        let columns = clause.variables.iter().enumerate();
        columns
            .filter_map(|(column, variable)| variable.filter(|_| has_atoms(column)))
            .collect()
    }
}

impl Loader<'_> {
    /// A row matches unless it lacks the cell of a variable.
    pub fn load_table(&mut self, clause: &TableClause) -> Result<()> {
        let start = Instant::now();
        let run = self.run;
        let Some(table) = &run.tables[clause.table] else {
            return Ok(());
        };
        let is_whole = |row: &&[Cell]| {
            let mut cells = row.iter().zip(&clause.variables);
            cells.all(|(cell, variable)| variable.is_none() || !cell.is_missing())
        };
        let rows: Vec<&[Cell]> = table.rows().filter(is_whole).collect();
        let mut columns = Vec::new();
        for (column, variable) in clause.variables.iter().enumerate() {
            run.runtime.monitor().check()?;
            columns.push(match variable {
                Some(_) => {
                    let cells =
                        Vec::from_iter(rows.iter().map(|row| run.as_seen(row[column].clone())));
                    run.dictionary.encode(cells, &run.budget)?
                }
                None => vec![0; rows.len()],
            });
        }
        self.add(
            Relation::new(columns).distinct(&run.runtime)?,
            &clause.variables,
            true,
        );
        self.log(&clause.span, Origin::Table, start);
        Ok(())
    }
}
