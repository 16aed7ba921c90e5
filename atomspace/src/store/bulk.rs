//! Adding many atoms at once, on all cores.

use std::borrow::Borrow;

use rayon::prelude::*;

use super::{Atom, AtomSpace};
use crate::error::Result;
use crate::types::Type;

/// Fewer atoms than this are not worth handing to another thread.
const SHARE: usize = 4096;

impl AtomSpace {
    /// Adds a node for each name, on all cores, and returns them in order.
    /// After an error, some of the nodes may have been added.
    pub fn nodes<N: AsRef<str> + Sync>(&self, ty: Type, names: &[N]) -> Result<Vec<Atom>> {
        in_parallel(names, |name| self.node(ty, name.as_ref()))
    }

    /// Adds a link for each row of members, on all cores, and returns them in order.
    /// After an error, some of the links may have been added.
    pub fn links<R, M>(&self, ty: Type, rows: &[R]) -> Result<Vec<Atom>>
    where
        R: AsRef<[M]> + Sync,
        M: Borrow<Atom>,
    {
        in_parallel(rows, |members| self.link(ty, members.as_ref()))
    }
}

fn in_parallel<T: Sync>(
    items: &[T],
    add: impl Fn(&T) -> Result<Atom> + Sync + Send,
) -> Result<Vec<Atom>> {
    if items.len() < 2 * SHARE {
        return items.iter().map(add).collect();
    }
    items.par_iter().with_min_len(SHARE).map(add).collect()
}
