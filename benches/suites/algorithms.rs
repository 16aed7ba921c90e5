//! The graph algorithms, beside igraph, NetworKit and SciPy. `GRAPH` names one of the two graphs.

use std::path::Path;

use atomese::matrix::{Axis, Combine, Communities, Matrix, Sample, Walks, read_npy};
use atomese::types::ConceptNode;
use atomese::{AtomSpace, Context, Session};

use super::joins::has_peers;
use crate::measure::{Result, median, output, python, seconds};
use crate::table::Table;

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

fn measure_graph(table: &mut Table, graph: &str, folder: &Path) -> Result {
    let context = &Context::new(&Session::new(), AtomSpace::new());
    let ends = numbers_in(folder, "edges")?;
    let pairs = Vec::from_iter(ends.chunks(2).map(|pair| [pair[0] as u32, pair[1] as u32]));
    let count = pairs.as_flattened().iter().max().map_or(0, |last| last + 1);
    let names = Vec::from_iter((0..count).map(|node| format!("{node:08}")));
    let nodes = Axis::from(context.space().nodes(ConceptNode, &names)?);
    let matrix_of = |weights: Vec<f64>| {
        Matrix::sparse(context, [nodes.clone(), nodes.clone()], &pairs, weights)
    };
    let plain = matrix_of(vec![1.0; pairs.len()])?;
    let weighted = matrix_of(numbers_in(folder, "lengths")?)?;
    let source = Axis::from(vec![nodes[pairs[0][0] as usize].clone()]);

    let both_ways = plain.undirected(context, Combine::Max)?;
    let communities = || both_ways.communities(context, &Communities::default());
    let sample = Some(Sample {
        size: SOURCES,
        seed: 1,
    });
    let algorithms: [(&str, &dyn Fn() -> atomese::Result<Matrix>); 6] = [
        ("Weighted distances", &|| {
            weighted.weighted_distances(context, &source)
        }),
        ("Strong components", &|| plain.strong_components(context)),
        ("Core numbers", &|| both_ways.core_numbers(context)),
        ("Clustering", &|| both_ways.clustering(context)),
        ("Leiden", &communities),
        ("Betweenness from 16 sources", &|| {
            both_ways.betweenness(context, sample)
        }),
    ];
    for (name, algorithm) in algorithms {
        let work = format!("{name}, {graph}");
        let mut result = algorithm()?;
        let time = median(3, 1, || {
            result = algorithm()?;
            Ok(())
        })?;
        table.time(&work, time, &[]);
        if has_peers() && folder.join(format!("{name}.npy")).exists() {
            let found = result.numbers()?.to_floats()?;
            let is_close = |(&a, b): (&f64, f64)| a == b || (a - b).abs() <= 1e-9 * b.abs();
            if !found.iter().zip(numbers_in(folder, name)?).all(is_close) {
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
            Ok(weighted.product(context, &weighted).map(drop)?)
        })?;
        table.time(&format!("The sparse square, {graph}"), time, &[]);
    }
    Ok(())
}
