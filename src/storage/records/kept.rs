//! A space that a database keeps between runs. Memory is the truth, and a barrier saves what changed.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};
use parking_lot::Mutex;

use super::fetch::Clash;
use super::{Graph, Layered, Layers, Start, Store, codec, own_layer};
use crate::storage::backend::{Backend, Deletion, Read, Write, failure, within};
use crate::storage::frames::{BASE, dropped_keys, lineage};

pub struct Kept<L: Layers> {
    database: Layered<L>,
    space: AtomSpace,
    hasher: RandomState,
    /// What the database holds. `None` after a save has failed part of the way.
    saved: Mutex<Option<Snapshot>>,
}

#[derive(Default)]
struct Snapshot {
    frames: Vec<Frame>,
    /// A digest of each value, by its atom and key.
    values: foldhash::HashMap<(Atom, Key), u64>,
}

struct Frame {
    space: AtomSpace,
    own: Vec<Atom>,
    hidden: Vec<Atom>,
}

/// A key, whichever copy of it.
struct Key(Atom);

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.same_content(&other.0)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.content_hash());
    }
}

impl<L: Layers> Kept<L> {
    /// Loads the database into the context's space, with all its frames.
    pub fn load(database: Layered<L>, mut context: Context) -> Result<Self> {
        let space = &context.space().clone();
        let was_empty = space.is_empty();
        database.with(|store| {
            // Whatever the base was called, it is this space now.
            store.catalog.0.entry(BASE.into()).and_modify(|name| *name = vec![space.name().into()]);
            store.catalog.tops(space)?;
            let frames = family(space);
            let reached: foldhash::HashSet<_> =
                frames.iter().filter_map(|it| store.catalog.frame_of(it)).collect();
            // Saving would erase what was not loaded.
            if let Some(apart) = store.catalog.0.keys().find(|it| !reached.contains(*it)) {
                return Err(Error::foreign(format!(
                    "its frame `{apart}` does not lie over its base; open it as a RedbStorageNode"
                )));
            }
            frames.iter().try_for_each(|it| {
                within(&mut context, it, |context| {
                    store.fetch_frame(context, Read::Everything, Clash::Replace, it)
                })
            })
        })?;
        let kept =
            Self { database, space: space.clone(), hasher: RandomState::new(), saved: None.into() };
        if was_empty {
            let mut snapshot = kept.list();
            for atom in snapshot.frames.iter().flat_map(|frame| &frame.own) {
                for (key, bytes) in encoded_values(atom) {
                    snapshot.values.insert((atom.clone(), Key(key)), kept.hasher.hash_one(bytes?));
                }
            }
            *kept.saved.lock() = Some(snapshot);
        }
        Ok(kept)
    }

    /// The frames and their atoms, without values.
    fn list(&self) -> Snapshot {
        let frame = |space: AtomSpace| {
            let ((mut own, mut hidden), itself) = (space.own_and_hidden(), space.as_atom());
            // No space lists the base, but it can have values, and links can hold it.
            let is_used = || {
                !itself.entries().is_empty()
                    || space.incoming(itself).any(|it| it.is_a(types::Link))
            };
            own.extend((space == self.space && is_used()).then(|| itself.clone()));
            hidden.retain(|_| !space.parents().is_empty());
            hidden.sort_unstable_by(Atom::content_order);
            Frame { space, own, hidden }
        };
        Snapshot {
            frames: family(&self.space).into_iter().map(frame).collect(),
            values: Default::default(),
        }
    }

    /// Other threads may change the space meanwhile, so each value is read only once.
    /// A value that cannot be saved is an error after all else was.
    fn save(&self) -> Result<()> {
        let (mut saved, mut refused) = (self.saved.lock(), None);
        let (before, mut now) = (saved.take(), self.list());
        self.database.changing(|store| {
            let mut before = store.remove_what_is_gone(before, &now)?;
            for (at, Frame { space, own, .. }) in now.frames.iter().enumerate() {
                let layer = own_layer(&store.frame_for(Some(space))?);
                let earlier = before.frames.get(at).map_or(&[][..], |frame| &frame.own);
                if earlier != own {
                    let known: foldhash::HashSet<_> = earlier.iter().collect();
                    let mut added = own.iter().filter(|atom| !known.contains(atom));
                    added.try_for_each(|atom| store.stage_in(&layer, atom, None))?;
                }
                for atom in own {
                    for (key, bytes) in encoded_values(atom) {
                        let place = (atom.clone(), Key(key));
                        let stored = before.values.remove(&place);
                        let bytes = match bytes {
                            Ok(bytes) => bytes,
                            Err(cause) => {
                                refused.get_or_insert((place.0.clone(), place.1.0.clone(), cause));
                                now.values.extend(stored.map(|digest| (place, digest)));
                                continue;
                            }
                        };
                        let digest = self.hasher.hash_one(&bytes);
                        if stored != Some(digest) {
                            store.stage_in(
                                &layer,
                                atom,
                                Some((&place.1.0, Start::Replaced(bytes))),
                            )?;
                        }
                        now.values.insert(place, digest);
                    }
                }
            }
            for (atom, Key(key)) in before.values.keys() {
                let layer = own_layer(&store.frame_for(atom.space().as_ref())?);
                store.stage_in(&layer, atom, Some((key, Start::Removed)))?;
            }
            store.commit()
        })?;
        *saved = Some(now);
        refused.map_or(Ok(()), |(atom, key, cause)| {
            let [atom, key] = [atom, key].map(|it| match it.members() {
                [] => format!("{it:?}"),
                _ => format!("({} ...)", it.atom_type().short_name()),
            });
            let cause = format!("all was saved but the value of {atom} under {key}: {cause}");
            Err(failure(&self.database.place, cause))
        })
    }

    fn includes(&self, space: &AtomSpace) -> bool {
        *space == self.space || lineage(space).contains(&self.space)
    }
}

/// A space, and the frames over it that it or they list, each after its parents.
fn family(base: &AtomSpace) -> Vec<AtomSpace> {
    let (mut family, mut met, mut done) =
        (vec![base.clone()], foldhash::HashSet::from_iter([base.clone()]), 0);
    while let Some(frame) = family.get(done).cloned() {
        let listed = frame.atoms_of_type(types::AtomSpace).filter_map(|atom| atom.to_space());
        let new: Vec<_> = listed.filter(|space| !met.contains(space)).collect();
        for lineage in new.iter().map(lineage).filter(|lineage| lineage.contains(base)) {
            family.extend(lineage.into_iter().filter(|space| met.insert(space.clone())));
        }
        done += 1;
    }
    family
}

/// An atom's values, and no bytes for each key that it has dropped of the copy below it.
fn encoded_values(atom: &Atom) -> impl Iterator<Item = (Atom, Result<Vec<u8>>)> {
    let values = atom.entries().into_iter().map(|(key, value)| (key, codec::encode(atom, &value)));
    values.chain(dropped_keys(atom).into_iter().map(|key| (key, Ok(Vec::new()))))
}

impl<L: Layers> Store<L> {
    /// Returns what is left. After a large change, that is nothing but the frames.
    fn remove_what_is_gone(
        &mut self,
        before: Option<Snapshot>,
        now: &Snapshot,
    ) -> Result<Snapshot> {
        let outline = |all: &Snapshot| {
            Vec::from_iter(all.frames.iter().map(|it| (it.space.clone(), it.hidden.clone())))
        };
        if let Some(mut before) = before.filter(|before| outline(before) == outline(now)) {
            let mut gone = foldhash::HashSet::<&Atom>::default();
            for (old, new) in
                before.frames.iter().zip(&now.frames).filter(|it| it.0.own != it.1.own)
            {
                gone.extend(&old.own);
                new.own.iter().for_each(|atom| _ = gone.remove(atom));
            }
            // Frames keep copies of their links' members, which only starting anew clears away.
            if gone.is_empty()
                || (now.frames.len() == 1 && gone.len() < now.frames[0].own.len() / 4)
            {
                let (layer, mut graph) = (own_layer(BASE), Graph::default());
                let places: Vec<u32> = gone.iter().map(|atom| graph.add(atom)).collect();
                let ids = self.layers.find(&layer, &graph)?;
                let ids = Vec::from_iter(places.into_iter().filter_map(|at| ids[at as usize]));
                let doomed = self.climb(&layer, &ids, usize::MAX)?;
                self.remove(&layer, &doomed)?;
                before.values.retain(|(atom, _), _| !gone.contains(atom));
                return Ok(before);
            }
        }
        self.erase()?;
        for Frame { space, hidden, .. } in &now.frames[1..] {
            self.enrol(space)?;
            let frame = self.frame_for(Some(space))?;
            hidden.iter().try_for_each(|atom| self.hide(&frame, atom))?;
        }
        Ok(Snapshot::default())
    }
}

impl<L: Layers> Backend for Kept<L> {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        if self.includes(context.space()) {
            return Ok(());
        }
        self.save().and_then(|()| self.database.read(context, read))
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        let home = write.atom().space().filter(|home| self.includes(home));
        let copy = |atom: &Atom, key: &Atom, value: Option<Value>| match value {
            Some(value) => self.space.set_value(atom, key, value).map(drop),
            None => self.space.remove_value(atom, key).map(drop),
        };
        match write {
            Write::Add(atom, key, amounts) => {
                match home.as_ref().unwrap_or(&self.space).increment(atom, key, 0, amounts) {
                    Err(atomspace::Error::WrongOperand { .. }) => Ok(()),
                    added => added.map(drop),
                }
            }
            _ if home.is_some() => Ok(()),
            Write::Value(atom, key) => copy(atom, key, atom.value(key)),
            Write::Atom(atom) => {
                self.space.add(atom)?;
                atom.entries()
                    .into_iter()
                    .try_for_each(|(key, value)| copy(atom, &key, Some(value)))
            }
        }
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        match self.includes(space) {
            true => {}
            false if is_recursive => _ = self.space.extract_recursive(atom)?,
            false if self.space.incoming_count(atom, None) > 0 => return Ok(Deletion::Held),
            false => _ = self.space.extract(atom)?,
        }
        Ok(Deletion::Done)
    }

    fn store_space(&self, space: &AtomSpace) -> Result<()> {
        if self.includes(space) {
            return self.store_frames(space);
        }
        space.atoms().try_for_each(|atom| self.write(Write::Atom(&atom)))
    }

    fn erase(&self) -> Result<()> {
        self.space.clear()
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.space.add(top.as_atom()).map(drop)
    }

    fn load_frames(&self, _: &AtomSpace) -> Result<Vec<AtomSpace>> {
        let mut family = family(&self.space);
        let covered: foldhash::HashSet<_> =
            family.iter().flat_map(|it| it.parents().to_vec()).collect();
        family.retain(|frame| !covered.contains(frame));
        Ok(family)
    }

    fn delete_frame(&self, frame: &AtomSpace) -> Result<()> {
        frame
            .as_atom()
            .space()
            .map_or(Ok(()), |home| home.extract_recursive(frame.as_atom()).map(drop))
    }

    fn barrier(&self) -> Result<()> {
        self.save()
    }

    fn close(&self) -> Result<()> {
        let saved = self.save();
        if self.saved.lock().is_none() {
            // Half a save must not be committed.
            drop(self.database.store.lock().take());
        }
        saved.and(self.database.close())
    }

    fn describe(&self) -> Result<String> {
        self.database.describe()
    }
}
