//! Explains an atom: the plan of a query, or the kernels of a formula.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Context;
use super::evaluate::evaluate;
use super::term::Term;
use crate::error::{Result, with_article};
use crate::query::Prepared;
use crate::store::Atom;
use crate::types::*;

/// See [`Context::explain`].
pub(super) fn explain(context: &mut Context, atom: &Atom) -> Result<String> {
    atom.mark_as_run();
    let ty = atom.atom_type();
    if ty.is_any(&[MeetLink, QueryLink, SatisfactionLink]) {
        return Prepared::new(context, atom)?.explain(context);
    }
    if ty.is_any(&[JoinLink, DualLink, FilterLink]) {
        return Ok(format!(
            "{} has neither a plan nor a kernel\n",
            with_article(ty)
        ));
    }

    let formula = match atom.members() {
        [_, _, stored] if ty.is_a(SetValueLink) => stored,
        _ => atom,
    };
    let kernels = trace_kernels(context, formula)?;
    if kernels.is_empty() {
        return Ok("no kernel is needed: there is nothing but Numbers to compute\n".into());
    }
    Ok(kernels)
}

/// Evaluates a formula in a scratch frame, and returns what the trace says about its kernels.
fn trace_kernels(context: &mut Context, formula: &Atom) -> Result<String> {
    let scratch = context.space().scratch()?;
    let outer_options = Arc::clone(&context.options);
    let text = Arc::new(Mutex::new(String::new()));
    let trace = Arc::clone(&text);
    context.trace_formulas(move |kernel| trace.lock().push_str(kernel));

    let outcome = context.within(scratch, |context| -> Result<()> {
        if let Term::Numeric(tensor) = evaluate(context, formula)? {
            context.runtime().explain(tensor)?;
        }
        Ok(())
    });
    context.options = outer_options;
    outcome?;
    Ok(std::mem::take(&mut *text.lock()))
}
