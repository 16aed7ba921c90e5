//! Gathers writes into a batch for each layer, and sends the batches.

use std::sync::LazyLock;

use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Error, Result, Value, types};

use super::codec::{self, Bytes};
use super::{Batch, Graph, Layers, Plan, Start, Store, hidden_layer, own_layer};
use crate::backend::Write;
use crate::frames::{BASE, Catalog, dropped_keys, is_named, lineage, stored_name};

/// The weight at which single writes are sent and committed.
pub const BUFFER: usize = 8 << 20;
/// The weight at which a part of a whole space is sent.
const BULK_BUFFER: usize = 256 << 20;
/// What an atom or a value weighs, besides its bytes.
const ENTRY: usize = 64;

/// In a layer of hidden atoms, this key tells those from their members.
pub static HIDDEN: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(types::PredicateNode, "*-hidden-*").expect("there is room for one more atom")
});

/// Whether a link is one of which its first member has only one, such as a State.
fn is_binding(link: &Atom) -> bool {
    let is_definition = link.is_a(types::DefineLink) || link.is_a(types::PipeLink);
    link.is_a(types::UniqueLink)
        && link
            .members()
            .first()
            .is_some_and(|it| if is_definition { it } else { link }.is_closed())
}

impl<L: Layers> Store<L> {
    pub fn read_catalog(&mut self) -> Result<()> {
        let mut catalog = Catalog::default();
        for (name, bytes) in self.layers.frames()? {
            let (mut bytes, mut parents) = (Bytes(&bytes), Vec::new());
            while !bytes.0.is_empty() {
                parents.push(bytes.text()?.into());
            }
            catalog.0.insert(name, parents);
        }
        self.catalog = catalog;
        Ok(())
    }

    pub fn enrol(&mut self, top: &AtomSpace) -> Result<()> {
        self.read_catalog()?;
        let mut catalog = self.catalog.clone();
        let added = catalog.enrol(top)?;
        let is_misplaced =
            |name: &&String| catalog.0[*name].is_empty() && self.base_writers.contains(*name);
        if let Some(root) = added.iter().find(is_misplaced) {
            return Err(Error::foreign(format!(
                "atoms of `{root}` were stored as the base's; with several roots, call store-frames first"
            )));
        }
        for name in added {
            self.enter_frame(&name, catalog.0[&name].clone())?;
        }
        Ok(())
    }

    /// The entry of the base has its name in place of parents.
    pub fn enter_frame(&mut self, name: &str, parents: Vec<String>) -> Result<()> {
        let mut bytes = Vec::new();
        parents
            .iter()
            .for_each(|parent| codec::put_bytes(&mut bytes, parent.as_bytes()));
        self.layers.set_frame(name, Some(&bytes))?;
        self.catalog.0.insert(name.into(), parents);
        Ok(())
    }

    /// The first named space that is stored is the base. Another is a root of its own, unless it was
    /// loaded from the base.
    fn keep_apart(&mut self, root: &AtomSpace) -> Result<()> {
        let name = root.name();
        let is_known = self.base_writers.contains(name) || self.base_readers.contains(name);
        if is_known || !is_named(name) || self.catalog.0.contains_key(name) {
            return Ok(());
        }
        self.read_catalog()?;
        match self.catalog.0.get(BASE).and_then(|names| names.first()) {
            None => self.enter_frame(BASE, vec![name.into()]),
            Some(base) if base != name && is_named(base) => self.enrol(root),
            Some(_) => Ok(()),
        }
    }

    /// The frame that takes a space's atoms. It is stored if it is new.
    pub fn frame_for(&mut self, space: Option<&AtomSpace>) -> Result<String> {
        let Some(space) = space else {
            return Ok(BASE.into());
        };
        if space.parents().is_empty() {
            self.keep_apart(space)?;
        }
        let parents = |catalog: &Catalog| {
            space
                .parents()
                .iter()
                .map(|it| catalog.frame_of(it))
                .collect()
        };
        let frame = match self.catalog.frame_of(space) {
            Some(frame) if space.parents().is_empty() => frame,
            Some(frame) if self.catalog.0.get(&frame).cloned() == parents(&self.catalog) => frame,
            _ => self.enrol(space).map(|()| stored_name(space))?,
        };
        if frame == BASE && !self.base_writers.contains(space.name()) {
            self.base_writers
                .extend([space.name().into(), stored_name(space)]);
        }
        Ok(frame)
    }

    pub fn stage(&mut self, write: Write<'_>) -> Result<()> {
        let (atom, home) = (write.atom(), write.atom().space());
        let (frame, is_child) = (
            self.frame_for(home.as_ref())?,
            home.iter().any(|it| !it.parents().is_empty()),
        );
        let lower = match (write, &home) {
            (Write::Add(_, key, _), Some(home)) if is_child => {
                if self.waiting.keys().any(|layer| *layer != own_layer(&frame)) {
                    self.flush()?;
                }
                self.stored_values(home, atom, Some(key))?.pop()
            }
            _ => None,
        };
        let batch = self.waiting.entry(own_layer(&frame)).or_default();
        let known = batch.graph.atoms.len();
        let at = add_atom(batch, atom);
        self.weight += ENTRY * (1 + batch.graph.atoms.len() - known);
        match write {
            Write::Atom(_) => self.weight += add_values(batch, at, atom, is_child)?,
            Write::Value(_, key) => match atom.value(key) {
                Some(value) => self.weight += add_value(batch, at, key, &value)?,
                None if is_child => batch.set(at, key, Start::Replaced(Vec::new())),
                None => batch.set(at, key, Start::Removed),
            },
            Write::Add(_, key, amounts) => {
                let cell = batch.cell(at, key);
                if let (Start::Stored(default), Some((_, lower))) = (&mut cell.start, lower) {
                    *default = lower;
                }
                cell.add(amounts);
                self.weight += 8 * amounts.len();
            }
        }
        // Members that live in a lower frame are to come back in that one.
        let members = batch.graph.atoms[known..].iter().filter(|_| is_child);
        let lower: Vec<_> = members
            .map(|it| (it.space(), it.clone()))
            .filter(|it| it.0 != home)
            .collect();
        for (home, member) in lower
            .into_iter()
            .filter(|it| it.0.is_some() && it.1.to_space().is_none())
        {
            let layer = own_layer(&self.frame_for(home.as_ref())?);
            add_atom(self.waiting.entry(layer).or_default(), &member);
        }
        Ok(())
    }

    /// Stages all that one frame has and hides.
    pub fn stage_frame(&mut self, space: &AtomSpace) -> Result<()> {
        let (own, hidden) = space.own_and_hidden();
        let (frame, is_child) = (self.frame_for(Some(space))?, !space.parents().is_empty());
        let mut rest = own.iter();
        while rest.len() > 0 {
            let batch = self.waiting.entry(own_layer(&frame)).or_default();
            batch.graph.reserve(rest.len().min(BULK_BUFFER / ENTRY));
            while let Some(atom) = (self.weight < BULK_BUFFER).then(|| rest.next()).flatten() {
                let at = add_atom(batch, atom);
                self.weight += ENTRY + add_values(batch, at, atom, is_child)?;
            }
            if self.weight >= BULK_BUFFER {
                self.flush()?;
            }
        }
        hidden
            .iter()
            .filter(|_| is_child)
            .try_for_each(|atom| self.hide(&frame, atom))
    }

    /// Stages an atom, and perhaps one value of it.
    #[cfg(feature = "redb")]
    pub fn stage_in(
        &mut self,
        layer: &str,
        atom: &Atom,
        value: Option<(&Atom, Start)>,
    ) -> Result<()> {
        let batch = match self.waiting.get_mut(layer) {
            Some(batch) => batch,
            None => self.waiting.entry(layer.into()).or_default(),
        };
        let at = batch.graph.add(atom);
        self.weight += ENTRY;
        if let Some((key, start)) = value {
            self.weight += if let Start::Replaced(bytes) = &start {
                bytes.len()
            } else {
                0
            };
            batch.set(at, key, start);
        }
        if self.weight < BULK_BUFFER {
            Ok(())
        } else {
            self.flush()
        }
    }

    /// Forgets all since the last commit.
    #[cfg(feature = "redb")]
    pub fn abandon(&mut self) -> Result<()> {
        self.waiting.clear();
        self.weight = 0;
        self.keys.clear();
        self.records_references = false;
        self.layers.abandon()?;
        self.read_catalog()
    }

    pub fn hide(&mut self, frame: &str, atom: &Atom) -> Result<()> {
        let batch = self.waiting.entry(hidden_layer(frame)).or_default();
        let at = batch.graph.add(atom);
        add_value(batch, at, &HIDDEN, &Value::Void).map(drop)
    }

    /// Sends all batches, even after one has failed.
    pub fn flush(&mut self) -> Result<()> {
        self.weight = 0;
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        let send = |(layer, batch): (String, Batch)| {
            let bindings = batch
                .bindings
                .values()
                .map(|&at| batch.graph.atoms[at as usize].clone());
            let bindings: Vec<Atom> = bindings.collect();
            self.layers.write(&layer, batch)?;
            self.remove_rivals(&layer, &bindings)
        };
        waiting.map(send).fold(Ok(()), Result::and)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.flush().and_then(|()| self.layers.commit())
    }

    /// Removes the earlier States, definitions and the like of these links' subjects.
    fn remove_rivals(&mut self, layer: &str, bindings: &[Atom]) -> Result<()> {
        let mut graph = Graph::default();
        let places: Vec<usize> = bindings
            .iter()
            .map(|link| graph.add(link) as usize)
            .collect();
        if places.is_empty() {
            return Ok(());
        }
        let ids = self.layers.find(layer, &graph)?;
        let subject = |at: usize| {
            Some((
                graph.atoms[at].atom_type(),
                ids[graph.members(at)[0] as usize]?,
            ))
        };
        let latest: std::collections::BTreeMap<_, _> = places
            .into_iter()
            .filter_map(|at| Some((subject(at)?, ids[at]?)))
            .collect();
        let mut candidates = Vec::new();
        for alike in Vec::from_iter(latest.keys()).chunk_by(|a, b| a.0 == b.0) {
            let subjects: Vec<_> = alike.iter().map(|it| it.1).collect();
            candidates.extend(self.layers.holders(layer, &subjects, Some(alike[0].0))?);
        }
        let plan = Plan::gather(&mut self.layers, layer, &candidates)?;
        let rivals = plan
            .records
            .iter()
            .zip(plan.build_apart()?)
            .filter(|(record, link)| {
                let latest = plan
                    .members(record)
                    .first()
                    .and_then(|&it| latest.get(&(record.ty, it)));
                latest.is_some_and(|&latest| latest != record.id)
                    && link.as_ref().is_some_and(is_binding)
            });
        let rivals: Vec<_> = rivals.map(|(record, _)| record.id).collect();
        if !rivals.is_empty() {
            self.record_references()?;
        }
        let doomed = self.climb(layer, &rivals, usize::MAX)?;
        self.remove(layer, &doomed)
    }

    /// The stored frames that a space sees, lowest first, each with the space that it is.
    pub fn stored_lineage(&self, space: &AtomSpace) -> Vec<(String, AtomSpace)> {
        let stored = |space: AtomSpace| Some((self.catalog.frame_of(&space)?, space));
        lineage(space).into_iter().filter_map(stored).collect()
    }
}

pub fn add_atom(batch: &mut Batch, atom: &Atom) -> u32 {
    let known = batch.graph.atoms.len() as u32;
    let at = batch.graph.add(atom);
    for added in (known..at).chain([at]) {
        let link = &batch.graph.atoms[added as usize];
        if link.is_a(types::UniqueLink) && is_binding(link) {
            batch.bindings.insert(
                (link.atom_type(), batch.graph.members(added as usize)[0]),
                added,
            );
        }
    }
    at
}

/// These two return the weight that they add.
fn add_values(batch: &mut Batch, at: u32, atom: &Atom, is_in_child: bool) -> Result<usize> {
    if is_in_child {
        dropped_keys(atom)
            .iter()
            .for_each(|key| batch.set(at, key, Start::Replaced(Vec::new())));
    }
    atom.entries()
        .iter()
        .map(|(key, value)| add_value(batch, at, key, value))
        .sum()
}

fn add_value(batch: &mut Batch, at: u32, key: &Atom, value: &Value) -> Result<usize> {
    let (bytes, references) =
        codec::encode_with_references(&batch.graph.atoms[at as usize], value)?;
    let weight = ENTRY * (1 + references.len()) + bytes.len();
    for atom in &references {
        batch.graph.add(atom);
    }
    batch.set(at, key, Start::Replaced(bytes));
    Ok(weight)
}
