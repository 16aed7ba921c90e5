//! The ledger: which frames are saved, and what has changed in each since the last commit.
//!
//! A frame is saved if it can be reached from the base, through the spaces that each space lists
//! and their ancestors. A few frames that no space lists are saved too, as further starting points.

use std::collections::VecDeque;

use atomspace::internal::{AtomExt, ChangeFeed, FrameChanges, FreezeGuard, SpaceExt};
use atomspace::{Atom, AtomSpace, Result};
use parking_lot::Mutex;

use super::containers::Containers;
use super::load::Loaded;
use super::marks::Settings;
use super::questions::{Reason, SetAside};
use crate::error::FrameError;
use crate::frames::{BASE, lineage, stored_name};

/// The stored name of each space.
pub type Names = foldhash::HashMap<AtomSpace, String>;

/// A frame that is saved.
pub struct Frame {
    pub space: AtomSpace,
    /// Its stored name.
    pub name: String,
    feed: ChangeFeed,
    /// What has been taken from the feed, and not written yet.
    pub changes: FrameChanges,
    /// Atoms that were set aside, and are now to be written with all their values.
    pub released: Vec<Atom>,
    /// The settings that the database has. `None` until the frame is stored.
    pub stored: Option<Settings>,
}

pub struct Ledger {
    /// The base first, and each frame after its parents.
    pub frames: Vec<Frame>,
    /// The names of stored frames that can no longer be reached.
    pub dropped: Vec<String>,
    pub set_aside: SetAside,
    pub containers: Containers,
    /// Whether a commit has written anything since opening.
    pub has_written: bool,
}

/// Spaces that are saved although no other space lists them: those that were given to
/// `store-frames`, that were current at a barrier, or that were loaded so.
///
/// A script's new frame over a read-only space is not listed either. The store itself notes those,
/// since the script makes them without calling storage.
#[derive(Default)]
pub struct Anchors {
    spaces: Mutex<Vec<AtomSpace>>,
}

impl Anchors {
    pub fn add(&self, space: &AtomSpace) {
        let mut spaces = self.spaces.lock();
        if !spaces.contains(space) {
            spaces.push(space.clone());
        }
    }

    pub fn remove(&self, space: &AtomSpace) {
        self.spaces.lock().retain(|anchor| anchor != space);
    }

    /// Lets go of each anchor that one of these spaces lists. That space now decides how long it is
    /// saved.
    fn remove_listed_in(&self, spaces: &[AtomSpace]) {
        let is_listed = |anchor: &AtomSpace| {
            anchor
                .as_atom()
                .space()
                .is_some_and(|home| spaces.contains(&home))
        };
        self.spaces.lock().retain(|anchor| !is_listed(anchor));
    }
}

/// These spaces, all that they list, and the ancestors of each, by breadth-first search. Each comes
/// after its parents.
pub fn reachable(start: impl IntoIterator<Item = AtomSpace>) -> Vec<AtomSpace> {
    let mut found = Vec::new();
    let mut seen = foldhash::HashSet::default();
    let mut queue: VecDeque<AtomSpace> = start.into_iter().collect();
    while let Some(next) = queue.pop_front() {
        // Walking the ancestors of every frame of a long chain would take quadratic time.
        let are_parents_seen = next.parents().iter().all(|parent| seen.contains(parent));
        let spaces = if are_parents_seen {
            vec![next]
        } else {
            lineage(&next)
        };
        for space in spaces {
            if seen.insert(space.clone()) {
                queue.extend(space.listed_spaces());
                found.push(space);
            }
        }
    }
    found
}

/// The space whose change log has the changes to an atom's values.
pub fn home_of(atom: &Atom) -> Option<AtomSpace> {
    atom.to_space().or_else(|| atom.space())
}

impl Frame {
    fn new(space: AtomSpace, name: String) -> Self {
        Self {
            feed: ChangeFeed::new(&space),
            space,
            name,
            changes: FrameChanges::default(),
            released: Vec::new(),
            stored: None,
        }
    }

    /// Counts all that the frame has as changed, as for a frame that is new.
    pub fn note_everything(&mut self) {
        let (own, hidden) = self.space.own_and_hidden();
        let owners = own.iter().filter(|atom| atom.to_space().is_none());
        for atom in owners.chain([self.space.as_atom()]) {
            for (key, _) in atom.entries() {
                self.changes.values.push((atom.clone(), key));
            }
        }
        self.changes.added.extend(own);
        self.changes.hidden.extend(hidden);
    }

    /// The frame's settings as they are in memory.
    pub fn settings(&self, names: &Names) -> Settings {
        let home = self.space.as_atom().space().filter(|_| self.name != BASE);
        Settings {
            is_read_only: self.space.is_read_only(),
            is_copy_on_write: self.space.is_copy_on_write(),
            home: home.and_then(|home| names.get(&home).cloned()),
        }
    }
}

impl Ledger {
    /// Starts following frames that are as the database has them. The anchors become those of these
    /// frames that nothing else leads to.
    pub fn new(loaded: Loaded, anchors: &Anchors) -> Self {
        let frames = loaded
            .frames
            .into_iter()
            .map(|(name, space)| Frame::new(space, name));
        let mut ledger = Self {
            frames: frames.collect(),
            dropped: Vec::new(),
            set_aside: SetAside::default(),
            containers: Containers::default(),
            has_written: false,
        };

        let names = ledger.names();
        let parents: foldhash::HashSet<&AtomSpace> =
            names.keys().flat_map(AtomSpace::parents).collect();
        anchors.spaces.lock().clear();
        for frame in &mut ledger.frames {
            let settings = frame.settings(&names);
            if settings.home.is_none() && frame.name != BASE && !parents.contains(&frame.space) {
                anchors.add(&frame.space);
                // This lets a script find the frame by its name.
                frame.space.add_unlisted(&frame.space);
            }
            frame.stored = Some(settings);
        }

        for (atom, key) in &loaded.containers {
            ledger.containers.watch(atom, key, atom.value(key).as_ref());
        }
        for atom in &loaded.unplaced {
            ledger.set_aside.add(atom, Reason::Incidental);
        }
        ledger
    }

    pub fn names(&self) -> Names {
        self.frames
            .iter()
            .map(|frame| (frame.space.clone(), frame.name.clone()))
            .collect()
    }

    /// The spaces that a commit would save now, with the base first.
    pub fn spaces(&self, anchors: &Anchors) -> Vec<AtomSpace> {
        let mut start = vec![self.frames[0].space.clone()];
        start.extend_from_slice(&anchors.spaces.lock());
        for frame in &self.frames {
            if frame.space.parents().is_empty() {
                start.extend(frame.space.unlisted());
            }
        }
        reachable(start)
    }

    /// Makes all writers of the saved spaces wait, and takes what they have changed.
    ///
    /// One freeze covers a root and the frames over it. The spaces are listed again after each,
    /// since until then they could change.
    pub fn freeze(&mut self, anchors: &Anchors) -> Result<Vec<FreezeGuard>> {
        let mut freezes = vec![self.frames[0].space.freeze()?];
        loop {
            let spaces = self.spaces(anchors);
            let is_frozen = |space| freezes.iter().any(|freeze| freeze.covers(space));
            if let Some(running) = spaces.iter().find(|space| !is_frozen(space)) {
                freezes.push(running.freeze()?);
                continue;
            }
            check_names(&spaces[1..])?;
            anchors.remove_listed_in(&spaces);
            self.follow(spaces);
            return Ok(freezes);
        }
    }

    /// Adds to each frame's `changes` what its feed has, and the containers that have changed in
    /// place.
    pub fn take_changes(&mut self) {
        let feeds = self
            .frames
            .iter_mut()
            .map(|frame| (&frame.feed, &mut frame.changes));
        ChangeFeed::take_all(feeds);
        for (atom, key) in self.containers.take_changed() {
            let home = home_of(&atom);
            if let Some(frame) = self
                .frames
                .iter_mut()
                .find(|frame| home.as_ref() == Some(&frame.space))
            {
                frame.changes.values.push((atom, key));
            }
        }
    }

    /// Makes these spaces the ledger's frames, and takes their changes.
    fn follow(&mut self, spaces: Vec<AtomSpace>) {
        let mut earlier: foldhash::HashMap<AtomSpace, Frame> = self
            .frames
            .drain(..)
            .map(|frame| (frame.space.clone(), frame))
            .collect();
        let mut new_positions = Vec::new();
        for space in spaces {
            if let Some(frame) = earlier.remove(&space) {
                self.frames.push(frame);
            } else {
                new_positions.push(self.frames.len());
                let name = stored_name(&space);
                self.frames.push(Frame::new(space, name));
            }
        }
        for frame in earlier.into_values() {
            if frame.stored.is_some() {
                self.dropped.push(frame.name);
            }
        }

        self.take_changes();
        for position in new_positions {
            self.frames[position].note_everything();
        }
    }
}

/// Fails if two of these spaces would be stored under one name.
fn check_names(spaces: &[AtomSpace]) -> Result<()> {
    let mut names = foldhash::HashSet::default();
    for space in spaces {
        if !names.insert(stored_name(space)) {
            return Err(FrameError::DuplicateName(space.name().into()).into());
        }
    }
    Ok(())
}
