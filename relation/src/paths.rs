//! Paths through a relation of two columns, by a breadth-first search from each source.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use tensor::Monitor;

use crate::budget::MemoryBudget;
use crate::error::Result;
use crate::trie::Trie;

/// The sources that one task searches from.
const SOURCES_PER_TASK: usize = 64;

/// Shorter walks are not watched for levels that repeat. It is a power of two.
const MIN_STEPS_BEFORE_CYCLE: u64 = 16;

/// The memory of a pair of ids, with the two tries that a join may build of it.
const BYTES_PER_PAIR: usize = 40;

/// How many steps a path may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// The fewest.
    pub least: u64,
    /// The most, if there is a bound.
    pub most: Option<u64>,
}

/// What limits a search.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Cancels it.
    pub monitor: Monitor<'a>,
    /// It is charged for the results.
    pub budget: &'a MemoryBudget,
}

/// Each source with each id that a walk of such a length leads to, once, as two columns.
pub fn reachable(
    edges: &Trie,
    sources: &[u32],
    lengths: Lengths,
    limits: Limits<'_>,
) -> Result<[Vec<u32>; 2]> {
    let search_from = |sources: &[u32]| -> Result<[Vec<u32>; 2]> {
        let mut search = Search {
            edges,
            monitor: limits.monitor,
            seen: HashSet::default(),
        };
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for &source in sources {
            let reached = search.reach(source, lengths)?;
            limits.budget.charge(reached.len() * BYTES_PER_PAIR)?;
            ends.extend(reached);
            starts.resize(ends.len(), source);
        }
        Ok([starts, ends])
    };
    let found: Vec<_> = sources
        .par_chunks(SOURCES_PER_TASK)
        .map(search_from)
        .collect::<Result<_>>()?;

    let mut columns = [Vec::new(), Vec::new()];
    for part in found {
        for (column, ids) in columns.iter_mut().zip(part) {
            column.extend(ids);
        }
    }
    Ok(columns)
}

struct Search<'a> {
    edges: &'a Trie,
    monitor: Monitor<'a>,
    seen: HashSet<u32>,
}

/// Notices when the levels of a walk begin to repeat, by Brent's algorithm.
#[derive(Default)]
struct LevelCycle {
    steps: u64,
    /// The level after a power of two of steps.
    marked: Vec<u32>,
}

impl LevelCycle {
    /// Takes each level in turn. If it is the marked one, returns the steps since.
    fn period(&mut self, level: &mut [u32]) -> Option<u64> {
        self.steps += 1;
        if self.steps < MIN_STEPS_BEFORE_CYCLE {
            return None;
        }
        level.sort_unstable();
        if self.steps.is_power_of_two() {
            self.marked = level.to_vec();
            return None;
        }
        (self.marked == level).then(|| self.steps - (1 << self.steps.ilog2()))
    }
}

impl Search<'_> {
    fn reach(&mut self, source: u32, lengths: Lengths) -> Result<Vec<u32>> {
        // A walk may come back, so up to the least length each level forgets those before it.
        if lengths.most.is_some_and(|most| most < lengths.least) {
            return Ok(Vec::new());
        }
        let mut reached = vec![source];
        self.forget(1);
        self.seen.insert(source);
        let mut cycle = LevelCycle::default();
        let mut steps_left = lengths.least;
        while steps_left > 0 {
            if let Some(period) = cycle.period(&mut reached) {
                steps_left = (steps_left - 1) % period + 1;
            }
            steps_left -= 1;
            self.forget(reached.len());
            let level_len = reached.len();
            self.append_next_level(&mut reached, 0)?;
            reached.drain(..level_len);
            if reached.is_empty() {
                break;
            }
        }

        let mut level_start = 0;
        let mut length = lengths.least;
        while level_start < reached.len() && lengths.most.is_none_or(|most| length < most) {
            let level_end = reached.len();
            self.append_next_level(&mut reached, level_start)?;
            level_start = level_end;
            length += 1;
        }
        Ok(reached)
    }

    /// Empties the set. One that a large search has grown would make each small one slow.
    fn forget(&mut self, expected: usize) {
        let used = self.seen.len().max(expected);
        self.seen.clear();
        self.seen.shrink_to(8 * used.max(64));
    }

    fn append_next_level(&mut self, reached: &mut Vec<u32>, level_start: usize) -> Result<()> {
        self.monitor.check()?;
        let edges = self.edges.view();
        for index in level_start..reached.len() {
            for &next in edges.list(&[reached[index]]) {
                if self.seen.insert(next) {
                    reached.push(next);
                }
            }
        }
        Ok(())
    }
}

/// One shortest path from `source` to each id that it reaches, itself included, with both ends.
/// With `targets`, which are sorted, only to those. The search stops when it has found them all.
pub fn shortest_paths(
    edges: &Trie,
    source: u32,
    targets: Option<&[u32]>,
    limits: Limits<'_>,
) -> Result<Vec<Vec<u32>>> {
    let edges = edges.view();
    let mut parents = HashMap::default();
    parents.insert(source, source);
    let mut queue = vec![source];
    let mut paths = Vec::new();
    let mut next = 0;
    while let Some(&node) = queue.get(next) {
        limits.monitor.check()?;
        next += 1;
        if targets.is_none_or(|targets| targets.binary_search(&node).is_ok()) {
            let path = path_to(node, &parents);
            limits.budget.charge(BYTES_PER_PAIR * (path.len() + 4))?;
            paths.push(path);
            if targets.is_some_and(|targets| targets.len() == paths.len()) {
                break;
            }
        }
        for &child in edges.list(&[node]) {
            parents.entry(child).or_insert_with(|| {
                queue.push(child);
                node
            });
        }
    }
    Ok(paths)
}

/// The source is its own parent.
fn path_to(mut node: u32, parents: &HashMap<u32, u32>) -> Vec<u32> {
    let mut path = vec![node];
    while parents[&node] != node {
        node = parents[&node];
        path.push(node);
    }
    path.reverse();
    path
}
