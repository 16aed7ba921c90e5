//! What a graph holds: its relations, types and keys, with their counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Cell, Table};
use crate::catalog::is_fact;
use crate::error::Result;
use crate::store::{Atom, AtomSpace};
use crate::types::{EdgeLink, ListLink, PredicateNode};

/// The kinds of thing that are counted, in the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Relation,
    Type,
    Key,
}

/// A table with the columns `kind`, `name`, `count` and `example`. It has a row for each relation
/// and arity, each type, and each key, and the most frequent of a kind come first.
pub fn describe(space: &AtomSpace) -> Result<Table> {
    let _isolation = space.isolate()?;
    let mut counter = Counter::default();
    let census = space.census();
    for atom in census.atoms {
        if !is_fact(space, &atom) {
            continue;
        }
        counter.count(Section::Type, atom.atom_type().short_name(), 0, || {
            Ok(Cell::from(&atom))
        })?;
        if let Some((relation, members)) = as_edge(&atom) {
            let example = || Ok(Cell::List(members.iter().map(Cell::from).collect()));
            counter.count(Section::Relation, relation.name(), members.len(), example)?;
        }
        for (key, value) in atom.entries() {
            if !key.is_key_flag() {
                counter.count(Section::Key, &key_name(&key), 0, || Cell::of_value(value))?;
            }
        }
    }

    for (ty, count) in census.lazy_types {
        counter.add(Section::Type, ty.short_name(), 0, count);
    }
    for lazy in census.lazy_labels {
        if lazy.link_type == EdgeLink && lazy.label.atom_type() == PredicateNode {
            counter.add(Section::Relation, lazy.label.name(), lazy.arity, lazy.count);
        }
    }
    for (key, count) in census.lazy_keys {
        counter.add(Section::Key, &key_name(&key), 0, count);
    }

    let mut entries = Vec::new();
    for ((section, _), tallies) in counter.tallies {
        entries.extend(
            tallies
                .into_iter()
                .map(|(name, tally)| (section, name, tally)),
        );
    }
    entries.sort_by_key(|(section, _, tally)| (*section, Reverse(tally.count)));
    let mut rows = Vec::new();
    for (section, name, tally) in entries {
        let kind = ["relation", "type", "key"][section as usize];
        rows.push([kind.into(), name.into(), tally.count.into(), tally.example].into());
    }
    Ok(Table::new(
        ["kind", "name", "count", "example"]
            .map(String::from)
            .into(),
        rows,
    ))
}

fn key_name(key: &Atom) -> String {
    if key.atom_type() == PredicateNode {
        key.name().into()
    } else {
        key.excerpt()
    }
}

/// The predicate and the members of a relation's fact.
fn as_edge(atom: &Atom) -> Option<(&Atom, &[Atom])> {
    let [predicate, list] = atom.members() else {
        return None;
    };
    let types = [atom, predicate, list].map(Atom::atom_type);
    (types == [EdgeLink, PredicateNode, ListLink]).then_some((predicate, list.members()))
}

#[derive(Default)]
struct Counter {
    /// By section and arity, and then by name.
    tallies: BTreeMap<(Section, usize), BTreeMap<String, Tally>>,
}

struct Tally {
    count: i64,
    example: Cell,
}

impl Counter {
    /// Adds to the count of something that has its example already.
    fn add(&mut self, section: Section, name: &str, arity: usize, count: usize) {
        let tallies = self.tallies.get_mut(&(section, arity));
        if let Some(tally) = tallies.and_then(|tallies| tallies.get_mut(name)) {
            tally.count += count as i64;
        }
    }

    fn count(
        &mut self,
        section: Section,
        name: &str,
        arity: usize,
        example: impl FnOnce() -> Result<Cell>,
    ) -> Result<()> {
        let tallies = self.tallies.entry((section, arity)).or_default();
        match tallies.get_mut(name) {
            Some(tally) => tally.count += 1,
            None => {
                _ = tallies.insert(
                    name.into(),
                    Tally {
                        count: 1,
                        example: example()?,
                    },
                )
            }
        }
        Ok(())
    }
}
