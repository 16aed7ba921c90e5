//! A session's resident relations. They follow the store's change log.
//!
//! A question about a few atoms needs no relation: their incoming sets have the answer. So such a
//! question walks those, until the walks for a shape have cost as much as reading all of its links
//! would. This is the ski-rental rule. The same holds for a relation that changes have outdated.

mod facts;
mod lazy;
mod shape;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tensor::Monitor;

pub use self::facts::Facts;
pub use self::shape::Shape;
use crate::error::Result;
use crate::store::{Atom, AtomSpace, Id, Interest, TypeFilter, ValueFilter, ViewSubscription};
use crate::tuning::{LINKS_READ_PER_LOOKUP, MAX_CATALOG_ENTRIES};

/// Whether a variable may stand for an atom: it is no pattern, and no query that was run.
pub fn is_fact(space: &AtomSpace, atom: &Atom) -> bool {
    !atom.is_question() && !space.is_pattern(atom)
}

#[derive(Default)]
pub struct Catalog {
    relations: PerSpace<Shape, RelationEntry>,
}

/// The atoms that one column must have.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    pub column: usize,
    pub ids: &'a [u32],
    /// Whether the links themselves will be asked for.
    pub wants_links: bool,
}

/// How a clause's rows were found.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Resident,
    /// All were read, and are now resident.
    Scan,
    /// Only those of an anchor were.
    Lookup,
}

#[derive(Default)]
struct RelationEntry {
    resident: Mutex<Option<Resident>>,
    /// The links that lookups have read since the relation last changed.
    rent: AtomicUsize,
}

struct Resident {
    facts: Arc<Facts>,
    changes: ViewSubscription,
    /// The links of the shape that were added or removed since.
    changed: foldhash::HashSet<Atom>,
}

impl Catalog {
    /// All facts of a shape, or at least those that have one of the anchor's atoms.
    pub fn facts(
        &self,
        space: &AtomSpace,
        shape: &Shape,
        anchor: Option<Anchor<'_>>,
        monitor: Monitor<'_>,
    ) -> Result<(Arc<Facts>, Access)> {
        let entry = self.relations.get(space, shape);
        if let Some(facts) = entry.current(space, shape) {
            return Ok((facts, Access::Resident));
        }

        let size = shape.estimate(space);
        // A walk would make lazy links, whose rows are a relation already.
        let is_as_good_as_resident = |anchor: &Anchor<'_>| {
            !anchor.wants_links
                && entry.resident.lock().is_none()
                && lazy::blocks_of(space, shape).is_some()
        };
        if let Some(anchor) = anchor.filter(|anchor| !is_as_good_as_resident(anchor)) {
            let allowance = (size / LINKS_READ_PER_LOOKUP).saturating_sub(entry.rent.load(Relaxed));
            if let Some(walk) = walk_up(space, shape, anchor, allowance) {
                entry.rent.fetch_add(walk.cost, Relaxed);
                return Ok((
                    Arc::new(Facts::of_links(space, shape, walk.links, monitor)?),
                    Access::Lookup,
                ));
            }
        }
        Ok((entry.refresh(space, shape, size, monitor)?, Access::Scan))
    }

    /// Whether all facts of a shape can be had without reading a link.
    pub fn is_resident(&self, space: &AtomSpace, shape: &Shape) -> bool {
        self.relations
            .get(space, shape)
            .current(space, shape)
            .is_some()
            || lazy::blocks_of(space, shape).is_some()
    }
}

impl RelationEntry {
    /// The resident facts, if no change has touched them.
    fn current(&self, space: &AtomSpace, shape: &Shape) -> Option<Arc<Facts>> {
        let mut slot = self.resident.lock();
        let resident = slot.as_mut()?;
        if !resident.note_changes(space, shape, &self.rent) {
            let outdated = slot.take();
            drop(slot);
            drop(outdated);
            return None;
        }
        resident
            .changed
            .is_empty()
            .then(|| Arc::clone(&resident.facts))
    }

    /// Patches the resident facts, or reads them anew. No lock is held meanwhile.
    fn refresh(
        &self,
        space: &AtomSpace,
        shape: &Shape,
        size: usize,
        monitor: Monitor<'_>,
    ) -> Result<Arc<Facts>> {
        let old = self.resident.lock().take();
        let (facts, changes) = match old {
            Some(old) if old.facts.is_lazy() => (Facts::read(space, shape, monitor)?, old.changes),
            Some(old) => (old.facts.patched(space, shape, &old.changed), old.changes),
            None => {
                // In a frame, a new copy of any member changes the ids.
                let types = if space.is_flat() {
                    TypeFilter::only(shape.link_type())
                } else {
                    TypeFilter::ALL
                };
                let changes =
                    space.subscribe_to_view(Interest::for_cache(types, ValueFilter::None, size));
                (Facts::read(space, shape, monitor)?, changes)
            }
        };

        let facts = Arc::new(facts);
        let resident = Resident {
            facts: Arc::clone(&facts),
            changes,
            changed: Default::default(),
        };
        let replaced = self.resident.lock().replace(resident);
        drop(replaced);
        self.rent.store(0, Relaxed);
        Ok(facts)
    }
}

impl Resident {
    /// Reads the change log, and says whether the facts can still be patched.
    /// A change cancels the rent, since it would have outdated a relation that was bought with that.
    fn note_changes(&mut self, space: &AtomSpace, shape: &Shape, rent: &AtomicUsize) -> bool {
        let Some(atoms) = self.changes.changed_atoms() else {
            return false;
        };
        if (!space.is_flat() && !atoms.is_empty()) || self.facts.has_changed_status(space) {
            return false;
        }
        for atom in atoms.into_iter().filter(|atom| shape.matches(atom)) {
            self.changed.insert(atom);
            rent.store(0, Relaxed);
        }
        self.changed.len() <= self.facts.len()
    }
}

/// The links above an anchor, and how many were read to find them.
struct Walk {
    links: Vec<Atom>,
    cost: usize,
}

/// Follows incoming sets from an anchor's atoms. `None` if that would cost more than `allowance`.
fn walk_up(space: &AtomSpace, shape: &Shape, anchor: Anchor<'_>, allowance: usize) -> Option<Walk> {
    let mut cost = anchor.ids.len();
    if cost > allowance {
        return None;
    }
    let mut links: Vec<Atom> = anchor
        .ids
        .iter()
        .filter_map(|&id| Atom::from_number(id))
        .collect();
    for ty in shape.enclosing(anchor.column).into_iter().rev() {
        let mut above = Vec::new();
        for atom in &links {
            cost += 1 + space.estimate_incoming(atom, ty);
            if cost > allowance {
                return None;
            }
            space.append_incoming(atom, ty, &mut above);
        }
        above.sort_unstable_by_key(Atom::id);
        above.dedup();
        links = above;
    }
    links.retain(|link| space.lineage_owns(link));
    Some(Walk { links, cost })
}

/// Entries by a space and a key. It keeps no space alive, and evicts the least recently used.
pub struct PerSpace<K, V> {
    /// The most recently used is last.
    entries: Mutex<Vec<SpaceEntry<K, V>>>,
}

struct SpaceEntry<K, V> {
    space: Id,
    serial: u64,
    key: K,
    value: Arc<V>,
}

impl<K, V> Default for PerSpace<K, V> {
    fn default() -> Self {
        Self {
            entries: Mutex::default(),
        }
    }
}

impl<K: Clone + PartialEq, V: Default> PerSpace<K, V> {
    pub fn get(&self, space: &AtomSpace, key: &K) -> Arc<V> {
        let serial = space.serial();
        let mut entries = self.entries.lock();
        if let Some(position) = entries
            .iter()
            .rposition(|entry| entry.serial == serial && entry.key == *key)
        {
            let value = Arc::clone(&entries[position].value);
            entries[position..].rotate_left(1);
            return value;
        }

        // Dropping atoms can free a space, so those that are looked at outlive the lock.
        let mut looked_at = Vec::new();
        let has_lost_its_space = |entry: &mut SpaceEntry<K, V>| {
            let atom = Atom::from_id(entry.space);
            let space = atom.as_ref().and_then(Atom::to_space);
            looked_at.extend(atom);
            space.is_none_or(|space| space.serial() != entry.serial)
        };
        let mut evicted: Vec<_> = entries.extract_if(.., has_lost_its_space).collect();
        if entries.len() >= MAX_CATALOG_ENTRIES {
            evicted.push(entries.remove(0));
        }
        let value = Arc::<V>::default();
        entries.push(SpaceEntry {
            space: space.as_atom().id(),
            serial,
            key: key.clone(),
            value: Arc::clone(&value),
        });
        drop(entries);
        value
    }
}
