//! A session's copy of an index, which follows the change log and tunes itself.

use std::sync::Arc;

use parking_lot::Mutex;
use tensor::index::{Calibration, Index, Members, Probe};
use tensor::{Data, NO_INDEX, Vector};

use super::saved::Settings;
use super::{VectorIndex, rows_of, vectors_under};
use crate::Context;
use crate::catalog::PerSpace;
use crate::error::Result;
use crate::matrix::axis::AxisVersion;
use crate::matrix::gather_cache::subscribe;
use crate::matrix::nearest::DenseSearch;
use crate::matrix::{Axis, Matrix, Progress};
use crate::store::{Atom, AtomSpace, ViewSubscription};
use crate::tuning::{CALIBRATION_QUERIES, MAX_UNTUNED_NODES, NODES_PER_CHANGE, TUNED_COUNTS};

const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// An index that has a node for each row of one gather.
pub(super) struct Live {
    pub index: Index,
    pub tuning: Tuning,
    own: Arc<View>,
    /// The last other matrix that was searched. It is kept, so that its address stays its own.
    other: Mutex<Option<(Data, Arc<View>)>>,
}

/// What a search needs to know of one matrix.
pub(super) struct View {
    /// The node of each row.
    pub nodes: Vec<u32>,
    pub members: Members,
    /// Its numbers, if they are on a device. Those on the host are not kept, so that a gather can change them in place.
    pub downloaded: Option<Data>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tuning {
    /// The beam for each of [`TUNED_COUNTS`].
    pub beams: [usize; TUNED_COUNTS.len()],
    /// The nodes that there were. It is 0 if they were too few, and searches are exact.
    pub node_count: usize,
    /// The nodes that have been added or taken out since.
    pub changes: usize,
}

impl Tuning {
    /// It follows a power law between the tuned counts, and past them grows in proportion.
    pub fn beam_for(&self, k: usize) -> usize {
        if self.node_count == 0 {
            return usize::MAX;
        }
        let counts = TUNED_COUNTS.map(|count| count as f64);
        let beams = self.beams.map(|beam| beam as f64);
        let wanted = k as f64;
        let beam = match counts
            .iter()
            .rposition(|&count| count <= wanted)
            .unwrap_or(0)
        {
            last if last + 1 == counts.len() => beams[last] * wanted / counts[last],
            // Among the first few results, one more may need a much wider beam.
            lower if counts[lower] < wanted && k < 10 => beams[lower].max(beams[lower + 1]),
            lower => {
                let share = (wanted / counts[lower]).log(counts[lower + 1] / counts[lower]);
                beams[lower] * (beams[lower + 1] / beams[lower]).powf(share)
            }
        };
        k.max(beam.ceil() as usize)
    }
}

impl View {
    fn new(index: &Index, nodes: Vec<u32>, matrix: &Matrix, on_host: Data) -> Arc<Self> {
        Arc::new(Self {
            members: Members::new(index.node_count(), &nodes, 0..nodes.len() as u32),
            nodes,
            downloaded: matrix.data.is_on_device().then_some(on_host),
        })
    }
}

impl Live {
    /// Gives `index` a node for each of the vectors, of which there are some.
    pub fn fitted(
        context: &Context,
        vectors: &Matrix,
        settings: Settings,
        index: Index,
        tuning: Tuning,
    ) -> Result<Self> {
        let draft = Draft {
            index,
            tuning,
            nodes: vec![NO_INDEX; vectors.layout.height()],
        };
        draft.finish(context, vectors, settings)
    }

    fn restored(context: &Context, vectors: &Matrix, stored: &VectorIndex) -> Result<Self> {
        let saved = &stored.saved;
        let graph = saved.graph()?;
        let data = vectors.data.downloaded(context.monitor())?;
        let index = Index::restore(
            &graph,
            rows_of(&data, vectors),
            stored.metric(),
            context.monitor(),
        )?;
        let tuning = Tuning {
            changes: graph.fingerprints.len() - index.node_count(),
            ..saved.tuning
        };
        Self::fitted(context, vectors, saved.settings, index, tuning)
    }

    /// The view of a matrix, unless it has a row that the index lacks. `vectors` is the index's own.
    pub fn view_of(
        &self,
        context: &Context,
        matrix: &Matrix,
        vectors: &Matrix,
    ) -> Result<Option<Arc<View>>> {
        if matrix.layout.width() != self.index.width() {
            return Ok(None);
        }
        let is_same = |data: &Data| {
            data.address() == matrix.data.address() && data.len() == matrix.data.len()
        };
        if is_same(&vectors.data) {
            return Ok(Some(Arc::clone(&self.own)));
        }
        if let Some((_, view)) = self.other.lock().as_ref().filter(|(data, _)| is_same(data)) {
            return Ok(Some(Arc::clone(view)));
        }
        let data = matrix.data.downloaded(context.monitor())?;
        let all_rows = Vec::from_iter(0..matrix.layout.height() as u32);
        Ok(self
            .index
            .find(rows_of(&data, matrix), &all_rows)
            .ok()
            .map(|nodes| {
                let view = View::new(&self.index, nodes, matrix, data);
                *self.other.lock() = Some((matrix.data.clone(), Arc::clone(&view)));
                view
            }))
    }
}

/// An index while it is brought up to date.
struct Draft {
    index: Index,
    tuning: Tuning,
    nodes: Vec<u32>,
}

impl Draft {
    /// Finds or makes the nodes of the rows that have none. After many changes it compacts and tunes again.
    fn finish(mut self, context: &Context, vectors: &Matrix, settings: Settings) -> Result<Live> {
        let data = vectors.data.downloaded(context.monitor())?;
        let rows = rows_of(&data, vectors);
        let all_rows = 0..self.nodes.len() as u32;
        let outdated = Vec::from_iter(all_rows.filter(|&row| self.nodes[row as usize] == NO_INDEX));
        let old_count = self.index.node_count();
        let nodes = Progress::watch(context, "indexing", outdated.len(), |runtime| {
            self.index.insert(rows, &outdated, runtime)
        })?;
        for (&row, node) in outdated.iter().zip(nodes) {
            self.nodes[row as usize] = node;
        }
        self.tuning.changes += self.index.node_count() - old_count;

        let mut own = View::new(&self.index, self.nodes, vectors, data.clone());
        let unused = self.index.node_count() - own.members.node_count();
        if self.tuning.changes + unused > self.tuning.node_count / NODES_PER_CHANGE {
            if unused > 0 {
                self.index =
                    Index::restore(&self.index.save(), rows, settings.metric, context.monitor())?;
                let all_rows = Vec::from_iter(0..rows.height() as u32);
                let nodes = self.index.insert(rows, &all_rows, &context.runtime())?;
                own = View::new(&self.index, nodes, vectors, data.clone());
            }
            self.tuning = tune(context, &self.index, vectors, &data, &own.nodes, settings)?;
        }
        Ok(Live {
            index: self.index,
            tuning: self.tuning,
            own,
            other: Mutex::default(),
        })
    }
}

/// Searches for some of the vectors exactly, and finds the beams that give the recall on those.
fn tune(
    context: &Context,
    index: &Index,
    vectors: &Matrix,
    data: &Data,
    nodes: &[u32],
    settings: Settings,
) -> Result<Tuning> {
    let node_count = index.node_count();
    if node_count <= MAX_UNTUNED_NODES {
        return Ok(Tuning::default());
    }
    let progress = Progress::new(context.session(), "tuning the index", TUNED_COUNTS.len());
    // One row stands for each node, so that a query's copies are not its answer.
    let mut row_of_node = vec![0; node_count];
    for (row, &node) in (0..).zip(nodes).filter(|&(_, &node)| node != NO_INDEX) {
        row_of_node[node as usize] = row;
    }
    let mut distinct = row_of_node.clone();
    distinct.sort_unstable();
    let distinct = Vector::from(distinct);

    let rows = rows_of(data, vectors);
    // Any start of this order is spread over old and new nodes.
    let spread =
        |place: usize| ((place as f64 * GOLDEN_RATIO).fract() * node_count as f64) as usize;
    let sampled = Vec::from_iter((0..CALIBRATION_QUERIES).map(spread));
    let queries = rows.take(sampled.iter().map(|&node| row_of_node[node]));
    let [.., most] = TUNED_COUNTS;
    let search = DenseSearch {
        queries: rows_of(&queries, vectors),
        candidates: Some(&distinct),
        metric: settings.metric,
        k: most + 1,
    };
    let mut sample = Vec::new();
    for (node, mut exact) in sampled
        .into_iter()
        .zip(vectors.search_exactly(context, search)?)
    {
        let row = row_of_node[node];
        exact.retain(|result| result.index != row);
        sample.push(Calibration {
            row,
            node: node as u32,
            exact,
        });
    }

    let members = Members::new(node_count, nodes, distinct.iter().copied());
    let mut tuning = Tuning {
        beams: Default::default(),
        node_count,
        changes: 0,
    };
    for (done, k) in TUNED_COUNTS.into_iter().enumerate() {
        progress.report(done);
        let probe = Probe {
            index,
            rows,
            members: &members,
            k,
            beam: k,
        };
        // The recall of a long ranking varies less from one query to the next.
        let cases = &sample[..CALIBRATION_QUERIES * 10 / k.clamp(10, 25)];
        tuning.beams[done] = probe.tune(cases, settings.recall, context.monitor())?;
    }
    Ok(tuning)
}

/// A session's copies.
#[derive(Default)]
pub(super) struct LiveIndexes {
    by_name: PerSpace<Box<str>, Mutex<State>>,
}

#[derive(Default)]
enum State {
    #[default]
    Absent,
    /// Some thread has taken it out. Others search exactly, since a wait could deadlock a pool of threads.
    Updating,
    Present(Followed),
}

struct Followed {
    live: Arc<Live>,
    /// That of the saved value which it comes from.
    digest: u64,
    key: Atom,
    /// The rows that `live` is of. Without them, each row is looked up again.
    rows: Option<AxisVersion>,
    changes: ViewSubscription,
    /// The atoms that the log has told of, and whose rows are not looked up yet.
    changed: Vec<Atom>,
}

impl LiveIndexes {
    /// Takes the index that was just built, so that the first search need not restore it.
    pub fn adopt(&self, context: &Context, stored: &VectorIndex, live: Live) {
        let changes = subscribe(context.space(), stored.key(), live.index.node_count());
        self.set(
            context.space(),
            stored.name(),
            State::Present(Followed::new(stored, live, None, changes)),
        );
    }

    pub fn forget(&self, space: &AtomSpace, name: &str) {
        self.set(space, name, State::Absent);
    }

    fn set(&self, space: &AtomSpace, name: &str, state: State) {
        // Dropping atoms can run foreign code, so that is done after the lock is released.
        let old = std::mem::replace(&mut *self.by_name.get(space, &name.into()).lock(), state);
        drop(old);
    }

    /// The index with the vectors that it is of now. `None` if there are none, or if it is being updated.
    pub fn current(
        &self,
        context: &Context,
        stored: &VectorIndex,
    ) -> Result<Option<(Arc<Live>, Matrix)>> {
        let space = context.space();
        let vectors = vectors_under(context, stored.key())?;
        if vectors.data.is_empty() {
            return Ok(None);
        }
        let entry = self.by_name.get(space, &stored.name().into());
        let mut state = entry.lock();
        if let State::Updating = *state {
            return Ok(None);
        }
        if let State::Present(followed) = &mut *state
            && followed.comes_from(stored)
            && followed.is_current(&vectors)
        {
            return Ok(Some((Arc::clone(&followed.live), vectors)));
        }
        let old = std::mem::replace(&mut *state, State::Updating);
        drop(state);
        drop(vectors);

        // After an error, such as an interrupt, the next search starts from the saved graph again.
        match Followed::updated(context, stored, old) {
            Ok(Some((followed, vectors))) => {
                let live = Arc::clone(&followed.live);
                self.set(space, stored.name(), State::Present(followed));
                Ok(Some((live, vectors)))
            }
            other => {
                self.forget(space, stored.name());
                other.map(|_| None)
            }
        }
    }
}

fn atoms_of(vectors: &Matrix) -> &Axis {
    vectors.rows().expect("a gather has atoms")
}

impl Followed {
    fn new(
        stored: &VectorIndex,
        live: Live,
        rows: Option<AxisVersion>,
        changes: ViewSubscription,
    ) -> Self {
        Self {
            live: Arc::new(live),
            digest: stored.saved.digest,
            key: stored.key().clone(),
            rows,
            changes,
            changed: Vec::new(),
        }
    }

    fn comes_from(&self, stored: &VectorIndex) -> bool {
        self.digest == stored.saved.digest && self.key.same_content(stored.key())
    }

    fn read_log(&mut self) {
        match self.changes.changed_atoms() {
            Some(atoms) => self.changed.extend(atoms),
            None => self.rows = None,
        }
    }

    fn is_current(&mut self, vectors: &Matrix) -> bool {
        self.read_log();
        let splices = self
            .rows
            .as_ref()
            .and_then(|rows| atoms_of(vectors).splices_since(rows));
        self.changed.is_empty() && splices.is_some_and(<[_]>::is_empty)
    }

    /// The log is read before the vectors are gathered, so a change in between is not lost.
    fn updated(
        context: &Context,
        stored: &VectorIndex,
        old: State,
    ) -> Result<Option<(Self, Matrix)>> {
        let changes = subscribe(
            context.space(),
            stored.key(),
            stored.saved.tuning.node_count,
        );
        let old = match old {
            State::Present(mut old) if old.comes_from(stored) => {
                old.read_log();
                Some(old)
            }
            _ => None,
        };
        let vectors = vectors_under(context, stored.key())?;
        if vectors.data.is_empty() {
            return Ok(None);
        }
        let live = match old.filter(|old| old.live.index.width() == vectors.layout.width()) {
            Some(old) => old.caught_up(context, &vectors, stored.saved.settings)?,
            None => Live::restored(context, &vectors, stored)?,
        };
        let rows = Some(atoms_of(&vectors).version());
        Ok(Some((Self::new(stored, live, rows, changes), vectors)))
    }

    fn caught_up(self, context: &Context, vectors: &Matrix, settings: Settings) -> Result<Live> {
        let atoms = atoms_of(vectors);
        let mut nodes = self.live.own.nodes.clone();
        let tuning = self.live.tuning;
        let index = match Arc::try_unwrap(self.live) {
            Ok(live) => live.index,
            Err(searched) => searched.index.clone(),
        };
        let Some(splices) = self.rows.and_then(|rows| atoms.splices_since(&rows)) else {
            return Live::fitted(context, vectors, settings, index, tuning);
        };
        for splice in splices {
            nodes = splice.apply(nodes, std::iter::repeat(NO_INDEX));
        }
        for row in atoms.known_positions(&self.changed) {
            nodes[row as usize] = NO_INDEX;
        }
        Draft {
            index,
            tuning,
            nodes,
        }
        .finish(context, vectors, settings)
    }
}
