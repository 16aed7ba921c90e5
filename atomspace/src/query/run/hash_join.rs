//! Switches a clause from index lookups to a hash join while the query runs.
//!
//! Nobody knows in advance how many rows will reach a clause. So the run adds up what its lookups
//! have cost, and builds the table once that is as much as building will cost. This is the
//! break-even rule of the ski rental problem. By the cost model, it pays at most about twice what
//! the better choice would have.
//!
//! Costs are counted in links read from an incoming set.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Run;
use super::candidates::Source;
use super::parallel::map_chunks;
use super::relation_cache::{RelationCache, RelationKey};
use super::search::{Halt, Search, finish};
use super::table::{Cores, HashIndex, Table};
use crate::error::Result;
use crate::query::Executor;
use crate::query::ids::{ClauseId, PerVariable};
use crate::query::plan::Statistics;
use crate::store::{Atom, AtomChange, Id, Interest, TypeFilter, ValueFilter};
use crate::tuning::{
    LOOKUP_COST, MIN_CACHED_RELATION_ROWS, QUERY_CHUNK, ROWS_VALIDATED_PER_COST, TABLE_FIXED_COST,
    TABLE_ROW_COST,
};
use crate::types::Type;

/// The hash join of one clause in one run.
#[derive(Default)]
pub(super) struct JoinState {
    /// What its lookups have cost so far, on all threads.
    lookup_cost: AtomicUsize,
    table: OnceLock<Arc<Table>>,
    /// On the columns that were grounded in the first probe that had only some.
    partial_index: OnceLock<Arc<HashIndex>>,
    /// On all columns.
    full_index: OnceLock<Arc<HashIndex>>,
}

/// The matches among one chunk of a clause's candidates.
#[derive(Default)]
struct TableChunk {
    cells: Vec<Id>,
    owners: Vec<Atom>,
}

impl Run<'_> {
    /// The rows of a clause's table that may agree with a row. It is `None` if the clause has no
    /// table yet, or no index that this row has the key of.
    #[inline]
    pub(super) fn probe(&self, clause: ClauseId, row: &PerVariable<Option<Id>>) -> Option<&[Id]> {
        let state = &self.clauses[clause].join;
        let table = state.table.get()?;
        let variables = &self.pattern.clauses[clause].variables;

        let is_grounded = |column: &usize| row[variables[*column]].is_some();
        let grounded = (0..variables.len()).filter(is_grounded);
        let index = match grounded.clone().count() {
            0 => return Some(&table.cells),
            count if count == variables.len() => &state.full_index,
            _ => &state.partial_index,
        };
        let index = index.get_or_init(|| table.index(grounded.collect(), Cores::One));
        if !index.key.iter().all(is_grounded) {
            return None;
        }
        let key = index
            .key
            .iter()
            .filter_map(|&column| row[variables[column]]);
        Some(index.probe(key))
    }

    /// Whether a clause has become a hash join.
    pub fn has_table(&self, clause: ClauseId) -> bool {
        self.clauses[clause].join.table.get().is_some()
    }

    /// Adds a lookup of so many links to a clause's cost, and gets it a table if that now pays.
    #[inline]
    pub(super) fn charge_lookup(
        &self,
        executor: &mut dyn Executor,
        clause: ClauseId,
        links: usize,
    ) -> Result<(), Halt> {
        let cost = LOOKUP_COST + links;
        let before = self.clauses[clause]
            .join
            .lookup_cost
            .fetch_add(cost, Relaxed);
        if !self.pattern.clauses[clause].is_tabular {
            return Ok(());
        }

        // Only one thread crosses a threshold. The others go on with lookups until it is done.
        let crossed = before..before + cost;
        let size = self.clause_size(clause);
        if crossed.contains(&(TABLE_FIXED_COST + TABLE_ROW_COST * size)) {
            self.table(executor, clause, Cores::One)?;
        } else if crossed.contains(&(TABLE_FIXED_COST + size / ROWS_VALIDATED_PER_COST)) {
            self.reuse_table(executor, clause)?;
        }
        Ok(())
    }

    /// The table of a clause. It is built unless it can be reused.
    pub(super) fn table(
        &self,
        executor: &mut dyn Executor,
        clause: ClauseId,
        cores: Cores,
    ) -> Result<&Table> {
        if let Some(table) = self.reuse_table(executor, clause)? {
            return Ok(table);
        }

        // The subscription comes before the scan, so that no change falls between them.
        let mut cache_entry = None;
        if let Some(ty) = self.cacheable_type(clause)
            && let Some(key) = RelationKey::of(self, clause)
        {
            let size = self.clause_size(clause);
            let interest = Interest::for_cache(TypeFilter::only(ty), ValueFilter::None, size);
            cache_entry = Some((key, self.space.subscribe(interest)));
        }

        let table = Arc::new(self.build_table(executor, clause, cores)?);
        if let Some((key, changes)) = cache_entry {
            let cache = executor.session().extension::<RelationCache>();
            cache.insert(key, Arc::clone(&table), changes);
        }
        Ok(self.clauses[clause].join.table.get_or_init(|| table))
    }

    fn build_table(
        &self,
        executor: &mut dyn Executor,
        clause: ClauseId,
        cores: Cores,
    ) -> Result<Table> {
        let candidates = self.candidates(clause, self.full_source(clause));
        let chunks = map_chunks(
            executor,
            &candidates,
            QUERY_CHUNK,
            cores,
            |executor, chunk| self.match_chunk(executor, clause, chunk),
        )?;

        let mut cells = Vec::new();
        let mut owners = candidates;
        for mut chunk in chunks {
            cells.append(&mut chunk.cells);
            owners.append(&mut chunk.owners);
        }
        let width = self.pattern.clauses[clause].variables.len();
        Ok(Table::new(width, cells, owners))
    }

    fn match_chunk(
        &self,
        executor: &mut dyn Executor,
        clause: ClauseId,
        candidates: &[Atom],
    ) -> Result<TableChunk> {
        let variables = &self.pattern.clauses[clause].variables;
        let mut chunk = TableChunk::default();
        let flow = Search::new(self, executor).join_candidates(clause, candidates, &mut |search| {
            for &variable in variables {
                chunk.cells.extend(search.bound[variable]);
                // In a frame, a grounding may be another copy than the candidate's member.
                if !self.has_unique_ids {
                    chunk.owners.extend(search.grounding(variable));
                }
            }
            Ok(())
        });
        finish(flow)?;
        Ok(chunk)
    }

    /// Gives a clause the table of an equal one, from this run or from the session's cache.
    fn reuse_table(&self, executor: &mut dyn Executor, clause: ClauseId) -> Result<Option<&Table>> {
        let slot = &self.clauses[clause].join.table;
        let Some(key) = RelationKey::of(self, clause) else {
            return Ok(slot.get().map(Arc::as_ref));
        };
        let found = match self.table_in_this_run(&key) {
            Some(table) => Some(table),
            None => self.cached_table(executor, clause, &key)?,
        };
        Ok(found.map(|table| slot.get_or_init(|| table).as_ref()))
    }

    fn table_in_this_run(&self, key: &RelationKey) -> Option<Arc<Table>> {
        for clause in self.clauses.ids() {
            if let Some(table) = self.clauses[clause].join.table.get()
                && RelationKey::of(self, clause).as_ref() == Some(key)
            {
                return Some(Arc::clone(table));
            }
        }
        None
    }

    /// The table in the session's cache, if the clause matches no link that changed since.
    fn cached_table(
        &self,
        executor: &mut dyn Executor,
        clause: ClauseId,
        key: &RelationKey,
    ) -> Result<Option<Arc<Table>>> {
        if self.cacheable_type(clause).is_none() {
            return Ok(None);
        }
        let Some(cached) = executor.session().extension::<RelationCache>().get(key) else {
            return Ok(None);
        };

        // Reading the changes uses them up, so the entry counts as wrong until they are checked.
        let mut slot = cached.changes.lock();
        let Some(subscription) = slot.take() else {
            return Ok(None);
        };
        let Some(changes) = subscription.changes() else {
            return Ok(None);
        };
        let changed: Vec<Atom> = changes
            .atoms
            .iter()
            .map(AtomChange::atom)
            .cloned()
            .collect();

        let mut search = Search::new(self, executor);
        match search.join_candidates(clause, &changed, &mut |_| Err(Halt::Enough)) {
            Ok(()) => {
                *slot = Some(subscription);
                Ok(Some(Arc::clone(&cached.table)))
            }
            Err(Halt::Enough) => Ok(None),
            Err(Halt::Failed(error)) => Err(*error),
        }
    }

    /// The type of a clause's candidates, if its table may be cached. It must be large, the space
    /// must have no frames, and its top link must have a constant member.
    fn cacheable_type(&self, clause: ClauseId) -> Option<Type> {
        if !self.has_unique_ids || self.clause_size(clause) < MIN_CACHED_RELATION_ROWS {
            return None;
        }
        let Source::Lookup { anchor, .. } = self.full_source(clause) else {
            return None;
        };
        match anchor.path[..] {
            [top] => Some(top.ty),
            _ => None,
        }
    }
}
