//! An inverted index over a long line of frames, so that a lookup does not visit each of them.
//!
//! A *chain* maps each hash to the frames that have or hide an atom with it. From a certain depth
//! on, a frame with one parent extends that parent's chain if it is the first child to try. Any
//! other such frame starts a chain of its own.

use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::sync::Mutex;
use super::{AtomSpace, Id};
use crate::tuning::MIN_CHAINED_DEPTH;

struct Chain {
    /// The parent of its first frame.
    below: AtomSpace,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// Lowest first. A frame outlives its children, so only the last one ever leaves.
    frames: Vec<IndexedFrame>,
    positions: foldhash::HashMap<Id, usize>,
    /// The positions of the frames that have ever had each hash, in order.
    by_hash: foldhash::HashMap<u32, SmallVec<[u32; 2]>>,
}

struct IndexedFrame {
    id: Id,
    /// The keys of `by_hash` under which it stands.
    hashes: Vec<u32>,
}

/// A frame's place in a chain.
pub(super) struct ChainPosition {
    chain: Arc<Chain>,
    position: usize,
}

impl ChainPosition {
    /// The place of a new frame, if it is deep enough to need one.
    pub fn for_child(child: &AtomSpace) -> Option<Self> {
        let [parent] = child.parents() else {
            return None;
        };
        if child.frame().depth < MIN_CHAINED_DEPTH {
            return None;
        }
        if let Some(of_parent) = parent.chain_position()
            && let Some(next) = Self::append(&of_parent.chain, of_parent.position + 1, child)
        {
            return Some(next);
        }
        let chain = Arc::new(Chain {
            below: parent.clone(),
            index: Mutex::default(),
        });
        Self::append(&chain, 0, child)
    }

    /// Puts a frame at `position`, unless another has taken that.
    fn append(chain: &Arc<Chain>, position: usize, frame: &AtomSpace) -> Option<Self> {
        let mut index = chain.index.lock();
        if index.frames.len() != position {
            return None;
        }
        index.frames.push(IndexedFrame {
            id: frame.id(),
            hashes: Vec::new(),
        });
        index.positions.insert(frame.id(), position);
        Some(Self {
            chain: chain.clone(),
            position,
        })
    }

    fn add_hash(&self, hash: u32) {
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
        let frame = index
            .frames
            .pop()
            .expect("the frame is the last of its chain");
        index.positions.remove(&frame.id);
        for hash in frame.hashes {
            let positions = index
                .by_hash
                .get_mut(&hash)
                .expect("`add_hash` put it there");
            positions.pop();
            if positions.is_empty() {
                index.by_hash.remove(&hash);
            }
        }
    }
}

impl Chain {
    /// The highest frame below position `end` that may have the hash, and its position.
    fn highest_with(&self, hash: u32, end: usize) -> Option<(AtomSpace, usize)> {
        let index = self.index.lock();
        let positions = index.by_hash.get(&hash)?;
        let count_below = positions.partition_point(|&position| (position as usize) < end);
        let position = *positions[..count_below].last()? as usize;
        Some((AtomSpace::from_id(index.frames[position].id)?, position))
    }
}

impl AtomSpace {
    #[inline]
    fn chain_position(&self) -> Option<&ChainPosition> {
        self.frame().chain_position.get()
    }

    /// Tells this frame's chain that the frame is about to have or hide an atom with this hash.
    #[inline]
    pub(super) fn index_in_chain(&self, hash: u32) {
        if let Some(position) = self.chain_position() {
            position.add_hash(hash);
        }
    }

    /// The last space of the lineage.
    pub(super) fn base(&self) -> &Self {
        let mut top = self;
        while let Some(ChainPosition { chain, .. }) = top.chain_position() {
            top = &chain.below;
        }
        top.lineage().last().unwrap_or(top)
    }

    /// Visits the frames of the lineage that may have or hide an atom with this hash, nearest
    /// first, until `visit` breaks.
    #[inline]
    pub(super) fn search_frames<T>(
        &self,
        hash: u32,
        mut visit: impl FnMut(&Self) -> ControlFlow<T>,
    ) -> Option<T> {
        let mut top = self;
        while let Some(ChainPosition { chain, position }) = top.chain_position() {
            let mut end = position + 1;
            while let Some((frame, position)) = chain.highest_with(hash, end) {
                if let ControlFlow::Break(found) = visit(&frame) {
                    return Some(found);
                }
                end = position;
            }
            top = &chain.below;
        }
        top.lineage().find_map(|frame| visit(frame).break_value())
    }

    /// The position of a frame in this space's lineage, in which the space itself is 0.
    #[inline]
    pub(super) fn distance_to(&self, frame: Id) -> Option<usize> {
        let mut top = self;
        let mut passed = 0;
        while let Some(ChainPosition { chain, position }) = top.chain_position() {
            if let Some(&found) = chain.index.lock().positions.get(&frame) {
                // A frame further up the chain is a descendant.
                return Some(passed + position.checked_sub(found)?);
            }
            passed += position + 1;
            top = &chain.below;
        }
        Some(passed + top.lineage().position(|space| space.id() == frame)?)
    }
}
