//! The atoms inside stored values. Each has a record too, so that deleting it keeps it out of the
//! space when such a value is loaded.
//!
//! Format 1 wrote no such records. They are added before the first deletion, and a mark then says so.

use std::sync::LazyLock;

use atomspace::{Atom, AtomSpace, Context, Result, Session, types};

use super::{Batch, Graph, Layers, Plan, Store, codec, own_layer};
use crate::frames::BASE;

pub const ABOUT: &str = "about";

static MARK: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(types::PredicateNode, "*-references-have-records-*")
        .expect("there is room for one more atom")
});

/// Adds the atoms in a value to `graph`, and to no space.
fn collect(context: &mut Context, bytes: &[u8], graph: &mut Graph) -> Result<()> {
    let spaces = |name: &str, _: &AtomSpace| AtomSpace::with_parents(Some(name), &[]);
    let mut note = |atom: &Atom| {
        graph.add(atom);
        false
    };
    codec::decode(context, &spaces, &mut note, bytes).map(drop)
}

impl<L: Layers> Store<L> {
    /// Whether an atom in a value that has no record was deleted.
    pub fn has_reference_records(&mut self) -> Result<bool> {
        if !self.records_references {
            self.records_references = self.are_stored(ABOUT, &Graph::of(&MARK))?[0];
        }
        Ok(self.records_references)
    }

    pub fn record_references(&mut self) -> Result<()> {
        if self.has_reference_records()? {
            return Ok(());
        }
        let mut context = Context::new(&Session::new(), AtomSpace::new());
        let others = self.catalog.0.keys().filter(|frame| *frame != BASE);
        for layer in Vec::from_iter(
            others
                .map(|frame| own_layer(frame))
                .chain([own_layer(BASE)]),
        ) {
            let mut batch = Batch::default();
            self.layers.values(&layer, None, None, &mut |_, _, bytes| {
                if codec::may_hold_atoms(bytes) {
                    collect(&mut context, bytes, &mut batch.graph)
                } else {
                    Ok(())
                }
            })?;
            if !batch.graph.atoms.is_empty() {
                self.layers.write(&layer, batch)?;
            }
        }
        let mut mark = Batch::default();
        mark.graph.add(&MARK);
        self.layers.write(ABOUT, mark)?;
        self.records_references = true;
        Ok(())
    }

    /// The atoms in these values, and for each whether a frame that the context's space sees has it.
    pub fn stored_references<'a>(
        &mut self,
        context: &mut Context,
        values: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(Graph, Vec<bool>)> {
        let mut graph = Graph::default();
        for bytes in values {
            collect(context, bytes, &mut graph)?;
        }
        let mut are_stored = vec![false; graph.atoms.len()];
        for (frame, _) in self.stored_lineage(context.space()) {
            let in_frame = self.are_stored(&own_layer(&frame), &graph)?;
            are_stored
                .iter_mut()
                .zip(in_frame)
                .for_each(|(anywhere, here)| *anywhere |= here);
        }
        Ok((graph, are_stored))
    }

    fn are_stored(&mut self, layer: &str, graph: &Graph) -> Result<Vec<bool>> {
        let ids = self.layers.find(layer, graph)?;
        let mut sorted: Vec<L::Id> = ids.iter().flatten().copied().collect();
        sorted.sort_unstable();
        let mut plan = Plan::default();
        self.layers.records(layer, &sorted, &mut plan)?;
        let plan = plan.sorted();
        Ok(ids
            .into_iter()
            .map(|id| id.and_then(|id| plan.position(id)).is_some())
            .collect())
    }
}
