//! Identical as a clause: its sides are taken apart until each pair is a variable and a term.

use super::goals::{Goals, all};
use super::pattern::Goal;
use super::term::Term;
use crate::error::Result;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::*;

impl Goals {
    pub(super) fn unify_all(&mut self, sides: &[Atom]) -> Result<Goal> {
        // Each side is compared with a variable, if there is one: that pair grounds it.
        let Some(first) = sides
            .iter()
            .find(|side| self.compiler.number_of(side).is_some())
            .or(sides.first())
        else {
            return Ok(all(Vec::new()));
        };
        let others = sides.iter().filter(|side| !std::ptr::eq(*side, first));
        others
            .map(|side| self.unify(first, side))
            .collect::<Result<_>>()
            .map(all)
    }

    fn unify(&mut self, a: &Atom, b: &Atom) -> Result<Goal> {
        if let Some((choice, other)) = [(a, b), (b, a)]
            .into_iter()
            .find(|(side, _)| side.atom_type() == ChoiceLink)
        {
            return deep(|| {
                choice
                    .members()
                    .iter()
                    .map(|alternative| self.unify(alternative, other))
                    .collect::<Result<_>>()
                    .map(Goal::Any)
            });
        }
        match (self.compiler.term(a)?, self.compiler.term(b)?) {
            (constant @ Term::Constant(_), other) | (other, constant @ Term::Constant(_)) => {
                // The constant is the query's own, so whatever it holds is matched on purpose.
                self.compiler.meta_variables.extend(other.variables());
                Ok(Goal::Alike(vec![constant, other]))
            }
            (Term::Variable(variable), other) | (other, Term::Variable(variable)) => {
                self.data(Term::Named(variable, Box::new(other)))
            }
            (Term::Link(left), Term::Link(right))
                if !left.has_glob
                    && !right.has_glob
                    && left.ty == a.atom_type()
                    && right.ty == b.atom_type() =>
            {
                let (a, b) = (Vec::from_iter(a.members()), Vec::from_iter(b.members()));
                if left.ty != right.ty || a.len() != b.len() {
                    Ok(Goal::Any(Vec::new()))
                } else if left.is_unordered {
                    self.unify_in_any_order(&a, &b)
                } else {
                    deep(|| {
                        a.iter()
                            .zip(b)
                            .map(|(a, b)| self.unify(a, b))
                            .collect::<Result<_>>()
                            .map(all)
                    })
                }
            }
            // Both sides must then match one atom of the space.
            (left, right) => {
                let shared = self.compiler.variables.len();
                self.compiler
                    .variables
                    .push(crate::store::scope::Variable::untyped(Atom::node(
                        VariableNode,
                        "both sides",
                    )?));
                [left, right]
                    .into_iter()
                    .map(|side| self.data(Term::Named(shared, Box::new(side))))
                    .collect::<Result<_>>()
                    .map(all)
            }
        }
    }

    fn unify_in_any_order(&mut self, a: &[&Atom], b: &[&Atom]) -> Result<Goal> {
        let Some((first, rest)) = a.split_first() else {
            return Ok(all(Vec::new()));
        };
        let without = |at: usize| [&b[..at], &b[at + 1..]].concat();
        if let Some(same) = b.iter().position(|other| other.same_content(first)) {
            return deep(|| self.unify_in_any_order(rest, &without(same)));
        }
        let pairings = (0..b.len()).map(|at| {
            Ok(all(vec![
                self.unify(first, b[at])?,
                deep(|| self.unify_in_any_order(rest, &without(at)))?,
            ]))
        });
        pairings.collect::<Result<_>>().map(Goal::Any)
    }
}
