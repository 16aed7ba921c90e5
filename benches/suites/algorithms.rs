//! The graph algorithms, beside igraph, NetworKit and SciPy. `GRAPH` names one of the two graphs.

use std::path::Path;
use std::time::Instant;

use atomese::matrix::{Axis, Combine, Communities, Matrix, Sample, Walks, read_npy};
use atomese::types::ConceptNode;
use atomese::{Atom, AtomSpace, Context, Placement, Session};
use opencl_values::{Device, Selector};
use rayon::prelude::*;

use super::joins::has_peers;
use crate::measure::{Result, median, output, profile, python, seconds};
use crate::table::{Table, duration};

/// As in the peers' script.
const SOURCES: usize = 16;
const STEPS: usize = 20;

pub fn measure(table: &mut Table) -> Result {
    let only = std::env::var("GRAPH").ok();
    for graph in ["WordNet", "R-MAT 20"] {
        if only.as_deref().is_none_or(|only| only == graph) {
            let folder = tempfile::tempdir()?;
            output(
                python("algorithms")
                    .args(["make", graph])
                    .arg(folder.path()),
            )?;
            if has_peers() {
                table.ask(
                    python("algorithms")
                        .args(["time", graph])
                        .arg(folder.path()),
                )?;
            }
            measure_graph(table, graph, folder.path())?;
        }
    }
    Ok(())
}

fn numbers_in(folder: &Path, name: &str) -> Result<Vec<f64>> {
    Ok(read_npy(folder.join(format!("{name}.npy")))?
        .numbers()?
        .to_floats()?
        .to_vec())
}

/// One graph, in the forms that the algorithms take.
struct Graph {
    nodes: Axis,
    plain: Matrix,
    weighted: Matrix,
    both_ways: Matrix,
    source: Axis,
}

type Algorithm = fn(&Graph, &Context) -> atomese::Result<Matrix>;

const ALGORITHMS: [(&str, Algorithm); 6] = [
    ("Weighted distances", |graph, context| {
        graph.weighted.weighted_distances(context, &graph.source)
    }),
    ("Strong components", |graph, context| {
        graph.plain.strong_components(context)
    }),
    ("Core numbers", |graph, context| {
        graph.both_ways.core_numbers(context)
    }),
    ("Clustering", |graph, context| {
        graph.both_ways.clustering(context)
    }),
    ("Leiden", |graph, context| {
        graph
            .both_ways
            .communities(context, &Communities::default())
    }),
    ("Betweenness from 16 sources", |graph, context| {
        graph.both_ways.betweenness(
            context,
            Some(Sample {
                size: SOURCES,
                seed: 1,
            }),
        )
    }),
];

impl Graph {
    fn new(context: &Context, pairs: &[[u32; 2]], lengths: Vec<f64>) -> Result<Self> {
        let count = pairs.as_flattened().iter().max().map_or(0, |last| last + 1);
        let names = Vec::from_iter((0..count).map(|node| format!("{node:08}")));
        let nodes = Axis::from(context.space().nodes(ConceptNode, &names)?);
        let matrix_of = |weights: Vec<f64>| {
            Matrix::sparse(context, [nodes.clone(), nodes.clone()], pairs, weights)
        };
        let plain = matrix_of(vec![1.0; pairs.len()])?;
        Ok(Self {
            weighted: matrix_of(lengths)?,
            both_ways: plain.undirected(context, Combine::Max)?,
            source: Axis::from(vec![nodes[pairs[0][0] as usize].clone()]),
            plain,
            nodes,
        })
    }
}

fn context_on(placement: Placement, space: AtomSpace) -> Context {
    let mut context = Context::new(&Session::new(), space);
    context.set_placement(placement);
    context
}

fn are_close(found: &[f64], wanted: &[f64]) -> bool {
    let is_close = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= 1e-9 * b.abs();
    found.len() == wanted.len() && found.iter().zip(wanted).all(is_close)
}

/// A graph like that which the peers' script makes: no self-loops or repeats, and no node without an edge.
fn rmat(scale: u32) -> Vec<[u32; 2]> {
    let mut names = Vec::from_iter(0..1_u32 << scale);
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    let mut pairs = vec![[0; 2]; 16 << scale];
    pairs
        .par_chunks_mut(1 << 16)
        .enumerate()
        .for_each(|(seed, pairs)| {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            for pair in pairs {
                for _ in 0..scale {
                    let share = random.u8(..100);
                    let quadrant = [57, 76, 95].iter().filter(|&&end| share >= end).count() as u32;
                    *pair = [2 * pair[0] + quadrant / 2, 2 * pair[1] + quadrant % 2];
                }
            }
        });
    pairs.retain(|[from, to]| from != to);
    pairs.par_sort_unstable_by_key(|&[from, to]| u64::from(from) << 32 | u64::from(to));
    pairs.dedup();

    let mut is_used = vec![false; names.len()];
    pairs
        .as_flattened()
        .iter()
        .for_each(|&node| is_used[node as usize] = true);
    let mut numbers = vec![0; names.len()];
    for (number, node) in (0..).zip(names.into_iter().filter(|&node| is_used[node as usize])) {
        numbers[node as usize] = number;
    }
    pairs
        .par_iter()
        .map(|pair| pair.map(|node| numbers[node as usize]))
        .collect()
}

/// Times `work` once on the CPU, and on the GPU after a first run. Both must give the same.
fn beside_cpu<T>(
    table: &mut Table,
    name: &str,
    [cpu, gpu]: [&Context; 2],
    work: impl Fn(&Context) -> atomese::Result<T>,
    agree: impl Fn(&T, &T) -> Result<bool>,
) -> Result {
    let start = Instant::now();
    let found = work(gpu)?;
    let first = duration(start.elapsed().as_secs_f64());
    let time = median(3, 1, || Ok(work(gpu).map(drop)?))?;
    profile(|| Ok(work(gpu).map(drop)?))?;
    let start = Instant::now();
    let wanted = work(cpu)?;
    let on_cpu = start.elapsed().as_secs_f64();
    let beside = Vec::from_iter(
        table
            .peers_of(name)
            .map(|(peer, time)| (peer.to_owned(), time)),
    );
    let mut beside = Vec::from_iter(beside.iter().map(|(peer, time)| (&**peer, *time)));
    beside.push(("the CPU", on_cpu));
    table.time(&format!("{name} (first run {first})"), time, &beside);
    if !agree(&found, &wanted)? {
        return Err(format!("{name}: the CPU has another result").into());
    }
    Ok(())
}

pub fn on_gpu(table: &mut Table) -> Result {
    opencl_values::register();
    table.uses(Device::open(&Selector::Gpu)?);
    let cpu = &context_on(Placement::Cpu, AtomSpace::new());
    let gpu = &context_on(Placement::Device("gpu".into()), cpu.space().clone());
    let pairs = rmat(22);
    let mut random = fastrand::Rng::with_seed(1);
    let graph = Graph::new(
        cpu,
        &pairs,
        pairs.iter().map(|_| 1.0 + 99.0 * random.f64()).collect(),
    )?;
    if has_peers() {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(
            &file,
            Vec::from_iter(
                pairs
                    .as_flattened()
                    .iter()
                    .flat_map(|end| end.to_le_bytes()),
            ),
        )?;
        table.ask(
            python("algorithms")
                .args(["parallel", "R-MAT 22"])
                .arg(file.path()),
        )?;
    }

    let same_numbers = |a: &Matrix, b: &Matrix| {
        Ok(are_close(
            &a.numbers()?.to_floats()?,
            &b.numbers()?.to_floats()?,
        ))
    };
    for (name, algorithm) in ALGORITHMS {
        beside_cpu(
            table,
            name,
            [cpu, gpu],
            |context| algorithm(&graph, context),
            same_numbers,
        )?;
    }
    let walk = |context: &Context| graph.both_ways.random_walks(context, &Walks::new(STEPS));
    beside_cpu(
        table,
        "A walk of 20 steps from each node",
        [cpu, gpu],
        walk,
        |a, b| Ok(a.column::<Atom>(STEPS)? == b.column::<Atom>(STEPS)?),
    )?;
    // The whole square has too many entries.
    let rows = graph
        .weighted
        .select_rows(cpu, &graph.nodes.iter().step_by(1024).cloned().collect())?;
    let product = |context: &Context| rows.product(context, &graph.weighted);
    beside_cpu(
        table,
        "Every 1,024th row of the sparse square",
        [cpu, gpu],
        product,
        same_numbers,
    )?;
    std::mem::forget(graph);
    Ok(())
}

fn measure_graph(table: &mut Table, graph: &str, folder: &Path) -> Result {
    let context = &context_on(Placement::Cpu, AtomSpace::new());
    let ends = numbers_in(folder, "edges")?;
    let pairs = Vec::from_iter(ends.chunks(2).map(|pair| [pair[0] as u32, pair[1] as u32]));
    let forms = Graph::new(context, &pairs, numbers_in(folder, "lengths")?)?;
    let Graph {
        both_ways,
        weighted,
        ..
    } = &forms;
    for (name, algorithm) in ALGORITHMS {
        let work = format!("{name}, {graph}");
        let mut result = algorithm(&forms, context)?;
        let time = median(3, 1, || {
            result = algorithm(&forms, context)?;
            Ok(())
        })?;
        table.time(&work, time, &[]);
        if has_peers() && folder.join(format!("{name}.npy")).exists() {
            let found = result.numbers()?.to_floats()?;
            if !are_close(&found, &numbers_in(folder, name)?) {
                return Err(format!("{work}: igraph has another result").into());
            }
        }
        if name == "Leiden" {
            let work = format!("Its modularity, {graph}");
            let peers = table
                .peers_of(&work)
                .map(|(peer, own)| format!("{peer} {own:.4}"));
            let beside = Vec::from_iter(peers).join(", ");
            table.row(
                &work,
                &format!("{:.4}", both_ways.modularity(context, &result, 1.0)?),
                &beside,
            );
        }
    }

    let time = seconds(|| {
        Ok(both_ways
            .random_walks(context, &Walks::new(STEPS))
            .map(drop)?)
    })?;
    table.time(
        &format!("A walk of 20 steps from each node, {graph}"),
        time,
        &[],
    );
    // The square of R-MAT has too many entries.
    if graph == "WordNet" {
        let time = median(5, 1, || {
            Ok(weighted.product(context, weighted).map(drop)?)
        })?;
        table.time(&format!("The sparse square, {graph}"), time, &[]);
    }
    Ok(())
}
