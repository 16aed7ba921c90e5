//! Finds the free variables of terms, by a depth-first search that visits a shared subtree once.

use std::borrow::Borrow;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::quotation::{LocalQuotes, quotation_inside};
use super::{Scope, declared_variables, symmetry};
use crate::stack::deep;
use crate::store::{Atom, ByContent, Id};
use crate::types;

/// The unquoted, unbound variables in order of first appearance.
///
/// Within an unordered link that order follows the shape of the members, so renaming the variables
/// does not change it.
pub(crate) fn free_variables<M: Borrow<Atom>>(terms: &[M]) -> Vec<Atom> {
    free_variables_with(LocalQuotes::Honoured, terms)
}

pub(super) fn free_variables_with<M: Borrow<Atom>>(
    local_quotes: LocalQuotes,
    terms: &[M],
) -> Vec<Atom> {
    let search = Search::run(local_quotes, terms, None);
    if !search.met_unordered_link || search.found.len() < 2 {
        return search.found;
    }
    Search::run(local_quotes, terms, Some(symmetry::ranks(terms))).found
}

/// Like `free_variables`, for less work where the order does not matter.
pub(super) fn free_variables_in_any_order(term: &Atom) -> Vec<Atom> {
    Search::run(LocalQuotes::Honoured, &[term], None).found
}

impl Atom {
    /// Whether the atom has no free variable: every one in it is quoted, or bound by a scope.
    pub fn is_closed(&self) -> bool {
        !self.is_open() || free_variables_in_any_order(self).is_empty()
    }
}

#[derive(Default)]
struct Search {
    local_quotes: LocalQuotes,
    found: Vec<Atom>,
    /// The variables that were found, or that are bound where the search now is.
    excluded: HashSet<ByContent>,
    /// The links seen in the current scope, each with its level of quotation.
    visited: HashSet<(Id, i32)>,
    /// The order in which to visit the members of unordered links.
    ranks: Option<HashMap<Id, u64>>,
    met_unordered_link: bool,
}

impl Search {
    fn run<M: Borrow<Atom>>(
        local_quotes: LocalQuotes,
        terms: &[M],
        ranks: Option<HashMap<Id, u64>>,
    ) -> Self {
        let mut search = Self {
            local_quotes,
            ranks,
            ..Self::default()
        };
        for term in terms {
            search.visit(term.borrow(), 0);
        }
        search
    }

    fn visit(&mut self, term: &Atom, quotation: i32) {
        if !self.local_quotes.is_open(term) {
            return;
        }
        if term.is_link() {
            if self.visited.insert((term.id(), quotation)) {
                deep(|| self.visit_link(term, quotation));
            }
        } else if quotation == 0 && self.excluded.insert(ByContent::of(term)) {
            self.found.push(term.clone());
        }
    }

    fn visit_link(&mut self, link: &Atom, quotation: i32) {
        let ty = link.atom_type();
        if quotation == 0 && ty.is_a(types::ScopeLink) {
            return self.visit_scope(&Scope::of(link));
        }
        let link = self.local_quotes.plain_scope_in(link).unwrap_or(link);
        let members = link.members_in_hash_order();
        let mut members: SmallVec<[&Atom; 4]> = members.iter().collect();
        if ty.is_a(types::UnorderedSig) {
            self.met_unordered_link = true;
            if let Some(ranks) = &self.ranks {
                members.sort_by_key(|member| ranks.get(&member.id()));
            }
        }
        for member in members {
            self.visit(member, quotation_inside(ty, quotation));
        }
    }

    fn visit_scope(&mut self, scope: &Scope<'_>) {
        // Without a declaration, a scope binds every variable that its bodies have.
        if let Some(declaration) = scope.declaration {
            let mut newly_bound: Vec<_> =
                declared_variables(declaration).map(ByContent::of).collect();
            newly_bound.retain(|variable| self.excluded.insert(variable.clone()));
            let visited_outside = std::mem::take(&mut self.visited);

            for body in scope.bodies {
                self.visit(body, 0);
            }

            self.visited = visited_outside;
            for variable in &newly_bound {
                self.excluded.remove(variable);
            }
        }
        for part in scope.function.into_iter().chain(scope.outside) {
            self.visit(part, 0);
        }
    }
}
