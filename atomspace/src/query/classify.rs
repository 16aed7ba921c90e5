//! Tells the atoms that a query evaluates from those that it searches for.

use crate::stack::deep;
use crate::store::Atom;
use crate::types::{self, *};

/// Whether an atom executes to something other than true or false.
pub(crate) fn is_function(atom: &Atom) -> bool {
    atom.is_executable() && !atom.atom_type().is_any(&[EvaluatableLink, ValueShimLink])
}

/// Whether a clause is evaluated, and not searched for.
pub(crate) fn is_test(clause: &Atom) -> bool {
    match (clause.atom_type(), clause.members()) {
        (types::MemberLink | types::SubsetLink, [part, whole]) => {
            is_value(part) || is_value(whole) || (is_function(part) && whole.is_a(SetLink))
        }
        (types::MemberLink | types::SubsetLink, _) => false,
        (types::EvaluationLink, [predicate, ..]) => {
            let callable = [ProcedureNode, LambdaLink, EvaluatableLink];
            predicate.atom_type().is_any(&callable)
        }
        (types::ExecutionOutputLink, [schema, ..]) => {
            let callable = [GroundedProcedureNode, DefinedProcedureNode, LambdaLink];
            schema.atom_type().is_any(&callable)
        }
        (types::PutLink, [.., body, _]) => {
            body.atom_type().is_any(&[DefinedProcedureNode, LambdaLink]) || deep(|| is_test(body))
        }
        (ty, _) => {
            let conditions = [
                EvaluatableLink,
                BooleanOutputSig,
                CondLink,
                DefinedPredicateNode,
            ];
            clause.is_executable() && ty.is_any(&conditions) && ty != EvaluationLink
        }
    }
}

/// Whether one side of a `Member` or a `Subset` reads a value, or is one.
fn is_value(side: &Atom) -> bool {
    match side.shim_value() {
        // A shim of one number is a parameter of a cached pattern, and stands for a node.
        Some(value) => !matches!(value.as_floats(), Some([_])),
        None => side.atom_type().is_any(&[ValueOfLink, ValueLiteralLink]),
    }
}
