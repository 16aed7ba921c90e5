//! The unweighted sparse matrices of relations, which a session keeps and patches.
//!
//! A matrix is built once from the catalog's columns of ids, and then follows the change log by
//! itself. While its relation is unchanged, each caller gets the very same vectors, and with them
//! the copies that a device has made and the structures that algorithms have derived.

use std::ops::Range;

use parking_lot::Mutex;
use rayon::prelude::*;
use tensor::{Data, ExternalMemory, Vector, VectorMut, VectorSharing};

use super::Matrix;
use super::adjacency::Adjacency;
use super::edge_links::EntryLinks;
use super::patch::{EdgeChange, Patch};
use super::sparse::SparseLayout;
use crate::Context;
use crate::catalog::{Catalog, PerSpace};
use crate::error::Result;
use crate::query::EdgeRelation;
use crate::store::{AtomSpace, Interest, TypeFilter, ValueFilter, ViewSubscription};
use crate::tuning::{ENTRIES_PER_PATCHED_EDGE, MIN_RESIDENT_EDGES, SPARE_ONES_RATIO, SPLICE_CHUNK};

/// What one entry takes: its column and its number.
const BYTES_PER_ENTRY: usize = size_of::<u32>() + size_of::<f64>();

#[derive(Default)]
struct ResidentMatrices {
    slots: PerSpace<EdgeRelation, Mutex<Option<Resident>>>,
}

struct Resident {
    matrix: Matrix,
    /// The parts of the matrix's layout.
    adjacency: Adjacency,
    ones: Ones,
    /// The changes since the matrix was current.
    changes: ViewSubscription,
}

/// The matrix of a relation in a space without frames. `None` if the query is better searched.
pub(super) fn resident_matrix(
    context: &Context,
    relation: &EdgeRelation,
) -> Result<Option<Matrix>> {
    let space = context.space();
    let size = relation.shape.estimate(space);
    if size < MIN_RESIDENT_EDGES {
        return Ok(None);
    }
    let matrices = context.session().extension::<ResidentMatrices>();
    let slot = matrices.slots.get(space, relation);

    // The lock is held only while the log is read. Building and patching use all cores, and a thread
    // that waits for those may take on work that needs this slot.
    let mut guard = slot.lock();
    let mut patch = None;
    if let Some(resident) = &*guard {
        patch = resident.patch(space, relation);
        if patch.as_ref().is_some_and(Patch::is_empty) {
            return Ok(Some(resident.matrix.clone()));
        }
    }
    let outdated = guard.take();
    drop(guard);

    let current = match outdated.zip(patch) {
        Some((outdated, patch)) => Some(outdated.patched(relation, &patch)?),
        None => Resident::build(context, relation, size)?,
    };
    let matrix = current.as_ref().map(|resident| resident.matrix.clone());
    let replaced = std::mem::replace(&mut *slot.lock(), current);
    drop(replaced);
    Ok(matrix)
}

impl Resident {
    fn build(context: &Context, relation: &EdgeRelation, size: usize) -> Result<Option<Self>> {
        context.runtime().anticipate(size * BYTES_PER_ENTRY);
        let space = context.space();
        // A change between this and the reading of the facts is seen twice, which does no harm.
        let types = TypeFilter::only(relation.shape.link_type());
        let changes = space.subscribe_to_view(Interest::for_cache(types, ValueFilter::None, size));

        let catalog = context.session().extension::<Catalog>();
        let (facts, _) = catalog.facts(space, &relation.shape, None, context.monitor())?;
        if !facts.is_settled() {
            return Ok(None);
        }
        match Adjacency::build(relation, facts.relation(false), context.monitor())? {
            Some(adjacency) => Self::new(relation, adjacency, Ones::default(), changes).map(Some),
            None => Ok(None),
        }
    }

    fn new(
        relation: &EdgeRelation,
        adjacency: Adjacency,
        mut ones: Ones,
        changes: ViewSubscription,
    ) -> Result<Self> {
        let Adjacency {
            rows,
            columns,
            nodes,
            csr,
        } = adjacency.clone();
        let data = Data::from(ones.take(csr.entry_count())?);
        let mut layout = SparseLayout::new(rows, columns, csr);
        layout.nodes = nodes.into();
        layout.counts = data.clone().into();
        layout.links = Some(EntryLinks::Shaped {
            shape: relation.shape.clone(),
            is_row_first: relation.columns == [0, 1],
        });
        Ok(Self {
            matrix: Matrix {
                data,
                layout: layout.into(),
            },
            adjacency,
            ones,
            changes,
        })
    }

    /// Reads the change log. `None` if the matrix must be built anew, or is quicker built so.
    fn patch(&self, space: &AtomSpace, relation: &EdgeRelation) -> Option<Patch> {
        let max_changes = self.adjacency.csr.entry_count() / ENTRIES_PER_PATCHED_EDGE;
        let mut changes = Vec::new();
        for link in self.changes.changed_atoms()? {
            let Some(ends) = relation.ends_of(&link) else {
                continue;
            };
            if link.may_be_pattern() && !link.is_closed() {
                continue;
            }
            // Whether a closed link is a pattern can change with no word in the log.
            if link.may_be_pattern() || changes.len() >= max_changes {
                return None;
            }
            changes.push(match space.find(&link) {
                Some(present) => EdgeChange {
                    ends: relation.ends_of(&present)?,
                    is_present: true,
                },
                None => EdgeChange {
                    ends,
                    is_present: false,
                },
            });
        }
        Patch::new(&self.adjacency, changes)
    }

    fn patched(self, relation: &EdgeRelation, patch: &Patch) -> Result<Self> {
        // Without the matrix, the axes may be nobody else's.
        drop(self.matrix);
        Self::new(
            relation,
            patch.apply(self.adjacency)?,
            self.ones,
            self.changes,
        )
    }
}

/// The entries of all versions of one matrix, which are all 1. Each version is a window on them.
#[derive(Default)]
struct Ones {
    all: Vector<f64>,
    /// Where the next window starts. Vectors are told apart by their addresses, so no two may
    /// start at one place.
    next_start: usize,
}

impl Ones {
    fn take(&mut self, len: usize) -> Result<Vector<f64>> {
        if self.next_start + len > self.all.len() {
            let mut all = VectorMut::zeroed(len + len / SPARE_ONES_RATIO)?;
            all.as_mut_slice()
                .par_chunks_mut(SPLICE_CHUNK)
                .for_each(|chunk| chunk.fill(1.0));
            self.all = all.freeze();
            self.next_start = 0;
        }
        let range = self.next_start..self.next_start + len;
        self.next_start += 1;
        Ok(Vector::from_external(Window {
            all: self.all.clone(),
            range,
        }))
    }
}

struct Window {
    all: Vector<f64>,
    range: Range<usize>,
}

impl ExternalMemory<f64> for Window {
    fn items(&self) -> &[f64] {
        &self.all[self.range.clone()]
    }

    fn items_mut(&mut self) -> Option<&mut [f64]> {
        None
    }
}
