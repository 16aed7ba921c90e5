//! Records for the atoms inside stored values. Each such atom has a record of its own. If that
//! record is gone, the atom was deleted, and loading the value must not bring it back into the
//! space.
//!
//! Release 0.1 wrote no such records. They are added before the first deletion, and a mark in the
//! layer `about` then says so.

use atomspace::{Atom, AtomSpace, Context, Result, Session, types};

use super::{AtomTable, Batch, Layers, RecordSet, Store, codec, own_layer};
use crate::frames::BASE;

pub const ABOUT: &str = "about";

/// The atom whose record in [`ABOUT`] says that the atoms in values have records.
fn mark() -> Result<Atom> {
    Atom::node(types::PredicateNode, "*-references-have-records-*")
}

/// The atoms inside some values, and which of them are stored.
#[derive(Default)]
pub struct References {
    table: AtomTable,
    are_stored: Vec<bool>,
}

impl References {
    pub fn is_stored(&self, atom: &Atom) -> bool {
        self.table
            .position(atom)
            .is_some_and(|position| self.are_stored[position as usize])
    }
}

/// Adds the atoms in a value to `table`, and to no space.
fn collect(context: &mut Context, bytes: &[u8], table: &mut AtomTable) -> Result<()> {
    let spaces = |name: &str, _: &AtomSpace| AtomSpace::with_parents(Some(name), &[]);
    let mut note = |atom: &Atom| {
        table.add(atom);
        false
    };
    codec::decode(context, &spaces, &mut note, bytes)?;
    Ok(())
}

impl<L: Layers> Store<L> {
    /// Whether the atoms in values have records. Only then does a missing record mean a deletion.
    pub fn has_reference_records(&mut self) -> Result<bool> {
        if !self.records_references {
            self.records_references = self.are_stored(ABOUT, &AtomTable::of(&mark()?))?[0];
        }
        Ok(self.records_references)
    }

    /// Gives a record to every atom in a value, unless that has been done.
    pub fn record_references(&mut self) -> Result<()> {
        if self.has_reference_records()? {
            return Ok(());
        }
        let others = self.catalog.entries.keys().filter(|frame| *frame != BASE);
        let mut layers: Vec<String> = others.map(|frame| own_layer(frame)).collect();
        layers.push(own_layer(BASE));

        let mut context = Context::new(&Session::new(), AtomSpace::new());
        for layer in layers {
            let mut batch = Batch::default();
            self.layers.values(&layer, None, None, &mut |_, _, bytes| {
                if codec::may_hold_atoms(bytes) {
                    collect(&mut context, bytes, &mut batch.table)?;
                }
                Ok(())
            })?;
            if !batch.table.atoms.is_empty() {
                self.layers.write(&layer, batch)?;
            }
        }

        let mut batch = Batch::default();
        batch.table.add(&mark()?);
        self.layers.write(ABOUT, batch)?;
        self.records_references = true;
        Ok(())
    }

    /// Finds the atoms in these values, and which of them are stored in a frame that the context's
    /// space sees.
    pub fn stored_references<'a>(
        &mut self,
        context: &mut Context,
        values: impl Iterator<Item = &'a [u8]>,
    ) -> Result<References> {
        let mut table = AtomTable::default();
        for bytes in values {
            collect(context, bytes, &mut table)?;
        }
        let mut are_stored = vec![false; table.atoms.len()];
        for (frame, _) in self.stored_lineage(context.space()) {
            let in_frame = self.are_stored(&own_layer(&frame), &table)?;
            for (anywhere, here) in are_stored.iter_mut().zip(in_frame) {
                *anywhere |= here;
            }
        }
        Ok(References { table, are_stored })
    }

    fn are_stored(&mut self, layer: &str, table: &AtomTable) -> Result<Vec<bool>> {
        let ids = self.layers.find(layer, table)?;
        let mut sorted: Vec<L::Id> = ids.iter().flatten().copied().collect();
        sorted.sort_unstable();
        let mut records = RecordSet::default();
        self.layers.records(layer, &sorted, &mut records)?;
        let records = records.sorted();
        Ok(ids
            .into_iter()
            .map(|id| id.and_then(|id| records.position(id)).is_some())
            .collect())
    }
}
