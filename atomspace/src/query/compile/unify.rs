//! Compiles an `Identical` clause by syntactic unification.
//!
//! The sides are taken apart in step, until one of each pair is a constant or a variable. This
//! happens at compile time, so the result is a goal and not a substitution.

use super::goals::GoalCompiler;
use super::pattern::Goal;
use super::term::{LinkTerm, Term};
use crate::error::Result;
use crate::stack::deep;
use crate::store::Atom;
use crate::types::ChoiceLink;

impl GoalCompiler {
    /// The goal that all sides are the same atom.
    pub(super) fn unify_all(&mut self, sides: &[Atom]) -> Result<Goal> {
        // All others are compared with a variable if there is one, so that each pair grounds it.
        let pivot = sides
            .iter()
            .position(|side| self.terms.variable_of(side).is_some())
            .unwrap_or(0);
        let mut goals = Vec::new();
        for (position, side) in sides.iter().enumerate() {
            if position != pivot {
                goals.push(self.unify(&sides[pivot], side)?);
            }
        }
        Ok(Goal::all(goals))
    }

    fn unify(&mut self, left: &Atom, right: &Atom) -> Result<Goal> {
        if left.atom_type() == ChoiceLink {
            return self.unify_with_any(left.members(), right);
        }
        if right.atom_type() == ChoiceLink {
            return self.unify_with_any(right.members(), left);
        }
        match (self.terms.compile(left)?, self.terms.compile(right)?) {
            (Term::Constant(constant), term) | (term, Term::Constant(constant)) => {
                // The constant is part of the query, so a pattern in it is matched on purpose.
                self.terms.meta_variables.extend(term.variables());
                Ok(Goal::Unify { constant, term })
            }
            (Term::Variable(variable), term) | (term, Term::Variable(variable)) => {
                self.search_for(Term::Named(variable, Box::new(term)))
            }
            (Term::Link(left_term), Term::Link(right_term))
                if is_plain_link(&left_term, left) && is_plain_link(&right_term, right) =>
            {
                self.unify_members(left, right, left_term.is_unordered)
            }
            // The sides cannot be taken apart, so both must match one atom of the space.
            (left, right) => {
                let shared = self.terms.add_hidden_variable("both sides")?;
                let left = self.search_for(Term::Named(shared, Box::new(left)))?;
                let right = self.search_for(Term::Named(shared, Box::new(right)))?;
                Ok(Goal::all([left, right]))
            }
        }
    }

    fn unify_with_any(&mut self, alternatives: &[Atom], other: &Atom) -> Result<Goal> {
        let mut goals = Vec::new();
        for alternative in alternatives {
            goals.push(deep(|| self.unify(alternative, other))?);
        }
        Ok(Goal::Any(goals))
    }

    fn unify_members(&mut self, left: &Atom, right: &Atom, is_unordered: bool) -> Result<Goal> {
        if left.atom_type() != right.atom_type() || left.members().len() != right.members().len() {
            return Ok(Goal::FALSE);
        }
        if is_unordered {
            return self.unify_in_any_order(left.members(), right.members());
        }
        let mut goals = Vec::new();
        for (left, right) in left.members().iter().zip(right.members()) {
            goals.push(deep(|| self.unify(left, right))?);
        }
        Ok(Goal::all(goals))
    }

    /// The disjunction of all pairings of the members. Equal members are paired at once.
    fn unify_in_any_order(&mut self, left: &[Atom], right: &[Atom]) -> Result<Goal> {
        let Some((first, rest)) = left.split_first() else {
            return Ok(Goal::TRUE);
        };
        if let Some(equal) = right.iter().position(|other| other.same_content(first)) {
            return deep(|| self.unify_in_any_order(rest, &without(right, equal)));
        }
        let mut pairings = Vec::new();
        for (position, partner) in right.iter().enumerate() {
            let pair = self.unify(first, partner)?;
            let others = deep(|| self.unify_in_any_order(rest, &without(right, position)))?;
            pairings.push(Goal::all([pair, others]));
        }
        Ok(Goal::Any(pairings))
    }
}

/// Whether the term has a member for each of the atom's. A Glob or a Quote breaks that.
fn is_plain_link(term: &LinkTerm, atom: &Atom) -> bool {
    !term.has_glob && term.ty == atom.atom_type()
}

fn without(atoms: &[Atom], position: usize) -> Vec<Atom> {
    [&atoms[..position], &atoms[position + 1..]].concat()
}
