//! The vector index on the embeddings of WordNet's definitions, beside the HNSW of faiss and of usearch.

use atomese::matrix::{Axis, Matrix, Metric, Nearest, VectorIndex, read_npy};
use atomese::types::{ConceptNode, PredicateNode};
use atomese::{AtomSpace, Context, Placement, Session};
use opencl_values::{Device, Selector};
use rayon::prelude::*;

use super::joins::has_peers;
use crate::measure::{Result, median, profile, python, seconds};
use crate::table::{Table, number};

const FILE: &str = "data/glosses.npy";
/// One row in so many is a query, and is not indexed. The peers' script does the same.
const ROWS_PER_QUERY: usize = 20;
const K: usize = 10;
const MIXED_ROWS: usize = 1_000_000;
const MIXED_QUERIES: usize = 100_000;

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

/// Rows that are each one of the embeddings, plus up to half of a random other.
fn mixed(embeddings: &[f64], width: usize, count: usize, seed: usize) -> Result<Matrix> {
    let mut numbers = vec![0.0; count * width];
    numbers
        .par_chunks_mut(width)
        .enumerate()
        .for_each(|(row, numbers)| {
            let mut random = fastrand::Rng::with_seed((seed + row) as u64);
            let [first, second] =
                [(); 2].map(|()| &embeddings[random.usize(..embeddings.len() / width) * width..]);
            let share = random.f64() / 2.0;
            for ((number, first), second) in numbers.iter_mut().zip(first).zip(second) {
                *number = (first + share * second) as f32;
            }
        });
    Ok(Matrix::dense(numbers, width)?)
}

pub fn on_gpu(table: &mut Table) -> Result {
    opencl_values::register();
    table.uses(Device::open(&Selector::Gpu)?);
    if has_peers() {
        table.ask(python("matrices").arg("many"))?;
    }
    let space = AtomSpace::new();
    let [cpu, gpu] = &[Placement::Cpu, Placement::Device("gpu".into())].map(|placement| {
        let mut context = Context::new(&Session::new(), space.clone());
        context.set_placement(placement);
        context
    });
    let embeddings = read_npy(FILE)?;
    let width = embeddings.shape()[1];
    let embeddings = embeddings.numbers()?.to_floats()?;
    let names = Vec::from_iter((0..MIXED_ROWS).map(|row| format!("{row:07}")));
    let atoms = Axis::from(space.nodes(ConceptNode, &names)?);
    let key = space.node(PredicateNode, "embedding")?;
    mixed(&embeddings, width, MIXED_ROWS, 0)?
        .with_rows(atoms.clone())?
        .scatter(cpu, &key)?;
    let vectors = Matrix::gather(gpu, &Axis::with_key(gpu, &key), &key, None)?;
    let queries_of = |count: usize| -> Result<Matrix> {
        let queries = mixed(&embeddings, width, count, MIXED_ROWS)?;
        Ok(queries.with_rows(atoms[..count].iter().cloned().collect())?)
    };

    let queries = queries_of(1024)?;
    let exact = |context: &Context| vectors.nearest(context, &queries, &Nearest::new(K));
    let share = recall(&exact(gpu)?, &exact(cpu)?);
    let time = median(9, 5, || Ok((0..5).try_for_each(|_| exact(gpu).map(drop))?))?;
    profile(|| Ok(exact(gpu).map(drop)?))?;
    table.time("The exact top 10 for 1,024 queries", time, &[]);
    table.row(
        "The share of those that the CPU finds in `f32`",
        &format!("{share:.4}"),
        "",
    );

    let build = |context: &Context| {
        seconds(|| Ok(VectorIndex::create(context, "mixed", &key, Metric::Cosine, 0.95).map(drop)?))
    };
    let on_cpu = has_peers()
        .then(|| build(cpu))
        .transpose()?
        .map(|time| ("the CPU", time));
    table.time("Building the index", build(gpu)?, on_cpu.as_slice());
    profile(|| build(gpu).map(drop))?;
    let queries = queries_of(MIXED_QUERIES)?;
    for (share, step) in [("all", 1), ("50%", 2), ("1%", 100), ("0.01%", 10_000)] {
        let mut search = Nearest::new(K);
        if step > 1 {
            search = search.among(atoms.iter().step_by(step).cloned().collect());
        }
        let rate = |context: &Context, search: &Nearest, samples: usize| -> Result<f64> {
            let time = median(samples, 1, || {
                Ok(vectors.nearest(context, &queries, search).map(drop)?)
            })?;
            Ok(MIXED_QUERIES as f64 / time / 1e6)
        };
        let exact = vectors.nearest(gpu, &queries, &search)?;
        let exact_rate = rate(gpu, &search, 1)?;
        let search = search.index("mixed");
        let found = vectors.nearest(gpu, &queries, &search)?;
        profile(|| rate(gpu, &search, 1).map(drop))?;
        let work = format!(
            "Queries among {share}, with a recall of {}",
            number(recall(&found, &exact))
        );
        table.rate(
            &work,
            "M/s",
            rate(gpu, &search, 5)?,
            &[("exact", exact_rate)],
        );
    }
    Ok(())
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
