//! Variables and the links that bind them.

mod alpha;
mod parts;
mod restriction;
mod symmetry;

use std::borrow::Borrow;

pub(super) use alpha::{alpha_equal, hash_and_openness};

pub(super) use parts::check_members;
pub(crate) use parts::{Parts, clauses, part_of_rule, put_function};
pub(crate) use restriction::{Restriction, Variable};

use super::{Atom, ByContent, Id};
use crate::stack::deep;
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
        let declaration = inside.first().map(Borrow::borrow).filter(|first| {
            let first = first.atom_type();
            first.is_any(&[
                types::VariableList,
                types::VariableSet,
                types::TypedVariableLink,
            ]) || (first.is_a(types::VariableNode) && inside.len() > 1)
        });
        let function = inside.first().map(Borrow::borrow).filter(|first| {
            first.is_a(types::LambdaLink) && (is_put || ty.is_a(types::SatisfyingLink))
        });
        Self {
            declaration,
            bodies: &inside[usize::from(declaration.is_some())..],
            outside,
            function,
        }
    }

    /// The bound variables: as declared, or else in order of first appearance.
    pub fn variables(&self) -> Vec<Atom> {
        let Some(declaration) = self.declaration else {
            let mut variables = free_variables(self.bodies);
            if let Some(function) = self.function {
                let free = free_variables(&[function]);
                variables.retain(|variable| !free.iter().any(|it| it.same_content(variable)));
            }
            return variables;
        };
        let mut declared: Vec<Atom> = declared_variables(declaration).cloned().collect();
        if declaration.is_a(types::VariableSet) {
            let used = free_variables(self.bodies).into_iter().map(ByContent);
            let position: foldhash::HashMap<_, _> = used.zip(0..).collect();
            declared.sort_by_key(|v| position.get(&ByContent(v.clone())).unwrap_or(&usize::MAX));
        }
        declared
    }
}

/// The members of a list of variables, or else the declaration itself.
pub(crate) fn entries(declaration: &Atom) -> &[Atom] {
    let is_list = declaration
        .atom_type()
        .is_any(&[types::VariableList, types::VariableSet]);
    if is_list {
        declaration.members()
    } else {
        std::slice::from_ref(declaration)
    }
}

fn declared_variables(declaration: &Atom) -> impl Iterator<Item = &Atom> {
    entries(declaration)
        .iter()
        .filter_map(|entry| {
            if entry.is_a(types::TypedVariableLink) {
                entry.members().first()
            } else {
                Some(entry)
            }
        })
        .filter(|variable| variable.is_a(types::VariableNode))
}

/// How many Quotes, less Unquotes, lie around the members of a link of this type.
pub(crate) fn quotation_inside(ty: Type, around: i32) -> i32 {
    around + i32::from(ty.is_a(types::QuoteLink)) - i32::from(ty.is_a(types::UnquoteLink))
}

/// The unquoted, unbound variables in order of first appearance. Within an unordered link that
/// order follows the shape of the members, so renaming the variables does not change it.
pub(crate) fn free_variables<M: Borrow<Atom>>(terms: &[M]) -> Vec<Atom> {
    let first = Search::over(terms, None);
    if !first.met_unordered || first.found.len() < 2 {
        return first.found;
    }
    Search::over(terms, Some(symmetry::ranks(terms))).found
}

/// Like `free_variables`, for less work where the order does not matter.
fn free_variables_in_any_order(term: &Atom) -> Vec<Atom> {
    Search::over(&[term], None).found
}

#[derive(Default)]
struct Search {
    found: Vec<Atom>,
    /// The variables that were found, or that are bound where the search now is.
    excluded: foldhash::HashSet<ByContent>,
    visited: foldhash::HashSet<(Id, i32)>,
    ranks: Option<foldhash::HashMap<Id, u64>>,
    met_unordered: bool,
}

impl Search {
    fn over<M: Borrow<Atom>>(terms: &[M], ranks: Option<foldhash::HashMap<Id, u64>>) -> Self {
        let mut search = Self {
            ranks,
            ..Self::default()
        };
        terms.iter().for_each(|term| search.visit(term.borrow(), 0));
        search
    }

    fn visit(&mut self, term: &Atom, quotation: i32) {
        if !term.is_open() {
            return;
        }
        if !term.is_link() {
            if quotation == 0 && self.excluded.insert(ByContent(term.clone())) {
                self.found.push(term.clone());
            }
        } else if self.visited.insert((term.id(), quotation)) {
            deep(|| self.visit_link(term, quotation));
        }
    }

    fn visit_link(&mut self, link: &Atom, quotation: i32) {
        let ty = link.atom_type();
        if quotation == 0 && ty.is_a(types::ScopeLink) {
            return self.visit_scope(&Scope::of(link));
        }
        let mut members: smallvec::SmallVec<[&Atom; 4]> = link.members().iter().collect();
        if ty.is_a(types::UnorderedSig) {
            self.met_unordered = true;
            if let Some(ranks) = &self.ranks {
                members.sort_by_key(|member| ranks.get(&member.id()));
            }
        }
        members
            .into_iter()
            .for_each(|member| self.visit(member, quotation_inside(ty, quotation)));
    }

    fn visit_scope(&mut self, scope: &Scope<'_>) {
        // Without a declaration, a scope binds every variable that a search could find in it.
        if let Some(declaration) = scope.declaration {
            let bound: Vec<_> = declared_variables(declaration)
                .map(|variable| ByContent(variable.clone()))
                .filter(|variable| self.excluded.insert(variable.clone()))
                .collect();
            let visited_outside = std::mem::take(&mut self.visited);
            scope.bodies.iter().for_each(|body| self.visit(body, 0));
            self.visited = visited_outside;
            for variable in &bound {
                self.excluded.remove(variable);
            }
        }
        scope
            .function
            .into_iter()
            .chain(scope.outside)
            .for_each(|part| self.visit(part, 0));
    }
}

impl Atom {
    /// Whether the atom has no free variable: every one in it is quoted, or bound by a scope.
    pub fn is_closed(&self) -> bool {
        if !self.is_open() {
            return true;
        }
        let mut search = Search::default();
        search.visit(self, 0);
        search.found.is_empty()
    }
}

/// An atom whose content is the same for all terms that differ only in the names of variables.
pub(crate) fn shape(term: &Atom) -> crate::Result<Atom> {
    Atom::unchecked_link(
        types::ScopeLink,
        &[Atom::unchecked_link(types::ListLink, &[term])?],
    )
}
