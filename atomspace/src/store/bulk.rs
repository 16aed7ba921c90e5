//! Adding many atoms at once, on all cores.

use std::borrow::Borrow;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::draft::{LinkDraft, Probe};
use super::{Atom, AtomSpace};
use crate::error::Result;
use crate::types::Type;

/// Fewer atoms than this are not worth handing to another thread.
const SHARE: usize = 4096;
const BATCH: usize = 16;

impl AtomSpace {
    /// Adds a node for each name, on all cores, and returns them in order.
    /// After an error, some of the nodes may have been added.
    pub fn nodes<N: AsRef<str> + Sync>(&self, ty: Type, names: &[N]) -> Result<Vec<Atom>> {
        in_batches(names, |batch| batch.iter().map(|name| self.node(ty, name.as_ref())).collect())
    }

    /// Adds a link for each row of members, on all cores, and returns them in order.
    /// After an error, some of the links may have been added.
    pub fn links<R, M>(&self, ty: Type, rows: &[R]) -> Result<Vec<Atom>>
    where
        R: AsRef<[M]> + Sync,
        M: Borrow<Atom>,
    {
        in_batches(rows, |batch| {
            // Adding waits on memory, so a whole batch's loads are started first.
            let members = || batch.iter().flat_map(|row| row.as_ref().iter().take(4));
            members().for_each(|member| member.borrow().0.prefetch_record());
            members().for_each(|member| member.borrow().0.prefetch_holders());
            for row in batch.iter().map(R::as_ref).filter(|row| row.len() <= 4) {
                let _reported_below = LinkDraft::unchecked(ty, row, |draft| {
                    self.frame().shard(draft.hash()).prefetch(draft);
                    Ok(())
                });
            }
            batch.iter().map(|row| self.link(ty, row.as_ref())).collect()
        })
    }
}

fn in_batches<T: Sync>(
    items: &[T],
    add: impl Fn(&[T]) -> Result<SmallVec<[Atom; BATCH]>> + Sync,
) -> Result<Vec<Atom>> {
    let add_share = |share: &[T]| {
        let mut atoms = Vec::with_capacity(share.len());
        share.chunks(BATCH).try_for_each(|batch| add(batch).map(|added| atoms.extend(added)))?;
        Ok(atoms)
    };
    if items.len() < 2 * SHARE {
        return add_share(items);
    }
    let shares: Vec<Vec<Atom>> = items.par_chunks(SHARE).map(add_share).collect::<Result<_>>()?;
    Ok(shares.into_iter().flatten().collect())
}
