//! The fixed point of rules that only pass whole rows of bits on, without rounds.
//!
//! If every rule is linear and hands the packed column on, each of its instances says that one row
//! includes another. That is so for closure, for paths of any regular form, and for annotations or
//! rights that are inherited. The rows of a strongly connected component of those inclusions are
//! equal. So each component is found once, from the components below it (Purdom's algorithm).

use std::sync::Arc;

use rayon::prelude::*;
use tensor::Monitor;
use tensor::algorithms::tarjan;

use super::bits::BitRows;
use super::derived::Derived;
use super::host::Host;
use super::rounds::{Rounds, Tables};
use super::row::OwnedRow;
use crate::error::Result;
use crate::relation::Relation;
use crate::trie::Trie;

impl Rounds<'_> {
    /// The first `wanted` relations. The rows of all matrices are numbered as the *nodes* of a graph.
    pub(super) fn condense(&self, wanted: usize) -> Result<Vec<Derived>> {
        let mut first_nodes = vec![0];
        for (relation, shape) in self.shapes.iter().enumerate() {
            first_nodes.push(first_nodes[relation] + shape.row_count() as u32);
        }
        let inclusions = self.inclusions(&first_nodes)?;
        let edges = inclusions.trie(&[0, 1])?;
        let node_count = first_nodes[self.shapes.len()] as usize;
        let monitor = Monitor {
            progress: None,
            ..self.monitor
        };
        let components = tarjan(node_count, |node| edges.list(&[node]), monitor)?;
        let count = components.iter().max().map_or(0, |last| last + 1);

        let of_nodes = |nodes: &Vec<u32>| {
            nodes
                .iter()
                .map(|&node| components[node as usize])
                .collect()
        };
        let below =
            Relation::new(inclusions.columns().iter().map(of_nodes).collect()).trie(&[0, 1])?;
        let mut seeds = vec![Vec::new(); 2];
        for (relation, seed) in self.program.seeds.iter().enumerate() {
            let shape = &self.shapes[relation];
            let columns = shape.keys_first(&Vec::from_iter(seed.columns()));
            for row in 0..seed.len() {
                let node = first_nodes[relation] + shape.row_of(columns.iter().map(|ids| ids[row]));
                seeds[0].push(components[node as usize]);
            }
            seeds[1].extend(&seed.columns()[shape.packed]);
        }
        let rows =
            Arc::new(self.fill_rows(count, &below, &*Relation::new(seeds).trie(&[0, 1])?)?);

        let mut relations = Vec::new();
        for relation in 0..wanted {
            let own =
                &components[first_nodes[relation] as usize..first_nodes[relation + 1] as usize];
            let len = own
                .iter()
                .map(|&row| u64::from(rows[row as usize].len))
                .sum();
            let rows = BitRows::Shared {
                rows: Arc::clone(&rows),
                index_of_row: own.into(),
            };
            relations.push(self.derived_bits(relation, len, rows));
        }
        Ok(relations)
    }

    /// Pairs of a node and one that it includes. Each variant gets every row of its input as if it
    /// were new, with the row's node in place of a word, and hands that on.
    fn inclusions(&self, first_nodes: &[u32]) -> Result<Relation> {
        let host = Host::new(self.monitor, self.budget);
        let mut pairs = vec![Vec::new(); 2];
        for variant in self.variants(true)? {
            let source = variant.input.relation;
            let mut input = vec![Vec::new(); self.shapes[source].key_lens.len() + 2];
            for (row, node) in (0..).zip(first_nodes[source]..first_nodes[source + 1]) {
                let numbers = self.shapes[source]
                    .keys_of(row)
                    .into_iter()
                    .chain([0, node]);
                input
                    .iter_mut()
                    .zip(numbers)
                    .for_each(|(column, number)| column.push(number));
            }

            let target = variant.output.relation;
            for part in host.join(&variant.plan, Some(&input))? {
                for (row, &node) in part[part.len() - 1].iter().enumerate() {
                    let keys = part.iter().map(|column| column[row]);
                    pairs[0].push(first_nodes[target] + self.shapes[target].row_of(keys));
                    pairs[1].push(node);
                }
            }
        }
        Ok(Relation::new(pairs))
    }

    /// The row of each component: its seeds, and the rows of those below it. Components of one
    /// height do not depend on each other, so they are filled on all cores.
    fn fill_rows(&self, count: u32, below: &Trie, seeds: &Trie) -> Result<Vec<OwnedRow>> {
        let mut heights = vec![0_u32; count as usize];
        for component in 0..count {
            let others = below
                .list(&[component])
                .iter()
                .filter(|&&other| other != component);
            let height = others.map(|&other| heights[other as usize] + 1).max();
            heights[component as usize] = height.unwrap_or(0);
        }
        let mut order = Vec::from_iter(0..count);
        order.sort_by_key(|&component| heights[component as usize]);

        let mut rows = Vec::from_iter((0..count).map(|_| OwnedRow::default()));
        for level in order.chunk_by(|&a, &b| heights[a as usize] == heights[b as usize]) {
            self.monitor.check()?;
            let fill = |&component: &u32| {
                let sources = below
                    .list(&[component])
                    .iter()
                    .map(|&other| &rows[other as usize]);
                let row = OwnedRow::union(sources, seeds.list(&[component]));
                self.budget.charge(row.bytes())?;
                Ok(row)
            };
            let filled: Vec<OwnedRow> = level.par_iter().map(fill).collect::<Result<_>>()?;
            for (&component, row) in level.iter().zip(filled) {
                rows[component as usize] = row;
            }
        }
        Ok(rows)
    }
}
