//! Makes sparse matrices: from a pattern, from hyperedges, or from a list of entries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::algebra::take_rows;
use super::axis::Origin;
use super::gather::{Column, Gathered, seen, staying};
use super::numbering::number;
use super::sparse::{Entries, Links, Nodes};
use super::{Axis, Matrix, check_extent};
use crate::error::{Error, Result};
use crate::exec::{Context, Query};
use crate::formula::backend::Data;
use crate::formula::library::{Engine, Fold, Sparse, Structure};
use crate::formula::{Site, cpu_engine};
use crate::store::Atom;
use crate::store::rows::CHUNK_ROWS;
use crate::value::{Value, Vector};

/// Where on its link an edge's weight is.
#[derive(Clone, Debug)]
pub struct Weights {
    key: Atom,
    position: Option<usize>,
    default: Option<f64>,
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

    /// A weight for each link, and the positions of those that are no longer meant.
    fn of(&self, context: &Context, links: &[Atom], origin: &Origin) -> Result<(Data, Vec<u32>)> {
        let default = self.default.as_ref().map(std::slice::from_ref);
        let mut rows = Column {
            space: context.space(),
            key: &self.key,
            default,
            origin,
        }
        .read(links)?;
        let skipped = std::mem::take(&mut rows.skipped);
        Ok((self.pick(context, links, rows)?, skipped))
    }

    fn pick(&self, context: &Context, links: &[Atom], rows: Gathered) -> Result<Data> {
        let is_all_default = || links.iter().all(|link| link.value(&self.key).is_none());
        match self.position {
            None | Some(0) if rows.width == 1 => Ok(rows.data),
            Some(at) if at < rows.width => {
                let places = (0..links.len()).map(|link| u32::try_from(link * rows.width + at));
                let places = places.collect::<Result<_, _>>().map_err(Error::foreign)?;
                cpu_engine(context.session()).take_rows(&rows.data, 1, &places)
            }
            _ if is_all_default() => Ok(rows.data),
            position => Err(Error::foreign(format!(
                "the links have {} numbers under the key {}, {}",
                rows.width,
                self.key.excerpt(),
                position.map_or("so name the position of the weight".into(), |at| format!(
                    "and none at position {at}"
                )),
            ))),
        }
    }
}

impl Matrix {
    /// A sparse matrix with a row for each grounding of the query's first variable, a column for
    /// each of its second, and an entry for each pair that is found.
    ///
    /// The entry is the weight on the link that matches the clause with both variables, or without
    /// `weights` it is 1. These add up where further variables make a pair come again, and so do the
    /// weights of the links that different branches of a `Choice` or an `Or` find.
    pub fn of_query(
        context: &mut Context,
        query: &Query,
        weights: Option<&Weights>,
    ) -> Result<Self> {
        let _isolation = context.space().isolate()?;
        let mut edges = query.edges(context, weights.map(|weights| &weights.key))?;
        check_extent(edges.ends.len())?;
        let mut links = edges.links.take().map(Axis::from);
        let weights = match (weights, links.clone()) {
            (None, _) => None,
            (Some(weights), Some(found)) => {
                let (mut numbers, extracted) = weights.of(context, &found, &Origin::Found)?;
                if !extracted.is_empty() {
                    let staying = staying(found.len(), &extracted);
                    edges.ends = staying
                        .iter()
                        .map(|&edge| edges.ends[edge as usize])
                        .collect();
                    links = Some(found.at(staying.iter().copied()));
                    numbers = take_rows(
                        &Site::of(&numbers, Some(context.session())),
                        numbers,
                        1,
                        &staying,
                    )?;
                }
                Some(numbers)
            }
            (Some(_), None) => {
                let expected = "a clause with both variables, whose links carry the weights";
                return Err(Error::wrong_operand(
                    "a weighted matrix",
                    expected,
                    &query.as_atom().into(),
                ));
            }
        };
        let (atoms, mut ends) = number(edges.ends.as_flattened())?;
        context.check_interrupt()?;
        let pairs = ends.get_mut().expect("it was just made").as_chunks_mut().0;
        let [(rows, row_places), (columns, column_places)] = split_sides(&atoms, pairs);
        let (mut entries, data) = assemble(context, [rows, columns], pairs, weights, links)?;
        if let Some(links) = &mut entries.links {
            links.may_repeat = edges.may_repeat_links;
        }
        entries.nodes.get_or_init(|| Nodes {
            atoms,
            places: [row_places, column_places],
        });
        Ok(entries.holding(data))
    }

    /// A sparse matrix with a row for each of these links, and a column for each of their members.
    /// An entry is how often the link holds the member, times its weight.
    pub fn incidence(context: &Context, links: &Axis, weights: Option<&Weights>) -> Result<Self> {
        let _isolation = context.space().isolate()?;
        let (space, links_seen) = (context.space(), seen(context.space(), links));
        if let Some(node) = links.iter().find(|it| !it.is_link()) {
            return Err(Error::wrong_operand(
                "an incidence matrix",
                "links",
                &node.into(),
            ));
        }
        let (mut members, mut rows) = (Vec::new(), Vec::new());
        for (link, row) in links_seen.iter().zip(0..) {
            check_extent(members.len() + link.members().len())?;
            members.extend(
                link.members()
                    .iter()
                    .map(|it| space.find(it).unwrap_or_else(|| it.clone())),
            );
            rows.resize(members.len(), row);
        }
        let (columns, places) = match members.iter().all(|it| space.lineage_owns(it)) {
            true => number(&Vec::from_iter(members.iter().map(Atom::id)))?,
            false => {
                let columns = super::numbering::in_order(members.clone());
                columns
                    .positions_of(&members, "members")
                    .map(|places| (columns, places))?
            }
        };
        let pairs = Vec::from_iter(
            rows.iter()
                .zip(&places)
                .map(|(&row, &column)| [row, column]),
        );
        let mut numbers = None;
        if let Some(weights) = weights.filter(|_| !rows.is_empty()) {
            let (of_links, extracted) = weights.of(context, links, links.origin())?;
            if !extracted.is_empty() {
                let staying = links.at(staying(links.len(), &extracted).iter().copied());
                return Self::incidence(context, &staying.chosen_as(Origin::Found), Some(weights));
            }
            numbers = Some(cpu_engine(context.session()).take_rows(&of_links, 1, &rows.into())?);
        }
        let (mut entries, data) =
            assemble(context, [links.clone(), columns], &pairs, numbers, None)?;
        entries.is_incidence = true;
        Ok(entries.holding(data))
    }

    /// A sparse matrix with one of `numbers` at each pair of a row and a column. Those at the same
    /// pair add up.
    pub fn sparse(
        context: &Context,
        [rows, columns]: [Axis; 2],
        pairs: &[[u32; 2]],
        numbers: impl Into<Value>,
    ) -> Result<Self> {
        let (numbers, extents) = (
            Self::try_from(&numbers.into())?,
            [rows.len(), columns.len()],
        );
        check_extent(pairs.len().max(extents[0]).max(extents[1]))?;
        if numbers.data.count() != pairs.len() {
            return Err(numbers.refusal("a sparse matrix", "one number for each pair"));
        }
        for side in [0, 1] {
            let greatest = pairs
                .par_iter()
                .with_min_len(CHUNK_ROWS)
                .map(|pair| pair[side])
                .max();
            if let Some(index) = greatest.filter(|&it| it as usize >= extents[side]) {
                return Err(Error::OutOfRange {
                    index: index.into(),
                    len: extents[side],
                });
            }
        }
        let on_host = Self::try_from(&numbers.numbers()?)?.data;
        let (entries, data) = assemble(context, [rows, columns], pairs, Some(on_host), None)?;
        Ok(entries.holding(data))
    }
}

/// Renumbers pairs of positions among `atoms`, so that each side counts only the atoms that it
/// has. Returns those, with the positions that they had.
fn split_sides(atoms: &Axis, pairs: &mut [[u32; 2]]) -> [(Axis, Vector<u32>); 2] {
    let used = Vec::from_iter(atoms.iter().map(|_| [false, false].map(AtomicBool::new)));
    pairs.par_iter().with_min_len(CHUNK_ROWS).for_each(|pair| {
        // Storing what is there already would take the line from every other core.
        let flags = [0, 1].map(|side| &used[pair[side] as usize][side]);
        flags
            .iter()
            .filter(|it| !it.load(Relaxed))
            .for_each(|it| it.store(true, Relaxed));
    });
    [0, 1].map(|side| {
        let places = Vector::from_iter(
            (0..atoms.len() as u32).filter(|&at| used[at as usize][side].load(Relaxed)),
        );
        if places.len() == atoms.len() {
            return (atoms.clone(), places);
        }
        let mut renumbered = vec![0; atoms.len()];
        places
            .iter()
            .zip(0..)
            .for_each(|(&place, at)| renumbered[place as usize] = at);
        pairs
            .par_iter_mut()
            .with_min_len(CHUNK_ROWS)
            .for_each(|pair| pair[side] = renumbered[pair[side] as usize]);
        let own: Vec<Atom> = places
            .par_iter()
            .with_min_len(CHUNK_ROWS)
            .map(|&at| atoms[at as usize].clone())
            .collect();
        (own.into(), places)
    })
}

/// `weights` and `links` have one for each pair. The weights are on the host.
fn assemble(
    context: &Context,
    [rows, columns]: [Axis; 2],
    pairs: &[[u32; 2]],
    weights: Option<Data>,
    links: Option<Axis>,
) -> Result<(Entries, Data)> {
    let (engine, is_weighted) = (cpu_engine(context.session()), weights.is_some());
    let (mut structure, order) = Structure::sort(pairs, rows.len(), columns.len())?;
    context.check_interrupt()?;
    let mut data = match weights {
        Some(weights) if pairs.is_empty() => weights,
        Some(weights) => engine.take_rows(&weights, 1, &order)?,
        None => Data::F64(structure.map_entries(|_, _| 1.0)?),
    };
    let mut runs = None;
    if let Some((merged, starts)) = structure.merged() {
        let repeats = Structure::new(
            runs.insert(starts).clone(),
            structure.columns.clone(),
            structure.width,
        );
        data = engine.fold_rows(
            Sparse {
                structure: &repeats,
                entries: &data,
            },
            Fold::Sum,
        )?;
        structure = Arc::new(merged);
    }
    let mut entries = Entries::new(rows, columns, structure);
    entries.links = links.map(|atoms| Links {
        atoms,
        order,
        runs,
        moves: Vec::new(),
        may_repeat: false,
    });
    entries.counts = (!is_weighted).then(|| data.clone());
    Ok((entries, data))
}
