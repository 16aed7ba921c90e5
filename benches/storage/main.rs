//! Saves and loads WordNet through each back end, beside loading its text and `redis-benchmark`.
//!
//! `scripts/make-wordnet.py data && cargo bench --bench storage [wordnet] [large] [cluster]` needs
//! `redis-server` and `redis-benchmark` on the path. Each step is a script in a new process.

#[allow(dead_code, reason = "no node dies here")]
#[path = "../../tests/storage/cluster/nodes.rs"]
mod nodes;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use atomese::storage::Storage;
use atomese::{AtomSpace, types::*};

const RUNS: usize = 5;
const WORDNET_ATOMS: f64 = 939_942.0;
const PRELUDE: &str = concat!(
    r#"(use-modules (opencog) (opencog persist-file) (opencog cogserver))
    (define (timed name work)
      (let ((start (get-internal-real-time)))
        (work)
        (format #t "~a\t~a\n" name (exact->inexact (/ (- (get-internal-real-time) start) internal-time-units-per-second)))))
    (define (whole!) (unless (= (cog-count-atoms 'Edge) 235341) (error "edges are missing" (cog-report-counts))))
    (define (wordnet) (load-file ""#,
    env!("CARGO_MANIFEST_DIR"),
    r#"/data/wordnet.scm"))"#
);

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The figures of each step.
#[derive(Default)]
struct Figures(BTreeMap<String, Vec<f64>>);

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

impl Figures {
    fn add(&mut self, name: &str, figure: f64) {
        self.0.entry(name.into()).or_default().push(figure);
    }

    /// Notes the times that a script prints, and returns that of its whole process.
    fn run(&mut self, folder: &Path, options: &[&str], code: &str) -> Result<f64> {
        let (mut command, start) = (Command::new(env!("CARGO_BIN_EXE_atomese")), Instant::now());
        let printed = output(
            command.current_dir(folder).args(options).args(["-c", &format!("{PRELUDE}{code}")]),
        )?;
        for (name, seconds) in printed.lines().filter_map(|line| line.split_once('\t')) {
            self.add(name, seconds.parse()?);
        }
        Ok(start.elapsed().as_secs_f64())
    }

    fn median(&self, name: &str) -> f64 {
        let mut all = self.0[name].clone();
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    }

    fn print(&self) {
        for (name, all) in &self.0 {
            let (least, most) =
                all.iter().fold((f64::MAX, 0f64), |(a, b), &it| (a.min(it), b.max(it)));
            println!("| {name} | {:.4} | {least:.4} to {most:.4} |", self.median(name));
        }
    }
}

fn wordnet() -> Result {
    let mut figures = Figures::default();
    for _ in 0..RUNS {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let store = r#"(timed "text: load, s" wordnet)
            (timed "database: store and close, s" (lambda () (cog-open (RedbStorage "db")) (store-atomspace) (cog-close)))
            (timed "text: sorted dump, s" (lambda () (save-file "dump.scm")))
            (timed "database: store-atom of each edge, and close, s"
              (lambda () (cog-open (RedbStorage "single")) (for-each store-atom (cog-get-atoms 'Edge)) (cog-close)))
            (define url (format #f "cog://127.0.0.1:~a" (let ((full (cog-set-atomspace! (AtomSpace))) (port (start-cogserver #:port 0))) (cog-set-atomspace! full) port)))
            (timed "server: store, s" (lambda () (cog-open (CogStorage url)) (store-atomspace) (barrier)))
            (timed "server: 1,000 fetches, s" (lambda () (do ((n 0 (+ n 1))) ((= n 1000)) (fetch-atom (Number n)))))"#;
        figures.run(folder, &[], store)?;
        let load = r#"(timed "database: open and load, s" (lambda () (cog-open (RedbStorage "db")) (load-atomspace))) (whole!)"#;
        figures.run(folder, &[], load)?;
        let kept = figures.run(
            folder,
            &["--db", "db"],
            r#"(Item "new") (timed "--db: a barrier after one change, s" barrier) (whole!)"#,
        )?;
        figures.add("--db: that whole run, s", kept);
        figures.add(
            "database: bytes an atom",
            folder.join("db").metadata()?.len() as f64 / WORDNET_ATOMS,
        );
    }
    figures.print();
    let ratio = |step| figures.median("text: load, s") / figures.median(step);
    println!(
        "Storing is {:.2}, and loading {:.2} times as fast as loading the text.",
        ratio("database: store and close, s"),
        ratio("database: open and load, s")
    );
    Ok(())
}

/// Two million nodes, and eight million links between random pairs.
fn large() -> Result {
    let (folder, space, mut rng, mut figures) =
        (tempfile::tempdir()?, AtomSpace::new(), fastrand::Rng::with_seed(1), Figures::default());
    let nodes =
        space.nodes(ConceptNode, &Vec::from_iter((0..2_000_000).map(|at| format!("node-{at}"))))?;
    space.links(
        ListLink,
        &Vec::from_iter((0..8_000_000).map(|_| [(); 2].map(|()| &nodes[rng.usize(..nodes.len())]))),
    )?;
    let (storage, start) =
        (Storage::open(&format!("redb://{}/db", folder.path().display()))?, Instant::now());
    storage.store_space(&space).and_then(|()| storage.close())?;
    figures.add("10M atoms: store and close, s", start.elapsed().as_secs_f64());
    figures.add(
        "10M atoms: bytes an atom",
        folder.path().join("db").metadata()?.len() as f64 / space.len() as f64,
    );
    for (run, cache) in ["cached", "not cached"].into_iter().cycle().take(2 * RUNS).enumerate() {
        if cache == "cached" {
            std::io::copy(
                &mut std::fs::File::open(folder.path().join("db"))?,
                &mut std::io::sink(),
            )?;
        } else {
            output(
                Command::new("dd").args(["if=db", "iflag=nocache", "count=0"]).current_dir(&folder),
            )?;
        }
        let node = &nodes[1000 * run];
        let code = format!(
            r#"(timed "10M atoms, {cache}: open and fetch a neighbourhood, s" (lambda () (cog-open (RedbStorage "db")) (fetch-incoming-set {node})))
            (unless (= (cog-incoming-size {node}) {}) (error "links are missing"))"#,
            space.incoming_count(node, None)
        );
        let whole = figures.run(folder.path(), &[], &code)?;
        figures.add(&format!("10M atoms, {cache}: that whole run, s"), whole);
        let idle = figures.run(folder.path(), &[], "")?;
        figures.add("an empty script's whole run, s", idle);
    }
    figures.print();
    std::mem::forget((space, nodes));
    Ok(())
}

fn cluster() -> Result {
    let (nodes, mut figures, here) =
        (nodes::cluster(&["--cluster-enabled", "yes"], false), Figures::default(), Path::new("."));
    let flush = || nodes.iter().try_for_each(|node| node.ask::<()>("FLUSHALL"));
    let memory = || {
        let used = |node: &nodes::Node| {
            node.ask::<redis::InfoDict>("INFO memory").ok()?.get::<f64>("used_memory")
        };
        nodes.iter().filter_map(used).sum::<f64>()
    };
    let open = format!(r#"(cog-open (ValkeyStorage "{}"))"#, nodes[0].url("wordnet"));
    for _ in 0..3 {
        for depth in ["16", "256"] {
            let (port, start) = (nodes[0].port.to_string(), Instant::now());
            let options = [
                "--cluster",
                "-p",
                &port,
                "-t",
                "set",
                "-n",
                "2000000",
                "-r",
                "1000000",
                "-P",
                depth,
                "-q",
            ];
            output(Command::new("redis-benchmark").args(options))?;
            figures.add(
                &format!("redis-benchmark -P {depth}: SETs a second"),
                2e6 / start.elapsed().as_secs_f64(),
            );
            flush()?;
        }
        let before = memory();
        figures.run(here, &[], &format!(r#"(wordnet) {open} (timed "cluster: store, s" (lambda () (store-atomspace) (barrier)))"#))?;
        let with_atoms = memory();
        figures.add("cluster: bytes an atom", (with_atoms - before) / WORDNET_ATOMS);
        let work = r#"(timed "cluster: load, s" load-atomspace) (whole!)
            (define edges (cog-get-atoms 'Edge))
            (timed "cluster: 1,000 neighbourhoods, s" (lambda () (for-each (lambda (edge) (fetch-incoming-set (gadr edge))) (list-head edges 1000))))
            (timed "cluster: an increment of each edge, s"
              (lambda () (for-each (lambda (edge) (update-value edge (Predicate "n") (FloatValue 1))) edges) (barrier)))"#;
        figures.run(here, &[], &format!("{open}{work}"))?;
        figures.add("cluster: bytes a counter", (memory() - with_atoms) / 235_341.0);
        flush()?;
    }
    figures.print();
    let rate = WORDNET_ATOMS / figures.median("cluster: store, s");
    let peer = ["16", "256"]
        .map(|depth| figures.median(&format!("redis-benchmark -P {depth}: SETs a second")));
    println!(
        "{rate:.0} atoms a second are {:.2} of the better rate of SETs.",
        rate / peer[0].max(peer[1])
    );
    Ok(())
}

fn main() -> Result {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    println!("| Step | Median | Range |");
    let parts: [(_, fn() -> Result); 3] =
        [("wordnet", wordnet), ("large", large), ("cluster", cluster)];
    parts
        .iter()
        .filter(|part| chosen.is_empty() || chosen.iter().any(|it| it == part.0))
        .try_for_each(|part| part.1())
}
