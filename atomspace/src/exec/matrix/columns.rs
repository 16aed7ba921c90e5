//! Lets `FloatColumn` and `TransposeColumn` gather, where their members only read one key.

use super::sources::is_collection;
use super::{Axis, Matrix};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::rewrite::is_function;
use crate::formula::{Element, Graph};
use crate::store::Atom;
use crate::store::scope::Parts;
use crate::types::*;
use crate::value::Value;

/// A member that reads a value, or one number of it.
struct Read<'a> {
    holder: &'a Atom,
    key: &'a Atom,
    position: Option<f64>,
}

impl<'a> Read<'a> {
    fn of(member: &'a Atom) -> Option<Self> {
        match (member.atom_type(), member.members()) {
            (self::ValueOfLink | self::FloatValueOfLink, [holder, key])
                if !key.is_executable() && key.is_closed() =>
            {
                Some(Self {
                    holder,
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

    /// That of a `Rule` that reads from whatever it is given.
    fn of_rule(rule: &'a Atom) -> Option<Self> {
        let Parts {
            declaration,
            body,
            rewrites: [rewrite],
            ..
        } = Parts::of(rule).ok()?
        else {
            return None;
        };
        let is_bare = body.atom_type() == VariableNode && declaration.is_none_or(|it| it == body);
        Self::of(rewrite).filter(|read| is_bare && read.holder == body)
    }
}

impl Context {
    /// What the members of a column link give, a row each, if one gather can tell. Otherwise the
    /// link to execute member by member, which has any input that was executed here filled in.
    pub(in crate::exec) fn gather_column(&mut self, link: &Atom) -> Result<Result<Matrix, Atom>> {
        let members = match link.members() {
            [filter] if filter.atom_type() == FilterLink => {
                return self.gather_filtered(link, filter);
            }
            [list] if is_collection(list) => list.members(),
            [_] => &[],
            several => several,
        };
        let Some(first) = members.first().and_then(Read::of) else {
            return Ok(Err(link.clone()));
        };
        let is_alike = |read: &Read<'_>| read.key == first.key && read.position == first.position;
        let holders = members.iter().map(|member| {
            Read::of(member)
                .filter(is_alike)
                .map(|read| read.holder.clone())
        });
        Ok(holders
            .collect::<Option<_>>()
            .and_then(|holders| self.gather_reads(&holders, &first))
            .ok_or_else(|| link.clone()))
    }

    fn gather_filtered(&mut self, link: &Atom, filter: &Atom) -> Result<Result<Matrix, Atom>> {
        let [rule, input] = filter.members() else {
            return Ok(Err(link.clone()));
        };
        let Some(read) = Some(rule)
            .filter(|it| it.atom_type() == RuleLink)
            .and_then(Read::of_rule)
        else {
            return Ok(Err(link.clone()));
        };
        let mut input = if is_function(input) {
            self.evaluate_fully(input)?
        } else {
            input.to_value()
        };
        let holders = match input.as_atom() {
            Some(atom) => is_collection(atom).then(|| atom.members().to_vec().into()),
            None if input.downcast_ref::<Axis>().is_some() => input.downcast_ref().cloned(),
            None if input.is_a(LinkValue) && !input.is_a(FlatStream) => {
                let members = self.members_of(&input)?.unwrap_or_default();
                input = members.clone().into();
                members
                    .iter()
                    .map(|member| member.as_atom().cloned())
                    .collect()
            }
            None => None,
        };
        if let Some(matrix) = holders.and_then(|holders| self.gather_reads(&holders, &read)) {
            return Ok(Ok(matrix));
        }
        let filter = Atom::unchecked_link(FilterLink, &[rule.clone(), Atom::shim(input)?])?;
        Atom::unchecked_link(link.atom_type(), &[filter]).map(Err)
    }

    /// `None` leaves it to the members to say what is wrong.
    fn gather_reads(&mut self, holders: &Axis, read: &Read<'_>) -> Option<Matrix> {
        let is_plain = |it: &Value| super::scatter::is_settled(it) && it.as_atom().is_none();
        if holders.iter().any(Atom::is_executable)
            || !self
                .seen(holders.first()?)
                .value(read.key)
                .is_some_and(|it| is_plain(&it))
        {
            return None;
        }
        self.memo.note_read();
        let matrix = Matrix::gather(self, holders, read.key, None).ok()?;
        let ([height, width], Some(position)) = (matrix.shape(), read.position) else {
            return Some(matrix);
        };
        let is_inside = position.fract() == 0.0 && (0.0..width as f64).contains(&position);
        let places = Vec::from_iter((0..height).map(|row| (row * width) as f64 + position));
        is_inside.then(|| {
            self.matrix(matrix.flat().gather(Graph::numbers(Element::F64, &places)))
                .ok()
        })?
    }
}

impl Matrix {
    /// The numbers of a vector as doubles, without their atoms.
    pub(in crate::exec) fn as_column(&self) -> Option<Graph> {
        (self.shape()[1] == 1).then(|| self.flat().convert(Element::F64))
    }
}
