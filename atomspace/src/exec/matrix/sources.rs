//! The ways in which a script can name the rows of a matrix: by type, by pattern, by a table, or
//! as a collection.

use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::flow::link_value_members;
use crate::matrix::{Axis, Matrix};
use crate::query::Query;
use crate::query::is_function;
use crate::select::Table;
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::*;
use crate::value::Value;

impl Axis {
    /// The atoms that a script means by a value.
    ///
    /// A `Type` means its atoms, and a `TypeInh` those of its subtypes too. A `Meet`, or a clause
    /// with variables, means the groundings of its first variable. These are sorted by name.
    /// A `List`, `Set` or `LinkValue` means its members, a matrix its rows, and a table its first
    /// column. An executable atom is executed first, and any other atom means itself.
    pub fn of_value(context: &mut Context, source: &Value) -> Result<Self> {
        match source.as_atom() {
            Some(pattern) if is_pattern(pattern) => Self::of_query(context, &query_of(pattern)?),
            Some(atom) if atom.is_executable() => {
                let result = evaluate_to_value(context, atom)?;
                axis_of_result(context, &result)
            }
            _ => axis_of_result(context, source),
        }
    }
}

/// Like [`Axis::of_value`], but nothing is searched for or executed.
pub(super) fn axis_of_result(context: &mut Context, source: &Value) -> Result<Axis> {
    if let Some(axis) = source.downcast_ref::<Axis>() {
        return Ok(axis.clone());
    }
    if let Some(table) = source.downcast_ref::<Table>() {
        return Axis::of_table(table);
    }
    if let Some(atom) = source.as_atom() {
        return Ok(match atom.named_type() {
            Some(ty) if atom.is_a(TypeInhNode) => Axis::of_type_and_subtypes(context, ty),
            Some(ty) => Axis::of_type(context, ty),
            None if is_collection(atom) => atom.members().to_vec().into(),
            None => vec![atom.clone()].into(),
        });
    }
    if let Some(members) = link_value_members(context, source)? {
        return members
            .iter()
            .map(|member| member.as_atom().cloned().ok_or_else(|| not_atoms(member)))
            .collect();
    }
    let rows = Matrix::try_from(source)
        .ok()
        .and_then(|matrix| matrix.rows().cloned());
    rows.ok_or_else(|| not_atoms(source))
}

fn not_atoms(value: &Value) -> Error {
    Error::wrong_operand(
        "listing rows",
        "a type, a query, atoms or a matrix with atoms",
        value,
    )
}

/// The table that a member of a link wraps, if it wraps one.
pub(super) fn as_table(member: &Atom) -> Option<&Table> {
    member.shim_value()?.downcast_ref()
}

pub(super) fn is_collection(atom: &Atom) -> bool {
    [ListLink, SetLink].contains(&atom.atom_type())
}

/// Whether the atom is a `Meet`, or a bare clause with variables.
pub(super) fn is_pattern(atom: &Atom) -> bool {
    atom.is_a(MeetLink) || (atom.is_link() && !is_function(atom) && !atom.is_closed())
}

/// The query of a pattern, whose variables must have an order. A bare clause has them in the order
/// of their appearance.
pub(super) fn query_of(pattern: &Atom) -> Result<Query> {
    let refuse = |expected| {
        Err(Error::wrong_operand(
            "a matrix",
            expected,
            &pattern.to_value(),
        ))
    };
    if !is_pattern(pattern) {
        return refuse("a Meet, or a clause with variables");
    }
    pattern.mark_as_run();
    let meet = if pattern.is_a(MeetLink) {
        pattern.clone()
    } else {
        Atom::link(MeetLink, &[pattern])?
    };

    let parts = Parts::of(&meet)?;
    let is_unordered = match parts.declaration {
        Some(declaration) => declaration.is_a(VariableSet),
        None => {
            parts.body.members().len() > 1
                && [AndLink, OrLink, PresentLink, ChoiceLink].contains(&parts.body.atom_type())
        }
    };
    if is_unordered && parts.nodes(parts.body).len() > 1 {
        return refuse("a Meet with a VariableList, to say which variable comes first");
    }
    Query::new(&meet)
}
