//! Whole jobs, from a file to the answer, with default settings. Our time is that of the whole process;
//! a peer's is that of its work alone. The two must give the same answer.

use opencl_values::{Device, Selector};

use crate::measure::{NO_CACHE, Result, atomese, medians, output, python, seconds, steps};
use crate::table::Table;

const RANKS: &str = "PageRank of a CSV file of 10M edges";
const NEIGHBOURS: &str = "The 10 nearest to 1,024 rows of a 1M × 384 `.npy`";

struct Job<'a> {
    work: &'a str,
    name: &'a str,
    file: &'a str,
    peer: &'a str,
}

fn compare(table: &mut Table, job: Job<'_>, place: &str) -> Result {
    let [ours, theirs] = medians(3, || {
        let mut answer = String::new();
        let mut command = atomese();
        command
            .args(["benches/scripts/whole-jobs.scm", job.name, job.file])
            .env_remove(NO_CACHE);
        let ours = seconds(|| output(&mut command).map(|printed| answer = printed))?;
        let [theirs] = steps(
            python("jobs").args([job.name, job.file, place]),
            [(job.name, answer.parse()?)],
        )?;
        Ok([ours, theirs])
    })?;
    table.time(job.work, ours, &[(job.peer, theirs)]);
    Ok(())
}

fn on_made_files(table: &mut Table, place: &str, [ranker, searcher]: [&str; 2]) -> Result {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().to_string_lossy();
    output(python("jobs").args(["make", &folder]))?;
    compare(
        table,
        Job {
            work: RANKS,
            name: "ranks",
            file: &format!("{folder}/edges.csv"),
            peer: ranker,
        },
        place,
    )?;
    let file = &format!("{folder}/vectors.npy");
    compare(
        table,
        Job {
            work: NEIGHBOURS,
            name: "neighbours",
            file,
            peer: searcher,
        },
        place,
    )
}

pub fn on_cpu(table: &mut Table) -> Result {
    on_made_files(table, "cpu", ["pyarrow and SciPy", "faiss"])?;
    let work = "The triangles of WordNet's `triples.tsv`";
    compare(
        table,
        Job {
            work,
            name: "triangles",
            file: "data/triples.tsv",
            peer: "DuckDB",
        },
        "cpu",
    )
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::open(&Selector::Gpu)?);
    on_made_files(table, "gpu", ["pyarrow and PyTorch", "PyTorch"])
}
