//! Alpha equivalence: scopes are equal if they differ only in the names of their bound variables.
//!
//! A scope's *form* has each bound variable replaced by its de Bruijn level: the depth of the scope
//! that binds it, and its position there. One walk gives each form a number. The numbers are hashes
//! for interning, and exact value numbers from a table for comparing.

use std::borrow::Borrow;

use foldhash::{HashMap, HashMapExt};

use super::{LocalQuotes, Scope, quotation_inside};
use crate::error::{Error, Result};
use crate::hash::{finish, mix};
use crate::limits::{MAX_SCOPE_DEPTH, MAX_SCOPE_TERMS};
use crate::stack::deep;
use crate::store::patterns::PatternFlags;
use crate::store::{Atom, ByContent, Id};
use crate::types::{self, Type};

type Forms = smallvec::SmallVec<[u64; 4]>;

/// Room for the terms of a usual scope, so that their table does not grow step by step.
const USUAL_TERMS: usize = 14;

/// The content hash of a scope link, and whether it has a variable that it does not bind.
pub(in crate::store) fn hash_and_flags(ty: Type, members: &[&Atom]) -> Result<(u32, PatternFlags)> {
    let mut walk = Walk::new(Hashes, LocalQuotes::Ignored);
    let hash = finish(walk.scope(ty, members)?);
    let flags = PatternFlags {
        has_variable: walk.met_unbound_variable,
        has_wildcard: false,
        has_quoted_scope: members.iter().any(|member| member.has_quoted_scope()),
    };
    Ok((hash, flags))
}

/// Whether a link like `other` with these members would differ from it only in bound names.
pub(in crate::store) fn alpha_equal<M: Borrow<Atom>>(members: &[M], other: &Atom) -> bool {
    // Equal scopes must have one hash, and also one meaning.
    have_one_form(members, other, LocalQuotes::Ignored)
        && (!other.has_quoted_scope() || have_one_form(members, other, LocalQuotes::Honoured))
}

fn have_one_form<M: Borrow<Atom>>(members: &[M], other: &Atom, local_quotes: LocalQuotes) -> bool {
    let mut walk = Walk::new(ValueNumbers::default(), local_quotes);
    let Ok(mine) = walk.scope(other.atom_type(), members) else {
        return false;
    };
    walk.term_count = 0;
    walk.scope(other.atom_type(), other.members())
        .is_ok_and(|theirs| mine == theirs)
}

impl Atom {
    /// A number for a scope link that does not depend on the names of its bound variables.
    /// `constant` numbers the atoms that hold none, and `compound` a type with its parts.
    pub(crate) fn alpha_form(
        &self,
        constant: &dyn Fn(&Self) -> u64,
        compound: &dyn Fn(Type, &[u64]) -> u64,
    ) -> Result<u64> {
        Walk::new(Callbacks { constant, compound }, LocalQuotes::Ignored)
            .scope(self.atom_type(), self.members())
    }
}

/// Gives each form a number.
trait Numbering {
    fn constant(&mut self, atom: &Atom) -> u64;
    /// A link; or a bound variable, which is its node type with its depth and position as the
    /// parts.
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

/// Equal forms get equal numbers, and no others do. Constants are even, and compounds odd.
#[derive(Default)]
struct ValueNumbers {
    constants: HashMap<ByContent, u64>,
    compounds: HashMap<(Type, Forms), u64>,
}

impl Numbering for ValueNumbers {
    fn constant(&mut self, atom: &Atom) -> u64 {
        let next = 2 * self.constants.len() as u64;
        *self.constants.entry(ByContent::of(atom)).or_insert(next)
    }

    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64 {
        let next = 2 * self.compounds.len() as u64 + 1;
        *self.compounds.entry((ty, parts.into())).or_insert(next)
    }
}

struct Callbacks<'a> {
    constant: &'a dyn Fn(&Atom) -> u64,
    compound: &'a dyn Fn(Type, &[u64]) -> u64,
}

impl Numbering for Callbacks<'_> {
    fn constant(&mut self, atom: &Atom) -> u64 {
        (self.constant)(atom)
    }

    fn compound(&mut self, ty: Type, parts: &[u64]) -> u64 {
        (self.compound)(ty, parts)
    }
}

struct Walk<N> {
    numbering: N,
    local_quotes: LocalQuotes,
    /// For each scope around the walk, outermost first, the forms of its variables.
    bound: Vec<HashMap<ByContent, u64>>,
    /// The forms found so far in the innermost scope, by link and level of quotation.
    memo: HashMap<(Id, i32), u64>,
    term_count: usize,
    met_unbound_variable: bool,
}

impl<N: Numbering> Walk<N> {
    fn new(numbering: N, local_quotes: LocalQuotes) -> Self {
        Self {
            numbering,
            local_quotes,
            bound: Vec::new(),
            memo: HashMap::default(),
            term_count: 0,
            met_unbound_variable: false,
        }
    }

    fn scope<M: Borrow<Atom>>(&mut self, ty: Type, members: &[M]) -> Result<u64> {
        if self.bound.len() >= MAX_SCOPE_DEPTH {
            return Err(Error::Limit {
                what: "nested scopes that share variables",
                limit: MAX_SCOPE_DEPTH,
            });
        }
        let scope = Scope::new(ty, members);
        let variable_forms = self.bind(scope.variables_with(self.local_quotes));
        let outer_memo = std::mem::replace(&mut self.memo, HashMap::with_capacity(USUAL_TERMS));

        // A scope without a declaration has the form of one that declares its variables plainly.
        let mut parts = Forms::new();
        match scope.declaration {
            Some(declaration) => parts.push(self.term(declaration, 0)?),
            None if variable_forms.len() < 2 => parts.extend(variable_forms),
            None => parts.push(
                self.numbering
                    .compound(types::VariableList, &variable_forms),
            ),
        }
        for body in scope.bodies {
            parts.push(self.term(body.borrow(), 0)?);
        }

        self.memo = outer_memo;
        self.bound.pop();
        for argument in scope.outside {
            parts.push(self.term(argument.borrow(), 0)?);
        }
        Ok(self.numbering.compound(ty, &parts))
    }

    /// Enters a scope with these variables, and returns their forms.
    fn bind(&mut self, variables: Vec<Atom>) -> Forms {
        let depth = self.bound.len() as u64;
        let mut forms = Forms::new();
        let mut by_variable = HashMap::with_capacity(variables.len());
        for (variable, position) in variables.into_iter().zip(0..) {
            let form = self
                .numbering
                .compound(variable.atom_type(), &[depth, position]);
            forms.push(form);
            by_variable.insert(ByContent(variable), form);
        }
        self.bound.push(by_variable);
        forms
    }

    fn term(&mut self, term: &Atom, quotation: i32) -> Result<u64> {
        if !self.local_quotes.is_open(term) {
            return Ok(self.numbering.constant(term));
        }
        if !term.is_link() {
            return Ok(self.variable(term, quotation));
        }
        if let Some(&form) = self.memo.get(&(term.id(), quotation)) {
            return Ok(form);
        }

        self.term_count += 1;
        if self.term_count > MAX_SCOPE_TERMS {
            return Err(Error::Limit {
                what: "terms with variables in a scope",
                limit: MAX_SCOPE_TERMS,
            });
        }
        let form = deep(|| self.link(term, quotation))?;
        self.memo.insert((term.id(), quotation), form);
        Ok(form)
    }

    fn variable(&mut self, variable: &Atom, quotation: i32) -> u64 {
        let content = ByContent::of(variable);
        match self
            .bound
            .iter()
            .rev()
            .find_map(|scope| scope.get(&content))
        {
            Some(&form) if quotation == 0 => form,
            _ => {
                self.met_unbound_variable = true;
                self.numbering.constant(variable)
            }
        }
    }

    fn link(&mut self, link: &Atom, quotation: i32) -> Result<u64> {
        let ty = link.atom_type();
        if quotation == 0 && ty.is_a(types::ScopeLink) {
            return self.scope(ty, link.members());
        }
        if let Some(scope) = self.local_quotes.plain_scope_in(link) {
            let form = self.plain_link(scope, quotation)?;
            return Ok(self.numbering.compound(ty, &[form]));
        }
        self.plain_link(link, quotation)
    }

    fn plain_link(&mut self, link: &Atom, quotation: i32) -> Result<u64> {
        let ty = link.atom_type();
        let mut parts = Forms::new();
        for member in link.members() {
            parts.push(self.term(member, quotation_inside(ty, quotation))?);
        }
        if ty.is_a(types::UnorderedSig) {
            parts.sort_unstable();
        }
        Ok(self.numbering.compound(ty, &parts))
    }
}
