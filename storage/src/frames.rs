//! The catalog of stored frames, and how the spaces of a process correspond to them. Frames form a
//! directed acyclic graph, and are identified by name. A space without parents is the *base*,
//! whatever its name, unless the catalog has it as a further root.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Error, Result, types};

use crate::error::FrameError;

/// The stored name of the base frame.
pub const BASE: &str = "";

/// What scripts call the space that they start in.
pub const FIRST_SPACE: &str = "*-space-1-*";

/// The stored frames.
#[derive(Clone, Default)]
pub struct Catalog {
    /// The names of each frame's parents. The entry of the base holds the name that it was first
    /// stored under instead.
    pub entries: BTreeMap<String, Vec<String>>,
}

/// Whether a name is one that a space gets automatically, such as `*-space-7-*`.
fn is_unnamed(name: &str) -> bool {
    let number = name
        .strip_prefix("*-space-")
        .and_then(|name| name.strip_suffix("-*"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Whether a user chose this name, or stored name.
#[cfg(any(feature = "redb", feature = "valkey"))]
pub fn is_named(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("*-")
}

/// The name that a space is stored under.
///
/// Each process numbers its unnamed spaces from 1, so their stored names get a random mark of the
/// process. [`FIRST_SPACE`] gets none, since it means the same in every process.
pub fn stored_name(space: &AtomSpace) -> String {
    // It is a static since it identifies the process, as the numbers of spaces do.
    static MARK: LazyLock<u64> = LazyLock::new(|| std::hash::RandomState::new().hash_one(0));
    match space.name() {
        name if is_unnamed(name) && name != FIRST_SPACE => {
            format!("{}{:012x}-*", &name[..name.len() - 1], *MARK >> 16)
        }
        "" => "*-nameless-*".into(),
        name => name.into(),
    }
}

/// A space and its ancestors in topological order: each after its parents. Of two parents, the one
/// whose atoms take precedence is later.
pub fn lineage(top: &AtomSpace) -> Vec<AtomSpace> {
    let mut ordered = Vec::new();
    let mut met = foldhash::HashSet::default();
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

/// The keys that a frame's own copy of an atom lacks, and the copy below it has.
pub fn dropped_keys(atom: &Atom) -> Vec<Atom> {
    let Some(home) = atom.space() else {
        return Vec::new();
    };
    let Some(lower) = home.parents().iter().find_map(|parent| parent.find(atom)) else {
        return Vec::new();
    };
    let keys = lower.entries().into_iter().map(|(key, _)| key);
    keys.filter(|key| atom.value(key).is_none()).collect()
}

impl Catalog {
    #[cfg(any(feature = "redb", feature = "valkey"))]
    pub fn contains(&self, frame: &str) -> bool {
        self.entries.contains_key(frame)
    }

    /// The name of the space that was first stored as the base.
    pub fn base_name(&self) -> Option<&str> {
        Some(self.entries.get(BASE)?.first()?)
    }

    pub fn parents(&self, frame: &str) -> &[String] {
        match self.entries.get(frame) {
            Some(parents) if frame != BASE => parents,
            _ => &[],
        }
    }

    /// The frame that a space is stored as, if there is one.
    pub fn frame_of(&self, space: &AtomSpace) -> Option<String> {
        let is_root = space.parents().is_empty();
        if is_root && self.entries.is_empty() {
            return Some(BASE.into());
        }
        let name = stored_name(space);
        match self.entries.get(&name) {
            Some(parents) if parents.is_empty() == is_root => Some(name),
            _ => is_root.then(|| BASE.into()),
        }
    }

    pub fn is_base(&self, space: &AtomSpace) -> bool {
        self.frame_of(space).as_deref() == Some(BASE)
    }

    /// Enters a space and its ancestors, and returns the names of the new entries, parents first.
    /// After an error, the catalog is unchanged.
    pub fn register(&mut self, top: &AtomSpace) -> Result<Vec<String>> {
        let lineage = lineage(top);
        let mut next = self.clone();
        let mut added = Vec::new();

        // One of the roots that have no entry of their own is the base. The others get entries.
        let mut roots: Vec<&AtomSpace> = lineage.iter().rev().collect();
        roots.retain(|space| space.parents().is_empty() && self.is_base(space));
        if let Some(base_name) = self.base_name() {
            let by_name = roots.iter().position(|root| stored_name(root) == base_name);
            let unnamed = roots.iter().position(|root| is_unnamed(root.name()));
            if let Some(position) = by_name.or(unnamed) {
                roots.remove(position);
            }
        } else if !roots.is_empty() {
            let base = roots.remove(0);
            next.enter(BASE.into(), vec![base.name().into()], &mut added)?;
        }
        for root in roots {
            next.enter(stored_name(root), Vec::new(), &mut added)?;
        }

        for frame in lineage.iter().filter(|space| !space.parents().is_empty()) {
            let parents = frame
                .parents()
                .iter()
                .filter_map(|parent| next.frame_of(parent))
                .collect();
            next.enter(stored_name(frame), parents, &mut added)?;
        }
        *self = next;
        Ok(added)
    }

    fn enter(&mut self, name: String, parents: Vec<String>, added: &mut Vec<String>) -> Result<()> {
        match self.entries.get(&name) {
            Some(stored) if *stored == parents => {}
            Some(_) => return Err(FrameError::StoredWithOtherParents(name).into()),
            None => {
                added.push(name.clone());
                self.entries.insert(name, parents);
            }
        }
        Ok(())
    }

    /// The frames that lie over `frame`, at any distance.
    #[cfg(any(feature = "redb", feature = "valkey"))]
    pub fn descendants(&self, frame: &str) -> Vec<String> {
        let mut found = foldhash::HashSet::default();
        for name in self.ordered(self.entries.keys()) {
            let mut parents = self.parents(name).iter();
            if parents.any(|parent| parent == frame || found.contains(&**parent)) {
                found.insert(name);
            }
        }
        found.into_iter().map(String::from).collect()
    }

    /// These frames and their ancestors, each after its parents.
    pub fn ordered<'a>(&'a self, tops: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
        let mut ordered = Vec::new();
        let mut met = foldhash::HashSet::default();
        let mut stack: Vec<_> = tops.map(|top| (&**top, false)).collect();
        while let Some((frame, are_parents_done)) = stack.pop() {
            if are_parents_done {
                ordered.push(frame);
            } else if met.insert(frame) {
                stack.push((frame, true));
                stack.extend(self.parents(frame).iter().map(|parent| (&**parent, false)));
            }
        }
        ordered
    }

    /// Finds or makes the spaces of the topmost frames.
    pub fn tops(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let names = self.entries.keys();
        let covered: foldhash::HashSet<_> =
            names.clone().flat_map(|name| self.parents(name)).collect();
        let tops: Vec<_> = names
            .filter(|name| !covered.contains(name))
            .cloned()
            .collect();
        self.make_spaces(&tops, current)
    }

    /// Finds or makes the space that a stored name means. It need not be a stored frame.
    #[cfg(any(feature = "redb", feature = "valkey"))]
    pub fn space_named(&self, name: &str, current: &AtomSpace) -> Result<AtomSpace> {
        if name != BASE && self.contains(name) {
            return Ok(self.make_spaces(&[name.into()], current)?.remove(0));
        }
        let ancestor = lineage(current)
            .into_iter()
            .find(|space| stored_name(space) == name);
        match ancestor.or_else(|| find_listed(current, name)) {
            Some(space) => Ok(space),
            None => new_frame(current, name, &[]),
        }
    }

    /// The space of each wanted frame. A frame that is neither an ancestor of `current` nor listed
    /// in it is made, empty.
    fn make_spaces(&self, wanted: &[String], current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let lineage = lineage(current);
        let ancestors: foldhash::HashMap<String, &AtomSpace> = lineage
            .iter()
            .map(|space| (stored_name(space), space))
            .collect();
        let mut spaces = foldhash::HashMap::<&str, AtomSpace>::default();
        for frame in self.ordered(wanted.iter()) {
            let mut parents = Vec::new();
            for parent in self.parents(frame) {
                let Some(parent) = spaces.get(&**parent) else {
                    return Err(FrameError::OwnAncestor(frame.into()).into());
                };
                parents.push(parent.clone());
            }

            let name = match self.base_name() {
                Some(base_name) if frame == BASE => base_name,
                _ => frame,
            };
            let existing = if frame == BASE && (is_unnamed(name) || name.is_empty()) {
                lineage.iter().rfind(|space| self.is_base(space)).cloned()
            } else if let Some(&ancestor) = ancestors.get(name) {
                Some(ancestor.clone())
            } else {
                find_listed(current, name)
            };
            let space = match existing {
                Some(space) if space.parents() == parents => space,
                Some(_) => return Err(FrameError::SpaceHasOtherParents(name.into()).into()),
                None => new_frame(current, name, &parents)?,
            };
            spaces.insert(frame, space);
        }
        Ok(wanted
            .iter()
            .map(|frame| spaces[&**frame].clone())
            .collect())
    }
}

/// The space with this stored name among those that `current` lists.
fn find_listed(current: &AtomSpace, name: &str) -> Option<AtomSpace> {
    let listed = |name: &str| current.find_node(types::AtomSpace, name)?.to_space();
    if let Some(space) = listed(name) {
        return Some(space);
    }
    // An unnamed space of this process is listed without the mark that its stored name has.
    let (number, _mark) = name
        .strip_prefix("*-space-")?
        .strip_suffix("-*")?
        .rsplit_once('-')?;
    listed(&format!("*-space-{number}-*")).filter(|space| stored_name(space) == name)
}

/// Makes a space, and lists it in `current` unless that is read-only.
fn new_frame(current: &AtomSpace, name: &str, parents: &[AtomSpace]) -> Result<AtomSpace> {
    let space = AtomSpace::with_parents(Some(name), parents)?;
    match current.add(space.as_atom()) {
        Ok(_) | Err(Error::ReadOnly { .. }) => Ok(space),
        Err(error) => Err(error),
    }
}
