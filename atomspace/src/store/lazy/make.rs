//! Making lazy links into atoms: those that a lookup, an incoming set or a listing would find.
//!
//! No lock of the store may be held when any of this is called, but for those of `unique`.

use rayon::prelude::*;
use smallvec::SmallVec;

use super::Block;
use super::block::Tuple;
use crate::store::arena::Flag;
use crate::store::draft::{LinkDraft, NodeMembers, Probe};
use crate::store::{Atom, AtomSpace, columns, incoming};
use crate::tuning::TUPLES_PER_TASK;
use crate::types::Type;

/// A row of some block.
#[derive(Clone, Copy)]
struct Row<'a> {
    block: &'a Block,
    index: usize,
}

/// Calls `make` with each number below `count`, on all cores if they are many.
fn for_each_index(count: usize, make: impl Fn(usize) + Send + Sync) {
    if count < 2 * TUPLES_PER_TASK {
        return (0..count).for_each(make);
    }
    (0..count)
        .into_par_iter()
        .with_min_len(TUPLES_PER_TASK)
        .for_each(make);
}

impl AtomSpace {
    /// Makes the link that `probe` looks for, if this frame has it as a row.
    #[inline(never)]
    pub(in crate::store) fn make_probed(&self, probe: &impl Probe) {
        let Some(NodeMembers { link_type, nodes }) = probe.node_members() else {
            return;
        };
        let mut tuple = Tuple::new();
        for node in nodes {
            let own = if self.is_home_of(node) {
                Some(node.clone())
            } else {
                self.frame().shard_for(node).get(node).cloned()
            };
            match own {
                Some(own) if own.handle.is_in_rows() => tuple.push(own.id().number()),
                _ => return,
            }
        }
        self.make_tuple(link_type, &tuple);
    }

    /// Makes this frame's links of the wanted types.
    pub(in crate::store) fn make_of_types(&self, is_wanted: impl Fn(Type) -> bool) {
        self.make_blocks(|block| block.lazy_counts().any(|(ty, _)| is_wanted(ty)));
    }

    /// Makes at least `count` links of the wanted types, if this frame has so many.
    pub(in crate::store) fn make_some_of_types(
        &self,
        is_wanted: impl Fn(Type) -> bool,
        count: usize,
    ) {
        for block in self.blocks().iter().flat_map(|blocks| blocks.iter()) {
            if block.lazy_counts().any(|(ty, _)| is_wanted(ty)) {
                self.make_sample(block, block.len(), count, |index| index);
            }
        }
    }

    /// Makes the links that have a value under `key`, in every frame that this space sees.
    pub(crate) fn make_owners(&self, key: &Atom) {
        for frame in self.lineage() {
            frame.make_blocks(|block| {
                block
                    .values
                    .iter()
                    .any(|column| column.key.same_content(key))
            });
        }
    }

    fn make_blocks(&self, is_wanted: impl Fn(&Block) -> bool) {
        let Some(blocks) = self.blocks() else {
            return;
        };
        for block in blocks.iter().filter(|block| is_wanted(block)) {
            for_each_index(block.len(), |row| self.make_row(block, row));
        }
        self.free_made_blocks();
    }

    fn free_made_blocks(&self) {
        let mut all = self.frame().lock_all_stripes();
        let lazy: Vec<_> = all
            .blocks()
            .iter()
            .filter(|block| block.lazy_rows() > 0)
            .cloned()
            .collect();
        if lazy.len() < all.blocks().len() {
            let old = all.replace_blocks(lazy.into());
            drop(all);
            drop(old);
        }
    }

    /// Makes `count` of `len` rows, evenly spread.
    fn make_sample(
        &self,
        block: &Block,
        len: usize,
        count: usize,
        row_at: impl Fn(usize) -> usize,
    ) {
        for index in (0..len).step_by((len / count.max(1)).max(1)) {
            self.make_row(block, row_at(index));
        }
    }

    /// Makes the links of a block that have this label: all of them, or about `limit`.
    fn make_labelled(&self, block: &Block, label: &Atom, limit: Option<usize>) {
        let rows = (block.labels().len() > 1).then(|| block.rows_with_label(label));
        let len = rows.map_or(block.len(), <[u32]>::len);
        let row_at = |index: usize| rows.map_or(index, |rows| rows[index] as usize);
        match limit {
            Some(limit) => self.make_sample(block, len, limit, row_at),
            None => for_each_index(len, |index| self.make_row(block, row_at(index))),
        }
    }

    pub(super) fn make_row(&self, block: &Block, row: usize) {
        if block.is_lazy(row) {
            self.make_tuple(block.form.inner, &block.tuple(row));
        }
    }

    /// Makes the inner link of a tuple, and the outer links of all its rows.
    fn make_tuple(&self, inner_type: Type, tuple: &[u32]) {
        let mut stripe = self.frame().lazy_links().lock_tuple(tuple);
        let mut rows = SmallVec::<[Row<'_>; 2]>::new();
        for block in stripe.blocks.iter() {
            let lazy = block
                .rows_of(inner_type, tuple)
                .filter(|&index| block.is_lazy(index));
            rows.extend(lazy.map(|index| Row { block, index }));
        }
        let Some(&oldest) = rows.first() else {
            return;
        };

        let nodes: SmallVec<[Atom; 4]> = tuple
            .iter()
            .copied()
            .filter_map(Atom::from_number)
            .collect();
        let members: SmallVec<[&Atom; 4]> = nodes.iter().collect();
        let unlabelled = rows.iter().find(|row| row.block.form.outer.is_none());
        let inner = self.insert_made(inner_type, &members, unlabelled.copied());
        for &row in &rows {
            if let (Some(ty), Some(label)) = (row.block.form.outer, row.block.label(row.index)) {
                self.insert_made(ty, &[label, &inner], Some(row));
            }
        }

        for row in rows {
            row.block.mark_made(row.index);
        }
        oldest.block.count_made_tuple();
        stripe.tuples_made += 1;
    }

    /// Stores a link that is in no table yet, with the values of its row.
    fn insert_made(&self, ty: Type, members: &[&Atom], row: Option<Row<'_>>) -> Atom {
        let draft = LinkDraft::plain(ty, members);
        let link = draft.build().expect("there is room for a lazy link");
        // The change log takes no notice of the values of an atom that has no home.
        if let Some(Row { block, index }) = row {
            for column in &block.values {
                if let Some(value) = column.get(index) {
                    link.handle.set(Flag::HasValues);
                    columns::restore(&link, &column.key, Some(&value));
                }
            }
        }

        let mut shard = self.frame().shard_for(&draft);
        link.handle.set_home(Some(self.id()));
        let linked = incoming::link_members(&link, self.id());
        assert!(
            linked.is_ok(),
            "a node is extracted only after its links were made"
        );
        shard.insert_unlogged(&link);
        link
    }
}

impl Atom {
    /// Whether lazy links may hold this very copy.
    #[inline]
    pub(in crate::store) fn is_in_rows(&self) -> bool {
        self.handle.is_in_rows()
    }

    /// Makes the lazy links that hold this very copy: all of them, or those of one type.
    #[inline]
    pub(in crate::store) fn make_incoming(&self, only: Option<Type>) {
        if self.is_in_rows() {
            self.make_some_incoming(only, None);
        }
    }

    /// Like `make_incoming`, but with a `limit`, about so many of each block's links are enough.
    #[inline(never)]
    pub(in crate::store) fn make_some_incoming(&self, only: Option<Type>, limit: Option<usize>) {
        let Some(home) = self.space() else {
            return;
        };
        let version = home.frame().lazy_version();
        let mut is_all_made = limit.is_none();
        let mut has_made_many = false;
        for block in home.blocks().iter().flat_map(|blocks| blocks.iter()) {
            if block.lazy_with_label(self, only) > 0 {
                home.make_labelled(block, self, limit);
                has_made_many = true;
            }
            if block.has_member(self, only) {
                let tuples = block.tuples_with(self);
                let count = tuples.len().min(limit.unwrap_or(usize::MAX));
                for_each_index(count, |index| {
                    home.make_tuple(block.form.inner, &tuples[index])
                });
            } else if block.has_member(self, None) {
                is_all_made = false;
            }
            is_all_made &= block.lazy_with_label(self, None) == 0;
        }

        if is_all_made {
            // A new block sets the flag under all stripes.
            let _stripe = home.frame().lazy_links().lock_tuple(&[self.id().number()]);
            if home.frame().lazy_version() == version {
                self.handle.set_in_rows(false);
            }
        }
        if has_made_many {
            home.free_made_blocks();
        }
    }

    /// An upper bound on the lazy links of this type that hold this very copy.
    #[inline(never)]
    pub(in crate::store) fn estimate_lazy_incoming(&self, ty: Type) -> usize {
        let blocks = self
            .space()
            .and_then(|home| home.blocks())
            .unwrap_or_default();
        let mut count = 0;
        for block in blocks.iter() {
            count += block.lazy_with_label(self, Some(ty));
            if block.has_member(self, Some(ty)) {
                count += block.tuples_with(self).len();
            }
        }
        count
    }
}
