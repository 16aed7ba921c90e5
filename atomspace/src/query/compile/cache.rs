//! Caches compiled patterns by auto-parameterisation, as a database does with prepared statements.
//!
//! A script that asks one question about many nodes makes many queries of one *shape*. The shape is
//! the body with a blank for each node in its data clauses. Those nodes are the *parameters*. A
//! pattern is compiled once for the shape, and each run is given its own parameters.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Pattern, expand_definitions};
use crate::error::Result;
use crate::query::{Executor, is_test};
use crate::stack::deep;
use crate::store::scope::Parts;
use crate::store::{Atom, Id};
use crate::tuning::{MAX_CACHED_PATTERNS, MAX_CACHED_QUERY_ATOMS, MAX_SHAPE_TOKENS};
use crate::types::*;

/// The types that mean something to the compiler, so that it must see the very atom.
const SIGNIFICANT: &[Type] = &[
    VariableNode,
    TypeNode,
    TypeOutputSig,
    ExecutableLink,
    ChoiceLink,
    ScopeLink,
    TypedVariableLink,
    UnquoteLink,
    ProcedureNode,
    ValueShimLink,
];

/// Compiled patterns, by the shape of their body and then their declaration.
#[derive(Default)]
pub(crate) struct PatternCache {
    entries: foldhash::HashMap<Vec<Token>, Entry>,
}

struct Entry {
    pattern: Arc<Pattern>,
    /// Keeps the atoms alive whose ids are in the key.
    _query: Atom,
}

impl PatternCache {
    fn insert(&mut self, key: Vec<Token>, entry: Entry) {
        if self.entries.len() >= MAX_CACHED_PATTERNS {
            self.entries.clear();
        }
        self.entries.insert(key, entry);
    }
}

/// The pattern of one query.
pub(crate) struct Compiled {
    pub pattern: Arc<Pattern>,
    /// These replace the first of the pattern's constants. It is empty if they are right already.
    pub parameters: Vec<Atom>,
}

impl From<Pattern> for Compiled {
    fn from(pattern: Pattern) -> Self {
        Self {
            pattern: Arc::new(pattern),
            parameters: Vec::new(),
        }
    }
}

/// Compiles a `Meet`, `Query` or `Satisfaction`, or takes its pattern from the cache.
pub(crate) fn compile_query(executor: &mut dyn Executor, query: &Atom) -> Result<Compiled> {
    let parts = Parts::of(query)?;
    let is_stored = query.is_stored();
    let mut shape = Shape::default();
    shape.add(parts.body, true);

    // Only a declaration that is a list fixes the order of the columns.
    let mut key = None;
    if let Some(declaration) = parts.declaration
        && !declaration.is_a(VariableSet)
        && is_stored
        && shape.tokens.len() <= MAX_SHAPE_TOKENS
    {
        let key = key.insert(Tokens::from_slice(&shape.tokens));
        key.push(Token::Atom(declaration.id()));
        if let Some(entry) = executor.pattern_cache().entries.get(&key[..]) {
            return Ok(Compiled {
                pattern: Arc::clone(&entry.pattern),
                parameters: shape.parameters(),
            });
        }
    }

    let body = expand_definitions(executor, parts.body)?;
    let variables = parts.variables(&body)?;
    match key {
        Some(key) if body == *parts.body && !may_depend_on_a_definition(query) => {
            let pattern =
                Pattern::compile(variables, &shape.template()?, shape.parameters(), true)?;
            let compiled = Compiled::from(pattern);
            let entry = Entry {
                pattern: Arc::clone(&compiled.pattern),
                _query: query.clone(),
            };
            executor.pattern_cache().insert(key.into_vec(), entry);
            Ok(compiled)
        }
        _ => Pattern::compile(variables, &body, Vec::new(), is_stored).map(Compiled::from),
    }
}

/// Whether a query mentions a defined name, whose definition could change. A query that is too
/// large to check counts as if it did.
fn may_depend_on_a_definition(query: &Atom) -> bool {
    let mut waiting = vec![query];
    let mut atoms_seen = 0;
    while let Some(atom) = waiting.pop() {
        atoms_seen += 1 + atom.members().len();
        let is_defined = atom
            .atom_type()
            .is_any(&[DefinedTypeNode, DefinedPredicateNode]);
        if is_defined || atoms_seen > MAX_CACHED_QUERY_ATOMS {
            return true;
        }
        waiting.extend(atom.members());
    }
    false
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Token {
    /// A link, whose members follow.
    Link { ty: Type, arity: usize },
    /// A node that may be another one the next time.
    Parameter,
    /// This very atom.
    Atom(Id),
}

type Tokens = SmallVec<[Token; 32]>;

/// A body in prefix order. The members of unordered links are sorted by their shape.
#[derive(Default)]
struct Shape<'a> {
    tokens: Tokens,
    /// The atom that each token came from.
    atoms: SmallVec<[&'a Atom; 32]>,
}

impl<'a> Shape<'a> {
    fn add(&mut self, atom: &'a Atom, is_clause: bool) {
        let ty = atom.atom_type();
        let has_room = self.tokens.len() <= MAX_SHAPE_TOKENS;
        let joins_clauses = is_clause && (ty == AndLink || ty == PresentLink);
        let token = if !has_room || (!joins_clauses && is_fixed(atom, is_clause)) {
            Token::Atom(atom.id())
        } else if atom.is_link() {
            let arity = atom.members().len();
            Token::Link { ty, arity }
        } else {
            Token::Parameter
        };
        self.tokens.push(token);
        self.atoms.push(atom);

        if !matches!(token, Token::Link { .. }) {
            return;
        }
        if ty.is_a(UnorderedSig) {
            self.add_sorted(atom.members(), joins_clauses);
        } else {
            for member in atom.members() {
                deep(|| self.add(member, false));
            }
        }
    }

    /// Adds the members of an unordered link, whose stored order depends on the parameters.
    fn add_sorted(&mut self, members: &'a [Atom], are_clauses: bool) {
        let start = self.tokens.len();
        let mut ranges = SmallVec::<[_; 4]>::new();
        for member in members {
            let from = self.tokens.len();
            deep(|| self.add(member, are_clauses));
            ranges.push(from..self.tokens.len());
        }
        ranges.sort_by(|a, b| self.tokens[a.clone()].cmp(&self.tokens[b.clone()]));

        let mut sorted = Self::default();
        for range in ranges {
            sorted.tokens.extend_from_slice(&self.tokens[range.clone()]);
            sorted.atoms.extend_from_slice(&self.atoms[range]);
        }
        self.tokens[start..].copy_from_slice(&sorted.tokens);
        self.atoms[start..].copy_from_slice(&sorted.atoms);
    }

    fn parameters(&self) -> Vec<Atom> {
        let mut parameters = Vec::new();
        for (&token, &atom) in self.tokens.iter().zip(&self.atoms) {
            if token == Token::Parameter {
                parameters.push(atom.clone());
            }
        }
        parameters
    }

    /// The body with a shim in place of each parameter. The shim holds the parameter's number.
    fn template(&self) -> Result<Atom> {
        let mut stack = Vec::new();
        let mut parameter = self.parameters().len();
        for (&token, &atom) in self.tokens.iter().zip(&self.atoms).rev() {
            let built = match token {
                Token::Atom(_) => atom.clone(),
                Token::Parameter => {
                    parameter -= 1;
                    Atom::shim([parameter as f64].into())?
                }
                Token::Link { ty, arity } => {
                    let members: Vec<Atom> = stack.drain(stack.len() - arity..).rev().collect();
                    Atom::unchecked_link(ty, &members)?
                }
            };
            stack.push(built);
        }
        Ok(stack.remove(0))
    }
}

/// Whether an atom belongs to the shape as it is, with no parameter in it.
fn is_fixed(atom: &Atom, is_clause: bool) -> bool {
    atom.atom_type().is_any(SIGNIFICANT)
        || (is_clause && is_test(atom))
        || (!atom.is_open() && (is_clause || atom.is_link()))
}
