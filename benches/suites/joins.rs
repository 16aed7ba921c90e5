//! `select` on a social network, an R-MAT graph and the Gene Ontology, beside DuckDB and Ladybug.
//!
//! With `--no-peers` only Atomese is timed, and each back end must give the answers of the first.
//! `JOINS_SCALE` sets the size of the social network, and `GO_SQLITE` names the ontology's file.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use atomese::opencl_values::Device;
use atomese::select::{self, Cell, Select};
use atomese::{AtomSpace, Context, Placement, Session};

use crate::measure::{Result, cores, median, python, seconds};
use crate::table::{Table, duration};

const RELATIONS: &str = "partOf livesIn hasMember contains replyOf replyOfPost hasTag hasType knows hasCreator likes interest rmat";

/// The clauses of LSQB's nine queries, whose matches are counted.
const QUERIES: [&str; 9] = [
    "(partOf ?city ?country) (livesIn ?p ?city) (hasMember ?forum ?p) (contains ?forum ?post)
     (replyOfPost ?c ?post) (hasTag ?c ?tag) (hasType ?tag ?class)",
    "(knows ?a ?b) (hasCreator ?c ?a) (replyOfPost ?c ?post) (hasCreator ?post ?b)",
    "(livesIn ?a ?x) (partOf ?x ?land) (livesIn ?b ?y) (partOf ?y ?land) (livesIn ?c ?z)
     (partOf ?z ?land) (knows ?a ?b) (knows ?b ?c) (knows ?c ?a)",
    "(hasTag ?m ?tag) (hasCreator ?m ?p) (likes ?fan ?m) (replyOf ?c ?m)",
    "(hasTag ?m ?t) (replyOf ?c ?m) (hasTag ?c ?u) (!= ?t ?u)",
    "(knows ?a ?b) (knows ?b ?c) (interest ?c ?tag) (!= ?a ?c)",
    "(hasTag ?m ?tag) (hasCreator ?m ?p) (optional (likes ?fan ?m)) (optional (replyOf ?c ?m))",
    "(hasTag ?m ?t) (replyOf ?c ?m) (hasTag ?c ?u) (!= ?t ?u) (not (hasTag ?c ?t))",
    "(knows ?a ?b) (knows ?b ?c) (interest ?c ?tag) (!= ?a ?c) (not (knows ?a ?c))",
];
const TRIANGLES: &str = "(rmat ?a ?b) (rmat ?b ?c) (rmat ?a ?c)";

/// Queries that group, and that only our two back ends are compared on.
const GROUPED: [(&str, &str); 2] = [
    (
        "the ten tags with most likes",
        "(select (?tag (count)) (likes ?fan ?m) (hasTag ?m ?tag) #:order-by (desc (count)) #:limit 10)",
    ),
    (
        "the ten people who reply most to one other",
        "(select (?a ?b (count)) (hasCreator ?c ?a) (replyOf ?c ?m) (hasCreator ?m ?b)
           #:order-by (desc (count)) #:limit 10)",
    ),
];

/// Where Debian's `r-bioc-go.db` puts the Gene Ontology.
const ONTOLOGY: &str = "/usr/lib/R/site-library/GO.db/extdata/GO.sqlite";
const ONTOLOGY_QUERIES: [(&str, &str); 4] = [
    (
        "filter",
        r#"(select (?x) (value ?x "term" ?t) (string-contains ?t "apoptotic") #:order-by ?x)"#,
    ),
    (
        "group-by",
        "(select (?p (count)) (isa ?x ?p) #:order-by ((desc (count)) ?p) #:limit 10)",
    ),
    (
        "path",
        r#"(select (?x) (path isa ?x "GO:0008219") #:order-by ?x)"#,
    ),
    (
        "shortest path",
        r#"(select ((length ?nodes)) (shortest-path isa "GO:0070269" "GO:0008150" ?nodes))"#,
    ),
];

struct Network {
    space: AtomSpace,
    /// The text of each query's result: that of the peers, or else of its first run.
    answers: HashMap<String, String>,
    people: Vec<Cell>,
}

/// In seconds.
#[derive(Default)]
struct Times {
    first: f64,
    later: f64,
    /// That of the faster peer, or 0 if there is none.
    peer: f64,
}

pub fn on_cpu(table: &mut Table) -> Result {
    let mut network = Network::load(table, "1", &["--one-hop"])?;
    network.measure(table, "", Placement::Auto)?;
    network.measure_one_hop(table)?;
    measure_ontology(table)
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::best()?);
    let mut network = Network::load(table, "10", &[])?;
    network.measure(table, ", CPU", Placement::Cpu)?;
    network.measure(table, ", GPU", Placement::Device("gpu".into()))
}

pub fn has_peers() -> bool {
    env::args().all(|argument| argument != "--no-peers")
}

pub fn import(space: &AtomSpace, file: &Path, options: &str) -> Result {
    let mut scheme = atomese::interpreter_in(space.clone());
    scheme.eval("(use-modules (opencog interchange))")?;
    scheme.eval(&format!("(import-file {file:?} {options})"))?;
    Ok(())
}

/// A line for each row, with spaces between its cells.
fn text_of(result: &select::Table) -> String {
    let line = |row: &[Cell]| Vec::from_iter(row.iter().map(Cell::to_string)).join(" ");
    Vec::from_iter(result.rows().map(line)).join("\n")
}

/// Times a query. Each result must be `answer`. If that is empty, the first becomes it.
fn time_select(context: &Context, text: &str, answer: &mut String) -> Result<Times> {
    let select = Select::new(text)?;
    let mut results = Vec::new();
    let mut run = || -> Result {
        results.push(select.run(context, &[])?);
        Ok(())
    };
    let first = seconds(&mut run)?;
    let samples = (1.0 / first).clamp(3.0, 15.0) as usize;
    let later = median(samples, 1, run)?;

    for result in results.iter().map(text_of) {
        if answer.is_empty() {
            *answer = result;
        } else if *answer != result {
            return Err(format!("{text} gives\n{result}\nand not\n{answer}").into());
        }
    }
    Ok(Times {
        first,
        later,
        peer: 0.0,
    })
}

/// Adds a query's row, beside the peers' times for `name`.
fn add_row(table: &mut Table, name: &str, suffix: &str, times: &mut Times) {
    let peers = Vec::from_iter(
        table
            .peers_of(name)
            .map(|(peer, time)| (peer.to_owned(), time)),
    );
    let peers = Vec::from_iter(peers.iter().map(|(peer, time)| (peer.as_str(), *time)));
    times.peer = peers
        .iter()
        .map(|(_, time)| *time)
        .reduce(f64::min)
        .unwrap_or(0.0);
    let work = format!("{name}{suffix} (first run {})", duration(times.first));
    table.time(&work, times.later, &peers);
}

fn measure_ontology(table: &mut Table) -> Result {
    let file = env::var_os("GO_SQLITE").map_or(ONTOLOGY.into(), PathBuf::from);
    if !file.exists() || !has_peers() {
        println!(
            "The Gene Ontology is not measured: it needs Ladybug, and {}",
            file.display()
        );
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    table.ask(
        python("ontology")
            .arg(folder)
            .arg(file)
            .arg(cores().to_string()),
    )?;

    let space = AtomSpace::new();
    import(&space, &folder.join("edges.csv"), "")?;
    import(&space, &folder.join("terms.csv"), "#:as 'table")?;
    let context = Context::new(&Session::new(), space);
    for (name, text) in ONTOLOGY_QUERIES {
        let answer = std::fs::read_to_string(folder.join(format!("{name}.txt")))?;
        let mut times = time_select(&context, text, &mut answer.trim_end().into())?;
        add_row(table, &format!("Gene Ontology: {name}"), "", &mut times);
    }
    Ok(())
}

impl Network {
    fn load(table: &mut Table, default_scale: &str, options: &[&str]) -> Result<Self> {
        let scale = env::var("JOINS_SCALE").unwrap_or(default_scale.into());
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        let mut peers = python("joins");
        peers.arg(folder).arg(&scale).args(options);
        peers.arg(format!("--threads={}", cores()));
        if !has_peers() {
            peers.arg("--no-peers");
        }
        table.ask(&mut peers)?;

        let space = AtomSpace::new();
        let time = seconds(|| {
            for name in RELATIONS.split(' ') {
                let options = format!("#:as 'edges #:relation {name:?} #:no-header #t");
                import(&space, &folder.join(name).with_extension("tsv"), &options)?;
            }
            Ok(())
        })?;
        table.time(&format!("Import of scale {scale}, and of R-MAT"), time, &[]);

        let mut answers = HashMap::new();
        let counts = folder.join("counts.txt");
        if counts.exists() {
            for line in std::fs::read_to_string(counts)?.lines() {
                let (name, count) = line.split_once(' ').ok_or("a count has no name")?;
                answers.insert(name.into(), count.into());
            }
        }
        let homes = std::fs::read_to_string(folder.join("livesIn.tsv"))?;
        let names = homes.lines().filter_map(|line| line.split('\t').next());
        Ok(Self {
            space,
            answers,
            people: names.take(1000).map(Cell::from).collect(),
        })
    }

    /// Each session starts with no relation resident.
    fn measure(&mut self, table: &mut Table, suffix: &str, placement: Placement) -> Result {
        let mut context = Context::new(&Session::new(), self.space.clone());
        context.set_placement(placement);
        let mut row = |table: &mut Table, name: &str, text: &str| -> Result<Times> {
            let answer = self.answers.entry(name.into()).or_default();
            let mut times = time_select(&context, text, answer)?;
            add_row(table, name, suffix, &mut times);
            Ok(times)
        };

        let mut sum = Times::default();
        for (number, clauses) in (1..).zip(QUERIES) {
            let text = format!("(select ((count)) {clauses})");
            let times = row(table, &format!("q{number}"), &text)?;
            sum.first += times.first;
            sum.later += times.later;
            sum.peer += times.peer;
        }
        let work = format!("All nine{suffix} (first runs {})", duration(sum.first));
        let beside = (sum.peer > 0.0).then_some(("the faster peer on each", sum.peer));
        table.time(&work, sum.later, beside.as_slice());

        row(
            table,
            "triangles",
            &format!("(select ((count)) {TRIANGLES})"),
        )?;
        for (name, text) in GROUPED {
            row(table, name, text)?;
        }
        Ok(())
    }

    fn measure_one_hop(&self, table: &mut Table) -> Result {
        let context = Context::new(&Session::new(), self.space.clone());
        let select = Select::new("(select (?b) (knows ,who ?b))")?;
        let time = median(5, self.people.len() as u32, || {
            for who in &self.people {
                std::hint::black_box(select.run(&context, &[("who", who.clone())])?);
            }
            Ok(())
        })?;
        table.time("one hop", time, &[]);
        Ok(())
    }
}
