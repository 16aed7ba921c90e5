//! Finds the atoms that a clause might match, by an index lookup or by a scan of a type.
//!
//! A lookup starts at an [`Anchor`] and follows incoming sets up its path. It may give atoms that
//! do not match, but never misses one that does.

use smallvec::SmallVec;

use super::Run;
use super::search::Search;
use crate::query::compile::{Anchor, PathStep, Term};
use crate::query::ids::{ClauseId, ConstantId};
use crate::store::{Atom, AtomSpace};
use crate::tuning::{GOOD_ENOUGH_INCOMING, MAX_POSITION_CHECKS, PREFETCHED_MEMBERS};
use crate::types::StateLink;

/// Where a clause's candidates come from.
pub(crate) enum Source<'a> {
    /// There are none, since an atom that the clause needs is not in the space.
    Empty,
    /// The links above `start`, which is the atom that the anchor stands for.
    Lookup { start: Atom, anchor: &'a Anchor },
    /// All atoms of the types that the clause can match.
    Scan,
}

/// The cheapest way to a clause's candidates while none of its variables is grounded.
#[derive(Clone, Copy)]
pub(super) struct ConstantAccess {
    /// The constant with the smallest incoming set. Without one, the clause's type is scanned.
    lookup: Option<ConstantAnchor>,
    /// An upper bound on the candidates.
    pub estimate: usize,
}

#[derive(Clone, Copy)]
struct ConstantAnchor {
    constant: ConstantId,
    /// Its position among the clause's anchors.
    position: usize,
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn constant_access(&self, clause: ClauseId) -> ConstantAccess {
        let known = &self.clauses[clause].constant_access;
        *known.get_or_init(|| self.choose_constant_access(clause))
    }

    fn choose_constant_access(&self, id: ClauseId) -> ConstantAccess {
        let clause = &self.pattern.clauses[id];
        let mut best: Option<ConstantAccess> = None;
        for (position, anchor) in clause.anchors.iter().enumerate() {
            let &Term::Constant(constant) = clause.term_at(anchor) else {
                continue;
            };
            let estimate = match anchor.path.last() {
                Some(&step) => fan_out(&self.space, &self.constants[constant], step),
                None => 1,
            };
            if best.is_none_or(|best| estimate < best.estimate) {
                let lookup = Some(ConstantAnchor { constant, position });
                best = Some(ConstantAccess { lookup, estimate });
            }
        }
        best.unwrap_or_else(|| ConstantAccess {
            lookup: None,
            estimate: self
                .space
                .estimate_count(|ty| self.pattern.may_match(id, ty)),
        })
    }

    /// Where all of a clause's candidates are, whatever the present row is.
    pub fn full_source(&self, clause: ClauseId) -> Source<'a> {
        let Some(lookup) = self.constant_access(clause).lookup else {
            return Source::Scan;
        };
        let anchor = &self.pattern.clauses[clause].anchors[lookup.position];
        match self.space.find(&self.constants[lookup.constant]) {
            Some(start) => Source::Lookup { start, anchor },
            None => Source::Empty,
        }
    }

    /// All candidates from a source, each once.
    pub fn candidates(&self, clause: ClauseId, source: Source<'_>) -> Vec<Atom> {
        match source {
            Source::Empty => Vec::new(),
            Source::Scan => self
                .space
                .atoms_where(|ty| self.pattern.may_match(clause, ty))
                .collect(),
            Source::Lookup { start, anchor } => self.follow_path(start, &anchor.path),
        }
    }

    fn follow_path(&self, start: Atom, path: &[PathStep]) -> Vec<Atom> {
        let mut level = vec![start];
        for &step in path.iter().rev() {
            let mut above = Vec::new();
            for member in &level {
                self.append_links_above(member, step, &mut above);
            }
            if level.len() > 1 {
                // One link may be in the incoming sets of two of them.
                above.sort_unstable_by_key(Atom::id);
                above.dedup();
            }
            level = above;
        }
        level
    }

    #[inline]
    fn append_links_above(&self, member: &Atom, step: PathStep, links: &mut Vec<Atom>) {
        if leads_to_state(&self.space, step) {
            links.extend(self.space.binding_link(StateLink, member));
            return;
        }
        let start = links.len();
        self.space.append_incoming(member, step.ty, links);

        // Links that have the member at another position cannot lead to a match.
        if step.is_position_fixed && links.len() - start < MAX_POSITION_CHECKS {
            let misplaced = links.extract_if(start.., |link| {
                let found = link.members().get(step.position);
                found.is_none_or(|found| !self.are_same(found, member))
            });
            misplaced.for_each(drop);
        }
    }

    /// Some candidates from a source. About `limit` links are read at each step of a path.
    pub(super) fn some_candidates(
        &self,
        clause: ClauseId,
        source: &Source<'_>,
        limit: usize,
    ) -> Vec<Atom> {
        match source {
            Source::Empty => Vec::new(),
            Source::Scan => self
                .space
                .some_atoms_where(|ty| self.pattern.may_match(clause, ty), limit),
            Source::Lookup { start, anchor } => {
                let mut level = vec![start.clone()];
                for step in anchor.path.iter().rev() {
                    let mut above = Vec::new();
                    for member in &level {
                        if above.len() >= limit {
                            break;
                        }
                        self.space
                            .append_some_incoming(member, step.ty, limit, &mut above);
                    }
                    level = above;
                }
                level
            }
        }
    }
}

impl<'a> Search<'a, '_> {
    /// The cheapest source of a clause's candidates for the present row, and about how many links
    /// it reads first.
    pub(super) fn cheapest_source(&self, id: ClauseId) -> (Source<'a>, usize) {
        let run = self.run;
        let clause = &run.pattern.clauses[id];
        let mut best = None;
        let mut least_cost = run.constant_access(id).estimate;

        // Outer anchors are tried first, since they are nearer to the top.
        for anchor in clause.anchors.iter().rev() {
            if anchor.variables.is_empty() || !self.are_bound(&anchor.variables) {
                continue;
            }
            let start = if anchor.is_name {
                let name = self.grounding(anchor.variables[0]);
                name.and_then(|atom| run.space.find(&atom))
            } else {
                self.find_atom(clause.term_at(anchor))
            };
            let Some(start) = start else {
                return (Source::Empty, 0);
            };
            let cost = match anchor.path.last() {
                Some(&step) => fan_out(&run.space, &start, step),
                None => 0,
            };
            if cost <= least_cost {
                best = Some(Source::Lookup { start, anchor });
                least_cost = cost;
            }
            if cost <= GOOD_ENOUGH_INCOMING {
                break;
            }
        }
        (best.unwrap_or_else(|| run.full_source(id)), least_cost)
    }

    /// The atom that a term stands for in the present row, if the space has it.
    fn find_atom(&self, term: &Term) -> Option<Atom> {
        match term.unwrapped() {
            Term::Constant(constant) => self.run.space.find(&self.run.constants[*constant]),
            Term::Variable(variable) => self.grounding(*variable),
            Term::Link(link) => {
                let mut members = SmallVec::<[Atom; 4]>::new();
                for member in &link.members {
                    members.push(self.find_atom(member)?);
                }
                self.run.space.find_unchecked_link(link.ty, &members)
            }
            _ => None,
        }
    }
}

/// An upper bound on the links that a path step leads to from an atom.
#[inline]
fn fan_out(space: &AtomSpace, member: &Atom, step: PathStep) -> usize {
    if leads_to_state(space, step) {
        1
    } else {
        space.estimate_incoming(member, step.ty)
    }
}

/// Whether a step leads from a subject to its State in a frame. Only one State is visible there,
/// however many the frames below have for the subject.
#[inline]
fn leads_to_state(space: &AtomSpace, step: PathStep) -> bool {
    step.ty == StateLink
        && step.is_position_fixed
        && step.position == 0
        && !space.parents().is_empty()
}

/// Prefetches the records of these links' members, and of theirs. The loads do not depend on each
/// other, so the processor has many under way at once, where matching would wait for each.
pub(crate) fn prefetch_members(links: &[Atom]) {
    for link in links {
        for member in link.members().iter().take(PREFETCHED_MEMBERS) {
            member.prefetch();
        }
    }
    for link in links {
        for member in link.members().iter().take(PREFETCHED_MEMBERS) {
            for inner in member.members().iter().take(PREFETCHED_MEMBERS) {
                inner.prefetch();
            }
        }
    }
}
