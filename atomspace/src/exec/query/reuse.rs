//! Keeps compiled patterns, for queries that differ only in the nodes of their data clauses.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Pattern, is_test};
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::evaluate::descend;
use crate::stack::deep;
use crate::store::scope::Parts;
use crate::store::{Atom, Id};
use crate::types::{self, *};

const MOST_KEPT: usize = 256;
/// A larger body is compiled each time.
const MOST_TOKENS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Token {
    Link(Type, usize),
    /// A node that may be another one the next time.
    Constant,
    /// This very atom.
    Atom(Id),
}

/// One context's patterns by the shape of their query. Each keeps the query alive, and so the ids in its key.
#[derive(Default)]
pub struct Patterns(foldhash::HashMap<Vec<Token>, (Arc<Pattern>, Atom)>);

/// A body in prefix order, with the members of unordered links sorted by shape.
#[derive(Default)]
struct Shape<'a> {
    tokens: SmallVec<[Token; 32]>,
    atoms: SmallVec<[&'a Atom; 32]>,
}

impl<'a> Shape<'a> {
    fn add(&mut self, atom: &'a Atom, is_clause: bool) {
        let ty = atom.atom_type();
        let groups_clauses =
            is_clause && (ty == AndLink || ty == PresentLink) && self.tokens.len() <= MOST_TOKENS;
        let is_special = ty.is_any(&[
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
        ]);
        self.atoms.push(atom);
        if !groups_clauses
            && (is_special
                || self.tokens.len() > MOST_TOKENS
                || (is_clause && is_test(atom))
                || (!atom.is_open() && (is_clause || atom.is_link())))
        {
            return self.tokens.push(Token::Atom(atom.id()));
        }
        if !atom.is_link() {
            return self.tokens.push(Token::Constant);
        }
        self.tokens.push(Token::Link(ty, atom.members().len()));
        if !ty.is_a(UnorderedSig) {
            return atom
                .members()
                .iter()
                .for_each(|member| deep(|| self.add(member, false)));
        }
        let (start, mut ranges) = (self.tokens.len(), SmallVec::<[_; 4]>::new());
        for member in atom.members() {
            let from = self.tokens.len();
            deep(|| self.add(member, groups_clauses));
            ranges.push(from..self.tokens.len());
        }
        ranges.sort_by(|a, b| self.tokens[a.clone()].cmp(&self.tokens[b.clone()]));
        let sorted: SmallVec<[_; 32]> = ranges
            .into_iter()
            .flatten()
            .map(|at| (self.tokens[at], self.atoms[at]))
            .collect();
        for (at, (token, atom)) in (start..).zip(sorted) {
            (self.tokens[at], self.atoms[at]) = (token, atom);
        }
    }

    fn constants(&self) -> Vec<Atom> {
        self.tokens
            .iter()
            .zip(&self.atoms)
            .filter(|(token, _)| **token == Token::Constant)
            .map(|(_, atom)| (*atom).clone())
            .collect()
    }

    /// The body with a shim, which holds its number, in place of each constant that varies.
    fn template(&self) -> Result<Atom> {
        let (mut stack, mut number) = (Vec::new(), self.constants().len());
        for (token, atom) in self.tokens.iter().zip(&self.atoms).rev() {
            let made = match *token {
                Token::Atom(_) => (*atom).clone(),
                Token::Constant => {
                    number -= 1;
                    Atom::shim([number as f64].into())?
                }
                Token::Link(ty, arity) => Atom::unchecked_link(
                    ty,
                    &stack.drain(stack.len() - arity..).rev().collect::<Vec<_>>(),
                )?,
            };
            stack.push(made);
        }
        Ok(stack.remove(0))
    }
}

/// The pattern of a query, and the constants that stand in for its first ones.
pub(super) fn pattern_of(context: &mut Context, query: &Atom) -> Result<(Arc<Pattern>, Vec<Atom>)> {
    let (parts, is_stored) = (Parts::of(query)?, query.is_stored());
    let mut shape = Shape::default();
    shape.add(parts.body, true);
    let key_len = shape.tokens.len();
    // Without a list, the order of the variables follows the body's members.
    let declared = parts
        .declaration
        .filter(|it| !it.is_a(VariableSet) && is_stored && key_len <= MOST_TOKENS);
    shape
        .tokens
        .extend(declared.map(|declaration| Token::Atom(declaration.id())));
    if let Some((pattern, _)) = context
        .patterns
        .0
        .get(&shape.tokens[..])
        .filter(|_| declared.is_some())
    {
        return Ok((pattern.clone(), shape.constants()));
    }
    let body = with_definitions(context, parts.body)?;
    let variables = parts.variables(&body)?;
    if declared.is_none() || body != *parts.body || mentions_a_definition(query) {
        return Ok((
            Arc::new(Pattern::compile(variables, &body, Vec::new(), is_stored)?),
            Vec::new(),
        ));
    }
    let key = shape.tokens.to_vec();
    shape.tokens.truncate(key_len);
    let pattern = Arc::new(Pattern::compile(
        variables,
        &shape.template()?,
        shape.constants(),
        true,
    )?);
    if context.patterns.0.len() >= MOST_KEPT {
        context.patterns.0.clear();
    }
    context
        .patterns
        .0
        .insert(key, (pattern.clone(), query.clone()));
    Ok((pattern, Vec::new()))
}

/// A body in which each DefinedPredicate that stands as a clause has been replaced by its definition.
pub(in crate::exec) fn with_definitions(context: &mut Context, body: &Atom) -> Result<Atom> {
    context.check_interrupt()?;
    match body.atom_type() {
        types::DefinedPredicateNode => {
            let definition =
                context
                    .space()
                    .binding(DefineLink, body)
                    .ok_or_else(|| Error::Undefined {
                        name: body.excerpt(),
                    })?;
            // A definition without variables is a test, which may well call itself.
            match definition.is_open() || definition.is_a(DefinedPredicateNode) {
                true => descend(100, || with_definitions(context, &definition)),
                false if definition.is_a(LambdaLink) => descend(100, || {
                    with_definitions(context, Parts::of(&definition)?.body)
                }),
                false => Ok(body.clone()),
            }
        }
        types::AndLink
        | types::OrLink
        | types::NotLink
        | types::ChoiceLink
        | types::PresentLink
        | types::AbsentLink => {
            let members = descend(100, || {
                body.members()
                    .iter()
                    .map(|member| with_definitions(context, member))
                    .collect::<Result<Vec<_>>>()
            })?;
            if members == body.members() {
                Ok(body.clone())
            } else {
                Atom::unchecked_link(body.atom_type(), &members)
            }
        }
        _ => Ok(body.clone()),
    }
}

/// Whether the pattern may depend on a definition, which could change. A large query counts as such.
fn mentions_a_definition(query: &Atom) -> bool {
    let (mut waiting, mut seen) = (vec![query], 0);
    while let Some(atom) = waiting.pop() {
        seen += 1 + atom.members().len();
        if seen > 16 * MOST_TOKENS
            || atom
                .atom_type()
                .is_any(&[DefinedTypeNode, DefinedPredicateNode])
        {
            return true;
        }
        waiting.extend(atom.members());
    }
    false
}
