//! Brings a whole database into a space, with every frame exactly as it was.

use atomspace::internal::SpaceExt;
use atomspace::{Atom, AtomSpace, Context, Error, Result};

use super::marks::{Settings, member_homes};
use crate::backend::within;
use crate::frames::BASE;
use crate::records::fetch::{Clash, Wanted};
use crate::records::{Graph, Layers, Plan, Store, codec, hidden_layer, own_layer, placement_layer};

/// What scripts call the space that they start in.
pub const FIRST_SPACE: &str = "*-space-1-*";

pub struct Loaded {
    /// Each stored frame by its name, after its parents.
    pub frames: Vec<(String, AtomSpace)>,
    /// The atoms of frames that a storage node wrote, and that have no placement yet.
    pub unplaced: Vec<Atom>,
}

impl<L: Layers> Store<L> {
    /// The context's space is the base. Frames that are among `present` are filled, and others are made.
    pub(super) fn load_all(
        &mut self,
        context: &mut Context,
        present: &[(String, AtomSpace)],
    ) -> Result<Loaded> {
        let loaded = self
            .make_frames(context.space(), present)
            .and_then(|frames| {
                let unplaced = self.fill_frames(context, &frames)?;
                Ok(Loaded { frames, unplaced })
            });
        self.known_spaces.clear();
        loaded
    }

    fn make_frames(
        &mut self,
        base: &AtomSpace,
        present: &[(String, AtomSpace)],
    ) -> Result<Vec<(String, AtomSpace)>> {
        let base_names = self
            .catalog
            .0
            .get(BASE)
            .into_iter()
            .flatten()
            .map(String::as_str);
        for name in base_names.chain([BASE, FIRST_SPACE]) {
            self.known_spaces.insert(name.into(), base.clone());
        }
        let present: foldhash::HashMap<&str, &AtomSpace> = present
            .iter()
            .map(|(name, space)| (&**name, space))
            .collect();
        let mut frames = vec![(BASE.to_owned(), base.clone())];
        for name in self
            .catalog
            .ordered(self.catalog.0.keys())
            .into_iter()
            .filter(|name| *name != BASE)
        {
            let parents = self
                .catalog
                .parents(name)
                .iter()
                .map(|parent| self.known_spaces.get(parent).cloned());
            let parents: Vec<AtomSpace> =
                parents.collect::<Option<_>>().ok_or_else(codec::damaged)?;
            let space = match present.get(name) {
                Some(&space) if space.parents() == parents => space.clone(),
                Some(_) => {
                    let cause = format!(
                        "the space `{name}` exists already, with other parents than the stored frame"
                    );
                    return Err(Error::foreign(cause));
                }
                None => AtomSpace::with_parents(Some(name), &parents)?,
            };
            self.known_spaces.insert(name.into(), space.clone());
            frames.push((name.into(), space));
        }
        Ok(frames)
    }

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
            let home = (name != BASE).then(|| BASE.into());
            all_settings.push(self.settings(name)?.unwrap_or(Settings {
                is_read_only: false,
                is_copy_on_write,
                home,
            }));
        }
        let mut unplaced = Vec::new();
        for ((_, space), settings) in frames.iter().zip(&all_settings) {
            if let Some(home) = &settings.home {
                // A storage node may have deleted that frame.
                self.known_spaces
                    .get(home)
                    .unwrap_or(context.space())
                    .add(space.as_atom())?;
            }
        }
        for (name, space) in frames {
            within(context, space, |context| {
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
            self.load(context, &own_layer(frame), Wanted::All, Clash::Replace)?;
        } else {
            self.fill_child(context, frame, unplaced)?;
        }
        let placed = own_hidden
            .iter()
            .map(|(atom, homes)| self.place(&space, atom, homes));
        placed
            .collect::<Result<Vec<_>>>()?
            .iter()
            .try_for_each(|atom| space.hide_own_copy(atom))
    }

    fn place(&self, space: &AtomSpace, atom: &Atom, homes: &[&str]) -> Result<Atom> {
        let mut members = Vec::new();
        for (position, member) in atom.members().iter().enumerate() {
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

    fn fill_child(
        &mut self,
        context: &mut Context,
        frame: &str,
        unplaced: &mut Vec<Atom>,
    ) -> Result<()> {
        let space = context.space().clone();
        let layer = own_layer(frame);
        let marks = self.marks(&placement_layer(frame), &space)?;
        let mut marked = Graph::default();
        let mut placements = foldhash::HashMap::default();
        for (atom, mark) in &marks {
            placements.extend(member_homes(mark)?.map(|homes| (marked.add(atom), homes)));
        }
        let placement_of = |atom: &Atom| placements.get(&marked.position(atom)?);

        let mut plan = Plan::default();
        self.layers.list(&layer, None, &mut plan)?;
        let plan = plan.sorted();
        let members: foldhash::HashSet<L::Id> = plan
            .records
            .iter()
            .flat_map(|record| plan.members(record))
            .copied()
            .collect();
        let mut atoms = plan.build(None, &|name| self.space_named(name, &space))?;
        for (record, atom) in plan.records.iter().zip(&mut atoms) {
            let Some(atom) = atom.as_mut().filter(|atom| atom.to_space().is_none()) else {
                continue;
            };
            if let Some(homes) = placement_of(atom) {
                *atom = self.place(&space, atom, homes)?;
            } else if !members.contains(&record.id) {
                space.add(atom)?;
            }
        }
        self.load_values(context, &layer, &plan, &atoms, None, Clash::Replace)?;
        let (own, _) = space.own_and_hidden();
        unplaced.extend(
            own.into_iter()
                .filter(|atom| atom.to_space().is_none() && placement_of(atom).is_none()),
        );
        Ok(())
    }
}
