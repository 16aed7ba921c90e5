//! Builds sparse matrices: from a query's matches, a table, hyperedges, or a list of entries.
//!
//! Each numbers its atoms, sorts the `[row, column]` pairs into CSR, and adds up duplicates.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use tensor::{Data, Runtime, Vector};

use super::axis::Origin;
use super::edge_links::{EdgeLinks, EntryLinks};
use super::gather::{Column, complement, take_rows, visible_copies};
use super::layout::check_extent;
use super::merged::Merged;
use super::numbering::{Numbered, number_by_content, number_by_name, sorted_by_name};
use super::resident::resident_matrix;
use super::sparse::{Nodes, SparseLayout};
use super::tables::TableEdges;
use super::{Axis, Combine, Matrix};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::query::Query;
use crate::select::Table;
use crate::store::rows::CHUNK_ROWS;
use crate::store::{Atom, Id};
use crate::value::Value;

/// Where on its link an edge's weight is.
#[derive(Clone, Debug)]
pub struct Weights {
    key: Atom,
    position: Option<usize>,
    default: Option<f64>,
}

/// A weight for each of some links.
struct LinkWeights {
    data: Data,
    /// The positions of the links that were extracted since they were found. Their weights are void.
    extracted: Vec<u32>,
}

impl Weights {
    /// The single number under `key`.
    pub fn under(key: &Atom) -> Self {
        Self {
            key: key.clone(),
            position: None,
            default: None,
        }
    }

    /// The number at this position of a longer value, such as 2 for a `CountTruthValue`'s count.
    #[must_use]
    pub fn position(self, position: usize) -> Self {
        Self {
            position: Some(position),
            ..self
        }
    }

    /// The weight of a link that has no value, which is otherwise an error.
    #[must_use]
    pub fn or(self, default: f64) -> Self {
        Self {
            default: Some(default),
            ..self
        }
    }

    fn read(&self, context: &Context, links: &[Atom], origin: &Origin) -> Result<LinkWeights> {
        let default = self.default.as_ref().map(std::slice::from_ref);
        let rows = Column {
            space: context.space(),
            key: &self.key,
            default,
            origin,
        }
        .read(links)?;
        let width = rows.width;
        let data = match self.position {
            None | Some(0) if width == 1 => rows.data,
            Some(position) if position < width => {
                check_extent(rows.data.len() / 2)?;
                let indices = (0..links.len())
                    .map(|link| (link * width + position) as u32)
                    .collect();
                take_rows(rows.data, 1, &indices, context.monitor())?
            }
            // Every link has the default.
            _ if links.iter().all(|link| link.value(&self.key).is_none()) => rows.data,
            position => {
                return Err(MatrixError::WeightPosition {
                    width,
                    key: self.key.excerpt(),
                    position,
                }
                .into());
            }
        };
        Ok(LinkWeights {
            data,
            extracted: rows.dropped_rows,
        })
    }
}

impl Matrix {
    /// A sparse matrix with a row for each grounding of the query's first variable, a column for
    /// each of its second, and an entry for each pair that is found.
    ///
    /// The entry is the weight on the link that matches the clause with both variables. Without
    /// `weights` it is 1. Entries add up where further variables make a pair come again, and so do
    /// the weights of the links that different branches of a `Choice` or an `Or` find.
    ///
    /// The session keeps the unweighted matrix of one large relation, wherever it is. Making it
    /// again reads only the edges that have changed.
    pub fn of_query(
        context: &mut Context,
        query: &Query,
        weights: Option<&Weights>,
    ) -> Result<Self> {
        let _isolation = context.space().isolate()?;
        if weights.is_none()
            && let Some(relation) = query.edge_relation(context)?
            && let Some(matrix) = resident_matrix(context, &relation)?
        {
            return Ok(matrix);
        }

        let mut edges = query.edges(context, weights.map(|weights| &weights.key))?;
        check_extent(edges.ends.len())?;
        let mut links = edges.links.take().map(Axis::from);

        let mut numbers = None;
        if let Some(weights) = weights {
            let Some(found) = links.clone() else {
                let expected = "a clause with both variables, whose links carry the weights";
                return Err(Error::wrong_operand(
                    "a weighted matrix",
                    expected,
                    &query.as_atom().into(),
                ));
            };
            let LinkWeights {
                mut data,
                extracted,
            } = weights.read(context, &found, &Origin::Query)?;
            if !extracted.is_empty() {
                let remaining = complement(found.len(), &extracted);
                edges.ends = remaining
                    .iter()
                    .map(|&edge| edges.ends[edge as usize])
                    .collect();
                links = Some(found.select(&remaining));
                data = take_rows(data, 1, &remaining, context.monitor())?;
            }
            numbers = Some(data);
        }

        let ends = number_by_name(edges.ends.as_flattened())?;
        let mut assembled = assemble_graph(context, ends, numbers)?;
        assembled.layout.links = links.map(|atoms| {
            EntryLinks::Listed(EdgeLinks {
                atoms,
                sort_permutation: assembled.sort_permutation.clone(),
                run_offsets: assembled.run_offsets.clone(),
                transpositions: Vec::new(),
                may_repeat: edges.may_repeat_links,
            })
        });
        Ok(assembled.into_matrix())
    }

    /// A sparse matrix with an entry for each row of a table. The first column has the atom of the
    /// entry's row, the second that of its column, and a third, if there is one, its weight.
    ///
    /// Without weights each row counts 1. Entries at the same pair add up. A row that lacks an atom
    /// is left out. Both sides are sorted by name.
    pub fn of_table(context: &Context, table: &Table) -> Result<Self> {
        let TableEdges { ends, weights } = TableEdges::read(table)?;
        check_extent(ends.len() / 2)?;

        // Ids tell atoms apart only within one space. The table may come from another, or a server.
        let space = context.space();
        let ends = if space.is_flat() && ends.iter().all(|end| space.lineage_owns(end)) {
            let ids: Vec<Id> = ends.iter().map(|end| end.id()).collect();
            number_by_name(&ids)?
        } else {
            number_by_content(&ends)?
        };
        let weights = weights.map(|weights| Vector::from(weights).into());
        Ok(assemble_graph(context, ends, weights)?.into_matrix())
    }

    /// A sparse matrix with a row for each of these links, and a column for each of their members.
    /// An entry is how often the link holds the member, times its weight.
    pub fn incidence(context: &Context, links: &Axis, weights: Option<&Weights>) -> Result<Self> {
        let space = context.space();
        let _isolation = space.isolate()?;
        if let Some(node) = links.iter().find(|atom| !atom.is_link()) {
            return Err(Error::wrong_operand(
                "an incidence matrix",
                "links",
                &node.into(),
            ));
        }

        let mut members = Vec::new();
        let mut member_rows = Vec::new();
        for (row, link) in visible_copies(space, links).iter().enumerate() {
            check_extent(members.len() + link.members().len())?;
            for member in link.members() {
                members.push(space.find(member).unwrap_or_else(|| member.clone()));
                member_rows.push(row as u32);
            }
        }
        // Ids tell atoms apart only within one lineage of spaces.
        let (columns, member_columns) = if members.iter().all(|member| space.lineage_owns(member)) {
            let ids: Vec<Id> = members.iter().map(Atom::id).collect();
            let numbered = number_by_name(&ids)?;
            (numbered.atoms, numbered.positions.freeze())
        } else {
            let columns = sorted_by_name(members.clone());
            let positions = columns.expect_positions(&members, "members")?;
            (columns, positions)
        };
        let pairs: Vec<[u32; 2]> = member_rows
            .iter()
            .zip(&member_columns)
            .map(|(&row, &column)| [row, column])
            .collect();

        let mut numbers = None;
        if let Some(weights) = weights
            && !pairs.is_empty()
        {
            let LinkWeights { data, extracted } = weights.read(context, links, links.origin())?;
            if !extracted.is_empty() {
                let remaining = links.select(&complement(links.len(), &extracted));
                return Self::incidence(
                    context,
                    &remaining.with_origin(Origin::Query),
                    Some(weights),
                );
            }
            numbers = Some(take_rows(data, 1, &member_rows.into(), context.monitor())?);
        }
        let mut assembled = assemble(context, links.clone(), columns, &pairs, numbers)?;
        assembled.layout.is_incidence = true;
        Ok(assembled.into_matrix())
    }

    /// A sparse matrix with one of `numbers` at each pair of a row and a column. Those at the same
    /// pair add up.
    pub fn sparse(
        context: &Context,
        [rows, columns]: [Axis; 2],
        pairs: &[[u32; 2]],
        numbers: impl Into<Value>,
    ) -> Result<Self> {
        let numbers = Self::try_from(&numbers.into())?;
        check_extent(pairs.len().max(rows.len()).max(columns.len()))?;
        if numbers.data.len() != pairs.len() {
            return Err(numbers
                .operand()
                .refuse("a sparse matrix", "one number for each pair"));
        }
        for (side, len) in [rows.len(), columns.len()].into_iter().enumerate() {
            let greatest = pairs
                .par_iter()
                .with_min_len(CHUNK_ROWS)
                .map(|pair| pair[side])
                .max();
            if let Some(index) = greatest
                && index as usize >= len
            {
                return Err(Error::OutOfRange {
                    index: index.into(),
                    len,
                });
            }
        }
        Ok(assemble(context, rows, columns, pairs, Some(numbers.data))?.into_matrix())
    }
}

/// The nodes that occur on one side of the edges.
struct UsedNodes {
    atoms: Axis,
    /// The position of each among all nodes.
    nodes: Vector<u32>,
}

/// Rewrites pairs of node numbers, so that each side counts only the nodes that it has.
fn renumber_sides(nodes: &Axis, pairs: &mut [[u32; 2]]) -> [UsedNodes; 2] {
    let is_used: Vec<[AtomicBool; 2]> = nodes.iter().map(|_| Default::default()).collect();
    pairs.par_iter().with_min_len(CHUNK_ROWS).for_each(|pair| {
        for (side, &node) in pair.iter().enumerate() {
            // Storing what is there already would take the cache line from every other core.
            let flag = &is_used[node as usize][side];
            if !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
    });

    std::array::from_fn(|side| {
        let all_nodes = 0..nodes.len() as u32;
        let used: Vector<u32> = all_nodes
            .filter(|&node| is_used[node as usize][side].load(Relaxed))
            .collect();
        if used.len() == nodes.len() {
            return UsedNodes {
                atoms: nodes.clone(),
                nodes: used,
            };
        }
        let mut new_numbers = vec![0; nodes.len()];
        for (number, &node) in used.iter().enumerate() {
            new_numbers[node as usize] = number as u32;
        }
        pairs
            .par_iter_mut()
            .with_min_len(CHUNK_ROWS)
            .for_each(|pair| pair[side] = new_numbers[pair[side] as usize]);
        let atoms: Vec<Atom> = used
            .par_iter()
            .with_min_len(CHUNK_ROWS)
            .map(|&node| nodes[node as usize].clone())
            .collect();
        UsedNodes {
            atoms: atoms.into(),
            nodes: used,
        }
    })
}

/// A new sparse matrix, and how its entries relate to the pairs. See [`EdgeLinks`] for the last two.
struct Assembled {
    layout: SparseLayout,
    data: Data,
    sort_permutation: Vector<u32>,
    run_offsets: Option<Vector<u32>>,
}

impl Assembled {
    fn into_matrix(self) -> Matrix {
        Matrix {
            data: self.data,
            layout: self.layout.into(),
        }
    }
}

/// The matrix of a graph. `ends` has the source and then the target of each edge.
fn assemble_graph(context: &Context, ends: Numbered, weights: Option<Data>) -> Result<Assembled> {
    let Numbered {
        atoms,
        mut positions,
    } = ends;
    context.check_interrupt()?;
    let (pairs, _) = positions.as_mut_slice().as_chunks_mut();
    let [rows, columns] = renumber_sides(&atoms, pairs);

    let mut assembled = assemble(context, rows.atoms, columns.atoms, pairs, weights)?;
    assembled.layout.nodes = Nodes {
        atoms,
        of_rows: rows.nodes,
        of_columns: columns.nodes,
    }
    .into();
    Ok(assembled)
}

/// Sorts the pairs on the host. Without `weights`, each pair counts 1.
fn assemble(
    context: &Context,
    rows: Axis,
    columns: Axis,
    pairs: &[[u32; 2]],
    weights: Option<Data>,
) -> Result<Assembled> {
    let merged = Merged::new(pairs, [rows.len(), columns.len()])?;
    context.check_interrupt()?;
    let is_weighted = weights.is_some();
    let values = match weights {
        Some(weights) => merged.combine(weights.into(), Combine::Sum)?,
        None => merged.counts()?,
    };
    let run_offsets = merged.runs.map(|runs| runs.offsets().clone());

    let data = Runtime::on_cpu()
        .with_monitor(context.monitor())
        .evaluate(values)?;
    let mut layout = SparseLayout::new(rows, columns, merged.csr);
    layout.has_parallel_edges = run_offsets.is_some();
    if !is_weighted {
        layout.counts = data.clone().into();
    }
    Ok(Assembled {
        layout,
        data,
        sort_permutation: merged.sources,
        run_offsets,
    })
}
