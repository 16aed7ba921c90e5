//! Searches upward, for the `Join` links: finds the atoms that contain given ones at any depth.
//!
//! A breadth-first search over incoming sets finds the ancestors of each set of atoms. The
//! containers are the intersection of those.

use super::{Executor, is_among};
use crate::error::Result;
use crate::store::scope::free_variables;
use crate::store::{Atom, ByContent};
use crate::types::*;

/// The links that a join itself is written with. They are never containers.
const QUERY_SYNTAX: &[Type] = &[
    JoinLink,
    PresentLink,
    ReplacementLink,
    TypedVariableLink,
    VariableList,
    TypeOutputSig,
    SatisfyingLink,
    AtomSpace,
];

/// Which containers are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Containers {
    All,
    /// Those that contain no other.
    Innermost,
    /// Those that no other contains.
    Outermost,
}

type Contents = foldhash::HashSet<ByContent>;

/// The atoms that are or contain one from each of the `required` sets. `variables` are the join's
/// own, and a link that mentions one is no container.
pub(crate) fn find_containers(
    executor: &dyn Executor,
    wanted: Containers,
    required: &[Vec<Atom>],
    variables: &[Atom],
) -> Result<Vec<Atom>> {
    let search = UpwardSearch {
        executor,
        variables,
        seeks_patterns: required.iter().flatten().any(Atom::may_be_pattern),
    };
    let mut containers = Vec::new();
    for (position, atoms) in required.iter().enumerate() {
        let ancestors = search.ancestors(atoms)?;
        if position == 0 {
            containers = ancestors.in_order;
        } else {
            containers.retain(|atom| has(&ancestors.contents, atom));
        }
    }

    match wanted {
        Containers::All => {}
        Containers::Innermost => {
            let all: Contents = containers.iter().cloned().map(ByContent).collect();
            containers.retain(|atom| !atom.members().iter().any(|member| has(&all, member)));
        }
        Containers::Outermost => {
            let members = containers.iter().flat_map(Atom::members);
            let members: Contents = members.cloned().map(ByContent).collect();
            containers.retain(|atom| !has(&members, atom));
        }
    }
    Ok(containers)
}

fn has(contents: &Contents, atom: &Atom) -> bool {
    contents.contains(&ByContent(atom.clone()))
}

/// A set of atoms that remembers the order in which they came.
#[derive(Default)]
struct Ancestors {
    in_order: Vec<Atom>,
    contents: Contents,
}

impl Ancestors {
    fn insert(&mut self, atom: Atom) {
        if self.contents.insert(ByContent(atom.clone())) {
            self.in_order.push(atom);
        }
    }
}

struct UpwardSearch<'a> {
    executor: &'a dyn Executor,
    variables: &'a [Atom],
    /// Whether patterns may be containers. They may if a required atom is a part of one.
    seeks_patterns: bool,
}

impl UpwardSearch<'_> {
    /// These atoms, and all links above them.
    fn ancestors(&self, atoms: &[Atom]) -> Result<Ancestors> {
        let mut ancestors = Ancestors::default();
        for atom in atoms {
            ancestors.insert(atom.clone());
        }
        let mut next = 0;
        while let Some(atom) = ancestors.in_order.get(next) {
            self.executor.check_interrupt()?;
            for link in self.executor.space().incoming(atom) {
                if !self.is_part_of_a_query(&link) {
                    ancestors.insert(link);
                }
            }
            next += 1;
        }
        Ok(ancestors)
    }

    fn is_part_of_a_query(&self, link: &Atom) -> bool {
        link.atom_type().is_any(QUERY_SYNTAX)
            || (!self.seeks_patterns && self.executor.space().is_pattern(link))
            || (link.is_open() && self.mentions_own_variable(link))
    }

    fn mentions_own_variable(&self, link: &Atom) -> bool {
        let free = free_variables(&[link]);
        free.iter()
            .any(|variable| is_among(variable, self.variables))
    }
}
