//! Whole jobs, from a file to the answer, with default settings. Our time is that of the whole process;
//! a peer's is that of its work alone. The two must give the same answer.

use opencl_values::{Device, Selector};
use tempfile::TempDir;

use crate::measure::{NO_CACHE, Result, atomese, medians, output, python, seconds, steps};
use crate::table::Table;

const RANKS: &str = "PageRank of a CSV file of 10M edges";
const NEIGHBOURS: &str = "The 10 nearest to 1,024 rows of a 1M × 384 `.npy`";

const SEARCHES: &str = "301 searches of that `.npy`, one by one";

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

/// One whole process with default placement, beside the same with each device forced.
fn compare_placements(table: &mut Table, work: &str, name: &str, file: &str) -> Result {
    let mut answers = Vec::new();
    let mut run = |device: &str| {
        let mut command = atomese();
        command
            .args(["benches/scripts/whole-jobs.scm", name, file])
            .env("ATOMESE_DEVICE", device)
            .env_remove(NO_CACHE);
        seconds(|| output(&mut command).map(|printed| answers.push(printed)))
    };
    // The CPU's run is the longest and the steadiest, so it is made once.
    let cpu = run("cpu")?;
    let [gpu, automatic] = medians(3, || Ok([run("gpu")?, run("auto")?]))?;
    if answers.iter().any(|answer| *answer != answers[0]) {
        return Err(format!("{name} gives different answers: {answers:?}").into());
    }
    table.time(
        &format!("{work}, placed by default"),
        automatic,
        &[("the CPU forced", cpu), ("the GPU forced", gpu)],
    );
    Ok(())
}

fn made_files() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    output(python("jobs").arg("make").arg(folder.path()))?;
    Ok(folder)
}

fn on_made_files(
    table: &mut Table,
    folder: &TempDir,
    place: &str,
    [ranker, searcher]: [&str; 2],
) -> Result {
    let folder = folder.path().display();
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
    on_made_files(table, &made_files()?, "cpu", ["pyarrow and SciPy", "faiss"])?;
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
    let folder = made_files()?;
    on_made_files(table, &folder, "gpu", ["pyarrow and PyTorch", "PyTorch"])?;
    let folder = folder.path().display();
    compare_placements(table, RANKS, "ranks", &format!("{folder}/edges.csv"))?;
    compare_placements(
        table,
        SEARCHES,
        "searches",
        &format!("{folder}/vectors.npy"),
    )
}
