//! Recognises a query that asks for nothing but the rows of one binary relation.

use relation::Role;

use super::conjunction::PlainClause;
use super::join_variable;
use crate::catalog::Shape;
use crate::query::ids::ClauseId;
use crate::query::run::Run;
use crate::store::Atom;
use crate::store::scope::Restriction;
use crate::types::Type;

/// The links of a shape with two columns, as edges from a query's first variable to its second.
#[derive(Clone, PartialEq)]
pub(crate) struct EdgeRelation {
    pub shape: Shape,
    /// The column of the sources, and that of the targets.
    pub columns: [usize; 2],
    /// The type that a source must have, and that of a target.
    pub types: [Option<Type>; 2],
}

impl EdgeRelation {
    /// `clause` must be the run's only one, and must match a link in at most one way.
    pub(in crate::query) fn of(run: &Run<'_>, clause: ClauseId) -> Option<Self> {
        let pattern = run.pattern;
        let plain = PlainClause::of(run, clause, Role::Positive)?;
        if plain.leaves.len() != 2 || plain.names_link || !pattern.meta_variables.is_empty() {
            return None;
        }

        let mut columns = [None; 2];
        let mut types = [None; 2];
        for (column, leaf) in plain.leaves.iter().enumerate() {
            let variable = leaf.variable()?;
            let end = join_variable(variable).index();
            *columns.get_mut(end)? = Some(column);
            types[end] = match pattern.variables[variable].restriction {
                Restriction::Any => None,
                Restriction::Exactly(ty) => Some(ty),
                _ => return None,
            };
        }
        Some(Self {
            shape: plain.shape,
            columns: [columns[0]?, columns[1]?],
            types,
        })
    }

    /// Whether an atom may be a source (`end` is 0) or a target (1).
    pub fn admits(&self, end: usize, atom: &Atom) -> bool {
        self.types[end].is_none_or(|ty| atom.atom_type() == ty)
    }

    /// The source and the target of a link, if it has this shape and they are admitted.
    pub fn ends_of(&self, link: &Atom) -> Option<[Atom; 2]> {
        let mut ends = None;
        self.shape.for_each_row(link, &mut |row| {
            ends = Some(self.columns.map(|column| row[column].clone()));
        });
        ends.filter(|[source, target]| self.admits(0, source) && self.admits(1, target))
    }
}
