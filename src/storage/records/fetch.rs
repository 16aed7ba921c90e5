//! Brings stored atoms and values into a space, frame by frame.

use atomspace::{Atom, AtomSpace, Context, Result};

use super::{Graph, KEYS, Layers, Plan, Store, codec, hidden_layer, own_layer};
use crate::storage::backend::{Read, within};
use crate::storage::frames::Catalog;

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

/// Sets a value, or for no bytes, removes it.
fn apply(
    context: &mut Context,
    catalog: &Catalog,
    clash: Clash,
    atom: &Atom,
    key: &Atom,
    bytes: &[u8],
) -> Result<()> {
    if clash == Clash::Keep && context.space().find(atom).is_some_and(|it| it.value(key).is_some())
    {
        return Ok(());
    }
    if bytes.is_empty() {
        return context.space().remove_value(atom, key).map(drop);
    }
    let value = codec::decode(context, &|name, current| catalog.space_named(name, current), bytes)?;
    context.space().set_value(atom, key, value).map(drop)
}

impl<L: Layers> Store<L> {
    pub fn fetch(&mut self, context: &mut Context, read: Read<'_>, clash: Clash) -> Result<()> {
        self.flush()?;
        let space = context.space().clone();
        if !space.parents().is_empty() && self.catalog.frame_of(&space).is_none() {
            self.read_catalog()?;
        }
        if let Read::Atom(atom) | Read::Value(atom, _) = read {
            let key = if let Read::Value(_, key) = read { Some(key) } else { None };
            let values = self.stored_values(&space, atom, key)?;
            return values.iter().try_for_each(|(key, bytes)| {
                apply(context, &self.catalog, clash, atom, key, bytes)
            });
        }
        let frames = self.stored_lineage(&space);
        for (_, home) in &frames {
            // A frame over the bare base takes what is loaded, as any space does.
            let target = if frames.len() == 1 || home.is_read_only() { &space } else { home };
            within(context, target, |context| self.fetch_frame(context, read, clash, home))?;
        }
        Ok(())
    }

    /// Brings what one frame has and hides into the context's space.
    pub fn fetch_frame(
        &mut self,
        context: &mut Context,
        read: Read<'_>,
        clash: Clash,
        home: &AtomSpace,
    ) -> Result<()> {
        let Some(frame) = self.catalog.frame_of(home) else { return Ok(()) };
        if !home.parents().is_empty() {
            self.hide_in(context.space(), &hidden_layer(&frame), read)?;
        }
        self.load(context, &own_layer(&frame), read, clash)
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
            return Ok(cells.into_values().map(|bytes| (key.clone(), bytes)).collect());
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
            self.layers.values(layer, Some(&[id]), key, &mut |_, key, bytes| {
                cells.push((key, bytes.into()));
                Ok(())
            })?;
        }
        Ok(cells)
    }

    /// The keys with these ids. They belong to no space.
    fn keys_for(
        &mut self,
        mut ids: Vec<L::Id>,
        space: &AtomSpace,
    ) -> Result<foldhash::HashMap<L::Id, Atom>> {
        let mut keys = foldhash::HashMap::default();
        ids.retain(|id| self.keys.get(id).map(|key| keys.insert(*id, key.clone())).is_none());
        if !ids.is_empty() {
            let plan = Plan::gather(&mut self.layers, KEYS, &ids)?;
            let atoms = plan.build(None, &|name| self.catalog.space_named(name, space))?;
            keys.extend(plan.ids().zip(atoms).filter_map(|(id, key)| Some((id, key?))));
            // What a space's name means depends on who asks.
            if plan.records.iter().all(|record| record.ty != atomspace::types::AtomSpace) {
                self.keys.extend(keys.clone());
            }
        }
        Ok(keys)
    }

    fn select(&mut self, layer: &str, read: Read<'_>) -> Result<Selection<L::Id>> {
        let mut plan = Plan::default();
        let mut chosen: Vec<_> = match read {
            Read::Incoming(atom, only) => {
                let member = Vec::from_iter(self.id_of(layer, atom)?);
                plan = self.holders(layer, &member, only)?;
                plan.ids().collect()
            }
            Read::Type(ty) => {
                self.layers.list(layer, Some(ty), &mut plan)?;
                plan.ids().collect()
            }
            _ => {
                self.layers.list(layer, None, &mut plan)?;
                return Ok(Selection { plan: plan.sorted(), chosen: None });
            }
        };
        chosen.sort_unstable();
        chosen.dedup();
        Ok(Selection { plan: plan.complete(&mut self.layers, layer)?, chosen: Some(chosen) })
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
        records.retain(|it| plan.members(it).iter().any(|id| members.binary_search(id).is_ok()));
        plan.records = records;
        Ok(plan)
    }

    fn load(
        &mut self,
        context: &mut Context,
        layer: &str,
        read: Read<'_>,
        clash: Clash,
    ) -> Result<()> {
        let (Selection { plan, chosen }, space) =
            (self.select(layer, read)?, context.space().clone());
        if context.session().is_interrupted() {
            return Err(atomspace::WaitError::Interrupted.into());
        }
        let atoms = plan.build(Some(&space), &|name| self.catalog.space_named(name, &space))?;
        let atom = |id| atoms[plan.position(id)?].as_ref();
        if chosen.as_ref().is_none_or(|chosen| chosen.len() > 1 << 14) {
            // With the keys at hand, no value has to be copied and wait for its own.
            let mut keys = Plan::default();
            self.layers.list(KEYS, None, &mut keys)?;
            self.keys_for(keys.ids().collect(), &space)?;
        }
        let (mut later, keys, catalog) = (Vec::new(), &self.keys, &self.catalog);
        self.layers.values(layer, chosen.as_deref(), None, &mut |id, key, bytes| {
            match (atom(id), keys.get(&key)) {
                (Some(atom), Some(key)) => return apply(context, catalog, clash, atom, key, bytes),
                (Some(atom), None) => later.push((atom, key, bytes.to_vec())),
                (None, _) => {}
            }
            Ok(())
        })?;
        let keys = self.keys_for(later.iter().map(|it| it.1).collect(), &space)?;
        later.iter().try_for_each(|(atom, key, bytes)| {
            keys.get(key)
                .map_or(Ok(()), |key| apply(context, &self.catalog, clash, atom, key, bytes))
        })
    }

    fn hide_in(&mut self, frame: &AtomSpace, layer: &str, read: Read<'_>) -> Result<()> {
        let Selection { plan, chosen } = self.select(layer, read)?;
        let atoms = plan.build(None, &|name| self.catalog.space_named(name, frame))?;
        self.layers.values(layer, chosen.as_deref(), None, &mut |id, _, _| {
            let seen = plan.position(id).and_then(|at| frame.find(atoms[at].as_ref()?));
            let lower = seen.filter(|atom| atom.space().as_ref() != Some(frame));
            lower.map_or(Ok(()), |atom| frame.extract_recursive(&atom).map(drop))
        })
    }
}
