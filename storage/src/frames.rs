//! The graph of stored frames, and how the spaces of a process correspond to them.
//!
//! Frames go by name. A space without parents is the *base*, whatever its name, unless a stored
//! graph has it as a further root.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Error, Result, types};

pub const BASE: &str = "";

/// Each frame's parents. The entry of the base holds the name that it was first stored under.
#[derive(Clone, Default)]
pub struct Catalog(pub BTreeMap<String, Vec<String>>);

fn is_unnamed(name: &str) -> bool {
    let number = name
        .strip_prefix("*-space-")
        .and_then(|name| name.strip_suffix("-*"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether somebody chose this name, or stored name.
pub fn is_named(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("*-")
}

/// Each process numbers its unnamed spaces from 1, so those get a mark of the process too. The
/// first is where scripts start, and stands for that in any process.
pub fn stored_name(space: &AtomSpace) -> String {
    static MARK: LazyLock<u64> = LazyLock::new(|| std::hash::RandomState::new().hash_one(0));
    match space.name() {
        name if is_unnamed(name) && name != "*-space-1-*" => {
            format!("{}{:012x}-*", &name[..name.len() - 1], *MARK >> 16)
        }
        "" => "*-nameless-*".into(),
        name => name.into(),
    }
}

/// A space and its ancestors, each after its parents. Of two parents, the one that wins is later.
pub fn lineage(top: &AtomSpace) -> Vec<AtomSpace> {
    let (mut ordered, mut met) = (Vec::new(), foldhash::HashSet::default());
    let mut path = vec![(top, top.parents().iter())];
    while let Some((space, parents)) = path.last_mut() {
        match parents.rfind(|parent| met.insert(*parent)) {
            Some(parent) => path.push((parent, parent.parents().iter())),
            None => {
                ordered.push((*space).clone());
                path.pop();
            }
        }
    }
    ordered
}

/// What a frame's own copy of an atom lacks of the keys that the copy below it has.
pub fn dropped_keys(atom: &Atom) -> Vec<Atom> {
    let lower = atom
        .space()
        .and_then(|home| home.parents().iter().find_map(|it| it.find(atom)));
    let keys = lower
        .into_iter()
        .flat_map(|lower| lower.entries())
        .map(|(key, _)| key);
    keys.filter(|key| atom.value(key).is_none()).collect()
}

impl Catalog {
    /// The frame that a space is stored as, if there is one.
    pub fn frame_of(&self, space: &AtomSpace) -> Option<String> {
        let is_root = space.parents().is_empty();
        if is_root && self.0.is_empty() {
            return Some(BASE.into());
        }
        let name = stored_name(space);
        match self.0.get(&name) {
            Some(parents) if parents.is_empty() == is_root => Some(name),
            _ => is_root.then(|| BASE.into()),
        }
    }

    /// Enters a space's lineage, and returns the names of the new entries, parents first.
    pub fn enrol(&mut self, top: &AtomSpace) -> Result<Vec<String>> {
        let (lineage, mut next, mut added) = (lineage(top), self.clone(), Vec::new());
        let roots = lineage
            .iter()
            .rev()
            .filter(|space| space.parents().is_empty());
        let mut roots: Vec<_> = roots
            .filter(|root| self.frame_of(root).as_deref() == Some(BASE))
            .collect();
        let base_name = self.0.get(BASE).and_then(|names| names.first());
        let base = match base_name {
            Some(name) => (roots.iter().position(|root| stored_name(root) == *name))
                .or_else(|| roots.iter().position(|root| is_unnamed(root.name()))),
            None => roots.first().map(|_| 0),
        };
        let mut enter =
            |catalog: &mut Self, name: String, parents: Vec<String>| match catalog.0.get(&name) {
                Some(stored) if *stored == parents => Ok(()),
                Some(_) => Err(Error::foreign(format!(
                    "the frame `{name}` is stored already, with other parents"
                ))),
                None => {
                    added.push(name.clone());
                    catalog.0.insert(name, parents);
                    Ok(())
                }
            };
        if let Some(base) = base
            .map(|at| roots.remove(at))
            .filter(|_| base_name.is_none())
        {
            enter(&mut next, BASE.into(), vec![base.name().into()])?;
        }
        roots
            .into_iter()
            .try_for_each(|root| enter(&mut next, stored_name(root), Vec::new()))?;
        for frame in lineage.iter().filter(|space| !space.parents().is_empty()) {
            let parents = frame
                .parents()
                .iter()
                .filter_map(|parent| next.frame_of(parent))
                .collect();
            enter(&mut next, stored_name(frame), parents)?;
        }
        *self = next;
        Ok(added)
    }

    pub fn parents(&self, frame: &str) -> &[String] {
        self.0
            .get(frame)
            .filter(|_| frame != BASE)
            .map_or(&[], Vec::as_slice)
    }

    /// The frames that lie over `frame`, at any distance.
    pub fn descendants(&self, frame: &str) -> Vec<String> {
        let mut over = foldhash::HashSet::default();
        for name in self.ordered(self.0.keys()) {
            if self
                .parents(name)
                .iter()
                .any(|parent| parent == frame || over.contains(&**parent))
            {
                over.insert(name);
            }
        }
        over.into_iter().map(String::from).collect()
    }

    /// These frames and their ancestors, each after its parents.
    pub fn ordered<'a>(&'a self, tops: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
        let (mut ordered, mut met) = (Vec::new(), foldhash::HashSet::default());
        let mut waiting: Vec<_> = tops.map(|top| (&**top, false)).collect();
        while let Some((frame, is_ready)) = waiting.pop() {
            if is_ready {
                ordered.push(frame);
            } else if met.insert(frame) {
                waiting.push((frame, true));
                waiting.extend(self.parents(frame).iter().map(|parent| (&**parent, false)));
            }
        }
        ordered
    }

    /// Finds or makes the topmost frames.
    pub fn tops(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let covered: foldhash::HashSet<_> = self.0.keys().flat_map(|it| self.parents(it)).collect();
        let tops: Vec<_> = self
            .0
            .keys()
            .filter(|name| !covered.contains(name))
            .cloned()
            .collect();
        self.make(&tops, current)
    }

    /// The space that a stored name means. Unless it is a frame's, a new one is empty.
    pub fn space_named(&self, name: &str, current: &AtomSpace) -> Result<AtomSpace> {
        if name != BASE && self.0.contains_key(name) {
            return Ok(self.make(&[name.into()], current)?.remove(0));
        }
        let own = lineage(current)
            .into_iter()
            .find(|space| stored_name(space) == name);
        own.or_else(|| listed(current, name))
            .map_or_else(|| new_frame(current, name, &[]), Ok)
    }

    fn make(&self, wanted: &[String], current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let lineage = lineage(current);
        let by_name: foldhash::HashMap<_, _> =
            lineage.iter().map(|it| (stored_name(it), it)).collect();
        let mut made = foldhash::HashMap::<&str, AtomSpace>::default();
        for frame in self.ordered(wanted.iter()) {
            let parents = self
                .parents(frame)
                .iter()
                .map(|parent| made.get(&**parent).cloned());
            let parents: Vec<_> = parents.collect::<Option<_>>().ok_or_else(|| {
                Error::foreign(format!("the stored frame `{frame}` is its own ancestor"))
            })?;
            let base_name = self
                .0
                .get(BASE)
                .and_then(|names| names.first())
                .filter(|_| frame == BASE);
            let name = base_name.map_or(frame, |name| name);
            let known = match frame == BASE && (is_unnamed(name) || name.is_empty()) {
                true => lineage
                    .iter()
                    .rfind(|it| self.frame_of(it).as_deref() == Some(BASE))
                    .cloned(),
                false => by_name
                    .get(name)
                    .map(|&it| it.clone())
                    .or_else(|| listed(current, name)),
            };
            let space = match known {
                Some(known) if known.parents() == parents => known,
                Some(_) => {
                    return Err(Error::foreign(format!(
                        "the space `{name}` exists already, with other parents than the stored frame"
                    )));
                }
                None => new_frame(current, name, &parents)?,
            };
            made.insert(frame, space);
        }
        Ok(wanted.iter().map(|frame| made[&**frame].clone()).collect())
    }
}

fn listed(current: &AtomSpace, name: &str) -> Option<AtomSpace> {
    let unmarked = || {
        let own = format!(
            "{}-*",
            name.strip_prefix("*-space-")
                .and(name.strip_suffix("-*"))?
                .rsplit_once('-')?
                .0
        );
        current
            .find_node(types::AtomSpace, &own)?
            .to_space()
            .filter(|it| stored_name(it) == name)
    };
    current
        .find_node(types::AtomSpace, name)
        .and_then(|it| it.to_space())
        .or_else(unmarked)
}

fn new_frame(current: &AtomSpace, name: &str, parents: &[AtomSpace]) -> Result<AtomSpace> {
    let space = AtomSpace::with_parents(Some(name), parents)?;
    match current.add(space.as_atom()) {
        Ok(_) | Err(Error::ReadOnly { .. }) => Ok(space),
        Err(error) => Err(error),
    }
}
