//! Finds the atoms that a clause might match, by climbing from an atom in it that is known.

use smallvec::SmallVec;

use super::search::Search;
use super::term::Term;
use crate::store::scope::Variable;
use crate::store::{Atom, AtomSpace};
use crate::types::{StateLink, Type};

/// More ways than this for a clause to match one atom, and its matches are not listed in advance.
const MOST_WAYS_TO_TABULATE: usize = 24;

pub struct DataClause {
    pub term: Term,
    pub variables: Vec<usize>,
    /// Those that every match grounds.
    pub certain_variables: Vec<usize>,
    pub anchors: Vec<Anchor>,
    /// Whether all its matches are few enough to list, and are made of stored atoms.
    pub is_tabular: bool,
    /// Whether two matches can give the same groundings.
    pub may_repeat: bool,
}

/// A part of a clause from which to climb, once all its variables are grounded.
pub struct Anchor {
    pub variables: SmallVec<[usize; 2]>,
    /// The links above it, outermost first.
    pub path: Vec<Rung>,
    /// Whether the variable that names the whole clause is meant.
    is_name: bool,
}

#[derive(Clone, Copy)]
pub struct Rung {
    pub ty: Type,
    /// Which member of the term it is.
    member: usize,
    /// Whether it is that member of each match too.
    is_fixed: bool,
}

impl Rung {
    /// Whether it leads from a subject to its one State, however many States lower frames have for it.
    fn leads_to_state(self, space: &AtomSpace) -> bool {
        self.ty == StateLink && self.is_fixed && self.member == 0 && !space.parents().is_empty()
    }

    /// At most how many links it leads to from an atom.
    #[inline]
    pub fn fan_out(self, space: &AtomSpace, below: &Atom) -> usize {
        if self.leads_to_state(space) {
            1
        } else {
            space.estimate_incoming(below, self.ty)
        }
    }
}

impl DataClause {
    pub fn new(term: Term, all: &[Variable]) -> Self {
        let (mut ways, mut may_repeat) = (1_usize, false);
        term.walk(&mut |part| match part {
            Term::Link(link) if link.is_unordered => {
                ways = (1..=link.members.len()).fold(ways, usize::saturating_mul);
                may_repeat = true;
            }
            Term::Glob(_) | Term::Scope { .. } | Term::Choice(_) => {
                (ways, may_repeat) = (usize::MAX, true)
            }
            Term::Wildcard(_) => may_repeat = true,
            _ => {}
        });
        let mut anchors = Vec::new();
        find_anchors(&term, &mut Vec::new(), &mut anchors);
        let variables = term.variables();
        let is_tabular = ways <= MOST_WAYS_TO_TABULATE
            && !variables.is_empty()
            && variables.iter().all(|&it| !all[it].is_glob());
        let certain_variables = term.certain_variables();
        Self {
            term,
            variables,
            certain_variables,
            anchors,
            is_tabular,
            may_repeat,
        }
    }

    pub fn part(&self, anchor: &Anchor) -> &Term {
        anchor
            .path
            .iter()
            .fold(unwrapped(&self.term), |term, rung| {
                unwrapped(&term.parts()[rung.member])
            })
    }
}

pub fn unwrapped(term: &Term) -> &Term {
    match term {
        Term::Named(_, inner) | Term::Scope { term: inner, .. } => unwrapped(inner),
        _ => term,
    }
}

/// Says whether the term stands for one atom when its variables are grounded.
fn find_anchors(term: &Term, path: &mut Vec<Rung>, anchors: &mut Vec<Anchor>) -> bool {
    let is_determined = match term {
        Term::Constant(_) | Term::Variable(_) => true,
        Term::Named(variable, inner) => {
            anchors.push(Anchor {
                variables: [*variable].into_iter().collect(),
                path: path.clone(),
                is_name: true,
            });
            return find_anchors(inner, path, anchors);
        }
        Term::Scope { term, .. } => {
            let before = anchors.len();
            if find_anchors(term, path, anchors) && anchors.len() > before {
                anchors.pop();
            }
            false
        }
        Term::Link(link) => link
            .members
            .iter()
            .enumerate()
            .fold(true, |all, (member, term)| {
                path.push(Rung {
                    ty: link.ty,
                    member,
                    is_fixed: !link.is_unordered && !link.has_glob,
                });
                let is_determined = find_anchors(term, path, anchors);
                path.pop();
                all && is_determined
            }),
        _ => false,
    };
    if is_determined {
        anchors.push(Anchor {
            variables: term.variables().into(),
            path: path.clone(),
            is_name: false,
        });
    }
    is_determined
}

/// Where a clause's candidates come from.
pub enum Start<'a> {
    /// Something that it needs is not in the space.
    Nowhere,
    Climb(Atom, &'a Anchor),
    /// All atoms of its type.
    Scan,
}

impl<'a> Search<'a, '_> {
    /// The cheapest way to a clause's candidates, and about how many holders that reads.
    pub(super) fn start(&self, number: usize) -> (Start<'a>, usize) {
        let (run, clause) = (self.run, &self.run.pattern.clauses[number]);
        let mut best = (None, run.size(number));
        // An anchor comes after those inside it, and has no more holders than they.
        for anchor in clause.anchors.iter().rev().filter(|it| {
            !it.variables.is_empty() && it.variables.iter().all(|&it| self.bound[it].is_some())
        }) {
            let found = if anchor.is_name {
                self.grounding(anchor.variables[0])
                    .and_then(|it| run.space.find(&it))
            } else {
                self.look_up(clause.part(anchor))
            };
            let Some(atom) = found else {
                return (Start::Nowhere, 0);
            };
            let holders = anchor
                .path
                .last()
                .map_or(0, |rung| rung.fan_out(&run.space, &atom));
            if holders <= best.1 {
                best = (Some(Start::Climb(atom, anchor)), holders);
            }
            if holders <= 2 {
                break;
            }
        }
        (best.0.unwrap_or_else(|| run.first_start(number)), best.1)
    }

    /// The atom that a term stands for, if the space has it.
    pub(super) fn look_up(&self, term: &Term) -> Option<Atom> {
        match unwrapped(term) {
            Term::Constant(constant) => self.run.space.find(&self.run.constants[*constant]),
            Term::Variable(variable) => self.grounding(*variable),
            Term::Link(link) => {
                let members: Option<SmallVec<[Atom; 4]>> = link
                    .members
                    .iter()
                    .map(|member| self.look_up(member))
                    .collect();
                self.run.space.find_unchecked_link(link.ty, &members?)
            }
            _ => None,
        }
    }

    /// Some of the candidates, for which about `limit` links are read on each level.
    pub(super) fn some_candidates(
        &self,
        number: usize,
        start: &Start<'_>,
        limit: usize,
    ) -> Vec<Atom> {
        let space = &self.run.space;
        let (atom, anchor) = match start {
            Start::Nowhere => return Vec::new(),
            Start::Scan => {
                return space.some_atoms_where(|ty| self.run.pattern.may_match(number, ty), limit);
            }
            Start::Climb(atom, anchor) => (atom, anchor),
        };
        let mut level = vec![atom.clone()];
        for rung in anchor.path.iter().rev() {
            let mut above = Vec::new();
            for below in &level {
                if above.len() < limit {
                    space.append_some_incoming(below, rung.ty, limit, &mut above);
                }
            }
            level = above;
        }
        level
    }

    pub(super) fn candidates(&self, number: usize, start: Start<'_>) -> Vec<Atom> {
        let (atom, anchor) = match start {
            Start::Nowhere => return Vec::new(),
            Start::Scan => {
                return self
                    .run
                    .space
                    .atoms_where(|ty| self.run.pattern.may_match(number, ty))
                    .collect();
            }
            Start::Climb(atom, anchor) => (atom, anchor),
        };
        let mut level = vec![atom];
        for rung in anchor.path.iter().rev() {
            let mut above = Vec::new();
            for below in &level {
                if rung.leads_to_state(&self.run.space) {
                    above.extend(self.run.space.binding_link(StateLink, below));
                    continue;
                }
                let from = above.len();
                self.run.space.append_incoming(below, rung.ty, &mut above);
                if rung.is_fixed && above.len() - from < 1 << 10 {
                    above
                        .extract_if(from.., |link| {
                            !link
                                .members()
                                .get(rung.member)
                                .is_some_and(|it| self.run.same(it, below))
                        })
                        .for_each(drop);
                }
            }
            if level.len() > 1 {
                // Two of them may have the same holder.
                above.sort_unstable_by_key(Atom::id);
                above.dedup();
            }
            level = above;
        }
        level
    }
}

/// Asks for the records of these links' members, and of theirs. The loads do not depend on each
/// other, so the processor has many under way at once, where matching would wait for each.
pub fn warm(links: &[Atom]) {
    for link in links {
        link.members().iter().take(4).for_each(Atom::prefetch);
    }
    for link in links {
        for member in link.members().iter().take(4) {
            member.members().iter().take(4).for_each(Atom::prefetch);
        }
    }
}
