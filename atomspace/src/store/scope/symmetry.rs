//! Ranks the members of unordered links without looking at the names of variables.
//!
//! This is colour refinement (1-dimensional Weisfeiler-Leman) with individualisation. A link's
//! colour comes from its members' colours, and a variable's from the places where it stands. When
//! refinement stalls, the variables that are still alike are taken to be interchangeable. One of
//! them gets a colour of its own, and refinement goes on.
//!
//! Stored hashes of scopes depend on these ranks, so the arithmetic here must not change.

use std::borrow::Borrow;

use foldhash::{HashMap, HashSet};

use crate::hash::mix;
use crate::stack::deep;
use crate::store::{Atom, ByContent, Id};
use crate::types;

/// Bounds the work on huge symmetric terms. Their renamed twins may then stay distinct atoms.
const MAX_ROUNDS: usize = 64;

/// The final colour of each term that holds a variable.
pub(super) fn ranks<M: Borrow<Atom>>(roots: &[M]) -> HashMap<Id, u64> {
    let mut graph = Graph::default();
    for root in roots {
        graph.add(root.borrow());
    }
    let variables: Vec<Id> = graph
        .terms
        .iter()
        .filter(|term| !term.is_link())
        .map(Atom::id)
        .collect();

    let mut colour_count = 0;
    for _ in 0..MAX_ROUNDS {
        graph.colour_links();
        graph.colour_variables(roots);

        let mut seen = HashSet::default();
        let repeats = variables
            .iter()
            .filter(|id| !seen.insert(graph.colours[*id]));
        let Some(&alike) = repeats.min_by_key(|id| graph.colours[*id]) else {
            break;
        };
        let has_stalled = seen.len() == colour_count;
        if has_stalled {
            graph.colours.insert(alike, mix(graph.colours[&alike], 1));
        }
        colour_count = seen.len();
    }
    graph.colour_links();
    for (copy, original) in graph.originals {
        graph.colours.insert(copy, graph.colours[&original]);
    }
    graph.colours
}

#[derive(Default)]
struct Graph {
    /// The terms that hold a variable, each after its members.
    terms: Vec<Atom>,
    colours: HashMap<Id, u64>,
    by_content: HashMap<ByContent, Id>,
    /// Outside a space, one term can have several copies. The first stands for the others.
    originals: HashMap<Id, Id>,
}

/// What a member's position adds to a colour: nothing, in an unordered link.
fn position_in(link: &Atom, position: u64) -> u64 {
    if link.is_a(types::UnorderedSig) {
        0
    } else {
        position
    }
}

impl Graph {
    fn id_of(&self, term: &Atom) -> Id {
        let id = term.id();
        self.originals.get(&id).copied().unwrap_or(id)
    }

    fn add(&mut self, term: &Atom) {
        if !term.has_variable() || self.colours.contains_key(&self.id_of(term)) {
            return;
        }
        for member in term.members_in_hash_order().iter() {
            deep(|| self.add(member));
        }
        let original = *self
            .by_content
            .entry(ByContent::of(term))
            .or_insert(term.id());
        if original == term.id() {
            self.colours.insert(original, term.atom_type().name_hash());
            self.terms.push(term.clone());
        } else {
            self.originals.insert(term.id(), original);
        }
    }

    /// The upward pass. Members' colours are summed, so their order counts only through
    /// `position_in`.
    fn colour_links(&mut self) {
        for link in self.terms.iter().filter(|term| term.is_link()) {
            let mut sum: u64 = 0;
            for (member, position) in link.members().iter().zip(1..) {
                let colour = match self.colours.get(&self.id_of(member)) {
                    Some(&colour) => colour,
                    None => member.content_hash().into(),
                };
                sum = sum.wrapping_add(mix(colour, position_in(link, position)));
            }
            self.colours
                .insert(link.id(), mix(link.atom_type().name_hash(), sum));
        }
    }

    /// The downward pass. A term's *context* sums up the links that hold it.
    fn colour_variables<M: Borrow<Atom>>(&mut self, roots: &[M]) {
        let root_ids = roots.iter().map(|root| self.id_of(root.borrow()));
        let mut contexts: HashMap<Id, u64> = root_ids.zip(1..).collect();
        for term in self.terms.iter().rev() {
            let context = contexts.get(&term.id()).copied().unwrap_or_default();
            let colour = mix(self.colours[&term.id()], context);
            for (member, position) in term.members().iter().zip(1..) {
                let sum = contexts.entry(self.id_of(member)).or_default();
                *sum = sum.wrapping_add(mix(colour, position_in(term, position)));
            }
            if !term.is_link() {
                self.colours.insert(term.id(), colour);
            }
        }
    }
}
