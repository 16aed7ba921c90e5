//! Runs a client's `select`, and defines and explains its rules.

use atomspace::internal::text::items;
use atomspace::rules::{self, Proof};
use atomspace::select::{Cell, Select, Table};
use atomspace::{AtomSpace, Context, Result};

use super::arguments;
use super::commands::Client;
use crate::backend::{Write, in_space};
use crate::table_text::{read_cell, read_table};

impl Client<'_> {
    /// Runs a `select`. `rest` is empty, or has the parameters as `(alist (cons "name" cell) …)`.
    pub(super) fn select(&mut self, text: &str, rest: &[&str]) -> Result<Table> {
        let select = Select::cached(self.context.session(), &arguments::string(text)?)?;
        self.with_parameters(rest, |context, parameters| select.run(context, parameters))
    }

    pub(super) fn define_rule(&mut self, text: &str, rest: &[&str]) -> Result<()> {
        let text = arguments::string(text)?;
        let rule = self.with_parameters(rest, |context, parameters| {
            rules::define(context, &text, parameters)
        })?;
        self.write_through(Write::Atom(&rule))
    }

    pub(super) fn why(&mut self, text: &str, rest: &[&str]) -> Result<Option<Proof>> {
        let text = arguments::string(text)?;
        self.with_parameters(rest, |context, parameters| {
            rules::why(context, &text, parameters)
        })
    }

    fn with_parameters<T: Send>(
        &mut self,
        rest: &[&str],
        work: impl FnOnce(&Context, &[(&str, Cell)]) -> Result<T> + Send,
    ) -> Result<T> {
        // The atoms inside a parameter's value go here, so that the served space does not change.
        let scratch = AtomSpace::new();
        let parameters = in_space(&mut self.context, &scratch, |context| {
            read_parameters(context, rest.first().unwrap_or(&"()"))
        })?;
        let parameters: Vec<(&str, Cell)> = parameters
            .iter()
            .map(|(name, cell)| (name.as_str(), cell.clone()))
            .collect();

        let context = &mut self.context;
        self.shared
            .thread_pools
            .run(move || work(context, &parameters))
    }
}

fn read_parameters(context: &mut Context, text: &str) -> Result<Vec<(String, Cell)>> {
    let mut parameters = Vec::new();
    for (name, cell) in arguments::pairs(text)? {
        let cell = match items(cell).as_deref() {
            Some(["table", ..]) => Cell::Value(read_table(context, cell)?.into()),
            _ => read_cell(context, cell)?,
        };
        parameters.push((arguments::string(name)?, cell));
    }
    Ok(parameters)
}
