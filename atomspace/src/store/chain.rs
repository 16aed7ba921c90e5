//! An index over a long line of frames, so that a lookup does not visit each of them.
//!
//! From a certain depth on, a frame with one parent extends that parent's chain if it is the first
//! to try, and else starts a chain of its own. A chain knows which of its frames have or hide an
//! atom of each hash.

use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::sync::Mutex;
use super::{Atom, AtomSpace, Id};

/// Up to this depth, asking each frame is quicker than keeping an index.
const MIN_CHAINED_DEPTH: usize = 8;

struct Chain {
    /// The parent of its first frame.
    below: AtomSpace,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// Lowest first. A frame outlives its children, so only the last one ever leaves.
    frames: Vec<Member>,
    positions: foldhash::HashMap<Id, usize>,
    /// The positions of the frames that have ever had each hash, in order.
    by_hash: foldhash::HashMap<u32, SmallVec<[u32; 2]>>,
}

struct Member {
    frame: Id,
    hashes: Vec<u32>,
}

/// A frame's place in a chain.
pub(super) struct ChainLink {
    chain: Arc<Chain>,
    position: usize,
}

impl ChainLink {
    /// The place of a new frame, if it is deep enough to need one.
    pub fn for_child(child: &AtomSpace) -> Option<Self> {
        let [parent] = child.parents() else {
            return None;
        };
        if child.frame().depth < MIN_CHAINED_DEPTH {
            return None;
        }
        let extended = parent
            .chain_link()
            .and_then(|link| Self::append(&link.chain, link.position + 1, child));
        extended.or_else(|| {
            Self::append(
                &Arc::new(Chain {
                    below: parent.clone(),
                    index: Mutex::default(),
                }),
                0,
                child,
            )
        })
    }

    fn append(chain: &Arc<Chain>, position: usize, frame: &AtomSpace) -> Option<Self> {
        let mut index = chain.index.lock();
        if index.frames.len() != position {
            return None;
        }
        index.frames.push(Member {
            frame: frame.id(),
            hashes: Vec::new(),
        });
        index.positions.insert(frame.id(), position);
        Some(Self {
            chain: chain.clone(),
            position,
        })
    }

    /// Notes that the frame is about to have or hide an atom with this hash.
    pub fn note(&self, hash: u32) {
        let index = &mut *self.chain.index.lock();
        let positions = index.by_hash.entry(hash).or_default();
        if let Err(place) = positions.binary_search(&(self.position as u32)) {
            positions.insert(place, self.position as u32);
            index.frames[self.position].hashes.push(hash);
        }
    }

    /// Takes the frame out, as it is dropped.
    pub fn leave(&self) {
        let index = &mut *self.chain.index.lock();
        let member = index
            .frames
            .pop()
            .expect("the frame is the last of its chain");
        index.positions.remove(&member.frame);
        for hash in member.hashes {
            let positions = index.by_hash.get_mut(&hash).expect("it was noted");
            positions.pop();
            if positions.is_empty() {
                index.by_hash.remove(&hash);
            }
        }
    }

    /// The highest frame below `end` that may have the hash, and its position.
    fn highest_with(&self, hash: u32, end: usize) -> Option<(AtomSpace, usize)> {
        let index = self.chain.index.lock();
        let positions = index.by_hash.get(&hash)?;
        let count = positions.partition_point(|&position| (position as usize) < end);
        let position = *positions[..count].last()? as usize;
        Some((
            AtomSpace(Atom::from_id(index.frames[position].frame)?),
            position,
        ))
    }
}

impl AtomSpace {
    #[inline]
    pub(super) fn chain_link(&self) -> Option<&ChainLink> {
        self.frame().chain_link.get()
    }

    /// The last space of the lineage.
    pub(super) fn base(&self) -> &Self {
        let mut top = self;
        while let Some(link) = top.chain_link() {
            top = &link.chain.below;
        }
        top.lineage().last().unwrap_or(top)
    }

    /// Visits the frames of the lineage that may have or hide an atom with this hash, nearest first.
    #[inline]
    pub(super) fn each_frame_with<T>(
        &self,
        hash: u32,
        mut visit: impl FnMut(&Self) -> ControlFlow<T>,
    ) -> Option<T> {
        let mut top = self;
        while let Some(link) = top.chain_link() {
            let mut end = link.position + 1;
            while let Some((frame, position)) = link.highest_with(hash, end) {
                if let ControlFlow::Break(found) = visit(&frame) {
                    return Some(found);
                }
                end = position;
            }
            top = &link.chain.below;
        }
        top.lineage().try_for_each(visit).break_value()
    }

    /// The position of a frame in this space's lineage, in which the space itself is 0.
    #[inline]
    pub(super) fn distance_to(&self, frame: Id) -> Option<usize> {
        let mut top = self;
        let mut passed = 0;
        while let Some(link) = top.chain_link() {
            if let Some(&position) = link.chain.index.lock().positions.get(&frame) {
                return link
                    .position
                    .checked_sub(position)
                    .map(|distance| passed + distance);
            }
            passed += link.position + 1;
            top = &link.chain.below;
        }
        top.lineage()
            .position(|space| space.id() == frame)
            .map(|distance| passed + distance)
    }
}
