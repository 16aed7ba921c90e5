//! `select` on a social network and on an R-MAT graph, beside DuckDB and Ladybug.

use std::path::Path;

use atomese::opencl_values::Device;
use atomese::select::{Cell, Select};
use atomese::{AtomSpace, Context, Placement, Session};

use crate::measure::{Result, median, python, seconds};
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

struct Network {
    space: AtomSpace,
    /// Lines of a query's name and the count that the peers gave.
    counts: String,
    people: Vec<Cell>,
}

pub fn on_cpu(table: &mut Table) -> Result {
    let network = Network::load(table, 1)?;
    network.measure(table, "", Placement::Auto)?;
    network.measure_one_hop(table)
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::best()?);
    let network = Network::load(table, 10)?;
    network.measure(table, ", CPU", Placement::Cpu)?;
    network.measure(table, ", GPU", Placement::Device("gpu".into()))
}

fn import(scheme: &mut atomese::Interpreter, folder: &Path, relation: &str) -> Result {
    let file = folder.join(relation).with_extension("tsv");
    scheme.eval(&format!(
        "(import-file {file:?} #:as 'edges #:relation {relation:?} #:no-header #t)"
    ))?;
    Ok(())
}

impl Network {
    fn load(table: &mut Table, scale: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        table.ask(python("joins").arg(folder).arg(scale.to_string()))?;

        let space = AtomSpace::new();
        let mut scheme = atomese::interpreter_in(space.clone());
        scheme.eval("(use-modules (opencog interchange))")?;
        let time = seconds(|| {
            RELATIONS
                .split(' ')
                .try_for_each(|name| import(&mut scheme, folder, name))
        })?;
        table.time(&format!("Import of scale {scale}, and of R-MAT"), time, &[]);

        let homes = std::fs::read_to_string(folder.join("livesIn.tsv"))?;
        let names = homes.lines().filter_map(|line| line.split('\t').next());
        Ok(Self {
            space,
            counts: std::fs::read_to_string(folder.join("counts.txt"))?,
            people: names.take(1000).map(Cell::from).collect(),
        })
    }

    /// The seconds of a query's first run, and of a later one.
    fn time_count(&self, context: &Context, name: &str, clauses: &str) -> Result<[f64; 2]> {
        let select = Select::new(&format!("(select ((count)) {clauses})"))?;
        let run = || -> Result {
            let line = format!("{name} {}", select.run(context, &[])?.column::<u64>(0)?[0]);
            if !self.counts.lines().any(|known| known == line) {
                return Err(format!("the peers do not count `{line}`").into());
            }
            Ok(())
        };
        Ok([seconds(run)?, median(5, 1, run)?])
    }

    /// Each session starts with no relation resident.
    fn measure(&self, table: &mut Table, suffix: &str, placement: Placement) -> Result {
        let mut context = Context::new(&Session::new(), self.space.clone());
        context.set_placement(placement);
        let row = |table: &mut Table, name: &str, clauses| -> Result<[f64; 3]> {
            let [first, later] = self.time_count(&context, name, clauses)?;
            let peers: Vec<(String, f64)> = table
                .peers_of(name)
                .map(|(peer, time)| (peer.into(), time))
                .collect();
            let peers = Vec::from_iter(peers.iter().map(|(peer, time)| (&**peer, *time)));
            table.time(
                &format!("{name}{suffix} (first run {})", duration(first)),
                later,
                &peers,
            );
            Ok([
                first,
                later,
                peers
                    .iter()
                    .map(|(_, time)| *time)
                    .fold(f64::INFINITY, f64::min),
            ])
        };

        let mut sums = [0.0; 3];
        for (number, clauses) in (1..).zip(QUERIES) {
            for (sum, time) in sums
                .iter_mut()
                .zip(row(table, &format!("q{number}"), clauses)?)
            {
                *sum += time;
            }
        }
        let [first, later, peers] = sums;
        let work = format!("All nine{suffix} (first runs {})", duration(first));
        table.time(&work, later, &[("the faster peer on each", peers)]);
        row(table, "triangles", TRIANGLES)?;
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
