//! An atom's incoming set, in one of three forms by its size.
//!
//! Up to two links lie in the atom's record, and up to sixty in an array. Beyond that the atom is a
//! *hub*, with one bucket for each type of link, so that the links of one type are counted and
//! listed without reading the others.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::thin_vec::ThinVec;
use super::{Id, prefetch};
use crate::tuning::INCOMING_CAPACITIES;
use crate::types::Type;

/// The links that hold one atom, each once, in no promised order.
///
/// A method that takes `only` keeps to the links of exactly that type, or with `None`, takes all.
pub(in crate::store) enum IncomingSet {
    /// The links that are present come first.
    Inline([Option<Id>; 2]),
    Array(ThinVec<Id>),
    Hub(Box<Hub>),
}

impl Default for IncomingSet {
    fn default() -> Self {
        Self::Inline([None; 2])
    }
}

#[derive(Default)]
pub(in crate::store) struct Hub {
    buckets: Vec<Bucket>,
    /// Whether [`Bucket::in_other_frames`] may be wrong.
    has_unreliable_counts: bool,
}

/// The links of one type: those in `added`, less those in `removed`.
///
/// A removal only leaves a tombstone. They are purged in one pass when they outnumber the live
/// links, or when somebody reads all.
struct Bucket {
    ty: Type,
    /// Each id once, oldest first. The last one is never removed.
    added: Vec<Id>,
    removed: Option<Box<foldhash::HashSet<Id>>>,
    /// How many of the links have another home than the atom that they hold.
    in_other_frames: u32,
}

impl Bucket {
    fn matches(&self, only: Option<Type>) -> bool {
        only.is_none_or(|ty| self.ty == ty)
    }

    fn len(&self) -> usize {
        self.added.len() - self.removed.as_ref().map_or(0, |removed| removed.len())
    }

    fn insert(&mut self, link: Id) {
        // The slot of a removed link may have been reused.
        if let Some(removed) = &mut self.removed
            && removed.remove(&link)
        {
            return;
        }
        if self.added.len() == self.added.capacity() {
            self.added.reserve_exact(self.added.len() / 2 + 4);
        }
        self.added.push(link);
    }

    fn remove(&mut self, link: Id) {
        if self.added.pop_if(|last| *last == link).is_none() {
            self.removed.get_or_insert_default().insert(link);
        }
        if let Some(removed) = &mut self.removed {
            while self.added.pop_if(|last| removed.remove(last)).is_some() {}
        }
        if 2 * self.len() < self.added.len() {
            self.purge();
        }
    }

    fn purge(&mut self) {
        if let Some(removed) = self.removed.take()
            && !removed.is_empty()
        {
            self.added.retain(|link| !removed.contains(link));
            self.added.shrink_to(2 * self.added.len());
        }
    }

    fn is_removed(&self, link: Id) -> bool {
        self.removed
            .as_ref()
            .is_some_and(|removed| removed.contains(&link))
    }

    fn newest_first(&self) -> impl Iterator<Item = Id> {
        let all = self.added.iter().rev().copied();
        all.filter(|&link| !self.is_removed(link))
    }
}

impl Hub {
    /// `home` is that of the atom which the links hold.
    fn new(links: &[Id], home: Option<Id>) -> Self {
        let mut hub = Self::default();
        for &link in links {
            // A link that is being removed has lost its home, so it may be counted wrongly.
            hub.has_unreliable_counts |= link.home().is_none();
            hub.insert(link, home);
        }
        hub
    }

    fn bucket(&mut self, ty: Type) -> &mut Bucket {
        let known = self.buckets.iter().position(|bucket| bucket.ty == ty);
        let index = known.unwrap_or(self.buckets.len());
        if known.is_none() {
            self.buckets.reserve_exact(1);
            self.buckets.push(Bucket {
                ty,
                added: Vec::new(),
                removed: None,
                in_other_frames: 0,
            });
        }
        &mut self.buckets[index]
    }

    fn buckets(&self, only: Option<Type>) -> impl Iterator<Item = &Bucket> {
        self.buckets
            .iter()
            .filter(move |bucket| bucket.matches(only))
    }

    fn insert(&mut self, link: Id, home: Option<Id>) {
        let is_in_other_frame = link.home() != home;
        let bucket = self.bucket(link.ty());
        bucket.insert(link);
        bucket.in_other_frames += u32::from(is_in_other_frame);
    }
}

#[inline]
fn has_type(link: Id, only: Option<Type>) -> bool {
    only.is_none_or(|ty| link.ty() == ty)
}

impl IncomingSet {
    /// Adds a link that is not yet here. `home` is that of the atom which it holds.
    #[inline]
    pub fn insert(&mut self, link: Id, home: Option<Id>) {
        match self {
            Self::Inline([free @ None, _] | [_, free @ None]) => *free = Some(link),
            Self::Array(links) if !links.is_full() => links.push(link),
            Self::Hub(hub) => hub.insert(link, home),
            Self::Inline([Some(first), Some(second)]) => {
                *self = Self::grown(&[*first, *second], link, home);
            }
            Self::Array(links) => *self = Self::grown(links, link, home),
        }
    }

    /// The next larger form, with one more link.
    fn grown(links: &[Id], link: Id, home: Option<Id>) -> Self {
        let mut capacities = INCOMING_CAPACITIES.into_iter();
        let mut grown = match capacities.find(|&capacity| capacity > links.len()) {
            Some(capacity) => Self::Array(ThinVec::from_slice(links, capacity)),
            None => Self::Hub(Box::new(Hub::new(links, home))),
        };
        grown.insert(link, home);
        grown
    }

    /// Removes a link that is here, in constant amortised time.
    pub fn remove(&mut self, link: Id, ty: Type, is_in_other_frame: bool) {
        match self {
            Self::Inline([first, second]) if *first == Some(link) => *first = second.take(),
            Self::Inline([_, second]) => *second = None,
            Self::Array(links) => {
                if let Some(index) = links.iter().position(|&other| other == link) {
                    links.copy_within(index + 1.., index);
                    links.pop();
                }
            }
            Self::Hub(hub) => {
                let bucket = hub.bucket(ty);
                bucket.remove(link);
                bucket.in_other_frames = bucket
                    .in_other_frames
                    .saturating_sub(is_in_other_frame.into());
            }
        }
        if self.count(None) == 0 {
            *self = Self::default();
        }
    }

    /// The links if they lie in the record, and else none.
    #[inline]
    pub fn inline_links(&self) -> [Option<Id>; 2] {
        match self {
            Self::Inline(links) => *links,
            _ => [None; 2],
        }
    }

    /// How many links there are. A hub's links are not read.
    pub fn count(&self, only: Option<Type>) -> usize {
        let is_wanted = |link: &&Id| has_type(**link, only);
        match self {
            Self::Inline(links) => links.iter().flatten().filter(is_wanted).count(),
            Self::Array(links) => links.iter().filter(is_wanted).count(),
            Self::Hub(hub) => hub.buckets(only).map(Bucket::len).sum(),
        }
    }

    /// Like `count`, for the links that share `home` with the atom which they hold.
    pub fn count_at_home(&mut self, only: Option<Type>, home: Id) -> usize {
        let mut count = 0;
        match self {
            Self::Hub(hub) if !hub.has_unreliable_counts => {
                for bucket in hub.buckets(only) {
                    count += bucket.len() - bucket.in_other_frames as usize;
                }
            }
            _ => self.for_each(only, |link| count += usize::from(link.home() == Some(home))),
        }
        count
    }

    /// An upper bound on the links of this type. No link's record is read.
    #[inline]
    pub fn estimate_count(&self, ty: Type) -> usize {
        match self {
            Self::Hub(_) => self.count(Some(ty)),
            _ => self.count(None),
        }
    }

    /// Visits the links of this type. Of a hub's, it visits only the newest `limit`.
    pub fn for_some(&mut self, ty: Type, limit: usize, visit: impl FnMut(Id)) {
        if let Self::Hub(hub) = self
            && let Some(bucket) = hub.buckets(Some(ty)).find(|bucket| bucket.len() > limit)
        {
            return bucket.newest_first().take(limit).for_each(visit);
        }
        self.for_each(Some(ty), visit);
    }

    pub fn for_each(&mut self, only: Option<Type>, mut visit: impl FnMut(Id)) {
        let is_wanted = |link: &Id| has_type(*link, only);
        match self {
            Self::Inline(links) => links
                .iter()
                .flatten()
                .copied()
                .filter(is_wanted)
                .for_each(visit),
            Self::Array(links) => links.iter().copied().filter(is_wanted).for_each(visit),
            Self::Hub(hub) => {
                for bucket in hub.buckets.iter_mut().filter(|bucket| bucket.matches(only)) {
                    bucket.purge();
                    bucket.added.iter().copied().for_each(&mut visit);
                }
            }
        }
    }
}

const TAG: u64 = 0b11;
const ARRAY: u64 = 0b01;
const HUB: u64 = 0b11;

/// An [`IncomingSet`] in one word. An even word is two 31-bit ids. An odd one is an owning pointer,
/// with a tag in its low bits.
pub(super) struct PackedIncomingSet {
    word: AtomicU64,
}

impl PackedIncomingSet {
    /// Fills the place that `take` left empty.
    #[inline]
    pub(super) fn put(&self, set: IncomingSet) {
        let word = match set {
            IncomingSet::Inline(links) => {
                let [first, second] = links.map(|link| u64::from(link.map_or(0, Id::number)));
                first << 1 | second << 32
            }
            IncomingSet::Array(links) => links.into_address() as u64 | ARRAY,
            IncomingSet::Hub(hub) => Box::into_raw(hub).expose_provenance() as u64 | HUB,
        };
        self.word.store(word, Relaxed);
    }

    /// # Safety
    /// No other thread may call `take` or `put` meanwhile, and earlier calls must happen before.
    #[inline]
    pub(super) unsafe fn take(&self) -> IncomingSet {
        let word = self.word.load(Relaxed);
        self.word.store(0, Relaxed);
        let address = (word & !TAG) as usize;
        match word & TAG {
            // SAFETY: `put` wrote this tag beside the address of an array that it gave up.
            ARRAY => IncomingSet::Array(unsafe { ThinVec::from_address(address) }),
            // SAFETY: `put` wrote this tag beside the address of a box that it gave up.
            HUB => IncomingSet::Hub(unsafe {
                Box::from_raw(std::ptr::with_exposed_provenance_mut(address))
            }),
            _ => IncomingSet::Inline([Id::new(word as u32 >> 1), Id::new((word >> 32) as u32)]),
        }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        let word = self.word.load(Relaxed);
        let is_pointer = word % 2 == 1;
        if is_pointer {
            prefetch(std::ptr::without_provenance(word as usize));
        }
    }
}
