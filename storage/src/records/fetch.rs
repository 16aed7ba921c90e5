//! Brings stored atoms and values into a space, frame by frame.

use atomspace::{Atom, AtomSpace, Context, Result};

use super::{Graph, KEYS, Layers, Plan, Store, codec, hidden_layer, own_layer};
use crate::backend::{Read, within};
use crate::frames::BASE;

/// What becomes of a value in memory if its key is stored too.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    Replace,
    Keep,
}

/// Records, and which of them were asked for. `None` means all.
struct Selection<I> {
    plan: Plan<I>,
    chosen: Option<Vec<I>>,
}

/// Which atoms of a layer are asked for.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    HoldersOf(&'a [Atom], Option<atomspace::Type>),
    Type(atomspace::Type),
    All,
}

/// A stored value, with its atom and its key. No bytes stand for a value that was removed.
struct Cell {
    atom: Atom,
    key: Atom,
    bytes: Vec<u8>,
}

fn apply(
    context: &mut Context,
    clash: Clash,
    [atom, key]: [&Atom; 2],
    bytes: &[u8],
    decode: impl FnOnce(&mut Context) -> Result<atomspace::Value>,
) -> Result<()> {
    if clash == Clash::Keep
        && context
            .space()
            .find(atom)
            .is_some_and(|seen| seen.value(key).is_some())
    {
        return Ok(());
    }
    if bytes.is_empty() {
        return context.space().remove_value(atom, key).map(drop);
    }
    let value = decode(context)?;
    context.space().set_value(atom, key, value).map(drop)
}

impl<L: Layers> Store<L> {
    /// The space that a stored name means.
    pub fn space_named(&self, name: &str, current: &AtomSpace) -> Result<AtomSpace> {
        self.known_spaces
            .get(name)
            .cloned()
            .map_or_else(|| self.catalog.space_named(name, current), Ok)
    }

    /// `is_all_loaded` says that the space has every stored atom already.
    fn apply_all(
        &mut self,
        context: &mut Context,
        cells: &[Cell],
        clash: Clash,
        is_all_loaded: bool,
    ) -> Result<()> {
        let with_atoms = || {
            cells
                .iter()
                .map(|cell| &cell.bytes[..])
                .filter(|bytes| codec::may_hold_atoms(bytes))
        };
        let knows_deletions = with_atoms().next().is_some() && self.has_reference_records()?;
        let (references, are_stored) = match knows_deletions && !is_all_loaded {
            true => self.stored_references(context, with_atoms())?,
            false => Default::default(),
        };
        let space = context.space().clone();
        let mut is_present = |atom: &Atom| {
            !knows_deletions
                || references
                    .position(atom)
                    .is_some_and(|position| are_stored[position as usize])
                || space.find(atom).is_some()
        };
        for Cell { atom, key, bytes } in cells {
            apply(context, clash, [atom, key], bytes, |context| {
                codec::decode(
                    context,
                    &|name, current| self.space_named(name, current),
                    &mut is_present,
                    bytes,
                )
            })?;
        }
        Ok(())
    }

    pub fn fetch(&mut self, context: &mut Context, read: Read<'_>, clash: Clash) -> Result<()> {
        self.flush()?;
        let space = context.space().clone();
        if !space.parents().is_empty() && self.catalog.frame_of(&space).is_none() {
            self.read_catalog()?;
        }
        let (atom, key) = match read {
            Read::Atom(atom) => (atom, None),
            Read::Value(atom, key) => (atom, Some(key)),
            Read::Incoming(atom, only) => {
                return self.fetch_atoms(
                    context,
                    Wanted::HoldersOf(std::slice::from_ref(atom), only),
                    clash,
                );
            }
            Read::Type(ty) => return self.fetch_atoms(context, Wanted::Type(ty), clash),
            Read::Everything => return self.fetch_atoms(context, Wanted::All, clash),
        };
        self.note_reader(&space);
        let values = self.stored_values(&space, atom, key)?.into_iter();
        let cells: Vec<Cell> = values
            .map(|(key, bytes)| Cell {
                atom: atom.clone(),
                key,
                bytes,
            })
            .collect();
        self.apply_all(context, &cells, clash, false)
    }

    fn note_reader(&mut self, space: &AtomSpace) {
        if !self.base_readers.contains(space.name())
            && self.catalog.frame_of(space).as_deref() == Some(BASE)
        {
            self.base_readers.insert(space.name().into());
        }
    }

    /// Brings what each stored frame has and hides into its space. Nothing may be waiting to be written.
    pub fn fetch_atoms(
        &mut self,
        context: &mut Context,
        wanted: Wanted<'_>,
        clash: Clash,
    ) -> Result<()> {
        let space = context.space().clone();
        let frames = self.stored_lineage(&space);
        for (frame, home) in &frames {
            self.note_reader(home);
            // A frame over the bare base takes what is loaded, as any space does.
            let target = if frames.len() == 1 || home.is_read_only() {
                &space
            } else {
                home
            };
            if !home.parents().is_empty() {
                self.hide_in(target, &hidden_layer(frame), wanted)?;
            }
            within(context, target, |context| {
                self.load(context, &own_layer(frame), wanted, clash)
            })?;
        }
        Ok(())
    }

    /// The ids of those of these atoms that may be stored, sorted.
    pub fn ids_of(&mut self, layer: &str, atoms: &[Atom]) -> Result<Vec<L::Id>> {
        let mut graph = Graph::default();
        let positions: Vec<u32> = atoms.iter().map(|atom| graph.add(atom)).collect();
        let found = self.layers.find(layer, &graph)?;
        let mut ids: Vec<L::Id> = positions
            .into_iter()
            .filter_map(|position| found[position as usize])
            .collect();
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    pub fn id_of(&mut self, layer: &str, atom: &Atom) -> Result<Option<L::Id>> {
        Ok(self.layers.find(layer, &Graph::of(atom))?.pop().flatten())
    }

    /// The keys and values of an atom as a space sees them: the nearest frame wins.
    pub fn stored_values(
        &mut self,
        space: &AtomSpace,
        atom: &Atom,
        key: Option<&Atom>,
    ) -> Result<Vec<(Atom, Vec<u8>)>> {
        let key_id = match key {
            Some(key) => match self.id_of(KEYS, key)? {
                None => return Ok(Vec::new()),
                id => id,
            },
            None => None,
        };
        let mut cells = std::collections::BTreeMap::new();
        for (frame, home) in self.stored_lineage(space).iter().rev() {
            for (key, bytes) in self.cells(&own_layer(frame), atom, key_id)? {
                cells.entry(key).or_insert(bytes);
            }
            if !home.parents().is_empty()
                && !self.cells(&hidden_layer(frame), atom, None)?.is_empty()
            {
                break;
            }
        }
        if let Some(key) = key {
            return Ok(cells
                .into_values()
                .map(|bytes| (key.clone(), bytes))
                .collect());
        }
        let keys = self.keys_for(Vec::from_iter(cells.keys().copied()), space)?;
        Ok(cells
            .into_iter()
            .filter_map(|(id, bytes)| Some((keys.get(&id)?.clone(), bytes)))
            .collect())
    }

    pub fn cells(
        &mut self,
        layer: &str,
        atom: &Atom,
        key: Option<L::Id>,
    ) -> Result<Vec<(L::Id, Vec<u8>)>> {
        let mut cells = Vec::new();
        if let Some(id) = self.id_of(layer, atom)? {
            self.layers
                .values(layer, Some(&[id]), key, &mut |_, key, bytes| {
                    cells.push((key, bytes.into()));
                    Ok(())
                })?;
        }
        Ok(cells)
    }

    /// The keys with these ids. They belong to no space.
    pub fn keys_for(
        &mut self,
        mut ids: Vec<L::Id>,
        space: &AtomSpace,
    ) -> Result<foldhash::HashMap<L::Id, Atom>> {
        let mut keys = foldhash::HashMap::default();
        ids.retain(|id| {
            self.keys
                .get(id)
                .map(|key| keys.insert(*id, key.clone()))
                .is_none()
        });
        if !ids.is_empty() {
            let plan = Plan::gather(&mut self.layers, KEYS, &ids)?;
            let atoms = plan.build(None, &|name| self.space_named(name, space))?;
            keys.extend(
                plan.ids()
                    .zip(atoms)
                    .filter_map(|(id, key)| Some((id, key?))),
            );
            // What a space's name means depends on who asks.
            if plan
                .records
                .iter()
                .all(|record| record.ty != atomspace::types::AtomSpace)
            {
                self.keys.extend(keys.clone());
            }
        }
        Ok(keys)
    }

    fn select(&mut self, layer: &str, wanted: Wanted<'_>) -> Result<Selection<L::Id>> {
        let mut plan = Plan::default();
        let mut chosen: Vec<_> = match wanted {
            Wanted::HoldersOf(atoms, only) => {
                let members = self.ids_of(layer, atoms)?;
                plan = self.holders(layer, &members, only)?;
                plan.ids().collect()
            }
            Wanted::Type(ty) => {
                self.layers.list(layer, Some(ty), &mut plan)?;
                plan.ids().collect()
            }
            Wanted::All => {
                self.layers.list(layer, None, &mut plan)?;
                return Ok(Selection {
                    plan: plan.sorted(),
                    chosen: None,
                });
            }
        };
        chosen.sort_unstable();
        chosen.dedup();
        Ok(Selection {
            plan: plan.complete(&mut self.layers, layer)?,
            chosen: Some(chosen),
        })
    }

    /// The records of the links that really hold one of `members`, without their own members.
    pub fn holders(
        &mut self,
        layer: &str,
        members: &[L::Id],
        only: Option<atomspace::Type>,
    ) -> Result<Plan<L::Id>> {
        let mut ids = self.layers.holders(layer, members, only)?;
        ids.sort_unstable();
        ids.dedup();
        let mut plan = Plan::default();
        self.layers.records(layer, &ids, &mut plan)?;
        let mut records = std::mem::take(&mut plan.records);
        records.retain(|it| {
            plan.members(it)
                .iter()
                .any(|id| members.binary_search(id).is_ok())
        });
        plan.records = records;
        Ok(plan)
    }

    pub fn load(
        &mut self,
        context: &mut Context,
        layer: &str,
        wanted: Wanted<'_>,
        clash: Clash,
    ) -> Result<()> {
        let Selection { plan, chosen } = self.select(layer, wanted)?;
        let space = context.space().clone();
        if context.session().is_interrupted() {
            return Err(atomspace::WaitError::Interrupted.into());
        }
        let atoms = plan.build(Some(&space), &|name| self.space_named(name, &space))?;
        self.load_values(context, layer, &plan, &atoms, chosen.as_deref(), clash)
    }

    /// `atoms` has the atom of each of the plan's records.
    pub fn load_values(
        &mut self,
        context: &mut Context,
        layer: &str,
        plan: &Plan<L::Id>,
        atoms: &[Option<Atom>],
        chosen: Option<&[L::Id]>,
        clash: Clash,
    ) -> Result<()> {
        let space = context.space().clone();
        let atom = |id| atoms[plan.position(id)?].as_ref();
        if chosen.is_none_or(|chosen| chosen.len() > 1 << 14) {
            // With the keys at hand, no value has to be copied and wait for its own.
            let mut keys = Plan::default();
            self.layers.list(KEYS, None, &mut keys)?;
            self.keys_for(keys.ids().collect(), &space)?;
        }
        let mut later = Vec::new();
        let keys = &self.keys;
        self.layers
            .values(layer, chosen, None, &mut |id, key, bytes| {
                match (atom(id), keys.get(&key)) {
                    (Some(atom), Some(key)) if !codec::may_hold_atoms(bytes) => {
                        let decode = |context: &mut Context| {
                            codec::decode(
                                context,
                                &|_, _| Err(codec::damaged()),
                                &mut |_| false,
                                bytes,
                            )
                        };
                        return apply(context, clash, [atom, key], bytes, decode);
                    }
                    (Some(atom), _) => later.push((atom, key, bytes.to_vec())),
                    (None, _) => {}
                }
                Ok(())
            })?;
        let keys = self.keys_for(later.iter().map(|&(_, key, _)| key).collect(), &space)?;
        let cell = |(atom, key, bytes): (&Atom, _, _)| {
            Some(Cell {
                atom: atom.clone(),
                key: keys.get(&key)?.clone(),
                bytes,
            })
        };
        let cells: Vec<Cell> = later.into_iter().filter_map(cell).collect();
        self.apply_all(context, &cells, clash, chosen.is_none())
    }

    fn hide_in(&mut self, frame: &AtomSpace, layer: &str, wanted: Wanted<'_>) -> Result<()> {
        let Selection { plan, chosen } = self.select(layer, wanted)?;
        let atoms = plan.build(None, &|name| self.space_named(name, frame))?;
        self.layers
            .values(layer, chosen.as_deref(), None, &mut |id, _, _| {
                let seen = plan
                    .position(id)
                    .and_then(|at| frame.find(atoms[at].as_ref()?));
                let lower = seen.filter(|atom| atom.space().as_ref() != Some(frame));
                lower.map_or(Ok(()), |atom| frame.extract_recursive(&atom).map(drop))
            })
    }
}
