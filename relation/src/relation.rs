//! Relations: sets of rows, with the tries that have been asked for.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rayon::prelude::*;
use smallvec::SmallVec;
use tensor::{ExternalMemory, Runtime, Vector, VectorSharing};

use crate::device::{Device, unless_beyond};
use crate::error::Result;
use crate::sort::build_trie;
use crate::trie::{Trie, TrieView};
use crate::tuning::{MIN_DEVICE_SORT_ROWS, SORT_CHUNK_LEN, SORT_COST};

/// An order of a relation's columns.
pub(crate) type ColumnOrder = SmallVec<[usize; 4]>;

/// An immutable set of rows of ids. A row that is given twice counts once.
#[derive(Debug)]
pub struct Relation {
    columns: Arc<[Vec<u32>]>,
    /// The same memory as vectors. A device attaches its copies to them, which all tries share.
    vectors: OnceLock<Vec<Vector<u32>>>,
    tries: Mutex<Vec<(ColumnOrder, Arc<Trie>)>>,
}

/// One column, as the memory of a vector.
struct SharedColumn {
    columns: Arc<[Vec<u32>]>,
    index: usize,
}

impl ExternalMemory<u32> for SharedColumn {
    fn items(&self) -> &[u32] {
        &self.columns[self.index]
    }

    fn items_mut(&mut self) -> Option<&mut [u32]> {
        None
    }
}

impl Relation {
    /// # Panics
    /// If there is no column, or they differ in length.
    pub fn new(columns: Vec<Vec<u32>>) -> Self {
        assert!(
            columns
                .iter()
                .all(|column| column.len() == columns[0].len())
                && !columns.is_empty()
        );
        Self {
            columns: columns.into(),
            vectors: OnceLock::new(),
            tries: Mutex::default(),
        }
    }

    /// The rows of some tables of `width` columns, one table after another.
    pub fn concat(width: usize, parts: &[&[Vec<u32>]]) -> Self {
        Self::new(concat_columns(width, parts))
    }

    /// The rows as they were given.
    pub fn columns(&self) -> &[Vec<u32>] {
        &self.columns
    }

    /// The number of rows as they were given.
    pub fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The trie whose first levels are these columns. It is built on first use, on the CPU.
    pub fn trie(&self, leading: &[usize]) -> Result<Arc<Trie>> {
        self.placed_trie(leading, &Runtime::on_cpu())
    }

    /// Like [`Self::trie`], but it is built where `runtime` places that.
    pub fn placed_trie(&self, leading: &[usize], runtime: &Runtime<'_>) -> Result<Arc<Trie>> {
        for (order, trie) in self.tries.lock().iter() {
            if order.starts_with(leading) {
                return Ok(Arc::clone(trie));
            }
        }

        // No lock is held while it is built, since rayon may run another query on this thread.
        let mut order = ColumnOrder::from(leading);
        order.extend((0..self.columns.len()).filter(|column| !leading.contains(column)));
        let trie = Arc::new(self.build_trie(&order, runtime)?);
        self.tries.lock().push((order, Arc::clone(&trie)));
        Ok(trie)
    }

    fn build_trie(&self, order: &[usize], runtime: &Runtime<'_>) -> Result<Trie> {
        Trie::check_size(self.len(), order.len())?;
        let cost = SORT_COST * (self.len() * order.len()) as f64;
        let vectors = || Vec::from_iter(order.iter().map(|&column| self.vectors()[column].clone()));
        if self.len() >= MIN_DEVICE_SORT_ROWS
            && let Some(device) = Device::choose(runtime, cost, vectors)?
            && let Some(trie) =
                unless_beyond(device.joins().build_trie(&vectors(), runtime.monitor()))?
        {
            return Ok(trie);
        }
        let columns: Vec<&[u32]> = order.iter().map(|&column| &*self.columns[column]).collect();
        Ok(build_trie(&columns))
    }

    fn vectors(&self) -> &[Vector<u32>] {
        self.vectors.get_or_init(|| {
            let mut vectors = Vec::new();
            for index in 0..self.columns.len() {
                let columns = Arc::clone(&self.columns);
                vectors.push(Vector::from_external(SharedColumn { columns, index }));
            }
            vectors
        })
    }

    /// The tries that have been asked for, each after the order of its columns.
    pub(crate) fn built_tries(&self) -> Vec<(ColumnOrder, Arc<Trie>)> {
        self.tries.lock().clone()
    }

    /// Whether it has this row.
    pub fn contains(&self, row: &[u32]) -> Result<bool> {
        let order: ColumnOrder = (0..row.len()).collect();
        let (last, prefix) = row.split_last().expect("a relation has a column");
        Ok(self.trie(&order)?.list(prefix).binary_search(last).is_ok())
    }

    /// The same rows, ascending and each once. They are sorted where `runtime` places that.
    pub fn distinct(&self, runtime: &Runtime<'_>) -> Result<Self> {
        let order: ColumnOrder = (0..self.columns.len()).collect();
        let trie = self.placed_trie(&order, runtime)?;
        let mut columns = vec![Vec::new(); order.len()];
        append_subtree(trie.view(), 0, trie.view().all_keys(), &mut columns);
        let distinct = Self::new(columns);
        distinct.tries.lock().push((order, trie));
        Ok(distinct)
    }

    /// The columns `wanted`, of the rows that have the ids `ids` in the columns `given`. It costs
    /// what it returns. With no column wanted, there is one column with a 0 if there is any such row.
    pub fn select(&self, given: &[usize], ids: &[u32], wanted: &[usize]) -> Result<Self> {
        let trie = self.trie(&[given, wanted].concat())?;
        let view = trie.view();
        if wanted.is_empty() {
            let (last, prefix) = ids.split_last().expect("some column is given");
            let exists = view.list(prefix).binary_search(last).is_ok();
            return Ok(Self::new(vec![vec![0; usize::from(exists)]]));
        }

        let mut columns = vec![Vec::new(); wanted.len()];
        append_subtree(view, given.len(), view.descend(ids), &mut columns);
        Ok(Self::new(columns))
    }

    /// A semi-join: the rows that have one of `ids` in a column. `None` if they are more than `limit`.
    pub fn select_any(&self, column: usize, ids: &[u32], limit: usize) -> Result<Option<Self>> {
        let mut order = vec![column];
        order.extend((0..self.columns.len()).filter(|other| *other != column));
        let trie = self.trie(&order)?;
        let view = trie.view();
        // Each of these loops has no load that waits for another, so their cache misses overlap.
        let ranks = Vec::from_iter(ids.iter().filter_map(|id| view.rank(*id)));
        let mut least = ranks.len();
        if order.len() > 1 {
            least = ranks.iter().map(|&rank| view.children(0, rank).len()).sum();
        }
        if least > limit {
            return Ok(None);
        }
        let mut columns = Vec::from_iter(order.iter().map(|_| Vec::with_capacity(least)));
        for rank in ranks {
            append_subtree(view, 0, rank..rank + 1, &mut columns);
            if columns[0].len() > limit {
                return Ok(None);
            }
        }
        columns[..=column].rotate_left(1);
        Ok(Some(Self::new(columns)))
    }

    /// The rows that pass a test, which gets their numbers.
    #[must_use]
    pub fn filter(&self, mut passes: impl FnMut(usize) -> bool) -> Self {
        let mut columns = vec![Vec::new(); self.columns.len()];
        for row in 0..self.len() {
            if passes(row) {
                for (kept, column) in columns.iter_mut().zip(self.columns()) {
                    kept.push(column[row]);
                }
            }
        }
        Self::new(columns)
    }
}

pub(crate) fn concat_columns(width: usize, parts: &[&[Vec<u32>]]) -> Vec<Vec<u32>> {
    let len: usize = parts.iter().map(|part| part[0].len()).sum();
    let concat = |column: usize| {
        let mut ids = Vec::with_capacity(len);
        for part in parts {
            ids.extend_from_slice(&part[column]);
        }
        ids
    };
    if len < SORT_CHUNK_LEN {
        return (0..width).map(concat).collect();
    }
    (0..width).into_par_iter().map(concat).collect()
}

/// Appends the rows below some values of a level. `columns` are for that level and those after it.
fn append_subtree(
    trie: TrieView<'_>,
    level: usize,
    positions: Range<usize>,
    columns: &mut [Vec<u32>],
) {
    let Some((column, deeper)) = columns.split_first_mut() else {
        return;
    };
    let values = trie.values(level, positions.clone());
    if deeper.is_empty() {
        column.extend_from_slice(values);
        return;
    }
    for (position, &id) in positions.zip(values) {
        append_subtree(trie, level + 1, trie.children(level, position), deeper);
        column.resize(deeper[0].len(), id);
    }
}
