//! Adding many atoms at once, on all cores.

use std::borrow::Borrow;

use rayon::prelude::*;

use super::{Atom, AtomSpace, Prefetcher};
use crate::error::Result;
use crate::types::Type;

/// Fewer atoms than this are not worth handing to another thread.
const SHARE: usize = 4096;

impl AtomSpace {
    /// Adds a node for each name, on all cores, and returns them in order.
    /// After an error, some of the nodes may have been added.
    pub fn nodes<N: AsRef<str> + Sync>(&self, ty: Type, names: &[N]) -> Result<Vec<Atom>> {
        let note = |ahead: &mut Prefetcher, batch: &[N]| {
            batch
                .iter()
                .for_each(|name| _ = ahead.note(Prefetcher::hash_of(ty, name.as_ref()), ty));
        };
        self.in_batches(names, note, |name| self.node(ty, name.as_ref()))
    }

    /// Adds a link for each row of members, on all cores, and returns them in order.
    /// After an error, some of the links may have been added.
    pub fn links<R, M>(&self, ty: Type, rows: &[R]) -> Result<Vec<Atom>>
    where
        R: AsRef<[M]> + Sync,
        M: Borrow<Atom>,
    {
        let note = |ahead: &mut Prefetcher, batch: &[R]| {
            let members = || {
                batch
                    .iter()
                    .flat_map(|row| row.as_ref().iter().take(4))
                    .map(M::borrow)
            };
            members().for_each(|member| member.0.prefetch_record());
            members().for_each(|member| member.0.prefetch_holders());
            for row in batch {
                ahead.link(
                    ty,
                    row.as_ref()
                        .iter()
                        .map(|member| member.borrow().content_hash()),
                );
            }
        };
        self.in_batches(rows, note, |row| self.link(ty, row.as_ref()))
    }

    fn in_batches<T: Sync>(
        &self,
        items: &[T],
        note: impl Fn(&mut Prefetcher, &[T]) + Sync,
        add: impl Fn(&T) -> Result<Atom> + Sync,
    ) -> Result<Vec<Atom>> {
        let add_share = |share: &[T]| {
            let (mut atoms, mut ahead) = (Vec::with_capacity(share.len()), Prefetcher::default());
            for batch in share.chunks(Prefetcher::ENOUGH / 2) {
                note(&mut ahead, batch);
                ahead.start(self);
                batch
                    .iter()
                    .try_for_each(|item| add(item).map(|atom| atoms.push(atom)))?;
            }
            Ok(atoms)
        };
        if items.len() < 2 * SHARE {
            return add_share(items);
        }
        let step = self.begin_write()?;
        let delegation = step.for_workers();
        let shares: Vec<Vec<Atom>> = items
            .par_chunks(SHARE)
            .map(|share| delegation.run(|| add_share(share)))
            .collect::<Result<_>>()?;
        Ok(shares.into_iter().flatten().collect())
    }
}
