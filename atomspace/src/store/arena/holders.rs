//! An atom's incoming set: inline when tiny, an array when small, bucketed by link type for a hub.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::thin::Thin;
use super::{Id, prefetch};
use crate::types::Type;

/// Array sizes that, with the header, exactly fill the chunks of a common allocator.
const CAPACITIES: [usize; 6] = [4, 8, 12, 20, 36, 60];

/// The links that hold one atom, each once, in no promised order.
pub(in crate::store) enum Holders {
    /// Those present come first.
    Few([Option<Id>; 2]),
    Several(Thin<Id>),
    Hub(Box<Hub>),
}

impl Default for Holders {
    fn default() -> Self {
        Self::Few([None; 2])
    }
}

#[derive(Default)]
pub(in crate::store) struct Hub {
    buckets: Vec<Bucket>,
    /// Whether the counts of guests may be wrong.
    is_uncertain: bool,
}

/// The holders of one type: those in `added`, less those in `removed`. Removal only takes a note,
/// and the notes are settled in one pass when they pile up or someone reads all.
struct Bucket {
    ty: Type,
    /// Each id once, oldest first. The last is never among the removed.
    added: Vec<Id>,
    removed: Option<Box<foldhash::HashSet<Id>>>,
    /// How many belong to another frame than the atom that they hold.
    guests: u32,
}

impl Bucket {
    fn len(&self) -> usize {
        self.added.len() - self.removed.as_ref().map_or(0, |removed| removed.len())
    }

    fn insert(&mut self, link: Id) {
        // The slot of a removed link may have been reused.
        if self
            .removed
            .as_mut()
            .is_some_and(|removed| removed.remove(&link))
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
            self.settle();
        }
    }

    fn settle(&mut self) {
        if let Some(removed) = self.removed.take().filter(|removed| !removed.is_empty()) {
            self.added.retain(|link| !removed.contains(link));
            self.added.shrink_to(2 * self.added.len());
        }
    }

    fn newest_first(&self) -> impl Iterator<Item = Id> {
        let is_removed = |link: &Id| {
            self.removed
                .as_ref()
                .is_some_and(|removed| removed.contains(link))
        };
        self.added
            .iter()
            .rev()
            .copied()
            .filter(move |link| !is_removed(link))
    }
}

impl Hub {
    fn bucket(&mut self, ty: Type) -> &mut Bucket {
        let at = self
            .buckets
            .iter()
            .position(|bucket| bucket.ty == ty)
            .unwrap_or_else(|| {
                self.buckets.reserve_exact(1);
                self.buckets.push(Bucket {
                    ty,
                    added: Vec::new(),
                    removed: None,
                    guests: 0,
                });
                self.buckets.len() - 1
            });
        &mut self.buckets[at]
    }

    fn insert(&mut self, link: Id, is_guest: bool) {
        let bucket = self.bucket(link.ty());
        bucket.insert(link);
        bucket.guests += u32::from(is_guest);
    }
}

impl Holders {
    /// Adds a link that is not yet here. `home` is the frame of the atom that it holds.
    #[inline]
    pub fn insert(&mut self, link: Id, home: Option<Id>) {
        match self {
            Self::Few([free @ None, _] | [_, free @ None]) => *free = Some(link),
            Self::Several(links) if !links.is_full() => links.push(link),
            Self::Hub(hub) => hub.insert(link, link.home() != home),
            _ => {
                self.grow(home);
                self.insert(link, home);
            }
        }
    }

    fn grow(&mut self, home: Option<Id>) {
        let pair;
        let links: &[Id] = match self {
            Self::Few([Some(first), Some(second)]) => {
                pair = [*first, *second];
                &pair
            }
            Self::Several(links) => links,
            _ => return,
        };
        *self = match CAPACITIES.iter().find(|&&capacity| capacity > links.len()) {
            Some(&capacity) => Self::Several(Thin::copy_with_room(links, capacity)),
            None => {
                let mut hub = Hub::default();
                for &link in links {
                    // A link that is leaving has no home, and may be either. `own_count` allows for that.
                    hub.is_uncertain |= link.home().is_none();
                    hub.insert(link, link.home() != home);
                }
                Self::Hub(Box::new(hub))
            }
        };
    }

    /// Removes a link that is here, in constant amortised time.
    pub fn remove(&mut self, link: Id, ty: Type, is_guest: bool) {
        match self {
            Self::Few([first, second]) if *first == Some(link) => *first = second.take(),
            Self::Few([_, second]) => *second = None,
            Self::Several(links) => {
                if let Some(at) = links.iter().position(|&held| held == link) {
                    links.copy_within(at + 1.., at);
                    links.pop();
                }
            }
            Self::Hub(hub) => {
                let bucket = hub.bucket(ty);
                bucket.remove(link);
                bucket.guests = bucket.guests.saturating_sub(is_guest.into());
            }
        }
        if self.count(None) == 0 {
            *self = Self::default();
        }
    }

    /// The holders if there are at most two, and else none.
    #[inline]
    pub fn few(&self) -> [Option<Id>; 2] {
        if let Self::Few(links) = self {
            *links
        } else {
            [None; 2]
        }
    }

    /// How many holders have this exact type, or any. A hub is not scanned.
    pub fn count(&self, only: Option<Type>) -> usize {
        let wanted = |link: &&Id| only.is_none_or(|ty| link.ty() == ty);
        match self {
            Self::Few(links) => links.iter().flatten().filter(wanted).count(),
            Self::Several(links) => links.iter().filter(wanted).count(),
            Self::Hub(hub) => hub
                .buckets
                .iter()
                .filter(|b| only.is_none_or(|ty| b.ty == ty))
                .map(Bucket::len)
                .sum(),
        }
    }

    /// Like `count`, for the holders in `home`, the frame of the atom that they hold.
    pub fn own_count(&mut self, only: Option<Type>, home: Id) -> usize {
        if let Self::Hub(hub) = self
            && !hub.is_uncertain
        {
            let buckets = hub
                .buckets
                .iter()
                .filter(|bucket| only.is_none_or(|ty| bucket.ty == ty));
            return buckets
                .map(|bucket| bucket.len() - bucket.guests as usize)
                .sum();
        }
        let mut count = 0;
        self.for_each(only, |link| count += usize::from(link.home() == Some(home)));
        count
    }

    /// Visits at most `limit` holders of this type.
    pub fn for_some(&mut self, ty: Type, limit: usize, visit: impl FnMut(Id)) {
        if let Self::Hub(hub) = self
            && let Some(bucket) = hub
                .buckets
                .iter()
                .find(|bucket| bucket.ty == ty && bucket.len() > limit)
        {
            return bucket.newest_first().take(limit).for_each(visit);
        }
        self.for_each(Some(ty), visit);
    }

    /// At most how many holders have this type. No holder's record is read.
    #[inline]
    pub fn estimate_count(&self, ty: Type) -> usize {
        self.count(matches!(self, Self::Hub(_)).then_some(ty))
    }

    /// Visits the holders of this exact type, or of any.
    pub fn for_each(&mut self, only: Option<Type>, visit: impl FnMut(Id)) {
        let wanted = |link: &Id| only.is_none_or(|ty| link.ty() == ty);
        match self {
            Self::Few(links) => links
                .iter()
                .flatten()
                .copied()
                .filter(wanted)
                .for_each(visit),
            Self::Several(links) => links.iter().copied().filter(wanted).for_each(visit),
            Self::Hub(hub) => hub
                .buckets
                .iter_mut()
                .filter(|bucket| only.is_none_or(|ty| bucket.ty == ty))
                .flat_map(|bucket| {
                    bucket.settle();
                    bucket.added.iter().copied()
                })
                .for_each(visit),
        }
    }
}

const SEVERAL: u64 = 0b01;
const HUB: u64 = 0b11;

/// [`Holders`] in one word. An even word is two 31-bit ids; an odd one is a tagged pointer, owned.
pub(super) struct Packed(AtomicU64);

impl Packed {
    /// Fills the place that `take` left empty.
    #[inline]
    pub(super) fn put(&self, holders: Holders) {
        let number = |id: Option<Id>| u64::from(id.map_or(0, Id::number));
        let word = match holders {
            Holders::Few([first, second]) => number(first) << 1 | number(second) << 32,
            Holders::Several(links) => links.into_address() as u64 | SEVERAL,
            Holders::Hub(hub) => Box::into_raw(hub).expose_provenance() as u64 | HUB,
        };
        self.0.store(word, Relaxed);
    }

    /// # Safety
    /// No other thread may call `take` or `put` meanwhile, and earlier calls must happen before.
    #[inline]
    pub(super) unsafe fn take(&self) -> Holders {
        let word = self.0.load(Relaxed);
        self.0.store(0, Relaxed);
        let id = |number: u32| NonZeroU32::new(number).map(Id);
        let address = (word & !HUB) as usize;
        match word & HUB {
            // SAFETY: `put` wrote this tag beside the address of an array that it gave up.
            SEVERAL => Holders::Several(unsafe { Thin::from_address(address) }),
            // SAFETY: likewise, of a box.
            HUB => Holders::Hub(unsafe {
                Box::from_raw(std::ptr::with_exposed_provenance_mut(address))
            }),
            _ => Holders::Few([id(word as u32 >> 1), id((word >> 32) as u32)]),
        }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        let word = self.0.load(Relaxed);
        if word & SEVERAL != 0 {
            prefetch(std::ptr::without_provenance(word as usize));
        }
    }
}
