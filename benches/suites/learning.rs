//! The examples of learning, beside the same models in PyTorch.
//!
//! `DATASETS` names a folder with `fb15k-237`, `wn18rr` and `cora`, as `docs/learning.md` describes them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use atomese::learn::Precision;
use atomese::{AtomSpace, Context, Formula, Placement, Session, types};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use opencl_values::{Device, Selector};

use super::joins::has_peers;
use crate::measure::{Result, atomese, median, middle, output, python};
use crate::table::Table;

/// The epochs after which ComplEx has an MRR of 0.35 on FB15k-237.
const EPOCHS_FOR_GOAL: usize = 16;
/// On the CPU, an epoch has only so many facts: 10 steps.
const FACTS_ON_CPU: usize = 5120;

/// What a process has printed.
struct Run {
    /// The median.
    epoch_seconds: f64,
    /// The number that its last line ends with.
    score: f64,
    whole_seconds: f64,
}

fn dataset(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DATASETS").unwrap_or("data".into())).join(name)
}

fn last_number(line: &str) -> Result<f64> {
    Ok(line.rsplit(' ').next().unwrap_or_default().parse()?)
}

fn run(command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let printed = output(command)?;
    let whole_seconds = start.elapsed().as_secs_f64();
    let epochs = printed.lines().filter(|line| line.starts_with("epoch "));
    Ok(Run {
        epoch_seconds: middle(epochs.map(last_number).collect::<Result<Vec<_>>>()?),
        score: last_number(printed.trim_end())?,
        whole_seconds,
    })
}

fn ours(folder: &Path, model: &str, epochs: usize, precision: &str) -> Result<Run> {
    let settings = [model, &epochs.to_string(), precision];
    run(atomese()
        .env("ATOMESE_CACHE", "off")
        .arg("examples/link-prediction.scm")
        .arg(folder)
        .args(settings))
}

/// `mode` is that of the peer's script, and perhaps `tf32`. `None` without peers.
fn theirs(folder: &Path, model: &str, epochs: usize, mode: &str) -> Result<Option<Run>> {
    let mut command = python("learning");
    command
        .arg(folder)
        .args([model, &epochs.to_string()])
        .args(mode.split(' '));
    has_peers().then(|| run(&mut command)).transpose()
}

fn compare_scores(table: &mut Table, work: &str, ours: f64, theirs: Option<&Run>) {
    let beside = theirs.map_or(String::new(), |run| format!("PyTorch {:.3}", run.score));
    table.row(work, &format!("{ours:.3}"), &beside);
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::open(&Selector::Gpu)?);
    for (name, model, epochs, precision) in [
        ("FB15k-237", "ComplEx", 3, "full"),
        ("FB15k-237", "ComplEx", EPOCHS_FOR_GOAL, "bf16"),
        ("FB15k-237", "TransE", 25, "full"),
        ("WN18RR", "ComplEx", 40, "bf16"),
    ] {
        let folder = dataset(&name.to_lowercase());
        let key = model.to_lowercase();
        let [mode, peer, format] = match precision {
            "full" => ["graphed", "PyTorch, graphed", "f32"],
            _ => ["graphed tf32", "PyTorch, graphed, TF32", precision],
        };
        let own = ours(&folder, &key, epochs, precision)?;
        let other = theirs(&folder, &key, epochs, mode)?;
        let beside = other.as_ref().map(|run| (peer, run.epoch_seconds));
        let work = format!("An epoch of {model} on {name}, `{format}`");
        table.time(&work, own.epoch_seconds, beside.as_slice());
        compare_scores(
            table,
            &format!("Its MRR after {epochs}"),
            own.score,
            other.as_ref(),
        );

        if (name, precision) == ("FB15k-237", "bf16") {
            let eager = theirs(&folder, &key, epochs, "eager tf32")?;
            // Compiling takes longer than it saves here.
            let beside = eager.map(|run| ("PyTorch, eager, TF32", run.whole_seconds));
            table.time("That whole process", own.whole_seconds, beside.as_slice());
        }
    }
    measure_product(table)
}

fn measure_product(table: &mut Table) -> Result {
    const SIDE: usize = 4096;
    let mut context = Context::new(&Session::new(), AtomSpace::new());
    opencl_values::register();
    context.set_placement(Placement::Device("gpu".into()));
    let random = Formula::random(SIDE * SIDE, 1).convert(types::Float32Value);
    let matrix = Formula::from(random.reshape(&[SIDE, SIDE]).compute(&mut context)?);
    let cublas =
        has_peers().then(|| last_number(output(python("learning").arg("product"))?.trim_end()));
    let cublas = cublas
        .transpose()?
        .map(|time| ("cuBLAS, from and to `f16`", time));
    for (name, precision) in [("f16", Precision::F16), ("f32", Precision::Full)] {
        let product = matrix.product(&matrix, precision);
        let time = median(9, 10, || {
            let last = (0..10).map(|_| product.compute(&mut context)).last();
            Ok(context.wait_for(&last.ok_or("there were ten")??)?)
        })?;
        let beside = cublas.filter(|_| precision == Precision::F16);
        table.time(
            &format!("A 4096² product in `{name}`"),
            time,
            beside.as_slice(),
        );
    }
    Ok(())
}

/// A folder with all entities of FB15k-237, and few facts to learn and to rank.
fn excerpt() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let whole = dataset("fb15k-237").join("train.tsv.gz");
    fs::copy(&whole, folder.path().join("valid.tsv.gz"))?;
    for (part, len) in [("train", FACTS_ON_CPU), ("test", 10)] {
        let file = File::create(folder.path().join(format!("{part}.tsv.gz")))?;
        let mut out = GzEncoder::new(file, Compression::fast());
        for line in BufReader::new(GzDecoder::new(File::open(&whole)?))
            .lines()
            .take(len)
        {
            writeln!(out, "{}", line?)?;
        }
        out.finish()?;
    }
    Ok(folder)
}

pub fn on_cpu(table: &mut Table) -> Result {
    let folder = excerpt()?;
    for model in ["ComplEx", "TransE"] {
        let key = model.to_lowercase();
        let mut beside = Vec::new();
        for (peer, mode) in [
            ("PyTorch, eager", "eager"),
            ("PyTorch, compiled", "compiled"),
        ] {
            beside
                .extend(theirs(folder.path(), &key, 3, mode)?.map(|run| (peer, run.epoch_seconds)));
        }
        let own = ours(folder.path(), &key, 3, "full")?;
        table.time(
            &format!("Ten steps of {model} on FB15k-237"),
            own.epoch_seconds,
            &beside,
        );
    }

    let cora = dataset("cora");
    let mut runs = Vec::new();
    for seed in 1..=10 {
        let settings = ["gcn", &seed.to_string()];
        runs.push(run(atomese()
            .arg("examples/classify-nodes.scm")
            .arg(&cora)
            .args(settings))?);
    }
    let other = theirs(&cora, "gcn", 200, "eager")?;
    let beside = other.as_ref().map(|run| ("PyTorch", run.epoch_seconds));
    let time = middle(runs.iter().map(|run| run.epoch_seconds));
    table.time(
        "An epoch of the GCN on Cora, with its validation",
        time,
        beside.as_slice(),
    );
    let mean = runs.iter().map(|run| run.score).sum::<f64>() / runs.len() as f64;
    compare_scores(
        table,
        "Its accuracy, the mean of ten seeds",
        mean,
        other.as_ref(),
    );
    Ok(())
}
