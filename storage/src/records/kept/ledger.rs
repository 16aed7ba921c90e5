//! The frames that are kept, and what has changed in them since the last commit.

use atomspace::internal::{AtomExt, ChangeFeed, FrameChanges, FreezeGuard, SpaceExt};
use atomspace::{Atom, AtomSpace, Error, Result};

use super::containers::Containers;
use super::marks::Settings;
use crate::frames::{BASE, lineage, stored_name};

pub struct Frame {
    pub space: AtomSpace,
    pub name: String,
    feed: ChangeFeed,
    pub changes: FrameChanges,
    /// Atoms that are to be written with all their values.
    pub whole: Vec<Atom>,
    /// `None` until the frame is stored.
    pub stored: Option<Settings>,
}

#[derive(Default)]
pub struct Ledger {
    /// The base first, and each after its parents.
    pub frames: Vec<Frame>,
    /// Stored frames that are no longer kept.
    pub gone: Vec<String>,
    /// Spaces that are kept although no other lists them, such as a frame over a read-only space.
    pub anchored: Vec<AtomSpace>,
    /// Questions and their parts, which are written only when something else needs them.
    pub withheld: foldhash::HashSet<Atom>,
    /// Atoms that a run which only reads makes too. They are written once anything else has been.
    pub incidental: foldhash::HashSet<Atom>,
    /// Those among them that are incidental only until they are stated.
    pub looked_up: foldhash::HashSet<Atom>,
    /// How many atoms had been stated anew when these sets were last looked through.
    pub promotion_count: u64,
    pub containers: Containers,
    pub has_written: bool,
}

/// These spaces, all that they list, and the ancestors of each, which come before it.
pub fn family(first: impl IntoIterator<Item = AtomSpace>) -> Vec<AtomSpace> {
    let mut family = Vec::new();
    let mut met = foldhash::HashSet::default();
    let mut waiting: std::collections::VecDeque<AtomSpace> = first.into_iter().collect();
    while let Some(space) = waiting.pop_front() {
        let needs_no_walk = space.parents().iter().all(|parent| met.contains(parent));
        for space in if needs_no_walk {
            vec![space]
        } else {
            lineage(&space)
        } {
            if met.insert(space.clone()) {
                waiting.extend(space.listed_spaces());
                family.push(space);
            }
        }
    }
    family
}

/// The frame whose changes include those to an atom's values.
pub fn home_of(atom: &Atom) -> Option<AtomSpace> {
    atom.to_space().or_else(|| atom.space())
}

impl Frame {
    fn new(space: AtomSpace, name: String) -> Self {
        let feed = ChangeFeed::new(&space);
        Self {
            space,
            name,
            feed,
            changes: FrameChanges::default(),
            whole: Vec::new(),
            stored: None,
        }
    }

    /// Notes all that it has, as for a frame that is new.
    pub fn note_everything(&mut self) {
        let (own, hidden) = self.space.own_and_hidden();
        let itself = self.space.as_atom();
        for atom in own
            .iter()
            .filter(|atom| atom.to_space().is_none())
            .chain([itself])
        {
            self.changes.values.extend(
                atom.entries()
                    .into_iter()
                    .map(|(key, _)| (atom.clone(), key)),
            );
        }
        self.changes.added.extend(own);
        self.changes.hidden.extend(hidden);
    }
}

impl Ledger {
    /// For frames that are as the database has them.
    pub fn new(frames: Vec<(String, AtomSpace)>) -> Self {
        let frames = frames
            .into_iter()
            .map(|(name, space)| Frame::new(space, name));
        let mut ledger = Self {
            frames: frames.collect(),
            ..Self::default()
        };
        let names = ledger.names();
        let parents: foldhash::HashSet<AtomSpace> = names
            .keys()
            .flat_map(|space| space.parents().to_vec())
            .collect();
        for frame in &mut ledger.frames {
            let settings = settings_of(frame, &names);
            if settings.home.is_none() && frame.name != BASE && !parents.contains(&frame.space) {
                ledger.anchored.push(frame.space.clone());
                frame.space.add_unlisted(&frame.space);
            }
            frame.stored = Some(settings);
        }
        for (atom, key) in ChangeFeed::containers() {
            if home_of(&atom).is_some_and(|home| names.contains_key(&home)) {
                ledger
                    .containers
                    .watch(&atom, &key, atom.value(&key).as_ref());
            }
        }
        ledger
    }

    pub fn names(&self) -> foldhash::HashMap<AtomSpace, String> {
        self.frames
            .iter()
            .map(|frame| (frame.space.clone(), frame.name.clone()))
            .collect()
    }

    pub fn anchor(&mut self, spaces: impl IntoIterator<Item = AtomSpace>) {
        for space in spaces {
            if !self.anchored.contains(&space) {
                self.anchored.push(space);
            }
        }
    }

    pub fn family(&self) -> Vec<AtomSpace> {
        let roots = self
            .frames
            .iter()
            .filter(|frame| frame.space.parents().is_empty());
        let unlisted = roots.flat_map(|root| root.space.unlisted());
        family(
            [&self.frames[0].space]
                .into_iter()
                .chain(&self.anchored)
                .cloned()
                .chain(unlisted),
        )
    }

    /// Makes all writers of the kept spaces wait, and takes what they have changed.
    pub fn freeze(&mut self) -> Result<Vec<FreezeGuard>> {
        let mut freezes = vec![self.frames[0].space.freeze()?];
        loop {
            let family = self.family();
            match family
                .iter()
                .find(|space| !freezes.iter().any(|freeze| freeze.covers(space)))
            {
                Some(apart) => freezes.push(apart.freeze()?),
                None => return self.catch_up(family).map(|()| freezes),
            }
        }
    }

    pub fn take_changes(&mut self) {
        ChangeFeed::take_all(
            self.frames
                .iter_mut()
                .map(|frame| (&frame.feed, &mut frame.changes)),
        );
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

    fn catch_up(&mut self, family: Vec<AtomSpace>) -> Result<()> {
        let mut names = foldhash::HashSet::default();
        if let Some(twin) = family[1..]
            .iter()
            .find(|space| !names.insert(stored_name(space)))
        {
            return Err(Error::foreign(format!(
                "two spaces are called `{}`, and frames are stored by name",
                twin.name()
            )));
        }
        // Whoever lists a space now decides how long it is kept.
        self.anchored.retain(|space| {
            !space
                .as_atom()
                .space()
                .is_some_and(|home| family.contains(&home))
        });

        let mut earlier: foldhash::HashMap<AtomSpace, Frame> = self
            .frames
            .drain(..)
            .map(|frame| (frame.space.clone(), frame))
            .collect();
        let mut new = Vec::new();
        for space in family {
            let frame = earlier.remove(&space).unwrap_or_else(|| {
                new.push(self.frames.len());
                let name = stored_name(&space);
                Frame::new(space, name)
            });
            self.frames.push(frame);
        }
        self.gone.extend(
            earlier
                .into_values()
                .filter(|frame| frame.stored.is_some())
                .map(|frame| frame.name),
        );
        self.take_changes();
        for position in new {
            self.frames[position].note_everything();
        }
        Ok(())
    }
}

pub fn settings_of(frame: &Frame, names: &foldhash::HashMap<AtomSpace, String>) -> Settings {
    let home = frame.space.as_atom().space().filter(|_| frame.name != BASE);
    Settings {
        is_read_only: frame.space.is_read_only(),
        is_copy_on_write: frame.space.is_copy_on_write(),
        home: home.and_then(|home| names.get(&home).cloned()),
    }
}
