//! Variables, and the links that bind them: `Lambda`, `Put`, `Rule` and the queries.
//!
//! A scope may start with a *declaration* of its variables. Without one, it binds all that are free
//! in its body. A variable inside a `Quote` is neither bound nor free, until an `Unquote`.

mod alpha;
mod checks;
mod free;
mod parts;
mod quotation;
mod restriction;
mod symmetry;

use std::borrow::Borrow;

pub(super) use self::alpha::{alpha_equal, hash_and_flags};
pub(super) use self::checks::check_members;
pub(crate) use self::free::free_variables;
use self::free::free_variables_with;
pub(crate) use self::parts::{Parts, clauses, part_of_rule, put_function};
use self::quotation::LocalQuotes;
pub(crate) use self::quotation::{locally_quoted_scope, quotation_inside};
pub(crate) use self::restriction::{Restriction, Variable};
use super::{Atom, ByContent};
use crate::error::Result;
use crate::types::{self, Type};

/// The members of a scope link, by role.
pub(crate) struct Scope<'a, M = Atom> {
    pub declaration: Option<&'a Atom>,
    /// The members in which the variables are bound.
    pub bodies: &'a [M],
    /// The arguments of a Put, which lie outside its scope.
    pub outside: &'a [M],
    /// A Lambda that stands for the declaration and the body. What is free in it stays free.
    function: Option<&'a Atom>,
}

impl<'a> Scope<'a> {
    pub fn of(link: &'a Atom) -> Self {
        Self::new(link.atom_type(), link.members())
    }
}

impl<'a, M: Borrow<Atom>> Scope<'a, M> {
    fn new(ty: Type, members: &'a [M]) -> Self {
        let is_put = ty.is_a(types::PutLink) && members.len() > 1;
        let (inside, outside) = members.split_at(members.len() - usize::from(is_put));
        let mut scope = Self {
            declaration: None,
            bodies: inside,
            outside,
            function: None,
        };

        let Some((first, others)) = inside.split_first() else {
            return scope;
        };
        let first = first.borrow();
        // A variable alone is the body.
        let is_declaration = is_variable_list(first)
            || first.is_a(types::TypedVariableLink)
            || (first.is_a(types::VariableNode) && !others.is_empty());
        if is_declaration {
            scope.declaration = Some(first);
            scope.bodies = others;
        }
        if first.is_a(types::LambdaLink) && (is_put || ty.is_a(types::SatisfyingLink)) {
            scope.function = Some(first);
        }
        scope
    }

    /// The bound variables: as declared, or else in order of first appearance.
    pub fn variables(&self) -> Vec<Atom> {
        self.variables_with(LocalQuotes::Honoured)
    }

    fn variables_with(&self, local_quotes: LocalQuotes) -> Vec<Atom> {
        let Some(declaration) = self.declaration else {
            let mut variables = free_variables_with(local_quotes, self.bodies);
            if let Some(function) = self.function {
                let still_free = free_variables_with(local_quotes, &[function]);
                variables.retain(|variable| !is_among(variable, &still_free));
            }
            return variables;
        };

        let mut declared: Vec<Atom> = declared_variables(declaration).cloned().collect();
        if declaration.is_a(types::VariableSet) {
            // A set has no order of its own, so it takes that of first appearance. The scope's hash
            // depends on the order of the unused variables too.
            declared = variables_of(&declaration.members_in_hash_order())
                .cloned()
                .collect();
            let used = free_variables_with(local_quotes, self.bodies)
                .into_iter()
                .map(ByContent);
            let positions: foldhash::HashMap<ByContent, usize> = used.zip(0..).collect();
            declared.sort_by_key(|variable| {
                positions
                    .get(&ByContent::of(variable))
                    .unwrap_or(&usize::MAX)
            });
        }
        declared
    }
}

fn is_among(variable: &Atom, variables: &[Atom]) -> bool {
    variables.iter().any(|other| other.same_content(variable))
}

fn is_variable_list(atom: &Atom) -> bool {
    atom.atom_type()
        .is_any(&[types::VariableList, types::VariableSet])
}

/// The members of a list of variables, or else the declaration itself.
pub(crate) fn entries(declaration: &Atom) -> &[Atom] {
    if is_variable_list(declaration) {
        declaration.members()
    } else {
        std::slice::from_ref(declaration)
    }
}

/// The variables of a declaration, without their types.
fn declared_variables(declaration: &Atom) -> impl Iterator<Item = &Atom> {
    variables_of(entries(declaration))
}

fn variables_of(entries: &[Atom]) -> impl Iterator<Item = &Atom> {
    let variables = entries.iter().map(|entry| match entry.members() {
        [variable, ..] if entry.is_a(types::TypedVariableLink) => variable,
        _ => entry,
    });
    variables.filter(|variable| variable.is_a(types::VariableNode))
}

/// An atom whose content is the same for all terms that differ only in the names of variables.
pub(crate) fn shape(term: &Atom) -> Result<Atom> {
    // Inside a list, the term cannot be taken for a declaration.
    let body = Atom::unchecked_link(types::ListLink, &[term])?;
    Atom::unchecked_link(types::ScopeLink, &[body])
}
