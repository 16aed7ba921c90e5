//! Ranks the members of unordered links without looking at the names of variables.
//!
//! This is colour refinement: a term's colour comes from its members' colours, and a variable's
//! from the places where it stands. Variables that stay alike are interchangeable, so one of them
//! is singled out and the refinement goes on.

use std::borrow::Borrow;

use foldhash::{HashMap, HashSet};

use crate::hash::mix;
use crate::stack::deep;
use crate::store::{Atom, Id};
use crate::types;

/// Bounds the work on huge symmetric terms, whose renamed twins may then stay distinct atoms.
const MOST_ROUNDS: usize = 64;

pub(super) fn ranks<M: Borrow<Atom>>(terms: &[M]) -> HashMap<Id, u64> {
    let mut graph = Graph::default();
    terms.iter().for_each(|term| graph.add(term.borrow()));
    let variables: Vec<Id> = graph
        .members_first
        .iter()
        .filter(|term| !term.is_link())
        .map(Atom::id)
        .collect();
    let mut classes = 0;
    for _ in 0..MOST_ROUNDS {
        graph.colour_links();
        graph.colour_variables(terms);
        let mut seen = HashSet::default();
        let repeated = variables
            .iter()
            .filter(|id| !seen.insert(graph.colours[*id]));
        let Some(&alike) = repeated.min_by_key(|id| graph.colours[*id]) else {
            break;
        };
        if seen.len() == classes {
            graph
                .colours
                .entry(alike)
                .and_modify(|colour| *colour = mix(*colour, 1));
        }
        classes = seen.len();
    }
    graph.colour_links();
    graph.colours
}

#[derive(Default)]
struct Graph {
    members_first: Vec<Atom>,
    colours: HashMap<Id, u64>,
}

/// What a member's position adds to a colour: nothing, in an unordered link.
fn place(link: &Atom, position: u64) -> u64 {
    if link.is_a(types::UnorderedSig) {
        0
    } else {
        position
    }
}

impl Graph {
    fn add(&mut self, term: &Atom) {
        if term.is_open()
            && self
                .colours
                .insert(term.id(), term.atom_type().name_hash())
                .is_none()
        {
            deep(|| term.members().iter().for_each(|member| self.add(member)));
            self.members_first.push(term.clone());
        }
    }

    fn colour_links(&mut self) {
        for link in self.members_first.iter().filter(|term| term.is_link()) {
            let colour = link
                .members()
                .iter()
                .zip(1..)
                .fold(0u64, |sum, (member, position)| {
                    let colour = self.colours.get(&member.id()).copied();
                    let colour = colour.unwrap_or_else(|| member.content_hash().into());
                    sum.wrapping_add(mix(colour, place(link, position)))
                });
            self.colours
                .insert(link.id(), mix(link.atom_type().name_hash(), colour));
        }
    }

    fn colour_variables<M: Borrow<Atom>>(&mut self, roots: &[M]) {
        let mut surroundings: HashMap<Id, u64> = roots
            .iter()
            .map(|root| root.borrow().id())
            .zip(1..)
            .collect();
        for term in self.members_first.iter().rev() {
            let around = surroundings.get(&term.id()).copied().unwrap_or_default();
            let here = mix(self.colours[&term.id()], around);
            for (member, position) in term.members().iter().zip(1..) {
                let sum = surroundings.entry(member.id()).or_default();
                *sum = sum.wrapping_add(mix(here, place(term, position)));
            }
            if !term.is_link() {
                self.colours.insert(term.id(), here);
            }
        }
    }
}
