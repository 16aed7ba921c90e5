//! Runs a `FloatColumn` or `TransposeColumn` as one gather, where its members only read one key.
//!
//! Scripts for OpenCog's AtomSpace build their vectors this way. Executing the members one by one
//! gives the same result, and is what happens whenever this optimisation does not apply.

use tensor::{Element, Tensor};

use super::sources::is_collection;
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::evaluate_to_value;
use crate::exec::flow::{members_of, visible_copy};
use crate::matrix::{Axis, LazyMatrix, Matrix, is_constant};
use crate::query::is_function;
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::*;
use crate::value::Value;

pub(in crate::exec) enum GatheredColumn {
    /// What the members give, a row each.
    Rows(Matrix),
    /// This link must be executed member by member. Any input that has been executed already is
    /// filled in, so that it does not run twice.
    Declined(Atom),
}

/// A member that reads a value, or one number of it.
struct Read<'a> {
    owner: &'a Atom,
    key: &'a Atom,
    position: Option<f64>,
}

impl<'a> Read<'a> {
    fn of(member: &'a Atom) -> Option<Self> {
        match (member.atom_type(), member.members()) {
            (self::ValueOfLink | self::FloatValueOfLink, [owner, key])
                if !key.is_executable() && key.is_closed() =>
            {
                Some(Self {
                    owner,
                    key,
                    position: None,
                })
            }
            (self::ElementOfLink, [position, inner]) if inner.is_a(ValueOfLink) => {
                let &[position] = &position.numbers()?[..] else {
                    return None;
                };
                Some(Self {
                    position: Some(position),
                    ..Self::of(inner)?
                })
            }
            _ => None,
        }
    }

    /// The read that a `Rule` does on whatever it is given.
    fn of_rule(rule: &'a Atom) -> Option<Self> {
        if rule.atom_type() != RuleLink {
            return None;
        }
        let Parts {
            declaration,
            body,
            rewrites: [rewrite],
            ..
        } = Parts::of(rule).ok()?
        else {
            return None;
        };
        let takes_anything =
            body.atom_type() == VariableNode && declaration.is_none_or(|declared| declared == body);
        Self::of(rewrite).filter(|read| takes_anything && read.owner == body)
    }
}

pub(in crate::exec) fn gather_column(context: &mut Context, link: &Atom) -> Result<GatheredColumn> {
    let members = match link.members() {
        // A gather would not see that a member reads a parameter.
        _ if context.learning.is_active() => return Ok(GatheredColumn::Declined(link.clone())),
        [filter] if filter.atom_type() == FilterLink => {
            return gather_filtered(context, link, filter);
        }
        [list] if is_collection(list) => list.members(),
        [_] => &[],
        several => several,
    };
    Ok(match gather_members(context, members) {
        Some(rows) => GatheredColumn::Rows(rows),
        None => GatheredColumn::Declined(link.clone()),
    })
}

fn gather_members(context: &mut Context, members: &[Atom]) -> Option<Matrix> {
    let first = Read::of(members.first()?)?;
    let mut owners = Vec::with_capacity(members.len());
    for member in members {
        let read = Read::of(member)
            .filter(|read| read.key == first.key && read.position == first.position)?;
        owners.push(read.owner.clone());
    }
    gather_reads(context, &owners.into(), &first)
}

fn gather_filtered(context: &mut Context, link: &Atom, filter: &Atom) -> Result<GatheredColumn> {
    let [rule, input] = filter.members() else {
        return Ok(GatheredColumn::Declined(link.clone()));
    };
    let Some(read) = Read::of_rule(rule) else {
        return Ok(GatheredColumn::Declined(link.clone()));
    };

    let mut input = if is_function(input) {
        evaluate_to_value(context, input)?
    } else {
        input.to_value()
    };
    let mut owners = input.downcast_ref::<Axis>().cloned();
    if let Some(atom) = input.as_atom() {
        owners = is_collection(atom).then(|| atom.members().to_vec().into());
    } else if owners.is_none() && input.is_a(LinkValue) && !input.is_a(FlatStream) {
        // Reading a stream or a queue uses its members up, so they replace it.
        let members = members_of(context, &input)?.unwrap_or_default();
        owners = members
            .iter()
            .map(|member| member.as_atom().cloned())
            .collect();
        input = Value::Link(members);
    }
    if let Some(owners) = owners
        && let Some(rows) = gather_reads(context, &owners, &read)
    {
        return Ok(GatheredColumn::Rows(rows));
    }

    let filter = Atom::unchecked_link(FilterLink, &[rule.clone(), Atom::shim(input)?])?;
    Atom::unchecked_link(link.atom_type(), &[filter]).map(GatheredColumn::Declined)
}

/// After any error this gives `None`, and leaves it to the members to say what is wrong.
fn gather_reads(context: &mut Context, owners: &Axis, read: &Read<'_>) -> Option<Matrix> {
    if owners.iter().any(Atom::is_executable) {
        return None;
    }
    let first_value = visible_copy(context, owners.first()?).value(read.key)?;
    if !is_constant(&first_value) || first_value.as_atom().is_some() {
        return None;
    }
    context.memo.note_read();
    let rows = Matrix::gather(context, owners, read.key, None).ok()?;
    let Some(position) = read.position else {
        return Some(rows);
    };

    let [height, width] = rows.shape();
    if position.fract() != 0.0 || !(0.0..width as f64).contains(&position) {
        return None;
    }
    let indices: Vec<f64> = (0..height)
        .map(|row| (row * width) as f64 + position)
        .collect();
    let column = rows
        .lazy()
        .into_numbers()
        .gather(Tensor::from_f64s(Element::F64, &indices));
    LazyMatrix::of_tensor(column).ok()?.compute(context).ok()
}
