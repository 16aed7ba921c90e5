//! Finds the links around some atoms, and writes them as a Graphviz graph.

use std::io;

use atomspace::types::{ListLink, Node};
use atomspace::{Atom, AtomSpace, Result};
use foldhash::{HashMap, HashSet};

use super::Out;
use super::fields::label;
use super::table::edge_parts;

/// Some atoms, and the links that lead a few steps away from them.
#[derive(Clone, Debug)]
pub struct Neighbourhood {
    centres: Vec<Atom>,
    links: Vec<Atom>,
}

impl Neighbourhood {
    /// A step goes from an atom through a link that holds it to that link's other members.
    /// `(Edge predicate (List a b))` is one step between `a` and `b`.
    pub fn around(space: &AtomSpace, centres: &[Atom], steps: usize) -> Self {
        Self::fetched(space, centres, steps, |_| Ok(())).expect("only fetching can fail")
    }

    /// Like [`Self::around`], but first has `fetch` load the links that hold each atom it looks at.
    pub fn fetched(
        space: &AtomSpace,
        centres: &[Atom],
        steps: usize,
        mut fetch: impl FnMut(&Atom) -> Result<()>,
    ) -> Result<Self> {
        let mut holders = |atom: &Atom| -> Result<Vec<Atom>> {
            fetch(atom)?;
            let mut all = Vec::from_iter(space.incoming(atom));
            all.sort_by(Atom::content_order);
            Ok(all)
        };
        let (mut frontier, mut links) = (centres.to_vec(), Vec::new());
        let (mut reached, mut taken) = (HashSet::default(), HashSet::default());
        // Only fetching may bring them into the space.
        let seen = || centres.iter().map(|it| space.find(it).unwrap_or_else(|| it.clone()));
        for step in 0..steps {
            for atom in std::mem::take(&mut frontier) {
                for holder in holders(&atom)? {
                    let mut edges =
                        if holder.is_a(ListLink) { holders(&holder)? } else { Vec::new() };
                    edges.retain(|edge| {
                        edge_parts(edge).is_some() && edge.members()[1].same_content(&holder)
                    });
                    edges.extend(edges.is_empty().then_some(holder));
                    for link in edges.into_iter().filter(|link| taken.insert(link.clone())) {
                        frontier.extend(
                            ends(&link)
                                .into_iter()
                                .filter(|end| reached.insert(Atom::clone(end)))
                                .cloned(),
                        );
                        links.push(link);
                    }
                }
            }
            if step == 0 {
                let done = HashSet::from_iter(seen());
                frontier.retain(|atom| !done.contains(atom));
                reached.extend(done);
            }
            if frontier.is_empty() {
                break;
            }
        }
        Ok(Self { centres: seen().collect(), links })
    }

    /// The links, nearest first.
    pub fn links(&self) -> &[Atom] {
        &self.links
    }

    /// A link between two atoms is an arrow; any other is a box with an arrow to each member.
    pub(super) fn write(&self, out: Out<'_>) -> io::Result<()> {
        writeln!(out, "digraph atoms {{")?;
        let mut drawing = Drawing { out, numbers: HashMap::default() };
        for centre in &self.centres {
            drawing.vertex(centre, &label(centre), ", penwidth=3")?;
        }
        for link in &self.links {
            let kind = link.atom_type().short_name();
            if let [from, to] = ends(link)[..] {
                let from = drawing.end(from)?;
                drawing.arrow(
                    from,
                    to,
                    &edge_parts(link).map_or(kind.into(), |parts| label(parts[1])),
                )?;
                continue;
            }
            let from = drawing.vertex(link, kind, ", shape=box")?;
            for (number, member) in (1..).zip(link.members()) {
                drawing.arrow(from, member, &format!("{number}"))?;
            }
        }
        writeln!(drawing.out, "}}")
    }
}

fn ends(link: &Atom) -> Vec<&Atom> {
    edge_parts(link).map_or_else(|| link.members().iter().collect(), |[from, _, to]| vec![from, to])
}

struct Drawing<'a> {
    out: Out<'a>,
    numbers: HashMap<Atom, usize>,
}

impl Drawing<'_> {
    /// The atom's number. It is drawn the first time.
    fn vertex(&mut self, atom: &Atom, text: &str, style: &str) -> io::Result<usize> {
        let next = self.numbers.len();
        let number = *self.numbers.entry(atom.clone()).or_insert(next);
        if number == next {
            let kind = escaped(atom.atom_type().short_name());
            writeln!(
                self.out,
                "  n{number} [label=\"{}\", tooltip=\"{kind}\"{style}];",
                escaped(text)
            )?;
        }
        Ok(number)
    }

    fn end(&mut self, atom: &Atom) -> io::Result<usize> {
        match self.numbers.get(atom) {
            Some(number) => Ok(*number),
            None => {
                self.vertex(atom, &label(atom), if atom.is_a(Node) { "" } else { ", shape=box" })
            }
        }
    }

    fn arrow(&mut self, from: usize, to: &Atom, text: &str) -> io::Result<()> {
        let to = self.end(to)?;
        writeln!(self.out, "  n{from} -> n{to} [label=\"{}\"];", escaped(text))
    }
}

/// Graphviz reads backslashes and entities in a label, and takes no very long one.
fn escaped(text: &str) -> String {
    const LONGEST: usize = 1000;
    let mut label = String::new();
    for character in text.chars().take(LONGEST) {
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            '\n' => label += "\\n",
            _ => label.push(if character.is_control() { ' ' } else { character }),
        }
    }
    label + if text.chars().nth(LONGEST).is_some() { "..." } else { "" }
}
