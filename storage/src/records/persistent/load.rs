//! Loads a whole database into a space, with every frame exactly as it was saved. An ordinary fetch
//! adds atoms through a frame, which reuses a lower copy where there is one. Here the marks of
//! `marks` say which copy each atom and each member was.

use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Context, Result};

use super::marks::{Settings, member_homes};
use crate::backend::in_space;
use crate::error::FrameError;
use crate::frames::{BASE, FIRST_SPACE};
use crate::records::bytes::damaged;
use crate::records::fetch::{OnConflict, Selector};
use crate::records::{
    AtomTable, Layers, RecordSet, Store, hidden_layer, own_layer, placement_layer,
};

pub struct Loaded {
    /// Each stored frame by its name, after its parents.
    pub frames: Vec<(String, AtomSpace)>,
    /// The atoms of frames that a storage node wrote, and that have no placement yet.
    pub unplaced: Vec<Atom>,
    /// The atom and key of each value that may change in place.
    pub containers: Vec<(Atom, Atom)>,
}

impl<L: Layers> Store<L> {
    /// The context's space is the base. Frames that are among `present` are filled, and the others
    /// are made.
    pub(super) fn load_all(
        &mut self,
        context: &mut Context,
        present: &[(String, AtomSpace)],
    ) -> Result<Loaded> {
        self.loaded_containers = Some(Vec::new());
        let loaded = self.load_frames(context, present);
        self.loaded_containers = None;
        self.known_spaces.clear();
        loaded
    }

    fn load_frames(
        &mut self,
        context: &mut Context,
        present: &[(String, AtomSpace)],
    ) -> Result<Loaded> {
        let frames = self.make_frames(context.space(), present)?;
        let unplaced = self.fill_frames(context, &frames)?;
        let containers = self.loaded_containers.take().unwrap_or_default();
        Ok(Loaded {
            frames,
            unplaced,
            containers,
        })
    }

    /// Finds or makes the space of each stored frame, and notes it in `known_spaces`.
    fn make_frames(
        &mut self,
        base: &AtomSpace,
        present: &[(String, AtomSpace)],
    ) -> Result<Vec<(String, AtomSpace)>> {
        for name in self
            .catalog
            .base_name()
            .into_iter()
            .chain([BASE, FIRST_SPACE])
        {
            self.known_spaces.insert(name.into(), base.clone());
        }
        let present: foldhash::HashMap<&str, &AtomSpace> = present
            .iter()
            .map(|(name, space)| (&**name, space))
            .collect();

        let mut frames = vec![(BASE.to_owned(), base.clone())];
        for name in self.catalog.ordered(self.catalog.entries.keys()) {
            if name == BASE {
                continue;
            }
            let mut parents = Vec::new();
            for parent in self.catalog.parents(name) {
                parents.push(self.known_spaces.get(parent).ok_or_else(damaged)?.clone());
            }
            let space = match present.get(name) {
                Some(&space) if space.parents() == parents => space.clone(),
                Some(_) => return Err(FrameError::SpaceHasOtherParents(name.into()).into()),
                None => AtomSpace::with_parents(Some(name), &parents)?,
            };
            self.known_spaces.insert(name.into(), space.clone());
            frames.push((name.into(), space));
        }
        Ok(frames)
    }

    /// Loads the contents of the frames, and then gives them their settings. Returns the atoms that
    /// have no placement.
    fn fill_frames(
        &mut self,
        context: &mut Context,
        frames: &[(String, AtomSpace)],
    ) -> Result<Vec<Atom>> {
        let mut all_settings = Vec::new();
        for (name, space) in frames {
            let is_copy_on_write = !space.parents().is_empty();
            space.set_read_only(false);
            space.set_copy_on_write(is_copy_on_write);
            // A frame that a storage node wrote has no settings.
            let home = (name != BASE).then(|| BASE.into());
            let default = Settings {
                is_read_only: false,
                is_copy_on_write,
                home,
            };
            all_settings.push(self.settings(name)?.unwrap_or(default));
        }
        let mut unplaced = Vec::new();
        for ((_, space), settings) in frames.iter().zip(&all_settings) {
            if let Some(home) = &settings.home {
                // A storage node may have deleted that frame.
                let home = self.known_spaces.get(home).unwrap_or(context.space());
                home.add(space.as_atom())?;
            }
        }
        for (name, space) in frames {
            in_space(context, space, |context| {
                self.fill_frame(context, name, &mut unplaced)
            })?;
        }
        for ((_, space), settings) in frames.iter().zip(all_settings) {
            space.set_read_only(settings.is_read_only);
            space.set_copy_on_write(settings.is_copy_on_write);
        }
        Ok(unplaced)
    }

    fn fill_frame(
        &mut self,
        context: &mut Context,
        frame: &str,
        unplaced: &mut Vec<Atom>,
    ) -> Result<()> {
        let space = context.space().clone();
        let hidden = self.marks(&hidden_layer(frame), &space)?;
        let mut own_hidden = Vec::new();
        for (atom, mark) in &hidden {
            match member_homes(mark)? {
                Some(homes) => own_hidden.push((atom, homes)),
                None => space.hide_content(atom)?,
            }
        }
        if space.parents().is_empty() {
            self.load(
                context,
                &own_layer(frame),
                Selector::All,
                OnConflict::Replace,
            )?;
        } else {
            self.fill_child(context, frame, unplaced)?;
        }
        // All are placed before any is hidden, since one may be a member of another.
        let mut placed = Vec::new();
        for (atom, homes) in &own_hidden {
            placed.push(self.place(&space, atom, homes)?);
        }
        for atom in &placed {
            space.hide_own_copy(atom)?;
        }
        Ok(())
    }

    /// Adds a frame's own copy of an atom, whose members are the copies in the frames `homes`.
    fn place(&self, space: &AtomSpace, atom: &Atom, homes: &[&str]) -> Result<Atom> {
        let mut members = Vec::new();
        for (position, member) in atom.members_in_hash_order().iter().enumerate() {
            let home = homes
                .get(position)
                .and_then(|home| self.known_spaces.get(*home));
            let copy = home.and_then(|home| {
                let is_own = |copy: &Atom| copy.space().as_ref() == Some(home);
                home.own_copy(member)
                    .or_else(|| home.hidden_copy(member).filter(is_own))
            });
            members.push(match copy {
                _ if member.to_space().is_some() => member.clone(),
                Some(copy) => copy,
                None => space.add(member)?,
            });
        }
        space.insert_own_copy(atom, &members)
    }

    /// Loads the atoms and values of a frame that has parents.
    fn fill_child(
        &mut self,
        context: &mut Context,
        frame: &str,
        unplaced: &mut Vec<Atom>,
    ) -> Result<()> {
        let space = context.space().clone();
        let layer = own_layer(frame);
        let marks = self.marks(&placement_layer(frame), &space)?;
        let mut marked = AtomTable::default();
        let mut placements = foldhash::HashMap::default();
        for (atom, mark) in &marks {
            if let Some(homes) = member_homes(mark)? {
                placements.insert(marked.add(atom), homes);
            }
        }
        let placement_of = |atom: &Atom| placements.get(&marked.position(atom)?);

        let records = RecordSet::of_layer(&mut self.layers, &layer)?;
        let members: foldhash::HashSet<L::Id> = records
            .entries
            .iter()
            .flat_map(|record| records.members(record))
            .copied()
            .collect();
        let mut atoms = records.build(None, &|name| self.space_named(name, &space))?;
        for (record, atom) in records.entries.iter().zip(&mut atoms) {
            let Some(atom) = atom.as_mut().filter(|atom| atom.to_space().is_none()) else {
                continue;
            };
            if let Some(homes) = placement_of(atom) {
                *atom = self.place(&space, atom, homes)?;
            } else if !members.contains(&record.id) {
                // A storage node wrote it. A record that is only a member comes with its link.
                space.add(atom)?;
            }
        }
        self.load_values(context, &layer, &records, &atoms, None, OnConflict::Replace)?;
        let (own, _) = space.own_and_hidden();
        unplaced.extend(
            own.into_iter()
                .filter(|atom| atom.to_space().is_none() && placement_of(atom).is_none()),
        );
        Ok(())
    }
}
