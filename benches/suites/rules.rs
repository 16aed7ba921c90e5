//! Recursive rules, beside the Datalog compiler `ascent` and DuckDB's recursive queries.
//!
//! `GRAPHS` names a folder with the public graphs of `docs/performance.md`, as `NAME.tsv.gz`.
//! Every count must be the published one, or else `ascent`'s. `--no-peers` leaves the peers out.

use std::env;
use std::path::{Path, PathBuf};

use atomese::opencl_values::Device;
use atomese::select::{Cell, Select};
use atomese::types::{ConceptNode, EdgeLink, ListLink, PredicateNode};
use atomese::{Atom, AtomSpace, Context, LinkRows, Placement, Session, rules};

use super::joins::{has_peers, import};
use crate::bare::datalog::{self, Edges, Pointers};
use crate::measure::{Result, cores, medians, middle, python, seconds};
use crate::table::Table;

const CLOSURE: &[&str] = &[
    "(derived ?x ?y) (edge ?x ?y)",
    "(derived ?x ?z) (derived ?x ?y) (edge ?y ?z)",
];
const SAME_GENERATION: &[&str] = &[
    "(derived ?x ?y) (edge ?p ?x) (edge ?p ?y) (!= ?x ?y)",
    "(derived ?x ?y) (edge ?a ?x) (derived ?a ?b) (edge ?b ?y)",
];
/// Andersen's analysis. `derived` is what each variable may point to.
const POINTS_TO: &[&str] = &[
    "(derived ?x ?o) (address ?x ?o)",
    "(derived ?x ?o) (assign ?x ?y) (derived ?y ?o)",
    "(derived ?x ?o) (load ?x ?y) (derived ?y ?z) (derived ?z ?o)",
    "(derived ?z ?o) (store ?x ?y) (derived ?x ?z) (derived ?y ?o)",
];
const COUNT: &str = "(select ((count)) (derived ?x ?y))";

/// A graph's name, its count, and the seconds that GDlog takes on an H200 if they are known.
type Case = (&'static str, u64, Option<f64>);

const CLOSURES: [Case; 6] = [
    ("ego-Facebook", 2_508_102, None),
    ("Gnutella04", 47_059_527, Some(0.17)),
    ("SF.cedge", 80_498_014, Some(0.71)),
    ("fe_body", 156_120_489, Some(0.97)),
    ("Gnutella31", 884_179_859, Some(2.4)),
    ("fe_ocean", 1_669_750_513, None),
];
const GENERATIONS: [Case; 4] = [
    ("ego-Facebook", 15_018_986, Some(0.51)),
    ("CA-HepTh", 74_618_689, Some(1.03)),
    ("loc-Brightkite", 92_398_050, Some(2.4)),
    ("fe_body", 408_443_204, Some(3.2)),
];

/// Peers run only on results up to these sizes, since they take minutes and many gigabytes beyond.
const MAX_PEER_CLOSURE: u64 = 50_000_000;
const MAX_PEER_GENERATION: u64 = 80_000_000;

pub fn on_cpu(table: &mut Table) -> Result {
    measure_graphs(table, &Placement::Auto)?;
    measure_points_to(table, 6_000, &Placement::Auto)?;
    measure_wordnet(table)
}

pub fn on_gpu(table: &mut Table) -> Result {
    table.uses(Device::best()?);
    let gpu = Placement::Device("gpu".into());
    measure_graphs(table, &gpu)?;
    measure_points_to(table, 25_000, &gpu)
}

fn graph_file(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("GRAPHS").unwrap_or("data/graphs".into()))
        .join(format!("{name}.tsv.gz"))
}

fn define(space: &AtomSpace, program: &[&str]) -> Result {
    let context = Context::new(&Session::new(), space.clone());
    for rule in program {
        rules::define(&context, &format!("(define-rule {rule})"), &[])?;
    }
    Ok(())
}

/// The time of the first question in a new session, and its count.
fn derive(space: &AtomSpace, placement: &Placement) -> Result<(f64, u64)> {
    let mut count = 0;
    let mut once = || {
        let mut context = Context::new(&Session::new(), space.clone());
        context.set_placement(placement.clone());
        seconds(|| {
            count = Select::new(COUNT)?.run(&context, &[])?.column(0)?[0];
            Ok(())
        })
    };
    let mut time = once()?;
    if time < 3.0 {
        [time] = medians(3, || Ok([once()?]))?;
    }
    Ok((time, count))
}

fn expect(work: &str, who: &str, count: u64, wanted: u64) -> Result {
    if count != wanted {
        return Err(format!("{work}: {who} counts {count}, and not {wanted}").into());
    }
    Ok(())
}

/// The time of `ascent`'s run, which must give the count.
fn time_ascent(
    work: &str,
    wanted: u64,
    run: impl FnOnce() -> (f64, usize),
) -> Result<(&'static str, f64)> {
    let (time, count) = run();
    expect(work, "ascent", count as u64, wanted)?;
    Ok(("ascent", time))
}

fn measure_graphs(table: &mut Table, placement: &Placement) -> Result {
    let is_gpu = *placement != Placement::Auto;
    let cases = CLOSURES
        .map(|case| (true, case))
        .into_iter()
        .chain(GENERATIONS.map(|case| (false, case)));
    for (is_closure, (graph, wanted, gdlog)) in cases {
        let file = graph_file(graph);
        let space = AtomSpace::new();
        import(
            &space,
            &file,
            "#:as 'edges #:relation \"edge\" #:no-header #t",
        )?;
        define(&space, if is_closure { CLOSURE } else { SAME_GENERATION })?;
        let work = format!(
            "{} of {graph}",
            if is_closure {
                "Closure"
            } else {
                "Same generation"
            }
        );
        let (time, count) = derive(&space, placement)?;
        expect(&work, "Atomese", count, wanted)?;

        let mut beside =
            Vec::from_iter(gdlog.filter(|_| is_gpu).map(|time| ("GDlog's guide", time)));
        let largest = if is_closure {
            MAX_PEER_CLOSURE
        } else {
            MAX_PEER_GENERATION
        };
        if has_peers() && !is_gpu && wanted <= largest {
            let edges = datalog::read_edges(&file)?;
            let program = if is_closure {
                datalog::closure
            } else {
                datalog::same_generation
            };
            beside.push(time_ascent(&work, wanted, || program(&edges))?);
            if is_closure {
                let arguments = [work.clone(), wanted.to_string(), cores().to_string()];
                table.ask(python("rules").arg(&file).args(arguments))?;
            }
        }
        table.time(&work, time, &beside);
    }
    Ok(())
}

fn add_edges(space: &AtomSpace, relation: &str, edges: &Edges) -> Result {
    let column = |end: fn(&(u32, u32)) -> u32| {
        space.nodes(
            ConceptNode,
            &Vec::from_iter(edges.iter().map(|edge| end(edge).to_string())),
        )
    };
    let columns = vec![column(|edge| edge.0)?, column(|edge| edge.1)?];
    let label = space.node(PredicateNode, relation)?;
    Ok(space.add_rows(LinkRows::labelled(EdgeLink, vec![label], columns))?)
}

fn measure_points_to(table: &mut Table, variables: u32, placement: &Placement) -> Result {
    let variables = env::var("POINTERS").map_or(Ok(variables), |count| count.parse())?;
    let program = Pointers::generate(variables);
    let space = AtomSpace::new();
    add_edges(&space, "address", &program.address)?;
    add_edges(&space, "assign", &program.assign)?;
    add_edges(&space, "load", &program.load)?;
    add_edges(&space, "store", &program.store)?;
    define(&space, POINTS_TO)?;

    let (time, count) = derive(&space, placement)?;
    let work = format!(
        "Points-to of {variables} variables, {:.1}M facts",
        count as f64 / 1e6
    );
    let peer = has_peers().then(|| time_ascent(&work, count, || program.points_to()));
    table.time(&work, time, peer.transpose()?.as_slice());
    Ok(())
}

fn measure_wordnet(table: &mut Table) -> Result {
    let space = AtomSpace::new();
    import(&space, Path::new("data/triples.tsv"), "")?;
    let program = CLOSURE.iter().map(|rule| rule.replace("edge", "hypernym"));
    define(
        &space,
        &Vec::from_iter(Vec::from_iter(program).iter().map(String::as_str)),
    )?;
    let (anew, count) = derive(&space, &Placement::Auto)?;
    table.time("Closure of WordNet's hypernyms", anew, &[]);
    let beside = [("the whole closure", anew)];

    let context = Context::new(&Session::new(), space.clone());
    let edges =
        Select::new("(select (?x ?y) (hypernym ?x ?y) #:order-by (?x ?y))")?.run(&context, &[])?;
    let edges = Vec::from_iter(edges.to_rows::<(Atom, Atom)>()?.into_iter().step_by(200));
    let ancestors = Select::new("(select (?y) (derived ,word ?y))")?;
    let mut times = Vec::new();
    for (word, _) in &edges {
        times.push(seconds(|| {
            Ok(ancestors
                .run(&context, &[("word", Cell::from(word))])
                .map(drop)?)
        })?);
    }
    table.time("The ancestors of one word", middle(times), &beside);

    let select = Select::new(COUNT)?;
    let ask = || -> Result<u64> { Ok(select.run(&context, &[])?.column(0)?[0]) };
    ask()?;
    let predicate = space.node(PredicateNode, "hypernym")?;
    let mut removals = Vec::new();
    let mut additions = Vec::new();
    for (word, kind) in edges {
        let members = [predicate.clone(), space.link(ListLink, &[word, kind])?];
        let edge = space.link(EdgeLink, &members)?;
        removals.push(seconds(|| space.extract(&edge).map(|_| ask())?.map(drop))?);
        additions.push(seconds(|| {
            space.link(EdgeLink, &members).map(|_| ask())?.map(drop)
        })?);
        expect("WordNet's closure after changes", "Atomese", ask()?, count)?;
    }
    table.time(
        "The closure again after one removed hypernym",
        middle(removals),
        &beside,
    );
    table.time(
        "The closure again after one added hypernym",
        middle(additions),
        &beside,
    );
    Ok(())
}
