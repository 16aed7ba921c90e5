//! Alpha equivalence: a scope's form with its bound variables replaced by their positions.
//!
//! One walk computes the form in two ways: as a hash, and exactly, as a number from a table.

use std::borrow::Borrow;

use foldhash::{HashMap, HashMapExt};

use super::{Scope, quotation_inside};
use crate::error::{Error, Result};
use crate::hash::{finish, mix};
use crate::limits::{SCOPE_DEPTH, SCOPE_TERMS};
use crate::stack::deep;
use crate::store::{Atom, ByContent, Id};
use crate::types::{self, Type};

type Forms = smallvec::SmallVec<[u64; 4]>;

/// Room for the terms of a usual scope, so that their table does not grow step by step.
const USUAL_TERMS: usize = 14;

/// The content hash of a scope link, and whether it has a variable that it does not bind.
pub(in crate::store) fn hash_and_openness(ty: Type, members: &[&Atom]) -> Result<(u32, bool)> {
    let mut walk = Walk::new(Hashes);
    let form = walk.scope(ty, members)?;
    Ok((finish(form), walk.met_unbound))
}

/// Whether a link like `other` with these members would differ from it only in bound names.
pub(in crate::store) fn alpha_equal<M: Borrow<Atom>>(members: &[M], other: &Atom) -> bool {
    let mut walk = Walk::new(Table::default());
    let mine = walk.scope(other.atom_type(), members);
    walk.terms = 0;
    mine.is_ok() && mine.ok() == walk.scope(other.atom_type(), other.members()).ok()
}

impl Atom {
    /// A number for a scope link that does not depend on the names of its bound variables.
    /// `constant` numbers the atoms that hold none, and `compound` a type with its parts.
    pub(crate) fn alpha_form(
        &self,
        constant: &dyn Fn(&Self) -> u64,
        compound: &dyn Fn(Type, &[u64]) -> u64,
    ) -> Result<u64> {
        Walk::new(Given { constant, compound }).scope(self.atom_type(), self.members())
    }
}

struct Given<'a> {
    constant: &'a dyn Fn(&Atom) -> u64,
    compound: &'a dyn Fn(Type, &[u64]) -> u64,
}

impl Numbering for Given<'_> {
    fn constant(&mut self, atom: &Atom) -> u64 {
        (self.constant)(atom)
    }

    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64 {
        (self.compound)(ty, parts)
    }
}

/// Gives each form a number.
trait Numbering {
    fn constant(&mut self, atom: &Atom) -> u64;
    /// A link, or a bound variable: a node type with its depth and position as the parts.
    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64;
}

struct Hashes;

impl Numbering for Hashes {
    fn constant(&mut self, atom: &Atom) -> u64 {
        atom.content_hash().into()
    }

    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64 {
        parts.iter().copied().fold(ty.name_hash(), mix)
    }
}

#[derive(Default)]
struct Table {
    constants: HashMap<ByContent, u64>,
    compounds: HashMap<(Type, Forms), u64>,
}

impl Numbering for Table {
    fn constant(&mut self, atom: &Atom) -> u64 {
        let next = 2 * self.constants.len() as u64;
        *self
            .constants
            .entry(ByContent(atom.clone()))
            .or_insert(next)
    }

    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64 {
        let next = 2 * self.compounds.len() as u64 + 1;
        *self.compounds.entry((ty, parts.into())).or_insert(next)
    }
}

struct Walk<N> {
    numbering: N,
    /// For each scope around the walk, outermost first, the forms of its variables.
    bound: Vec<HashMap<ByContent, u64>>,
    /// Forms already found inside the innermost scope.
    known: HashMap<(Id, i32), u64>,
    terms: usize,
    met_unbound: bool,
}

impl<N: Numbering> Walk<N> {
    fn new(numbering: N) -> Self {
        Self {
            numbering,
            bound: Vec::new(),
            known: HashMap::default(),
            terms: 0,
            met_unbound: false,
        }
    }

    fn scope<M: Borrow<Atom>>(&mut self, ty: Type, members: &[M]) -> Result<u64> {
        if self.bound.len() >= SCOPE_DEPTH {
            return Err(Error::Limit {
                what: "nested scopes that share variables",
                limit: SCOPE_DEPTH,
            });
        }
        let scope = Scope::new(ty, members);
        let depth = self.bound.len() as u64;
        let variables = scope.variables();
        let forms: Forms = (variables.iter().zip(0..))
            .map(|(variable, at)| self.numbering.compound(variable.atom_type(), &[depth, at]))
            .collect();
        self.bound.push(
            variables
                .into_iter()
                .map(ByContent)
                .zip(forms.iter().copied())
                .collect(),
        );
        let known = HashMap::with_capacity(USUAL_TERMS);
        let known_outside = std::mem::replace(&mut self.known, known);

        let mut parts = Forms::new();
        match scope.declaration {
            Some(declaration) => parts.push(self.term(declaration, 0)?),
            None if forms.len() < 2 => parts.extend(forms),
            None => parts.push(self.numbering.compound(types::VariableList, &forms)),
        }
        for body in scope.bodies {
            parts.push(self.term(body.borrow(), 0)?);
        }
        self.known = known_outside;
        self.bound.pop();
        for argument in scope.outside {
            parts.push(self.term(argument.borrow(), 0)?);
        }
        Ok(self.numbering.compound(ty, &parts))
    }

    fn term(&mut self, term: &Atom, quotation: i32) -> Result<u64> {
        if !term.is_open() {
            return Ok(self.numbering.constant(term));
        }
        if !term.is_link() {
            let variable = ByContent(term.clone());
            let form = self
                .bound
                .iter()
                .rev()
                .find_map(|scope| scope.get(&variable));
            return Ok(form.filter(|_| quotation == 0).copied().unwrap_or_else(|| {
                self.met_unbound = true;
                self.numbering.constant(term)
            }));
        }
        if let Some(&form) = self.known.get(&(term.id(), quotation)) {
            return Ok(form);
        }
        self.terms += 1;
        if self.terms > SCOPE_TERMS {
            return Err(Error::Limit {
                what: "terms with variables in a scope",
                limit: SCOPE_TERMS,
            });
        }
        let form = deep(|| self.link(term, quotation))?;
        self.known.insert((term.id(), quotation), form);
        Ok(form)
    }

    fn link(&mut self, link: &Atom, quotation: i32) -> Result<u64> {
        let ty = link.atom_type();
        if quotation == 0 && ty.is_a(types::ScopeLink) {
            return self.scope(ty, link.members());
        }
        let inside = quotation_inside(ty, quotation);
        let mut parts = Forms::new();
        for member in link.members() {
            parts.push(self.term(member, inside)?);
        }
        if ty.is_a(types::UnorderedSig) {
            parts.sort_unstable();
        }
        Ok(self.numbering.compound(ty, &parts))
    }
}
