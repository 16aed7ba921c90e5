//! Has a server run a `select`, and reads the table that it sends back.

use atomspace::internal::text::Writer;
use atomspace::select::{Cell, Table};
use atomspace::{Context, Result, Session};

use super::Connection;
use crate::backend::TableRequest;
use crate::table_text::{read_table, write_cells, write_table};

impl Connection {
    pub(super) fn request_table(
        &mut self,
        context: &mut Context,
        request: TableRequest<'_>,
    ) -> Result<Table> {
        let frame = self.top_frame(context.space())?;
        let reply = self.wire.request(|out| {
            match request {
                TableRequest::Select(text, parameters) => {
                    write_statement(out.push("(cog-select"), text, parameters, context.session())?
                }
                TableRequest::Plan(text, parameters) => write_statement(
                    out.push("(cog-select-plan"),
                    text,
                    parameters,
                    context.session(),
                )?,
                TableRequest::Describe => _ = out.push("(cog-describe"),
            }
            out.push(&frame).push(")");
            Ok(())
        })?;

        if let Ok(table) = read_table(context, &reply) {
            return Ok(table);
        }
        // The reply may have types that only the server knows.
        self.learn_types(context.space())?;
        read_table(context, &reply)
    }
}

/// Writes ` "text" (alist (cons "name" cell) …)`.
fn write_statement(
    out: &mut Writer,
    text: &str,
    parameters: &[(&str, Cell)],
    session: &Session,
) -> Result<()> {
    out.quoted(text);
    out.push(" (alist");
    for (name, cell) in parameters {
        out.push(" (cons").quoted(name);
        if let Cell::Value(value) = cell
            && let Some(table) = value.downcast_ref()
        {
            write_table(out.push(" "), table, session)?;
        } else {
            write_cells(out, std::slice::from_ref(cell))?;
        }
        out.push(")");
    }
    out.push(")");
    Ok(())
}
