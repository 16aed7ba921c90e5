//! Takes atoms, frames or everything out of a store.

use atomspace::{Atom, AtomSpace, Error, Result};

use super::references::ABOUT;
use super::{Doomed, KEYS, Layers, Plan, Store, hidden_layer, own_layer, placement_layer};
use crate::backend::Deletion;
use crate::frames::BASE;

impl<L: Layers> Store<L> {
    /// As extraction does, this hides a lower frame's atom, and respects the links of higher frames.
    pub fn delete(
        &mut self,
        space: &AtomSpace,
        atom: &Atom,
        is_recursive: bool,
    ) -> Result<Deletion> {
        self.flush()?;
        self.record_references()?;
        let home = space
            .find(atom)
            .and_then(|seen| seen.space())
            .filter(|_| !space.is_copy_on_write());
        let space = home.as_ref().unwrap_or(space);
        let frame = self.frame_for(Some(space))?;
        let mut doomed = Vec::new();
        for other in [frame.clone()]
            .into_iter()
            .chain(self.catalog.descendants(&frame))
        {
            let layer = own_layer(&other);
            let start = Vec::from_iter(self.id_of(&layer, atom)?);
            let mut ids = self.climb(&layer, &start, if is_recursive { usize::MAX } else { 1 })?;
            if !is_recursive && ids.len() > 1 {
                return Ok(Deletion::Held);
            }
            // A higher frame keeps a copy that has values of its own.
            if other != frame && !self.cells(&layer, atom, None)?.is_empty() {
                ids.retain(|id| !start.contains(id));
            }
            doomed.push((layer, ids));
        }
        doomed
            .iter()
            .try_for_each(|(layer, ids)| self.remove(layer, ids))?;
        for (lower, _) in self.stored_lineage(space).iter().filter(|it| it.0 != frame) {
            let layer = own_layer(lower);
            let start = Vec::from_iter(self.id_of(&layer, atom)?);
            let ids = self.climb(&layer, &start, usize::MAX)?;
            let plan = Plan::gather(&mut self.layers, &layer, &ids)?;
            let atoms = plan.build_apart()?;
            let mut stored = ids
                .iter()
                .filter_map(|&id| atoms[plan.position(id)?].as_ref());
            stored.try_for_each(|atom| self.hide(&frame, atom))?;
        }
        Ok(Deletion::Done)
    }

    /// These atoms and the links above them, up to so many levels.
    pub fn climb(&mut self, layer: &str, start: &[L::Id], levels: usize) -> Result<Vec<L::Id>> {
        let (mut all, mut level) = (
            std::collections::BTreeSet::from_iter(start.iter().copied()),
            start.to_vec(),
        );
        for _ in 0..levels {
            if level.is_empty() {
                break;
            }
            level.sort_unstable();
            level = self
                .holders(layer, &level, None)?
                .ids()
                .filter(|&id| all.insert(id))
                .collect();
        }
        Ok(all.into_iter().collect())
    }

    pub fn remove(&mut self, layer: &str, ids: &[L::Id]) -> Result<()> {
        let plan = Plan::gather(&mut self.layers, layer, ids)?;
        let atoms = plan.build_apart()?;
        let doomed = |&id| {
            let at = plan.position(id)?;
            Some(Doomed {
                id,
                atom: atoms[at].as_ref()?,
                members: plan.members(&plan.records[at]),
            })
        };
        self.layers
            .remove(layer, &Vec::from_iter(ids.iter().filter_map(doomed)))
    }

    pub fn delete_frame(&mut self, space: &AtomSpace) -> Result<()> {
        self.flush()?;
        self.read_catalog()?;
        let refusal = |cause| Error::foreign(format!("the frame `{}` {cause}", space.name()));
        let frame = self
            .catalog
            .frame_of(space)
            .filter(|frame| self.catalog.0.contains_key(frame));
        let frame = frame.ok_or_else(|| refusal("is not stored"))?;
        if !self.catalog.descendants(&frame).is_empty() {
            return Err(refusal("has frames over it; delete those first"));
        }
        self.clear_frame(&frame)
    }

    pub fn erase(&mut self) -> Result<()> {
        self.read_catalog()?;
        (self.waiting, self.weight, self.keys, self.base_writers) = Default::default();
        let mut frames = Vec::from_iter(self.catalog.0.keys().filter(|it| *it != BASE).cloned());
        frames.push(BASE.into());
        frames
            .iter()
            .try_for_each(|frame| self.clear_frame(frame))?;
        self.records_references = false;
        self.layers.clear(ABOUT)?;
        self.layers.clear(KEYS)
    }

    pub fn clear_frame(&mut self, frame: &str) -> Result<()> {
        self.layers.clear(&own_layer(frame))?;
        self.layers.clear(&hidden_layer(frame))?;
        self.layers.clear(&placement_layer(frame))?;
        self.catalog.0.remove(frame);
        self.layers.set_frame(frame, None)
    }
}
