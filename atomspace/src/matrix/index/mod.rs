//! Named vector indexes: `tensor::index` over the values under a key.
//!
//! An index is the link `(VectorIndex (IndexName name) key)`, whose value is its settings and its graph
//! as it was built. So storage, frames and transactions treat it as any other atom. That graph is only a
//! head start: a session fits it to the present values, and then follows the change log.

mod live;
mod saved;

use tensor::index::{Index, Members, Probe, Rows};
use tensor::{Data, Metric};

use self::live::{Live, LiveIndexes};
use self::saved::{Saved, Settings};
use super::nearest::{DenseSearch, Ranking};
use super::{Axis, Matrix, Progress};
use crate::Context;
use crate::error::{Error, MatrixError, Result};
use crate::store::{Atom, AtomSpace};
use crate::types::{IndexNameNode, VectorIndexLink};

/// An index for approximate search among the vectors under a key. [`Nearest::index`](super::Nearest::index)
/// uses it. It belongs to a space, is saved with that, and follows changes to the vectors.
#[derive(Clone)]
pub struct VectorIndex {
    link: Atom,
    saved: Saved,
}

impl VectorIndex {
    /// Builds an index whose searches find this share of the exact results, on average. It replaces
    /// any other of that name.
    pub fn create(
        context: &Context,
        name: &str,
        key: &Atom,
        metric: Metric,
        recall: f64,
    ) -> Result<Self> {
        if !(recall > 0.0 && recall < 1.0) {
            return Err(Error::WrongOperand {
                operation: "an index",
                expected: "a recall above 0 and below 1",
                got: recall.to_string(),
            });
        }
        let space = context.space();
        space.ensure_writable()?;
        let vectors = vectors_under(context, key)?;
        if vectors.data.is_empty() {
            return Err(Error::wrong_operand(
                "an index",
                "a key with vectors",
                &key.into(),
            ));
        }
        let settings = Settings { metric, recall };
        let data = vectors.data.downloaded(context.monitor())?;
        let empty = Index::new(rows_of(&data, &vectors), metric);
        let live = Live::fitted(context, &vectors, settings, empty, Default::default())?;
        let saved = Saved::new(settings, &live);

        let link = Atom::link(
            VectorIndexLink,
            &[Atom::node(IndexNameNode, name)?, key.clone()],
        )?;
        let link = space.set_value(&space.add(&link)?, &saved::key()?, saved.value())?;
        for other in links_named(space, name).filter(|other| !other.same_content(&link)) {
            space.extract_recursive(&other)?;
        }
        let index = Self { link, saved };
        context
            .session()
            .extension::<LiveIndexes>()
            .adopt(context, &index, live);
        Ok(index)
    }

    /// The index of this name that the context's space sees.
    pub fn open(context: &Context, name: &str) -> Result<Self> {
        let link = links_named(context.space(), name).next();
        Self::of_link(link.ok_or_else(|| MatrixError::UnknownIndex { name: name.into() })?)
    }

    /// All that the context's space sees, by their names. Damaged ones are left out.
    pub fn list(context: &Context) -> Vec<Self> {
        let links = context
            .space()
            .atoms_of_type(VectorIndexLink)
            .filter(is_well_formed);
        let mut indexes = Vec::from_iter(links.filter_map(|link| Self::of_link(link).ok()));
        indexes.sort_by(|a, b| a.name().cmp(b.name()));
        indexes
    }

    /// Removes the index of this name, and says whether there was one. The vectors stay.
    pub fn remove(context: &Context, name: &str) -> Result<bool> {
        let space = context.space();
        let Some(node) = space.find_node(IndexNameNode, name) else {
            return Ok(false);
        };
        let existed = links_named(space, name).next().is_some();
        space.extract_recursive(&node)?;
        context
            .session()
            .extension::<LiveIndexes>()
            .forget(space, name);
        Ok(existed)
    }

    /// The name that searches know it by.
    pub fn name(&self) -> &str {
        self.link.members()[0].name()
    }

    /// The key of its vectors.
    pub fn key(&self) -> &Atom {
        &self.link.members()[1]
    }

    /// How it measures nearness.
    pub fn metric(&self) -> Metric {
        self.saved.settings.metric
    }

    /// The recall that it is tuned to.
    pub fn recall(&self) -> f64 {
        self.saved.settings.recall
    }

    fn of_link(link: Atom) -> Result<Self> {
        match link.value(&saved::key()?).and_then(Saved::read) {
            Some(saved) => Ok(Self { link, saved }),
            None => Err(MatrixError::DamagedIndex {
                name: link.members()[0].name().into(),
            }
            .into()),
        }
    }

    /// Its metric, unless a search has asked for another.
    pub(super) fn metric_for(&self, wanted: Option<Metric>) -> Result<Metric> {
        match wanted {
            Some(other) if other != self.metric() => Err(Error::WrongOperand {
                operation: "a search with an index",
                expected: "the metric that the index was created with",
                got: other.name().into(),
            }),
            _ => Ok(self.metric()),
        }
    }

    /// Like [`Matrix::search_exactly`], which answers whatever the graph cannot.
    pub(super) fn search(
        &self,
        context: &Context,
        matrix: &Matrix,
        search: DenseSearch<'_>,
    ) -> Result<Vec<Ranking>> {
        let indexes = context.session().extension::<LiveIndexes>();
        let Some((live, vectors)) = indexes.current(context, self)? else {
            return matrix.search_exactly(context, search);
        };
        // Another thread may have changed the vectors since they were gathered.
        let Some(view) = live.view_of(context, matrix, &vectors)? else {
            return matrix.search_exactly(context, search);
        };
        let filtered = search
            .candidates
            .map(|rows| Members::new(live.index.node_count(), &view.nodes, rows.iter().copied()));
        let probe = Probe {
            index: &live.index,
            rows: rows_of(view.downloaded.as_ref().unwrap_or(&matrix.data), matrix),
            members: filtered.as_ref().unwrap_or(&view.members),
            k: search.k,
            beam: live.tuning.beam_for(search.k),
        };
        if !probe.pays() {
            return matrix.search_exactly(context, search);
        }

        let found = Progress::watch(context, "nearest", search.queries.height(), |runtime| {
            probe.search(search.queries, runtime)
        })?;
        let unanswered = (0..).zip(&found).filter(|(_, ranking)| ranking.is_none());
        let unanswered = search.queries.take(unanswered.map(|(query, _)| query));
        let mut exact = Vec::new();
        if !unanswered.is_empty() {
            exact = matrix.search_exactly(
                context,
                DenseSearch {
                    queries: Rows {
                        data: &unanswered,
                        ..search.queries
                    },
                    ..search
                },
            )?;
        }
        let mut exact = exact.into_iter();
        Ok(found
            .into_iter()
            .filter_map(|ranking| ranking.or_else(|| exact.next()))
            .collect())
    }
}

impl std::fmt::Debug for VectorIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("VectorIndex").field(&self.name()).finish()
    }
}

fn vectors_under(context: &Context, key: &Atom) -> Result<Matrix> {
    Matrix::gather(context, &Axis::with_key(context, key), key, None)
}

/// `data` is the matrix's, on the host.
fn rows_of<'a>(data: &'a Data, matrix: &Matrix) -> Rows<'a> {
    Rows {
        data,
        width: matrix.layout.width(),
    }
}

fn links_named(space: &AtomSpace, name: &str) -> impl Iterator<Item = Atom> + use<> {
    let node = space.find_node(IndexNameNode, name);
    let links = node.map(|node| space.incoming_of_type(&node, VectorIndexLink));
    links.into_iter().flatten().filter(is_well_formed)
}

/// A pattern for indexes is none.
fn is_well_formed(link: &Atom) -> bool {
    matches!(link.members(), [name, _] if name.is_a(IndexNameNode)) && link.is_closed()
}
