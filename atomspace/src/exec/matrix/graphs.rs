//! Distances, components and message passing.

use super::algebra::{COST_OF_AN_ENTRY, Combine, divided};
use super::progress::Progress;
use super::{Axis, Matrix};
use crate::error::Result;
use crate::exec::Context;
use crate::formula::backend::Data;
use crate::formula::library::{Fold, Sorted, Structure};
use crate::formula::{Graph, Site};
use crate::value::Vector;

/// What following an edge costs the CPU, in entries of a product.
const COST_OF_AN_EDGE: usize = 8;

/// A sparse matrix is a graph of the atoms of both its sides, with an edge from the row of each
/// entry to its column. Results have a row for each of those atoms.
impl Matrix {
    /// The fewest edges from any of the `sources` to each node, and infinity where none lead.
    /// The entries' numbers play no part. A source without edges is a node too.
    pub fn distances(&self, context: &Context, sources: &Axis) -> Result<Self> {
        let entries = &self.expect_sparse("distances")?.with_nodes(sources)?;
        let (nodes, (graph, _)) = (&entries.nodes()?.atoms, entries.square(false)?);
        let mut sources = nodes.positions_of(sources, "nodes of the graph")?.to_vec();
        sources.sort_unstable();
        sources.dedup();
        let progress = Progress::new(context, "distances", nodes.len());
        let steps = match sources.len().min(graph.columns.len()) {
            0 => (0..nodes.len() as u32)
                .map(|it| sources.binary_search(&it).map_or(u32::MAX, |_| 0))
                .collect(),
            _ => self.site_of_walk(context, graph)?.engine().distances(
                graph,
                &sources,
                &mut |it| progress.reach(it),
            )?,
        };
        let distance = |&steps: &u32| {
            if steps == u32::MAX {
                f64::INFINITY
            } else {
                steps.into()
            }
        };
        Ok(Self::vector(
            Data::F64(steps.iter().map(distance).collect()),
            nodes.clone(),
        ))
    }

    /// For each node, the number of its component, with edges followed both ways. Components are
    /// numbered from 0, in the order of their first nodes.
    pub fn components(&self, context: &Context) -> Result<Self> {
        let entries = self.expect_sparse("components")?;
        let (nodes, (graph, _)) = (&entries.nodes()?.atoms, entries.square(false)?);
        let firsts: Vector<u32> = match graph.columns.len() {
            0 => (0..nodes.len() as u32).collect(),
            _ => self
                .site_of_walk(context, graph)?
                .engine()
                .components(graph)?,
        };
        let (mut numbers, mut count) = (Vec::with_capacity(nodes.len()), 0.0);
        for &first in &firsts {
            numbers.push(numbers.get(first as usize).copied().unwrap_or(count));
            count += f64::from(first as usize + 1 == numbers.len());
        }
        Ok(Self::vector(Data::F64(numbers.into()), nodes.clone()))
    }

    fn site_of_walk<'a>(&self, context: &'a Context, graph: &Structure) -> Result<Site<'a>> {
        let work = graph.columns.len() * COST_OF_AN_ENTRY * COST_OF_AN_EDGE;
        context.site(
            work,
            &[&self.data],
            size_of::<u32>() * (graph.steps() + 3 * graph.height()),
        )
    }

    /// Sends each node's row of `features`, times the entry, along each of its edges, and combines
    /// what each node receives; one that receives nothing gets zeros. A mean divides by the sum of
    /// the entries.
    ///
    /// In an [incidence matrix](Self::incidence), each link combines its members' rows, and each
    /// member those of its links.
    pub fn pass_messages(
        &self,
        context: &Context,
        features: &Self,
        combine: Combine,
    ) -> Result<Self> {
        let entries = self.expect_sparse("message passing")?;
        let nodes = if entries.is_incidence {
            &entries.columns
        } else {
            &entries.nodes()?.atoms
        };
        let mut features = features.lined_up(context, nodes, "message passing")?;
        if entries.is_incidence {
            features = self.receive(context, (&entries.structure, None), &features, combine)?;
        }
        let (structure, before): &Sorted = if entries.is_incidence {
            entries.structure.transposed()?
        } else {
            entries.square(true)?
        };
        self.receive(context, (structure, Some(before)), &features, combine)?
            .with_rows(nodes.clone())
    }

    fn receive(
        &self,
        context: &Context,
        (structure, order): (&Structure, Option<&Vector<u32>>),
        features: &Self,
        combine: Combine,
    ) -> Result<Self> {
        let (height, width) = (
            structure.height(),
            features.expect_dense("message passing")?.1,
        );
        let received = self.fold_with(context, structure, order, features, combine.fold())?;
        let received = Self::of_rows(received, height, width, None).across(features.columns());
        if combine != Combine::Mean {
            return Ok(received);
        }
        let ones =
            context.matrix(Graph::constant(received.element(), 1.0).spread(structure.width))?;
        let weights = Graph::input(self.fold_with(context, structure, order, &ones, Fold::Sum)?);
        context.matrix(divided(
            received.graph(),
            if width.is_some() {
                weights.reshape(&[height, 1])
            } else {
                weights
            },
        ))
    }
}
