//! Parses the clauses whose rows come from outside the space's facts: `row` and `nearest`.

use relation::Variable;

use super::form::Form;
use super::tree::{Group, Search, Source, TableClause, TableOrigin};
use super::{Constant, Parsed, Parser};
use crate::select::error::Fault;

const ROW: &str = "(row ,TABLE ?VARIABLE ...)";
const NEAREST: &str = "(nearest KEY QUERY ?ATOM ?SCORE COUNT [#:index NAME] [#:metric NAME])";

impl<'a> Parser<'a> {
    pub(super) fn row_clause(&mut self, form: &Form<'a>, operands: &[Form<'a>]) -> Parsed<Source> {
        let [table, columns @ ..] = operands else {
            return Err(self.misused(ROW, "row", form));
        };
        let Some(Constant::Parameter(index)) = self.constant(table) else {
            return Err(self.misused(ROW, "row", form));
        };
        let mut variables = Vec::new();
        for column in columns {
            variables.push(self.column_variable(column)?);
        }
        let origin = TableOrigin::Parameter {
            index,
            width: variables.len(),
            span: form.span.clone(),
        };
        self.table_source(origin, variables, form)
    }

    pub(super) fn nearest_clause(
        &mut self,
        form: &Form<'a>,
        operands: &[Form<'a>],
    ) -> Parsed<Source> {
        let [key, query, atom, score, count, options @ ..] = operands else {
            return Err(self.misused(NEAREST, "nearest", form));
        };
        let mut search = Search {
            key: self.key(key, form)?,
            query: self.constant_expr(query)?,
            atom: self
                .variable(atom)?
                .ok_or_else(|| self.expected("a variable", atom))?,
            score: self.column_variable(score)?,
            count: self.constant_expr(count)?,
            index: None,
            metric: None,
            span: form.span.clone(),
        };
        for option in options.chunks(2) {
            match (option[0].symbol(), option.get(1)) {
                (Some("#:index"), Some(name)) => search.index = Some(self.constant_expr(name)?),
                (Some("#:metric"), Some(name)) => search.metric = Some(self.constant_expr(name)?),
                _ => return Err(self.expected(NEAREST, form)),
            }
        }
        let variables = vec![Some(search.atom), search.score];
        self.table_source(TableOrigin::Search(search), variables, form)
    }

    fn column_variable(&mut self, form: &Form<'a>) -> Parsed<Option<Variable>> {
        match self.variable(form)? {
            None if form.symbol() != Some("_") => Err(self.expected("a variable or `_`", form)),
            variable => Ok(variable),
        }
    }

    fn table_source(
        &mut self,
        origin: TableOrigin,
        variables: Vec<Option<Variable>>,
        form: &Form<'a>,
    ) -> Parsed<Source> {
        let Some(tables) = &mut self.tables else {
            return Err(self.expected(
                "a clause on the space's facts, since `row` and `nearest` work only in a select",
                form,
            ));
        };
        tables.push(origin);
        Ok(Source::Table(TableClause {
            table: tables.len() - 1,
            variables,
            span: form.span.clone(),
        }))
    }

    /// A search finds the nearest atoms that pass all other clauses. That has a meaning for only one
    /// search, at the top.
    pub(super) fn check_searches(&self, body: &Group) -> Parsed<()> {
        let searches = self
            .tables
            .iter()
            .flatten()
            .filter_map(|origin| match origin {
                TableOrigin::Search(search) => Some(search),
                TableOrigin::Parameter { .. } => None,
            });
        for (earlier, search) in searches.enumerate() {
            if earlier > 0
                || !body
                    .sources
                    .iter()
                    .any(|source| source.span() == Some(&search.span))
            {
                let expected = "at most one `nearest`, outside any `or`, `not` and `optional`";
                return Err(self.error(&search.span, Fault::Syntax { expected }));
            }
        }
        Ok(())
    }
}
