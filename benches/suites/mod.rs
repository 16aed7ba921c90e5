//! The list of suites.

mod algorithms;
mod arrays;
mod commits;
mod formulas;
mod imports;
mod jobs;
mod joins;
mod launches;
mod learning;
mod matrices;
mod python;
mod queries;
mod rules;
mod scheme;
mod search;
mod storage;
mod store;
mod wordnet;

use crate::measure::{Result, in_fresh_process};
use crate::table::{Table, duration, number};

pub enum Needs {
    Nothing,
    Cores(usize),
    Gpu,
}

type Suite = (&'static str, Needs, fn(&mut Table) -> Result);

pub const SUITES: &[Suite] = &[
    ("jobs", Needs::Nothing, jobs::on_cpu),
    ("store", Needs::Nothing, store::beside_plain_rust),
    ("wordnet", Needs::Nothing, wordnet::measure),
    ("queries", Needs::Nothing, queries::measure),
    ("joins", Needs::Nothing, joins::on_cpu),
    ("rules", Needs::Nothing, rules::on_cpu),
    ("learning", Needs::Nothing, learning::on_cpu),
    ("scheme", Needs::Nothing, scheme::measure),
    ("formulas", Needs::Nothing, formulas::on_cpu),
    ("columns", Needs::Nothing, matrices::columns),
    ("matrices", Needs::Nothing, matrices::on_cpu),
    ("algorithms", Needs::Nothing, algorithms::measure),
    ("search", Needs::Nothing, search::measure),
    ("launches", Needs::Nothing, launches::on_cpu),
    ("storage", Needs::Nothing, storage::on_disk),
    ("commits", Needs::Nothing, commits::measure),
    ("cluster", Needs::Nothing, storage::in_cluster),
    ("imports", Needs::Nothing, imports::measure),
    ("python", Needs::Nothing, python::measure),
    ("cores", Needs::Cores(16), on_more_cores),
    ("gpu-jobs", Needs::Gpu, jobs::on_gpu),
    ("gpu-joins", Needs::Gpu, joins::on_gpu),
    ("gpu-rules", Needs::Gpu, rules::on_gpu),
    ("gpu-learning", Needs::Gpu, learning::on_gpu),
    ("gpu-algorithms", Needs::Gpu, algorithms::on_gpu),
    ("gpu-search", Needs::Gpu, search::on_gpu),
    ("gpu-matrices", Needs::Gpu, matrices::on_gpu),
    ("gpu-formulas", Needs::Gpu, formulas::on_gpu),
    ("gpu-launches", Needs::Gpu, launches::on_gpu),
    ("gpu-arrays", Needs::Gpu, arrays::measure),
];

/// Prints the figures of a part that needs fresh memory, or a pool of another size.
pub fn measure_part(part: &str) -> Result {
    let figures = match part {
        "wordnet" => queries::on_copies()?,
        "rows" => store::fill_rows()?,
        _ => store::fill(part)?,
    };
    figures.iter().for_each(|figure| println!("{figure}"));
    Ok(())
}

fn on_more_cores(table: &mut Table) -> Result {
    let on = |threads| -> Result<Vec<f64>> {
        let adding = |call| in_fresh_process::<3>(call, threads).map(|figures| figures[1]);
        let [load, two_hops, triangles, squares] = in_fresh_process("wordnet", threads)?;
        Ok(vec![
            adding("link")?,
            adding("links")?,
            load,
            two_hops,
            triangles,
            squares,
        ])
    };
    let counts = [1, 2, 4, 8, 16];
    let times = counts.into_iter().map(on).collect::<Result<Vec<_>>>()?;
    let works = [
        "4M links, `link`",
        "4M links, `links`",
        "Load",
        "Two hops",
        "Triangles",
        "Squares",
    ];
    for (at, work) in works.into_iter().enumerate() {
        let gain = |(count, row): (usize, &Vec<f64>)| {
            format!("{count} cores {} ×", number(times[0][at] / row[at]))
        };
        let gains = Vec::from_iter(counts.into_iter().zip(&times).skip(1).map(gain));
        table.row(
            &format!("{work}, on one core"),
            &duration(times[0][at]),
            &gains.join(", "),
        );
    }
    let [nodes, links, bytes] = in_fresh_process("huge", 16)?;
    table.row(
        "100M atoms, on 16 cores",
        &duration(nodes + links),
        &format!("{} bytes an atom", number(bytes)),
    );
    Ok(())
}
