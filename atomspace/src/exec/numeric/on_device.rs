//! OnDevice, which says where one expression is computed.

use std::sync::Arc;

use super::operand::operand;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::{Rule::Pure, Rules, evaluate_to_value};
use crate::exec::term::{Term, exactly, wrong_operand};
use crate::store::Atom;
use crate::types::OnDeviceLink;

pub(super) const RULES: Rules = &[(OnDeviceLink, Pure(on_device))];

fn on_device(context: &mut Context, link: &Atom) -> Result<Term> {
    let [device, expression] = exactly(link)?;
    let device = evaluate_to_value(context, device)?;
    let Some(node) = device.as_atom().filter(|atom| !atom.is_link()) else {
        return Err(wrong_operand(link, "a node that names a device", &device));
    };
    let Ok(placement) = node.name().parse();

    let inner_options = Arc::new(context.options.with_placement(placement));
    let outer_options = std::mem::replace(&mut context.options, inner_options);
    let checkpoint = context.memo.checkpoint();
    let result = compute(context, expression);
    // What was computed in here must not be reused where another placement holds.
    context.memo.rewind(checkpoint);
    context.options = outer_options;
    result
}

fn compute(context: &mut Context, expression: &Atom) -> Result<Term> {
    match operand(context, expression)? {
        Term::Numeric(tensor) if tensor.as_literal().is_none() => {
            Ok(Term::Numeric(context.runtime().compute_and_move(tensor)?))
        }
        other => Ok(other),
    }
}
