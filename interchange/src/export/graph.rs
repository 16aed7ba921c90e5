//! Turns atoms into a directed graph with labelled arcs and properties, which is what DOT, GraphML
//! and N-Triples hold.

use std::collections::BTreeMap;

use atomspace::internal::AtomExt;
use atomspace::{Atom, Value, types};
use foldhash::HashMap;

use super::Neighbourhood;
use super::fields::label;
use super::table::edge_parts;

/// Values, each under the name of its key.
pub type Properties = BTreeMap<String, Value>;

pub struct Vertex {
    pub atom: Atom,
    pub properties: Properties,
    pub is_centre: bool,
    /// Whether it is a link that has an arc to each of its members.
    pub is_hub: bool,
}

pub struct Arc {
    /// Positions in `Graph::vertices`.
    pub source: usize,
    pub target: usize,
    pub relation: String,
    pub properties: Properties,
}

#[derive(Default)]
pub struct Graph {
    pub vertices: Vec<Vertex>,
    pub arcs: Vec<Arc>,
    positions: HashMap<Atom, usize>,
}

/// The values under these keys, or under all if none is given.
fn properties(atom: &Atom, keys: &[Atom]) -> Properties {
    let entries = atom
        .entries()
        .into_iter()
        .filter(|(key, _)| !key.is_key_flag())
        .filter(|(key, _)| keys.is_empty() || keys.iter().any(|wanted| wanted.same_content(key)));
    entries
        .map(|(key, value)| (label(&key).into_owned(), value))
        .collect()
}

impl Graph {
    pub fn of_neighbourhood(neighbourhood: &Neighbourhood) -> Self {
        let mut graph = Self::default();
        for centre in &neighbourhood.centres {
            let position = graph.vertex(centre);
            graph.vertices[position].is_centre = true;
        }
        for link in neighbourhood.links() {
            graph.add(link, &[]);
        }
        graph
    }

    /// An atom's position. It is added the first time, with all its values.
    pub fn vertex(&mut self, atom: &Atom) -> usize {
        *self.positions.entry(atom.clone()).or_insert_with(|| {
            let properties = properties(atom, &[]);
            self.vertices.push(Vertex {
                atom: atom.clone(),
                properties,
                is_centre: false,
                is_hub: false,
            });
            self.vertices.len() - 1
        })
    }

    pub fn arc(&mut self, source: &Atom, relation: &str, target: &Atom, properties: Properties) {
        let source = self.vertex(source);
        let target = self.vertex(target);
        self.arcs.push(Arc {
            source,
            target,
            relation: relation.into(),
            properties,
        });
    }

    /// Adds an atom with its values under `keys`. A link between two atoms becomes an arc. Any
    /// other link becomes a vertex with a numbered arc to each member.
    pub fn add(&mut self, atom: &Atom, keys: &[Atom]) {
        let properties = properties(atom, keys);
        if let Some([source, predicate, target]) = edge_parts(atom) {
            return self.arc(source, &label(predicate), target, properties);
        }
        if let [source, target] = atom.members() {
            return self.arc(source, atom.atom_type().short_name(), target, properties);
        }
        let position = self.vertex(atom);
        self.vertices[position].properties = properties;
        self.vertices[position].is_hub = !atom.is_a(types::Node);
        for (index, member) in atom.members().iter().enumerate() {
            self.arc(atom, &(index + 1).to_string(), member, Properties::new());
        }
    }
}
