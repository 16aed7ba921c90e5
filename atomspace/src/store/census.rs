//! Counts in a frame, at a cost that does not grow with what is counted.
//!
//! The last space of a lineage, its *base*, knows its own counts. A census holds what the frames
//! above add to those or take from them, and follows their change logs. The next frame that asks
//! usually shares most of the lineage, so it takes the census over.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::changes::{Interest, Subscription, TypeFilter, ValueFilter};
use super::frame::distinct;
use super::{Atom, AtomSpace, ByContent};
use crate::types::{self, Type};

/// How many lineages over one base keep a census.
const MAX_CENSUSES: usize = 4;
/// A dropped frame with more atoms than this takes its censuses with it, since they hold those atoms.
const MAX_DEAD_ATOMS: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Census {
    /// The base first.
    layers: Vec<Layer>,
    /// For each content that is not 0: 1 if only the frame sees it, and -1 if only the base does.
    differences: foldhash::HashMap<ByContent, isize>,
    /// How many layers above the base have or hide each content.
    mentions: foldhash::HashMap<ByContent, usize>,
    by_type: BTreeMap<Type, isize>,
    /// The differences of links, by each of their members and their type.
    by_member: foldhash::HashMap<ByContent, BTreeMap<Type, isize>>,
}

struct Layer {
    serial: u64,
    subscription: Subscription,
    /// What the frame has or hides. Empty for the base.
    contents: foldhash::HashSet<ByContent>,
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
        let counts = self.by_member.get(&ByContent(atom.clone())).into_iter().flatten();
        counts.filter(|(ty, _)| only.is_none_or(|only| **ty == only)).map(|(_, count)| count).sum()
    }

    fn shared_layers(&self, lineage: &[&AtomSpace]) -> usize {
        self.layers
            .iter()
            .zip(lineage)
            .take_while(|(layer, space)| layer.serial == space.serial())
            .count()
    }

    /// Makes it the present census of a lineage, given base first. `None` says to start over.
    fn update(&mut self, lineage: &[&AtomSpace]) -> Option<()> {
        let mut changed = Vec::new();
        for layer in self.layers.split_off(self.shared_layers(lineage)) {
            for content in layer.contents {
                self.forget_mention(&content);
                changed.push(content.0);
            }
        }
        for (level, frame) in lineage.iter().enumerate() {
            let touched = match self.layers.get(level) {
                Some(layer) => {
                    let changes = layer.subscription.changes()?.atoms;
                    changes.iter().map(|change| change.atom().clone()).collect()
                }
                None => self.add_layer(frame),
            };
            for atom in touched {
                let content = ByContent(atom);
                if level > 0 {
                    self.check_mention(level, frame, &content);
                }
                if level > 0
                    || self.mentions.contains_key(&content)
                    || content.0.is_a(types::StateLink)
                {
                    changed.push(content.0);
                }
            }
        }
        let (base, top) = (lineage.first()?, lineage.last()?);
        for atom in changed {
            // A State covers the others of its subject, unless that is hidden in between.
            let mut states = Vec::new();
            top.collect_every_holder(&atom, types::StateLink, &mut states);
            if let Some(subject) = atom.members().first().filter(|_| atom.is_a(types::StateLink)) {
                top.collect_every_holder(subject, atom.atom_type(), &mut states);
            }
            for state in states {
                self.recount(base, top, state);
            }
            self.recount(base, top, atom);
        }
        Some(())
    }

    /// Returns the atoms that must be looked at.
    fn add_layer(&mut self, frame: &AtomSpace) -> Vec<Atom> {
        let interest = Interest::of_copy(TypeFilter::ALL, ValueFilter::None, self.mentions.len());
        let subscription = frame.subscribe(interest);
        self.layers.push(Layer {
            serial: frame.serial(),
            subscription,
            contents: Default::default(),
        });
        if self.layers.len() == 1 {
            return Vec::new();
        }
        let (mut own, hidden) = frame.own_and_hidden();
        own.extend(hidden);
        own
    }

    fn check_mention(&mut self, level: usize, frame: &AtomSpace, content: &ByContent) {
        let shard = frame.frame().shard(content.0.content_hash());
        let is_mentioned =
            shard.get(&content.0).is_some() || shard.hidden.get(&content.0).is_some();
        drop(shard);
        let contents = &mut self.layers[level].contents;
        if is_mentioned && contents.insert(content.clone()) {
            *self.mentions.entry(content.clone()).or_default() += 1;
        } else if !is_mentioned && contents.remove(content) {
            self.forget_mention(content);
        }
    }

    fn forget_mention(&mut self, content: &ByContent) {
        if let Some(count) = self.mentions.get_mut(content) {
            *count -= 1;
            if *count == 0 {
                self.mentions.remove(content);
            }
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
        let mut lineage: Vec<&Self> = self.lineage().collect();
        lineage.reverse();
        let pool = &lineage[0].frame().censuses;
        // It is out of the pool while it changes, since that drops atoms.
        let mut census = take_closest(&mut pool.lock(), &lineage);
        while census.update(&lineage).is_none() {
            census = Census::default();
        }
        let outcome = read(&census, lineage[0]);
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
        if atom_count > MAX_DEAD_ATOMS
            && let Some(base) = self.lineage().last()
        {
            let has_frame =
                |census: &mut Census| census.layers.iter().any(|layer| layer.serial == serial);
            let mut pool = base.frame().censuses.lock();
            let _dropped: Vec<Census> = pool.extract_if(.., has_frame).collect();
            drop(pool);
        }
    }
}

/// The census that has the least to learn and to unlearn; or a new one, if that is quicker.
fn take_closest(pool: &mut Vec<Census>, lineage: &[&AtomSpace]) -> Census {
    let gain = |census: &Census| {
        let (kept, dropped) = census.layers.split_at(census.shared_layers(lineage));
        let size = |layers: &[Layer]| {
            layers.iter().map(|layer| layer.contents.len() as isize).sum::<isize>()
        };
        size(kept) + kept.len() as isize - size(dropped)
    };
    let closest = (0..pool.len()).max_by_key(|&position| gain(&pool[position]));
    let is_worth_it = |&position: &usize| gain(&pool[position]) > -(MAX_DEAD_ATOMS as isize) / 16;
    closest.filter(is_worth_it).map(|position| pool.remove(position)).unwrap_or_default()
}
