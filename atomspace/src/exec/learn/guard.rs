//! Refuses what could read a parameter behind the tensor graph's back. The gradient would miss that use.
//! In training, it would also get the numbers from before the first step.

use foldhash::HashSet;

use crate::error::{LearningError, Result};
use crate::exec::Context;
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

/// These run their members in other contexts, or in batches.
const OPAQUE_TYPES: &[Type] = &[
    SatisfyingLink,
    ParallelLink,
    ExecuteThreadedLink,
    PureExecLink,
];
/// `read_by` has seen whether these read a parameter.
const SAFE_TYPES: &[Type] = &[
    ValueOfLink,
    FloatValueOfLink,
    StreamValueOfLink,
    LiteralValueOfLink,
    BoolValueOfLink,
    GatherLink,
];

fn refuse(operation: &'static str) -> Result<()> {
    let place = None;
    Err(LearningError::NoGradient { operation, place }.into())
}

/// Whether a parameter's key is one of the atoms, or with `is_deep`, anywhere inside them.
fn mentions_key(context: &Context, atoms: &[Atom], is_deep: bool) -> bool {
    let keys = Vec::from_iter(
        context
            .learning
            .parameters
            .iter()
            .map(|bound| bound.place.key()),
    );
    let mut seen = HashSet::default();
    let mut pending = Vec::from_iter(atoms);
    while let Some(atom) = pending.pop() {
        if keys.iter().any(|key| key.same_content(atom)) {
            return true;
        }
        if is_deep && seen.insert(atom) {
            pending.extend(atom.members());
        }
    }
    false
}

/// Whether a use that has no gradient gets the right numbers, and was asked for.
fn may_read_unseen(context: &Context) -> bool {
    context.learning.is_shielded && context.learning.draws.is_none()
}

pub(super) fn check_link(context: &Context, link: &Atom) -> Result<()> {
    let ty = link.atom_type();
    if !SAFE_TYPES.contains(&ty)
        && !may_read_unseen(context)
        && mentions_key(context, link.members(), ty.is_any(OPAQUE_TYPES))
    {
        return refuse("reading a parameter other than by FloatValueOf or Gather");
    }
    Ok(())
}

/// A procedure can read any value.
pub(in crate::exec) fn check_call(context: &Context, arguments: &[Value]) -> Result<()> {
    if !context.learning.is_active() || may_read_unseen(context) {
        return Ok(());
    }
    let atoms = Vec::from_iter(arguments.iter().filter_map(Value::as_atom).cloned());
    if !context.learning.is_shielded || mentions_key(context, &atoms, true) {
        return refuse("a call of a procedure");
    }
    Ok(())
}
