//! Listing what a space has for the sake of counting it, with lazy links only as numbers.

use super::Block;
use crate::store::{Atom, AtomSpace};
use crate::types::Type;

/// What a space saw at one moment.
#[derive(Default)]
pub(crate) struct Census {
    /// By id. Each type, label and key of the lazy links has an example here.
    pub atoms: Vec<Atom>,
    pub lazy_types: Vec<(Type, usize)>,
    pub lazy_labels: Vec<LabelCount>,
    pub lazy_keys: Vec<(Atom, usize)>,
}

pub(crate) struct LabelCount {
    pub link_type: Type,
    pub label: Atom,
    pub arity: usize,
    pub count: usize,
}

impl AtomSpace {
    pub(crate) fn census(&self) -> Census {
        let Some(blocks) = self.blocks().filter(|_| self.is_flat()) else {
            return Census {
                atoms: self.atoms().collect(),
                ..Census::default()
            };
        };
        for block in blocks.iter() {
            self.make_examples(block);
        }

        let all = self.frame().lock_all_stripes();
        let mut census = Census {
            atoms: self.made_atoms_where(|_| true),
            lazy_types: all.counts().collect(),
            ..Census::default()
        };
        for block in all.blocks().iter() {
            census.count(block);
        }
        drop(all);
        census.atoms.sort_unstable_by_key(Atom::id);
        census
    }

    fn make_examples(&self, block: &Block) {
        let lazy_rows = || (0..block.len()).filter(|&row| block.is_lazy(row));
        let mut seen = foldhash::HashSet::default();
        for row in lazy_rows() {
            if seen.insert(block.label(row).map(Atom::id)) {
                self.make_row(block, row);
            }
            if seen.len() >= block.labels().len() {
                break;
            }
        }
        for column in &block.values {
            if let Some(row) = lazy_rows().find(|&row| column.has(row)) {
                self.make_row(block, row);
            }
        }
    }
}

impl Census {
    fn count(&mut self, block: &Block) {
        if let Some(link_type) = block.form.outer {
            self.lazy_labels
                .extend(block.labels().iter().map(|label| LabelCount {
                    link_type,
                    label: label.clone(),
                    arity: block.arity(),
                    count: block.lazy_with_label(label, None),
                }));
        }
        for column in &block.values {
            let rows = (0..block.len()).filter(|&row| block.is_lazy(row) && column.has(row));
            self.lazy_keys.push((column.key.clone(), rows.count()));
        }
    }
}
