//! Finds the links around some atoms, by breadth-first search.

use atomspace::types::ListLink;
use atomspace::{Atom, AtomSpace, Result};
use foldhash::HashSet;

use super::table::{edge_parts, is_left_over};

/// Some atoms, and the links that lead a few steps away from them.
#[derive(Clone, Debug)]
pub struct Neighbourhood {
    pub(super) centres: Vec<Atom>,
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
        let mut frontier = centres.to_vec();
        let mut links = Vec::new();
        let mut reached = HashSet::default();
        let mut seen_links = HashSet::default();
        // The centres may be in the space only after the first fetch, so they are looked up late.
        let found_centres = || {
            centres
                .iter()
                .map(|centre| space.find(centre).unwrap_or_else(|| centre.clone()))
        };
        for step in 0..steps {
            for atom in std::mem::take(&mut frontier) {
                for link in links_around(space, &atom, &mut fetch)? {
                    if !seen_links.insert(link.clone()) {
                        continue;
                    }
                    for end in ends(&link) {
                        if reached.insert(end.clone()) {
                            frontier.push(end.clone());
                        }
                    }
                    links.push(link);
                }
            }
            if step == 0 {
                let expanded = HashSet::from_iter(found_centres());
                frontier.retain(|atom| !expanded.contains(atom));
                reached.extend(expanded);
            }
            if frontier.is_empty() {
                break;
            }
        }
        Ok(Self {
            centres: found_centres().collect(),
            links,
        })
    }

    /// The links, nearest first.
    pub fn links(&self) -> &[Atom] {
        &self.links
    }

    /// The centres and the atoms that the links join. One may come several times.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.centres.iter().chain(self.links.iter().flat_map(ends))
    }
}

/// The links one step away from an atom. The `List` of an edge stands for that edge.
fn links_around(
    space: &AtomSpace,
    atom: &Atom,
    fetch: &mut impl FnMut(&Atom) -> Result<()>,
) -> Result<Vec<Atom>> {
    let mut links = Vec::new();
    for link in sorted_incoming(space, atom, fetch)? {
        let mut edges = Vec::new();
        if link.is_a(ListLink) {
            edges = sorted_incoming(space, &link, fetch)?;
            if edges.is_empty() && is_left_over(&link) {
                continue;
            }
            edges
                .retain(|edge| edge_parts(edge).is_some() && edge.members()[1].same_content(&link));
        }
        if edges.is_empty() {
            links.push(link);
        } else {
            links.extend(edges);
        }
    }
    Ok(links)
}

fn sorted_incoming(
    space: &AtomSpace,
    atom: &Atom,
    fetch: &mut impl FnMut(&Atom) -> Result<()>,
) -> Result<Vec<Atom>> {
    fetch(atom)?;
    let mut incoming = Vec::from_iter(space.incoming(atom));
    incoming.sort_by(Atom::content_order);
    Ok(incoming)
}

/// The atoms that a link joins. The predicate of an edge is not one of them.
fn ends(link: &Atom) -> Vec<&Atom> {
    match edge_parts(link) {
        Some([source, _, target]) => vec![source, target],
        None => link.members().iter().collect(),
    }
}
