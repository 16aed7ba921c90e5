//! Adding many atoms at once: in chunks on all cores, and within a chunk, in prefetched batches.

use std::borrow::Borrow;

use rayon::prelude::*;

use super::insert::PREFETCHED_MEMBERS;
use super::{Atom, AtomSpace, Prefetcher};
use crate::error::Result;
use crate::tuning::{INSERT_CHUNK, PREFETCH_BATCH};
use crate::types::Type;

impl AtomSpace {
    /// Adds a node for each name, on all cores, and returns them in order.
    /// After an error, some of the nodes may have been added.
    pub fn nodes<N: AsRef<str> + Sync>(&self, ty: Type, names: &[N]) -> Result<Vec<Atom>> {
        let announce = |prefetcher: &mut Prefetcher, batch: &[N]| {
            for name in batch {
                prefetcher.push(Prefetcher::hash_of(ty, name.as_ref()), ty);
            }
        };
        self.add_in_parallel(names, announce, |name| self.node(ty, name.as_ref()))
    }

    /// Adds a link for each row of members, on all cores, and returns them in order.
    /// After an error, some of the links may have been added.
    pub fn links<R, M>(&self, ty: Type, rows: &[R]) -> Result<Vec<Atom>>
    where
        R: AsRef<[M]> + Sync,
        M: Borrow<Atom>,
    {
        let announce = |prefetcher: &mut Prefetcher, batch: &[R]| {
            let members = batch
                .iter()
                .flat_map(|row| row.as_ref().iter().take(PREFETCHED_MEMBERS));
            for member in members.clone() {
                member.borrow().prefetch();
            }
            for member in members {
                member.borrow().handle.prefetch_incoming();
            }
            for row in batch {
                let hashes = row
                    .as_ref()
                    .iter()
                    .map(|member| member.borrow().content_hash());
                prefetcher.push_link(ty, hashes);
            }
        };
        self.add_in_parallel(rows, announce, |row| self.link(ty, row.as_ref()))
    }

    /// Calls `announce` on each batch of items, and then `add` on each item of the batch.
    fn add_in_parallel<T: Sync>(
        &self,
        items: &[T],
        announce: impl Fn(&mut Prefetcher, &[T]) + Sync,
        add: impl Fn(&T) -> Result<Atom> + Sync,
    ) -> Result<Vec<Atom>> {
        let add_chunk = |chunk: &[T]| {
            let mut atoms = Vec::with_capacity(chunk.len());
            let mut prefetcher = Prefetcher::default();
            for batch in chunk.chunks(PREFETCH_BATCH) {
                announce(&mut prefetcher, batch);
                prefetcher.start(self);
                for item in batch {
                    atoms.push(add(item)?);
                }
            }
            Ok(atoms)
        };
        if items.len() < 2 * INSERT_CHUNK {
            return add_chunk(items);
        }

        let guard = self.begin_write()?;
        let access = guard.for_workers();
        let chunks: Vec<Vec<Atom>> = items
            .par_chunks(INSERT_CHUNK)
            .map(|chunk| access.run(|| add_chunk(chunk)))
            .collect::<Result<_>>()?;
        Ok(chunks.into_iter().flatten().collect())
    }
}
