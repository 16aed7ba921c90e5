//! Fetches all that a query could match, so that it can then run in memory.
//!
//! Each clause climbs from its deepest constant, or without one, loads its type. A query that reads
//! values, calls something or has a bare variable as a clause could touch anything, and loads everything.

use atomspace::types::*;
use atomspace::{Atom, Context, Result, Type};

use super::fetch::Clash;
use super::{Layers, Store};
use crate::storage::backend::Read;

const QUERIES: &[Type] = &[MeetLink, QueryLink, SatisfactionLink];
const CONNECTIVES: &[Type] = &[AndLink, OrLink, NotLink, PresentLink, AbsentLink, ChoiceLink];
const COMPARISONS: &[Type] = &[EqualLink, IdenticalLink, ExclusiveLink];
const DECLARATIONS: &[Type] = &[VariableList, VariableSet, TypedVariableLink];
/// A larger query is not worth looking into.
const MOST_TERMS: usize = 1000;

fn is_any(atom: &Atom, families: &[Type]) -> bool {
    families.iter().any(|&family| atom.is_a(family))
}

/// Whether a term is only data and variables, and is small.
fn is_plain(term: &Atom, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    let is_special =
        term.is_executable() || is_any(term, &[ScopeLink, QuoteLink, ChoiceLink, TypeOutputSig]);
    *budget > 0 && !is_special && term.members().iter().all(|member| is_plain(member, budget))
}

/// Collects the clauses that match data, and says whether the body needs nothing else.
fn clauses<'a>(body: &'a Atom, found: &mut Vec<&'a Atom>, budget: &mut usize) -> bool {
    *budget = budget.saturating_sub(1);
    if is_any(body, CONNECTIVES) {
        return *budget > 0 && body.members().iter().all(|member| clauses(member, found, budget));
    }
    if is_any(body, COMPARISONS) {
        return body.members().iter().all(|member| member.is_a(Node) && !member.is_executable());
    }
    found.push(body);
    body.is_a(Link)
        && body.members().iter().all(|member| is_plain(member, budget))
        && (!body.is_executable() || is_any(body, &[MemberLink, EvaluationLink, SubsetLink]))
}

/// The way from a clause's deepest constant up to the clause.
fn way_up(term: &Atom) -> Option<Vec<&Atom>> {
    if term.is_a(Node) {
        return term.is_closed().then(|| vec![term]);
    }
    let mut way = term.members().iter().filter_map(way_up).max_by_key(Vec::len)?;
    way.push(term);
    Some(way)
}

impl<L: Layers> Store<L> {
    pub fn prefetch(&mut self, context: &mut Context, query: &Atom) -> Result<()> {
        let (mut found, mut budget, space) = (Vec::new(), MOST_TERMS, context.space().clone());
        let parts = match query.members() {
            [first, rest @ ..] if is_any(first, DECLARATIONS) || first.is_a(VariableNode) => rest,
            all => all,
        };
        let is_bounded = is_any(query, QUERIES)
            && parts.first().is_some_and(|body| clauses(body, &mut found, &mut budget))
            && !found.is_empty()
            && parts[1..].iter().all(|rewrite| is_plain(rewrite, &mut budget));
        if !is_bounded {
            return self.fetch(context, Read::Everything, Clash::Keep);
        }
        for clause in found {
            let Some(way) = way_up(clause) else {
                self.fetch(context, Read::Type(clause.atom_type()), Clash::Keep)?;
                continue;
            };
            let mut level = vec![way[0].clone()];
            for ty in way[1..].iter().map(|link| link.atom_type()) {
                for atom in &level {
                    self.fetch(context, Read::Incoming(atom, Some(ty)), Clash::Keep)?;
                }
                level = level.iter().flat_map(|atom| space.incoming_of_type(atom, ty)).collect();
                level.sort_unstable_by(Atom::content_order);
                level.dedup();
            }
        }
        Ok(())
    }
}
