//! The vector index on the embeddings of WordNet's definitions, beside the HNSW of faiss and of usearch.

use atomese::matrix::{Axis, Matrix, Metric, Nearest, VectorIndex, read_npy};
use atomese::types::{ConceptNode, PredicateNode};
use atomese::{AtomSpace, Context, Session};

use super::joins::has_peers;
use crate::measure::{Result, median, python, seconds};
use crate::table::Table;

const FILE: &str = "data/glosses.npy";
/// One row in so many is a query, and is not indexed. The peers' script does the same.
const ROWS_PER_QUERY: usize = 20;
const K: usize = 10;

pub fn measure(table: &mut Table) -> Result {
    let all = read_npy(FILE)?;
    let space = AtomSpace::new();
    let mut context = Context::new(&Session::new(), space.clone());
    let names = Vec::from_iter((0..all.shape()[0]).map(|row| format!("{row:06}")));
    let atoms = space.nodes(ConceptNode, &names)?;
    let all = all.with_rows(atoms.clone().into())?;
    let part = |is_query: bool| {
        let rows = atoms
            .iter()
            .enumerate()
            .filter(|(row, _)| (row % ROWS_PER_QUERY == 0) == is_query);
        all.select_rows(&context, &rows.map(|(_, atom)| atom.clone()).collect())
    };
    let queries = part(true)?;
    let key = space.node(PredicateNode, "embedding")?;
    part(false)?.scatter(&context, &key)?;
    if has_peers() {
        table.ask(python("search").arg(FILE))?;
    }

    let time = seconds(|| {
        Ok(VectorIndex::create(&context, "glosses", &key, Metric::Cosine, 0.95).map(drop)?)
    })?;
    table.time("Building", time, &[]);
    let indexed = Axis::with_key(&context, &key);
    let mut time_search = |context: &Context, work: &str, search: Nearest| -> Result {
        let vectors = Matrix::gather(context, &Axis::with_key(context, &key), &key, None)?;
        let mut exact = queries.clone();
        let exact_time = seconds(|| {
            exact = vectors.nearest(context, &queries, &search)?;
            Ok(())
        })?;
        let search = search.index("glosses");
        let found = vectors.nearest(context, &queries, &search)?;
        let time = median(5, 1, || {
            Ok(vectors.nearest(context, &queries, &search).map(drop)?)
        })?;
        table.time(work, time, &[("exact", exact_time)]);
        table.row(
            "Their recall",
            &format!("{:.3}", recall(&found, &exact)),
            "",
        );
        Ok(())
    };
    time_search(&context, "All queries", Nearest::new(K))?;
    for (share, step) in [("50%", 2), ("1%", 100), ("0.01%", 10_000)] {
        let among = indexed.iter().step_by(step).cloned().collect();
        time_search(
            &context,
            &format!("All queries, among {share}"),
            Nearest::new(K).among(among),
        )?;
    }

    // Each new vector is between an old one and another that is near it in the file.
    let width = all.shape()[1];
    let old = Matrix::gather(&context, &indexed, &key, None)?
        .numbers()?
        .to_floats()?;
    for row in (0..indexed.len() - 1).step_by(10) {
        let mixed =
            (row * width..(row + 1) * width).map(|place| (old[place] + old[place + width]) as f32);
        space.set_value(&indexed[row], &key, Vec::from_iter(mixed))?;
    }
    time_search(
        &context,
        "All queries, after a tenth was replaced",
        Nearest::new(K),
    )?;
    context = Context::new(&Session::new(), space);
    time_search(&context, "The same in a new session", Nearest::new(K))
}

fn recall(found: &Matrix, exact: &Matrix) -> f64 {
    let exact = std::collections::HashSet::<_>::from_iter(exact.positions().into_iter().flatten());
    let hits = found
        .positions()
        .into_iter()
        .flatten()
        .filter(|position| exact.contains(position));
    hits.count() as f64 / exact.len() as f64
}
