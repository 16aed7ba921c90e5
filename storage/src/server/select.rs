//! Runs a client's `select`, for the commands `cog-select` and `cog-select-plan`.

use atomspace::select::{Cell, Select, Table};
use atomspace::{AtomSpace, Context, Result};

use super::arguments;
use super::commands::Client;
use crate::backend::in_space;
use crate::table_text::read_cell;

impl Client<'_> {
    /// Runs a `select`. `rest` is empty, or has the parameters as `(alist (cons "name" cell) …)`.
    pub(super) fn select(&mut self, text: &str, rest: &[&str]) -> Result<Table> {
        let select = Select::cached(self.context.session(), &arguments::string(text)?)?;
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
            .run(move || select.run(context, &parameters))
    }
}

fn read_parameters(context: &mut Context, text: &str) -> Result<Vec<(String, Cell)>> {
    let mut parameters = Vec::new();
    for (name, cell) in arguments::pairs(text)? {
        parameters.push((arguments::string(name)?, read_cell(context, cell)?));
    }
    Ok(parameters)
}
