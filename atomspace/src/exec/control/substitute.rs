//! Fills in variables. The links that this makes belong to no space.

use smallvec::SmallVec;

use crate::error::Result;
use crate::stack::deep;
use crate::store::scope::{Scope, free_variables, quotation_inside};
use crate::store::{Atom, Id};
use crate::types::*;

/// Each variable with what replaces it: one atom, or for a Glob any number.
type Bindings<'a> = [(&'a Atom, &'a [Atom])];

/// Replaces the free, unquoted variables of `term`.
pub fn substitute(term: &Atom, bindings: &Bindings<'_>) -> Result<Atom> {
    let mut filled = SmallVec::new();
    Substitution::new(bindings).term(term, 0, &mut filled)?;
    if term.is_a(GlobNode) {
        Atom::unchecked_link(ListLink, &filled)
    } else {
        Ok(filled.swap_remove(0))
    }
}

type Members = SmallVec<[Atom; 4]>;

struct Substitution<'a> {
    bindings: &'a Bindings<'a>,
    links_seen: usize,
    /// So that a shared subtree is filled in once. Small terms do without.
    done: foldhash::HashMap<(Id, i32), Atom>,
}

impl<'a> Substitution<'a> {
    fn new(bindings: &'a Bindings<'a>) -> Self {
        Self { bindings, links_seen: 0, done: foldhash::HashMap::default() }
    }

    fn term(&mut self, term: &Atom, quotation: i32, into: &mut Members) -> Result<()> {
        if !term.is_open() {
            into.push(term.clone());
        } else if !term.is_link() {
            let bound = self
                .bindings
                .iter()
                .find(|(variable, _)| quotation == 0 && variable.same_content(term));
            into.extend(
                bound.map_or(std::slice::from_ref(term), |(_, atoms)| atoms).iter().cloned(),
            );
        } else if let Some(filled) = self.done.get(&(term.id(), quotation)) {
            into.push(filled.clone());
        } else {
            let filled = deep(|| self.link(term, quotation))?;
            self.links_seen += 1;
            if self.links_seen > 16 {
                self.done.insert((term.id(), quotation), filled.clone());
            }
            into.push(filled);
        }
        Ok(())
    }

    fn link(&mut self, link: &Atom, quotation: i32) -> Result<Atom> {
        let (ty, mut members) = (link.atom_type(), Members::new());
        let mut outside = link.members();
        if quotation == 0 && ty.is_a(ScopeLink) {
            outside = Scope::of(link).outside;
            self.scope(
                link,
                &link.members()[..link.members().len() - outside.len()],
                &mut members,
            )?;
        }
        outside.iter().try_for_each(|member| {
            self.term(member, quotation_inside(ty, quotation), &mut members)
        })?;
        if members[..] == *link.members() {
            Ok(link.clone())
        } else {
            Atom::unchecked_link(ty, &members)
        }
    }

    /// A scope's own variables are left alone, or renamed if they would capture an argument's.
    fn scope(&self, link: &Atom, inside: &[Atom], into: &mut Members) -> Result<()> {
        let own = Scope::of(link).variables();
        let is_own = |variable: &Atom| own.iter().any(|it| it.same_content(variable));
        let mut bindings: Vec<_> =
            self.bindings.iter().copied().filter(|(variable, _)| !is_own(variable)).collect();
        let incoming =
            free_variables(&bindings.iter().flat_map(|(_, atoms)| *atoms).collect::<Vec<_>>());
        let rename = |variable: &'_ Atom| {
            Atom::node(
                variable.atom_type(),
                &format!("{}-{:08x}", variable.name(), link.content_hash()),
            )
        };
        let captors: Vec<_> = incoming
            .iter()
            .filter(|variable| is_own(variable))
            .map(|it| Ok((it, [rename(it)?])))
            .collect::<Result<_>>()?;
        bindings.extend(captors.iter().map(|(variable, renamed)| (*variable, &renamed[..])));
        let mut inner = Substitution::new(&bindings);
        inside.iter().try_for_each(|member| inner.term(member, 0, into))
    }
}
