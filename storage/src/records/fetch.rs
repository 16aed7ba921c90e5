//! Loads stored atoms and values into a space, frame by frame.
//!
//! A load has three steps: select the records, build their atoms in bulk, and set their values.
//! Values that contain atoms come last, since decoding them may need further reads.

use atomspace::{Atom, AtomSpace, Context, Result, Type, Value, WaitError};

use super::bytes::damaged;
use super::{KEYS, Layers, RecordSet, Store, codec, hidden_layer, own_layer};
use crate::backend::{Read, in_space};
use crate::operations::seen_value;
use crate::records::references::References;
use crate::records::rows::Rows;
use crate::tuning::records::PRELOAD_KEYS_ATOMS;

/// What becomes of a value in memory if its key is stored too.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Replace,
    Keep,
}

/// Which atoms of a layer are asked for.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    /// The links that contain any of these atoms: all, or those of one type.
    Incoming(&'a [Atom], Option<Type>),
    Type(Type),
    All,
}

/// The records that were selected, with those of all their members.
struct Selection<I> {
    records: RecordSet<I>,
    /// The ids of those that were asked for, sorted. `None` means all.
    chosen: Option<Vec<I>>,
}

/// A stored value, with its atom and its key. Empty bytes stand for a value that was removed.
struct StoredValue {
    atom: Atom,
    key: Atom,
    bytes: Vec<u8>,
}

/// Sets stored values in a space.
struct Setter<'a> {
    on_conflict: OnConflict,
    /// If given, it gets the atom and key of each value that may change in place.
    containers: Option<&'a mut Vec<(Atom, Atom)>>,
}

impl Setter<'_> {
    fn set(
        &mut self,
        context: &mut Context,
        atom: &Atom,
        key: &Atom,
        bytes: &[u8],
        decode: impl FnOnce(&mut Context) -> Result<Value>,
    ) -> Result<()> {
        if self.on_conflict == OnConflict::Keep && seen_value(context.space(), atom, key).is_some()
        {
            return Ok(());
        }
        if bytes.is_empty() {
            context.space().remove_value(atom, key)?;
            return Ok(());
        }

        let value = decode(context)?;
        let is_container = matches!(
            value,
            Value::Foreign(_) | Value::Link(_) | Value::Section(_)
        );
        let owner = context.space().set_value(atom, key, value)?;
        if is_container && let Some(containers) = &mut self.containers {
            containers.push((owner, key.clone()));
        }
        Ok(())
    }
}

impl<L: Layers> Store<L> {
    pub fn fetch(
        &mut self,
        context: &mut Context,
        read: Read<'_>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        self.flush()?;
        let space = context.space();
        if !space.parents().is_empty() && self.catalog.frame_of(space).is_none() {
            self.read_catalog()?;
        }
        let selector = match read {
            Read::Atom(atom) => return self.fetch_values(context, atom, None, on_conflict),
            Read::Value(atom, key) => {
                return self.fetch_values(context, atom, Some(key), on_conflict);
            }
            Read::Incoming(atom, only) => Selector::Incoming(std::slice::from_ref(atom), only),
            Read::Type(ty) => Selector::Type(ty),
            Read::Everything => Selector::All,
        };
        self.fetch_atoms(context, selector, on_conflict)
    }

    /// Loads one atom's values: under one key, or all.
    fn fetch_values(
        &mut self,
        context: &mut Context,
        atom: &Atom,
        key: Option<&Atom>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        self.note_reader(context.space());
        let mut values = Vec::new();
        for (key, bytes) in self.stored_values(context.space(), atom, key)? {
            values.push(StoredValue {
                atom: atom.clone(),
                key,
                bytes,
            });
        }
        self.set_values(context, &values, on_conflict, false)
    }

    fn note_reader(&mut self, space: &AtomSpace) {
        if !self.base_readers.contains(space.name()) && self.catalog.is_base(space) {
            self.base_readers.insert(space.name().into());
        }
    }

    /// Loads what each stored frame has and hides into that frame's space. No write may be waiting.
    pub fn fetch_atoms(
        &mut self,
        context: &mut Context,
        selector: Selector<'_>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let space = context.space().clone();
        let frames = self.stored_lineage(&space);
        for (frame, home) in &frames {
            self.note_reader(home);
            // If only the base is stored, a frame over it takes what is loaded, as any space does.
            let target = if frames.len() == 1 || home.is_read_only() {
                &space
            } else {
                home
            };
            if !home.parents().is_empty() {
                self.load_hidden(target, &hidden_layer(frame), selector)?;
            }
            in_space(context, target, |context| {
                self.load(context, &own_layer(frame), selector, on_conflict)
            })?;
        }
        Ok(())
    }

    fn select(&mut self, layer: &str, selector: Selector<'_>) -> Result<Selection<L::Id>> {
        let mut records = RecordSet::default();
        match selector {
            Selector::Incoming(atoms, only) => {
                let members = self.ids_of(layer, atoms)?;
                records = self.incoming(layer, &members, only)?;
            }
            Selector::Type(ty) => self.layers.list(layer, Some(ty), &mut records)?,
            Selector::All => {
                let records = RecordSet::of_layer(&mut self.layers, layer)?;
                return Ok(Selection {
                    records,
                    chosen: None,
                });
            }
        }

        let mut chosen: Vec<L::Id> = records.ids().collect();
        chosen.sort_unstable();
        chosen.dedup();
        Ok(Selection {
            records: records.complete(&mut self.layers, layer)?,
            chosen: Some(chosen),
        })
    }

    /// Loads atoms of one layer into the context's space, with their values.
    pub fn load(
        &mut self,
        context: &mut Context,
        layer: &str,
        selector: Selector<'_>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let Selection { records, chosen } = self.select(layer, selector)?;
        if context.session().is_interrupted() {
            return Err(WaitError::Interrupted.into());
        }
        let space = context.space();
        let rows = Rows::choose(&records, &mut self.layers, layer, space)?;
        let spaces = |name: &str| self.space_named(name, space);
        let atoms = records.build_except(&rows.is_row, Some(space), &spaces)?;
        rows.add_to(space, &records, &atoms)?;
        self.load_values(
            context,
            layer,
            &records,
            &atoms,
            chosen.as_deref(),
            on_conflict,
        )
    }

    /// Loads the values of the chosen records, or of all. `atoms` has the atom of each record.
    pub fn load_values(
        &mut self,
        context: &mut Context,
        layer: &str,
        records: &RecordSet<L::Id>,
        atoms: &[Option<Atom>],
        chosen: Option<&[L::Id]>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let space = context.space().clone();
        if chosen.is_none_or(|chosen| chosen.len() > PRELOAD_KEYS_ATOMS) {
            let mut keys = RecordSet::default();
            self.layers.list(KEYS, None, &mut keys)?;
            self.keys_for(keys.ids().collect(), &space)?;
        }

        // A plain value whose key is known is set straight from the store's own bytes.
        let mut postponed = Vec::new();
        let mut setter = Setter {
            on_conflict,
            containers: self.loaded_containers.as_mut(),
        };
        let known_keys = &self.keys;
        self.layers
            .values(layer, chosen, None, &mut |id, key_id, bytes| {
                let Some(atom) = records.find(id, atoms, &space) else {
                    return Ok(());
                };
                match known_keys.get(&key_id) {
                    Some(key) if !codec::may_hold_atoms(bytes) => {
                        setter.set(context, &atom, key, bytes, |context| {
                            decode_plain(context, bytes)
                        })?;
                    }
                    _ => postponed.push((atom, key_id, bytes.to_vec())),
                }
                Ok(())
            })?;

        let key_ids = postponed.iter().map(|&(_, key_id, _)| key_id).collect();
        let keys = self.keys_for(key_ids, &space)?;
        let mut values = Vec::with_capacity(postponed.len());
        for (atom, key_id, bytes) in postponed {
            if let Some(key) = keys.get(&key_id) {
                values.push(StoredValue {
                    atom,
                    key: key.clone(),
                    bytes,
                });
            }
        }
        self.set_values(context, &values, on_conflict, chosen.is_none())
    }

    /// Sets values that may contain atoms. Of those, one that was deleted from the store stays out
    /// of the space. `is_all_loaded` says that the space has every stored atom already.
    fn set_values(
        &mut self,
        context: &mut Context,
        values: &[StoredValue],
        on_conflict: OnConflict,
        is_all_loaded: bool,
    ) -> Result<()> {
        let with_atoms = values
            .iter()
            .map(|value| &value.bytes[..])
            .filter(|bytes| codec::may_hold_atoms(bytes));
        let knows_deletions =
            with_atoms.clone().next().is_some() && self.has_reference_records()?;
        let mut references = References::default();
        if knows_deletions && !is_all_loaded {
            references = self.stored_references(context, with_atoms)?;
        }
        let space = context.space().clone();
        let mut is_present = |atom: &Atom| {
            !knows_deletions || references.is_stored(atom) || space.find(atom).is_some()
        };

        let mut containers = self.loaded_containers.take();
        let mut setter = Setter {
            on_conflict,
            containers: containers.as_mut(),
        };
        let spaces = |name: &str, current: &AtomSpace| self.space_named(name, current);
        for StoredValue { atom, key, bytes } in values {
            setter.set(context, atom, key, bytes, |context| {
                codec::decode(context, &spaces, &mut is_present, bytes)
            })?;
        }
        self.loaded_containers = containers;
        Ok(())
    }

    /// Hides in `frame` the selected atoms of its layer of hidden atoms.
    fn load_hidden(
        &mut self,
        frame: &AtomSpace,
        layer: &str,
        selector: Selector<'_>,
    ) -> Result<()> {
        let Selection { records, chosen } = self.select(layer, selector)?;
        let atoms = records.build(None, &|name| self.space_named(name, frame))?;
        // The atoms with a value are hidden. The others are only their members.
        self.layers
            .values(layer, chosen.as_deref(), None, &mut |id, _, _| {
                if let Some(atom) = records.atom_of(id, &atoms)
                    && let Some(seen) = frame.find(atom)
                    && seen.space().as_ref() != Some(frame)
                {
                    frame.extract_recursive(&seen)?;
                }
                Ok(())
            })
    }
}

/// Decodes a value that contains no atoms.
fn decode_plain(context: &mut Context, bytes: &[u8]) -> Result<Value> {
    codec::decode(context, &|_, _| Err(damaged()), &mut |_| false, bytes)
}
