//! Counting in a frame, at a cost that does not grow with what is counted.
//!
//! The base of a lineage knows its own counts. A [`CountDelta`] holds what the frames above it add
//! to those or take from them. It is maintained incrementally from their change logs.
//!
//! The base caches a few deltas. The next frame that counts usually shares most of a lineage with
//! one, and takes it over. It then reads only the frames that are new to the delta, and those whose
//! logs have changes.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::changes::{DirtySet, Interest, Subscription, TypeFilter, ValueFilter};
use super::incoming::distinct_members;
use super::{Atom, AtomSpace, ByContent, Id};
use crate::tuning::{MAX_COUNT_DELTAS, MAX_DEAD_ATOMS};
use crate::types::{self, Type};

/// How the atoms that the top frame sees differ from those of the base.
#[derive(Default)]
pub(super) struct CountDelta {
    /// One for each frame of the lineage, the base first. An index into it is a *level*.
    layers: Vec<Layer>,
    /// By a frame's serial, its level, if the layers below it are exactly its own lineage.
    levels: HashMap<u64, usize>,
    /// The levels whose logs may have changes.
    dirty: DirtySet,
    /// The number of entries in all layers.
    entry_count: usize,
    /// For each content, how many layers have or hide it.
    layers_with: HashMap<ByContent, usize>,
    /// For each content, how many layers hide it.
    layers_hiding: HashMap<ByContent, usize>,
    /// 1 for each content that only the top frame sees, and -1 for each that only the base does.
    differences: HashMap<ByContent, isize>,
    /// The differences, summed by type.
    by_type: BTreeMap<Type, isize>,
    /// The differences of links, summed by each of their members and their type.
    by_member: HashMap<ByContent, BTreeMap<Type, isize>>,
    /// By their subject, the States that only the top frame sees.
    states: HashMap<ByContent, Vec<Atom>>,
}

struct Layer {
    frame: Id,
    serial: u64,
    subscription: Subscription,
    /// What the frame has or hides. It is empty for the base.
    entries: HashMap<ByContent, Entry>,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Own,
    Hidden,
}

/// A frame of the top frame's lineage.
struct Ancestor<'a> {
    space: &'a AtomSpace,
    /// Whether the rest of that lineage is this frame's own. Below a frame with several parents, it
    /// need not be.
    owns_the_rest: bool,
}

/// An atom that the top frame may see differently now.
struct Change {
    atom: Atom,
    was_hidden: bool,
}

/// A cached delta, and how many of its layers a lineage shares.
#[derive(Default)]
struct Reusable {
    delta: CountDelta,
    shared_layers: usize,
}

impl CountDelta {
    /// How many more atoms of each type the top frame sees than the base.
    pub fn by_type(&self) -> &BTreeMap<Type, isize> {
        &self.by_type
    }

    /// How many more links hold this atom: all of them, or those of one exact type.
    pub fn extra_incoming(&self, atom: &Atom, only: Option<Type>) -> isize {
        let Some(counts) = self.by_member.get(&ByContent::of(atom)) else {
            return 0;
        };
        match only {
            Some(ty) => counts.get(&ty).copied().unwrap_or(0),
            None => counts.values().sum(),
        }
    }

    /// Whether any frame above the base hides this atom.
    pub fn hides(&self, atom: &Atom) -> bool {
        self.layers_hiding.contains_key(&ByContent::of(atom))
    }

    /// Brings the delta up to date for `top`, whose lineage has the first `shared_layers`.
    /// `None` says that changes were lost, and that the caller must start over.
    fn update(&mut self, top: &AtomSpace, shared_layers: usize) -> Option<()> {
        let mut changes = Vec::new();
        self.drop_layers(shared_layers, &mut changes);
        self.read_logs(&mut changes)?;
        self.add_layers(top, &mut changes);

        let base = top.base();
        for change in changes {
            for state in self.states_affected(base, top, &change) {
                self.recount(base, top, state);
            }
            self.recount(base, top, change.atom);
        }
        Some(())
    }

    fn drop_layers(&mut self, first: usize, changes: &mut Vec<Change>) {
        for layer in self.layers.split_off(first) {
            self.levels.remove(&layer.serial);
            for (content, entry) in layer.entries {
                self.uncount_entry(&content, entry);
                let ByContent(atom) = content;
                let was_hidden = entry == Entry::Hidden;
                changes.push(Change { atom, was_hidden });
            }
        }
    }

    fn read_logs(&mut self, changes: &mut Vec<Change>) -> Option<()> {
        for level in self.dirty.take() {
            let Some(layer) = self.layers.get(level) else {
                continue;
            };
            let frame = AtomSpace::from_id(layer.frame)?;
            for change in layer.subscription.changes()?.atoms {
                changes.extend(self.refresh_entry(level, &frame, change.atom().clone()));
            }
        }
        Some(())
    }

    /// Adds a layer for each frame of the lineage that has none.
    fn add_layers(&mut self, top: &AtomSpace, changes: &mut Vec<Change>) {
        let highest_known = self.layers.last().map(|layer| layer.serial);
        let new_frames: Vec<Ancestor<'_>> = ancestors(top)
            .take_while(|ancestor| Some(ancestor.space.serial()) != highest_known)
            .collect();

        for Ancestor {
            space,
            owns_the_rest,
        } in new_frames.into_iter().rev()
        {
            let level = self.layers.len();
            let size = self.layers_with.len();
            let subscription = space.subscribe(Interest::for_cache(
                TypeFilter::ALL,
                ValueFilter::None,
                size,
            ));
            subscription.report_to(&self.dirty, level);
            self.layers.push(Layer {
                frame: space.id(),
                serial: space.serial(),
                subscription,
                entries: HashMap::default(),
            });
            if owns_the_rest || level == 0 {
                self.levels.insert(space.serial(), level);
            }

            if level > 0 {
                let (own, hidden) = space.own_and_hidden();
                for atom in own.into_iter().chain(hidden) {
                    changes.extend(self.refresh_entry(level, space, atom));
                }
            }
        }
    }

    /// Reads what a frame has of an atom now. `None` if that cannot change any difference.
    fn refresh_entry(&mut self, level: usize, frame: &AtomSpace, atom: Atom) -> Option<Change> {
        let content = ByContent::of(&atom);
        if level == 0 {
            let matters = self.layers_with.contains_key(&content) || atom.is_a(types::StateLink);
            let was_hidden = false;
            return matters.then_some(Change { atom, was_hidden });
        }

        let shard = frame.shard_of(&atom);
        let entry = match shard.hidden.get(&atom) {
            Some(_) => Some(Entry::Hidden),
            None => shard.get(&atom).and(Some(Entry::Own)),
        };
        drop(shard);

        let earlier = self.layers[level].entries.remove(&content);
        if let Some(earlier) = earlier {
            self.uncount_entry(&content, earlier);
        }
        if let Some(entry) = entry {
            self.count_entry(&content, entry);
            self.layers[level].entries.insert(content, entry);
        }
        let was_hidden = earlier == Some(Entry::Hidden);
        Some(Change { atom, was_hidden })
    }

    fn count_entry(&mut self, content: &ByContent, entry: Entry) {
        self.entry_count += 1;
        *self.layers_with.entry(content.clone()).or_default() += 1;
        if entry == Entry::Hidden {
            *self.layers_hiding.entry(content.clone()).or_default() += 1;
        }
    }

    fn uncount_entry(&mut self, content: &ByContent, entry: Entry) {
        self.entry_count -= 1;
        decrement(&mut self.layers_with, content);
        if entry == Entry::Hidden {
            decrement(&mut self.layers_hiding, content);
        }
    }

    /// The States that a change may shadow or uncover. A State shadows the lower ones of its
    /// subject, unless the subject is hidden in between.
    fn states_affected(&self, base: &AtomSpace, top: &AtomSpace, change: &Change) -> Vec<Atom> {
        let may_be_hidden = |subject: &Atom| !base.is_flat() || self.hides(subject);
        let atom = &change.atom;
        let mut states = Vec::new();
        if change.was_hidden || may_be_hidden(atom) {
            top.collect_incoming_of_all_copies(atom, types::StateLink, &mut states);
        }

        let Some(subject) = subject_of_state(atom) else {
            return states;
        };
        let ty = atom.atom_type();
        if may_be_hidden(subject) {
            top.collect_incoming_of_all_copies(subject, ty, &mut states);
        } else {
            if let Some(counted) = self.states.get(&ByContent::of(subject)) {
                states.extend_from_slice(counted);
            }
            states.extend(top.binding_link(ty, subject));
            states.extend(base.binding_link(ty, subject));
        }
        states
    }

    /// Works out one content's difference again, and corrects the sums.
    fn recount(&mut self, base: &AtomSpace, top: &AtomSpace, atom: Atom) {
        let difference =
            isize::from(top.lookup(&atom).is_some()) - isize::from(base.lookup(&atom).is_some());
        let earlier = match difference {
            0 => self.differences.remove(&ByContent::of(&atom)),
            _ => self.differences.insert(ByContent::of(&atom), difference),
        };
        let change = difference - earlier.unwrap_or(0);
        if change == 0 {
            return;
        }

        if let Some(subject) = subject_of_state(&atom)
            && atom.is_closed()
        {
            let subject = ByContent::of(subject);
            let mut states = self.states.remove(&subject).unwrap_or_default();
            states.retain(|state| !state.same_content(&atom));
            if difference > 0 {
                states.push(atom.clone());
            }
            if !states.is_empty() {
                self.states.insert(subject, states);
            }
        }

        add_to(&mut self.by_type, atom.atom_type(), change);
        for (_, member) in distinct_members(atom.members()) {
            let member = ByContent::of(member);
            let counts = self.by_member.entry(member.clone()).or_default();
            add_to(counts, atom.atom_type(), change);
            if counts.is_empty() {
                self.by_member.remove(&member);
            }
        }
    }

    /// How much work it saves to keep the first `shared_layers` and to undo the others.
    fn gain_of_reuse(&self, shared_layers: usize) -> isize {
        let dropped_layers = self.layers[shared_layers..].iter();
        let dropped: usize = dropped_layers.map(|layer| layer.entries.len()).sum();
        (self.entry_count - dropped + shared_layers) as isize - dropped as isize
    }
}

fn decrement(counts: &mut HashMap<ByContent, usize>, content: &ByContent) {
    if let Some(count) = counts.get_mut(content) {
        *count -= 1;
        if *count == 0 {
            counts.remove(content);
        }
    }
}

fn add_to(counts: &mut BTreeMap<Type, isize>, ty: Type, change: isize) {
    let count = counts.entry(ty).or_default();
    *count += change;
    if *count == 0 {
        counts.remove(&ty);
    }
}

impl AtomSpace {
    /// Shows `read` this frame's delta, and its base.
    pub(super) fn with_count_delta<T>(&self, read: impl FnOnce(&CountDelta, &Self) -> T) -> T {
        let base = self.base();
        let cache = &base.frame().count_deltas;
        // The delta is out of the cache while it changes, since that drops atoms.
        let mut reused = take_closest(&mut cache.lock(), self).unwrap_or_default();
        while reused.delta.update(self, reused.shared_layers).is_none() {
            reused = Reusable::default();
        }
        let outcome = read(&reused.delta, base);

        let mut cache = cache.lock();
        cache.push(reused.delta);
        let evicted = (cache.len() > MAX_COUNT_DELTAS).then(|| cache.remove(0));
        drop(cache);
        drop(evicted);
        outcome
    }

    /// Appends the links of a type that hold any copy of `atom`, even a hidden one.
    fn collect_incoming_of_all_copies(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        self.search_frames(atom.content_hash(), |space| {
            let shard = space.shard_of(atom);
            for copy in shard.get(atom).into_iter().chain(shard.hidden.get(atom)) {
                copy.collect_incoming(Some(ty), into);
            }
            ControlFlow::<()>::Continue(())
        });
    }

    /// Called when a frame above this one is dropped. A delta would keep its atoms alive.
    pub(super) fn forget_dropped_frame(&self, serial: u64, atom_count: usize) {
        if atom_count <= MAX_DEAD_ATOMS {
            return;
        }
        let has_frame =
            |delta: &mut CountDelta| delta.layers.iter().any(|layer| layer.serial == serial);
        let mut cache = self.base().frame().count_deltas.lock();
        let evicted: Vec<CountDelta> = cache.extract_if(.., has_frame).collect();
        drop(cache);
        drop(evicted);
    }
}

fn subject_of_state(atom: &Atom) -> Option<&Atom> {
    if atom.is_a(types::StateLink) {
        atom.members().first()
    } else {
        None
    }
}

/// The lineage, nearest first.
fn ancestors(top: &AtomSpace) -> impl Iterator<Item = Ancestor<'_>> {
    let mut is_linear = true;
    top.lineage().map(move |space| {
        let owns_the_rest = is_linear;
        is_linear &= space.parents().len() == 1;
        Ancestor {
            space,
            owns_the_rest,
        }
    })
}

/// Takes the cached delta that needs the least work. `None` if a new one is quicker.
fn take_closest(cache: &mut Vec<CountDelta>, top: &AtomSpace) -> Option<Reusable> {
    let nearest_cached = ancestors(top)
        .take_while(|ancestor| ancestor.owns_the_rest)
        .map(|ancestor| ancestor.space.serial())
        .chain([top.base().serial()])
        .find(|serial| cache.iter().any(|delta| delta.levels.contains_key(serial)))?;

    // A small loss is accepted, so that short-lived frames do not each add a delta.
    let mut best_gain = -(MAX_DEAD_ATOMS as isize) / 16;
    let mut best = None;
    for (index, delta) in cache.iter().enumerate() {
        if let Some(level) = delta.levels.get(&nearest_cached) {
            let gain = delta.gain_of_reuse(level + 1);
            if gain >= best_gain {
                best_gain = gain;
                best = Some((index, level + 1));
            }
        }
    }
    let (index, shared_layers) = best?;
    let delta = cache.remove(index);
    Some(Reusable {
        delta,
        shared_layers,
    })
}
