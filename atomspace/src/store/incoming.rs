//! Incoming sets as a space sees them, and how links enter and leave them.
//!
//! Each copy of an atom has its own set, with links from any frame. A frame's answer is the union
//! over the copies in its lineage, less the links that it does not see.

use std::ops::ControlFlow;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::{Atom, AtomSpace, Id};
use crate::tuning::{
    INCOMING_CHUNK, MAX_MEMBERS_WITHOUT_SET, MIN_INCOMING_FOR_DELTA,
    MIN_INCOMING_FOR_PATTERN_SEARCH,
};
use crate::types::{self, Type};

/// Each listing is a snapshot, in no promised order, with each content once.
impl AtomSpace {
    /// The links that hold `atom` directly; for a space, also its children.
    pub fn incoming(&self, atom: &Atom) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.consistent_incoming(atom, None).into_iter()
    }

    /// The links of exactly this type that hold `atom` directly. A hub's other links are not read.
    pub fn incoming_of_type(
        &self,
        atom: &Atom,
        ty: Type,
    ) -> impl ExactSizeIterator<Item = Atom> + use<> {
        self.consistent_incoming(atom, Some(ty)).into_iter()
    }

    /// How many links hold `atom`: all of them, or those of one exact type. A hub's links are not
    /// read.
    pub fn incoming_count(&self, atom: &Atom, only: Option<Type>) -> usize {
        if !atom.is_space() && self.is_flat() && self.contains_directly(atom) {
            return self.count_own_incoming(atom, only);
        }
        if !self.parents().is_empty()
            && !atom.is_space()
            && self.has_many_incoming(atom)
            && let Some(count) = self.count_incoming_by_delta(atom, only)
        {
            return count;
        }
        self.visible_incoming(atom, only).len()
    }

    /// For one of this frame's own atoms, the links in this frame.
    fn count_own_incoming(&self, atom: &Atom, only: Option<Type>) -> usize {
        let count_made = || {
            atom.handle
                .with_incoming(|incoming| incoming.count_at_home(only, self.id()))
        };
        if atom.is_in_rows() {
            // A label's links are counted without making them.
            if let Some(lazy) = self.frame().lock_lazy()
                && let Some(count) = lazy.count_labelled(atom, only)
            {
                return count + count_made();
            }
            atom.make_incoming(only);
        }
        count_made()
    }

    /// Whether a listing would read many copies of the atom, or many links.
    fn has_many_incoming(&self, atom: &Atom) -> bool {
        let mut cost = 0;
        let stopped = self.search_frames(atom.content_hash(), |space| {
            cost += 1;
            if let Some(copy) = space.shard_of(atom).get(atom) {
                cost += copy.handle.with_incoming(|incoming| incoming.count(None));
                cost += usize::from(copy.is_in_rows()) * MIN_INCOMING_FOR_DELTA;
            }
            if cost > MIN_INCOMING_FOR_DELTA {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        stopped.is_some()
    }

    /// `None` if hidden atoms get in the way.
    fn count_incoming_by_delta(&self, atom: &Atom, only: Option<Type>) -> Option<usize> {
        self.with_count_delta(|delta, base| {
            if !base.is_flat() || delta.hides(atom) {
                return None;
            }
            let in_base = base
                .find(atom)
                .map_or(0, |copy| base.count_own_incoming(&copy, only));
            Some(in_base.saturating_add_signed(delta.extra_incoming(atom, only)))
        })
    }

    /// Like `incoming_count`, without the links that are patterns.
    pub(crate) fn incoming_fact_count(&self, atom: &Atom, only: Option<Type>) -> usize {
        let count = self.incoming_count(atom, only);
        // A hub has far more links than a space has patterns, so those are found and subtracted.
        if count >= MIN_INCOMING_FOR_PATTERN_SEARCH
            && let Some(mut patterns) = self.possible_patterns(count / 4)
        {
            patterns.retain(|link| {
                only.is_none_or(|ty| link.atom_type() == ty)
                    && link
                        .members()
                        .iter()
                        .any(|member| member.same_content(atom))
                    && self.is_pattern(link)
            });
            return count.saturating_sub(patterns.len());
        }
        let incoming = self.consistent_incoming(atom, only);
        incoming
            .iter()
            .filter(|link| !self.is_pattern(link))
            .count()
    }

    /// Appends what `incoming_of_type` lists. It is the query engine's index lookup.
    pub(crate) fn append_incoming(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        if !(self.is_flat() && self.contains_directly(atom)) || ty.is_a(types::StateLink) {
            return into.append(&mut self.consistent_incoming(atom, Some(ty)));
        }
        atom.make_incoming(Some(ty));
        self.append_made_incoming(atom, ty, into);
    }

    /// Like `append_incoming` for an own atom of a space without frames, but leaves lazy links out.
    #[inline]
    pub(crate) fn append_made_incoming(&self, atom: &Atom, ty: Type, into: &mut Vec<Atom>) {
        // Only ids are copied under the atom's lock.
        let mut ids = SmallVec::<[Id; 32]>::new();
        atom.handle
            .with_incoming(|incoming| incoming.for_each(Some(ty), |id| ids.push(id)));

        into.reserve(ids.len());
        if ids.len() < 4 * INCOMING_CHUNK {
            return self.append_own_links(&ids, ty, into);
        }
        let chunks = ids.par_chunks(INCOMING_CHUNK).map(|ids| {
            let mut links = Vec::with_capacity(ids.len());
            self.append_own_links(ids, ty, &mut links);
            links
        });
        for mut links in chunks.collect::<Vec<_>>() {
            into.append(&mut links);
        }
    }

    /// Appends a handle for each id that is still a link of this type in this frame.
    #[inline]
    fn append_own_links(&self, ids: &[Id], ty: Type, into: &mut Vec<Atom>) {
        const BATCH: usize = 64;
        for batch in ids.chunks(BATCH) {
            // Plain loads overlap and atomic increments do not, so a batch is first only read.
            let own: SmallVec<[Id; BATCH]> = batch
                .iter()
                .copied()
                .filter(|id| id.home() == Some(self.id()))
                .collect();
            // A slot may have been reused meanwhile.
            let links = own.into_iter().filter_map(Atom::from_id);
            into.extend(
                links.filter(|link| link.atom_type() == ty && self.contains_directly(link)),
            );
        }
    }

    /// Like `visible_incoming`, but never between a State's removal and its replacement.
    fn consistent_incoming(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        let links = self.incoming_of_copies(atom, only);
        if links.iter().any(|link| link.is_a(types::StateLink)) {
            let _no_replacement = self.frame().isolation.states.lock();
            return self.visible_incoming(atom, only);
        }
        self.only_visible(links)
    }

    pub(super) fn visible_incoming(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        self.only_visible(self.incoming_of_copies(atom, only))
    }

    fn only_visible(&self, mut links: Vec<Atom>) -> Vec<Atom> {
        links.retain(|link| link.is_a(types::AtomSpace) || self.sees(link));
        links
    }

    /// The links, in whichever frame, that hold any copy of `atom` down to where it is hidden.
    pub(super) fn incoming_of_copies(&self, atom: &Atom, only: Option<Type>) -> Vec<Atom> {
        let mut links = Vec::new();
        if atom.is_space() || (self.parents().is_empty() && self.contains_directly(atom)) {
            atom.make_incoming(only);
            atom.collect_incoming(only, &mut links);
        } else {
            for copy in self.copies(atom) {
                copy.make_incoming(only);
                copy.collect_incoming(only, &mut links);
            }
        }
        links
    }
}

impl Atom {
    /// Appends the links, in whichever frame, that hold this very copy. Lazy ones are left out.
    pub(super) fn collect_incoming(&self, only: Option<Type>, into: &mut Vec<Self>) {
        self.handle.with_incoming(|incoming| {
            incoming.for_each(only, |link| into.extend(Self::from_id(link)));
        });
    }

    /// Like `collect_incoming`, but of a hub's links it takes only the newest `limit`.
    pub(super) fn collect_some_incoming(&self, ty: Type, limit: usize, into: &mut Vec<Self>) {
        self.handle.with_incoming(|incoming| {
            incoming.for_some(ty, limit, |link| into.extend(Self::from_id(link)));
        });
    }

    pub(super) fn incoming_in_all_frames(&self) -> Vec<Self> {
        let mut links = Vec::new();
        self.make_incoming(None);
        self.collect_incoming(None, &mut links);
        links
    }
}

/// Enters a link of `frame` in the incoming sets of its members. If one of them has just gone
/// stale, it undoes that and returns the member.
#[inline]
pub(super) fn link_members(link: &Atom, frame: Id) -> Result<(), &Atom> {
    let members = link.members();
    for (position, member) in distinct_members(members) {
        let is_linked = member.handle.with_incoming(|incoming| {
            let is_fresh = !member.is_stale();
            if is_fresh {
                incoming.insert(link.id(), member.home());
            }
            is_fresh
        });
        if !is_linked {
            unlink_members(link, &members[..position], frame);
            return Err(member);
        }
    }
    Ok(())
}

/// Takes a link that is leaving `frame` out of the incoming sets of these members.
pub(super) fn unlink_members(link: &Atom, members: &[Atom], frame: Id) {
    for (_, member) in distinct_members(members) {
        member.handle.with_incoming(|incoming| {
            let is_in_other_frame = member.home() != Some(frame);
            incoming.remove(link.id(), link.atom_type(), is_in_other_frame);
        });
    }
}

/// The first occurrence of each member, after its position.
#[inline]
pub(super) fn distinct_members(members: &[Atom]) -> impl Iterator<Item = (usize, &Atom)> {
    let mut seen = (members.len() > MAX_MEMBERS_WITHOUT_SET).then(foldhash::HashSet::default);
    let is_first = move |&(position, member): &(usize, &Atom)| match &mut seen {
        Some(seen) => seen.insert(member.id()),
        None => !members[..position].contains(member),
    };
    members.iter().enumerate().filter(is_first)
}
