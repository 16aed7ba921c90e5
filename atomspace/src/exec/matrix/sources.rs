//! The ways to name the rows of a matrix: by type, by key, by query, or as any collection.

use super::axis::Origin;
use super::listing_cache::Selection;
use super::numbering::in_order;
use super::{Axis, Matrix};
use crate::error::{Error, Result};
use crate::exec::rewrite::is_function;
use crate::exec::{Context, Query};
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::*;
use crate::value::Value;

/// Each of these but a collection gives its atoms once, in the order of their names.
impl Axis {
    /// The atoms of exactly this type, but for patterns. Listing them again reads only what has changed.
    pub fn of_type(context: &Context, ty: Type) -> Self {
        context
            .session()
            .listings()
            .list(context.space(), Selection::Type(ty))
    }

    /// The atoms that have a value under `key`. Listing them again reads only what has changed.
    pub fn with_key(context: &Context, key: &Atom) -> Self {
        context
            .session()
            .listings()
            .list(context.space(), Selection::Key(key.clone()))
    }

    /// The groundings of a query's first variable.
    pub fn of_query(context: &mut Context, query: &Query) -> Result<Self> {
        let rows = query.groundings(context)?;
        if rows.width == 0 {
            return Err(Error::wrong_operand(
                "listing rows",
                "a query with a variable",
                &query.as_atom().into(),
            ));
        }
        let firsts = rows.cells.into_iter().step_by(rows.width);
        Ok(in_order(firsts.filter(Atom::is_closed).collect()).chosen_as(Origin::Found))
    }

    /// The atoms that a script means by a value: those of a `Type`, or under a `TypeInh`; those of
    /// a `Meet`, or of a clause with variables; the members of a `List`, `Set` or `LinkValue`; the rows of a matrix;
    /// those that an executable atom gives; or else the atom itself.
    pub fn of_value(context: &mut Context, source: &Value) -> Result<Self> {
        match source.as_atom() {
            Some(pattern) if is_pattern(pattern) => Self::of_query(context, &query_of(pattern)?),
            Some(atom) if atom.is_executable() => {
                let result = context.evaluate_fully(atom)?;
                Self::of_result(context, &result)
            }
            _ => Self::of_result(context, source),
        }
    }

    pub(super) fn of_result(context: &mut Context, source: &Value) -> Result<Self> {
        let refusal = |value: &Value| {
            Error::wrong_operand(
                "listing rows",
                "a type, a query, atoms or a matrix with atoms",
                value,
            )
        };
        if let Some(axis) = source.downcast_ref::<Self>() {
            return Ok(axis.clone());
        }
        if let Some(atom) = source.as_atom() {
            return Ok(match atom.named_type() {
                Some(ty) if atom.is_a(TypeInhNode) => context
                    .session()
                    .listings()
                    .list(context.space(), Selection::TypeAndSubtypes(ty)),
                Some(ty) => Self::of_type(context, ty),
                None if is_collection(atom) => atom.members().to_vec().into(),
                None => vec![atom.clone()].into(),
            });
        }
        match context.link_value_members(source)? {
            Some(members) => members
                .iter()
                .map(|it| it.as_atom().cloned().ok_or_else(|| refusal(it)))
                .collect(),
            None => Matrix::try_from(source)
                .ok()
                .and_then(|it| it.rows().cloned())
                .ok_or_else(|| refusal(source)),
        }
    }
}

pub fn is_collection(atom: &Atom) -> bool {
    matches!(atom.atom_type(), self::ListLink | self::SetLink)
}

pub fn is_pattern(atom: &Atom) -> bool {
    atom.is_a(MeetLink) || (atom.is_link() && !is_function(atom) && !atom.is_closed())
}

/// A bare clause has its variables in the order of their appearance.
pub fn query_of(pattern: &Atom) -> Result<Query> {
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
    let has_no_order = match parts.declaration {
        Some(declared) => declared.is_a(VariableSet),
        None => {
            parts.body.members().len() > 1
                && [AndLink, OrLink, PresentLink, ChoiceLink].contains(&parts.body.atom_type())
        }
    };
    if has_no_order && parts.nodes(parts.body).len() > 1 {
        return refuse("a Meet with a VariableList, to say which variable comes first");
    }
    Query::new(&meet)
}
