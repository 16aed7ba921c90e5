//! Counts in a frame, at a cost that does not grow with what is counted.
//!
//! The last space of a lineage, its *base*, knows its own counts. A census holds what the frames
//! above add to those or take from them, and follows their change logs. The next frame that asks
//! usually shares most of the lineage, so it takes the census over. It reads only the frames that are
//! new to the census, and those whose logs have rung its bell.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::changes::{Bell, Interest, Subscription, TypeFilter, ValueFilter};
use super::frame::distinct;
use super::{Atom, AtomSpace, ByContent, Id};
use crate::types::{self, Type};

/// How many lineages over one base keep a census.
const MAX_CENSUSES: usize = 4;
/// A dropped frame with more atoms than this takes its censuses with it, since they hold those atoms.
const MAX_DEAD_ATOMS: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Census {
    /// The base first.
    layers: Vec<Layer>,
    /// By a frame's serial, its level, if the layers below it are exactly its own lineage.
    levels: foldhash::HashMap<u64, usize>,
    bell: Bell,
    /// The number of the layers' contents, in all.
    size: usize,
    /// For each content that is not 0: 1 if only the frame sees it, and -1 if only the base does.
    differences: foldhash::HashMap<ByContent, isize>,
    /// How many layers above the base have or hide each content.
    mentions: foldhash::HashMap<ByContent, usize>,
    /// How many of those hide it.
    hiders: foldhash::HashMap<ByContent, usize>,
    /// By their subject, the States that only the frame sees.
    states: foldhash::HashMap<ByContent, Vec<Atom>>,
    by_type: BTreeMap<Type, isize>,
    /// The differences of links, by each of their members and their type.
    by_member: foldhash::HashMap<ByContent, BTreeMap<Type, isize>>,
}

struct Layer {
    frame: Id,
    serial: u64,
    subscription: Subscription,
    /// What the frame has or hides, and whether it hides it. Empty for the base.
    contents: foldhash::HashMap<ByContent, bool>,
}

/// A frame of a lineage that a census has no layer for yet.
struct NewFrame<'a> {
    space: &'a AtomSpace,
    /// Whether the rest of the lineage is its own. Below a frame with several parents, it need not be.
    owns_the_rest: bool,
}

/// An atom that a frame may see differently now.
struct Change {
    atom: Atom,
    was_hidden: bool,
}

fn count_down(counts: &mut foldhash::HashMap<ByContent, usize>, content: &ByContent) {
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

impl Census {
    /// How many more atoms of each type the frame sees than the base.
    pub fn by_type(&self) -> &BTreeMap<Type, isize> {
        &self.by_type
    }

    /// How many more links hold this atom.
    pub fn extra_incoming(&self, atom: &Atom, only: Option<Type>) -> isize {
        let counts = self
            .by_member
            .get(&ByContent(atom.clone()))
            .into_iter()
            .flatten();
        counts
            .filter(|(ty, _)| only.is_none_or(|only| **ty == only))
            .map(|(_, count)| count)
            .sum()
    }

    /// Whether any frame above the base hides this atom.
    pub fn hides(&self, atom: &Atom) -> bool {
        self.hiders.contains_key(&ByContent(atom.clone()))
    }

    /// Makes it the present census of `top`, whose lineage has `shared` of its layers. `None` says to
    /// start over.
    fn update(&mut self, top: &AtomSpace, shared: usize) -> Option<()> {
        let mut changed = Vec::new();
        let known = self.layers[..shared].last().map(|layer| layer.serial);
        for layer in self.layers.split_off(shared) {
            self.levels.remove(&layer.serial);
            for (content, was_hidden) in layer.contents {
                self.forget_mention(&content, was_hidden);
                changed.push(Change {
                    atom: content.0,
                    was_hidden,
                });
            }
        }
        for level in self.bell.take().into_iter().filter(|&level| level < shared) {
            let frame = AtomSpace(Atom::from_id(self.layers[level].frame)?);
            for change in self.layers[level].subscription.changes()?.atoms {
                changed.extend(self.note(level, &frame, change.atom().clone()));
            }
        }
        let new_frames: Vec<NewFrame<'_>> = frames_of(top)
            .take_while(|frame| Some(frame.space.serial()) != known)
            .collect();
        for frame in new_frames.iter().rev() {
            let level = self.layers.len();
            for atom in self.add_layer(frame) {
                changed.extend(self.note(level, frame.space, atom));
            }
        }
        let base = top.base();
        for change in changed {
            for state in self.states_affected(base, top, &change) {
                self.recount(base, top, state);
            }
            self.recount(base, top, change.atom);
        }
        Some(())
    }

    /// The States that a change may cover or uncover.
    fn states_affected(&self, base: &AtomSpace, top: &AtomSpace, change: &Change) -> Vec<Atom> {
        let atom = &change.atom;
        let mut states = Vec::new();
        // A State covers the others of its subject, unless that is hidden in between.
        let may_be_hidden = |subject: &Atom| !base.is_flat() || self.hides(subject);
        if change.was_hidden || may_be_hidden(atom) {
            top.collect_every_holder(atom, types::StateLink, &mut states);
        }
        match subject_of_state(atom) {
            Some(subject) if may_be_hidden(subject) => {
                top.collect_every_holder(subject, atom.atom_type(), &mut states);
            }
            Some(subject) => {
                let counted = self.states.get(&ByContent(subject.clone()));
                states.extend(counted.into_iter().flatten().cloned());
                states.extend(top.binding_link(atom.atom_type(), subject));
                states.extend(base.binding_link(atom.atom_type(), subject));
            }
            None => {}
        }
        states
    }

    /// Returns the atoms that must be looked at.
    fn add_layer(&mut self, frame: &NewFrame<'_>) -> Vec<Atom> {
        let level = self.layers.len();
        let space = frame.space;
        let interest = Interest::for_cache(TypeFilter::ALL, ValueFilter::None, self.mentions.len());
        let subscription = space.subscribe(interest);
        subscription.ring(&self.bell, level);
        self.layers.push(Layer {
            frame: space.id(),
            serial: space.serial(),
            subscription,
            contents: Default::default(),
        });
        if frame.owns_the_rest || level == 0 {
            self.levels.insert(space.serial(), level);
        }
        if level == 0 {
            return Vec::new();
        }
        let (mut own, hidden) = space.own_and_hidden();
        own.extend(hidden);
        own
    }

    /// Looks at what a frame has of an atom now. `None` if that cannot change any difference.
    fn note(&mut self, level: usize, frame: &AtomSpace, atom: Atom) -> Option<Change> {
        let content = ByContent(atom.clone());
        if level == 0 {
            let matters = self.mentions.contains_key(&content) || atom.is_a(types::StateLink);
            return matters.then_some(Change {
                atom,
                was_hidden: false,
            });
        }
        let shard = frame.frame().shard(atom.content_hash());
        let is_hidden = shard.hidden.get(&atom).is_some();
        let is_mentioned = is_hidden || shard.get(&atom).is_some();
        drop(shard);
        let earlier = self.layers[level].contents.remove(&content);
        if let Some(was_hidden) = earlier {
            self.forget_mention(&content, was_hidden);
        }
        if is_mentioned {
            self.size += 1;
            *self.mentions.entry(content.clone()).or_default() += 1;
            if is_hidden {
                *self.hiders.entry(content.clone()).or_default() += 1;
            }
            self.layers[level].contents.insert(content, is_hidden);
        }
        Some(Change {
            atom,
            was_hidden: earlier == Some(true),
        })
    }

    fn forget_mention(&mut self, content: &ByContent, was_hidden: bool) {
        self.size -= 1;
        count_down(&mut self.mentions, content);
        if was_hidden {
            count_down(&mut self.hiders, content);
        }
    }

    fn recount(&mut self, base: &AtomSpace, top: &AtomSpace, atom: Atom) {
        let difference =
            isize::from(top.lookup(&atom).is_some()) - isize::from(base.lookup(&atom).is_some());
        let content = ByContent(atom.clone());
        let earlier = match difference {
            0 => self.differences.remove(&content),
            _ => self.differences.insert(content, difference),
        };
        let change = difference - earlier.unwrap_or(0);
        if change == 0 {
            return;
        }
        if let Some(subject) = subject_of_state(&atom).filter(|_| atom.is_closed()) {
            let subject = ByContent(subject.clone());
            let mut states = self.states.remove(&subject).unwrap_or_default();
            states.retain(|state| !state.same_content(&atom));
            states.extend((difference > 0).then(|| atom.clone()));
            if !states.is_empty() {
                self.states.insert(subject, states);
            }
        }
        add_to(&mut self.by_type, atom.atom_type(), change);
        for (_, member) in distinct(atom.members()) {
            let member = ByContent(member.clone());
            let counts = self.by_member.entry(member.clone()).or_default();
            add_to(counts, atom.atom_type(), change);
            if counts.is_empty() {
                self.by_member.remove(&member);
            }
        }
    }
}

impl AtomSpace {
    /// Shows `read` this frame's census, and its base.
    pub(super) fn with_census<T>(&self, read: impl FnOnce(&Census, &Self) -> T) -> T {
        let base = self.base();
        let pool = &base.frame().censuses;
        // It is out of the pool while it changes, since that drops atoms.
        let (mut census, mut shared) = take_closest(&mut pool.lock(), self).unwrap_or_default();
        while census.update(self, shared).is_none() {
            census = Census::default();
            shared = 0;
        }
        let outcome = read(&census, base);
        let mut pool = pool.lock();
        pool.push(census);
        let _evicted = (pool.len() > MAX_CENSUSES).then(|| pool.remove(0));
        drop(pool);
        outcome
    }

    /// Appends the links of a type that hold any copy of `atom`, even a hidden one.
    fn collect_every_holder(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        self.each_frame_with(atom.content_hash(), |space| {
            let shard = space.frame().shard(atom.content_hash());
            for copy in shard.get(atom).into_iter().chain(shard.hidden.get(atom)) {
                copy.collect_holders(Some(ty), into);
            }
            ControlFlow::<()>::Continue(())
        });
    }

    /// Lets go of the censuses that hold many atoms of a frame above this one, which was dropped.
    pub(super) fn forget_dropped_frame(&self, serial: u64, atom_count: usize) {
        if atom_count > MAX_DEAD_ATOMS {
            let has_frame =
                |census: &mut Census| census.layers.iter().any(|layer| layer.serial == serial);
            let mut pool = self.base().frame().censuses.lock();
            let _dropped: Vec<Census> = pool.extract_if(.., has_frame).collect();
            drop(pool);
        }
    }
}

fn subject_of_state(atom: &Atom) -> Option<&Atom> {
    atom.members()
        .first()
        .filter(|_| atom.is_a(types::StateLink))
}

/// The lineage, nearest first.
fn frames_of(top: &AtomSpace) -> impl Iterator<Item = NewFrame<'_>> {
    let mut is_straight = true;
    top.lineage().map(move |space| {
        let owns_the_rest = is_straight;
        is_straight &= space.parents().len() == 1;
        NewFrame {
            space,
            owns_the_rest,
        }
    })
}

/// The census that has the least to learn and to unlearn, and how many of its layers the lineage
/// shares. `None` if a new one is quicker.
fn take_closest(pool: &mut Vec<Census>, top: &AtomSpace) -> Option<(Census, usize)> {
    let straight = frames_of(top)
        .take_while(|frame| frame.owns_the_rest)
        .map(|frame| frame.space);
    let is_known = |serial: &u64| pool.iter().any(|census| census.levels.contains_key(serial));
    let nearest = straight
        .chain([top.base()])
        .map(AtomSpace::serial)
        .find(is_known)?;
    let mut closest = None;
    let mut best_gain = -(MAX_DEAD_ATOMS as isize) / 16;
    for (position, census) in pool.iter().enumerate() {
        let Some(level) = census.levels.get(&nearest) else {
            continue;
        };
        let shared = level + 1;
        let dropped: usize = census.layers[shared..]
            .iter()
            .map(|layer| layer.contents.len())
            .sum();
        let gain = (census.size - dropped + shared) as isize - dropped as isize;
        if gain >= best_gain {
            closest = Some((position, shared));
            best_gain = gain;
        }
    }
    closest.map(|(position, shared)| (pool.remove(position), shared))
}
