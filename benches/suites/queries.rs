//! Three joins over WordNet, from a script and counted from Rust, beside DuckDB and Ladybug;
//! then the same over copies of the graph, and a selective query on a hub.

use atomese::types::*;
use atomese::{AtomSpace, Clause, Context, Query, Session};

use super::wordnet::LOAD;
use crate::measure::{Result, atomese, median, medians, python, seconds, steps};
use crate::table::Table;

const RUNS: usize = 5;
const COPIES: usize = 10;

/// A join's name and rows, and each relation with the variables that it relates.
type Join = ((&'static str, usize), &'static [[&'static str; 3]]);

const JOINS: [Join; 3] = [
    (
        ("two-hops", 88_734),
        &[["hypernym", "a", "b"], ["hypernym", "b", "c"]],
    ),
    (
        ("triangles", 1416),
        &[
            ["hypernym", "a", "c"],
            ["hypernym", "b", "c"],
            ["antonym", "a", "b"],
        ],
    ),
    (
        ("squares", 3966),
        &[
            ["hypernym", "a", "b"],
            ["derived-with", "b", "c"],
            ["hypernym", "d", "c"],
            ["derived-with", "a", "d"],
        ],
    ),
];

fn edge(relation: &str, from: Clause, to: Clause) -> Clause {
    Clause::link(
        EdgeLink,
        [
            Clause::node(PredicateNode, relation),
            Clause::link(ListLink, [from, to]),
        ],
    )
}

/// The seconds of a first run in a session, and of a later one.
fn count(space: &AtomSpace, query: &Query, rows: usize) -> Result<[f64; 2]> {
    medians(RUNS, || {
        let mut context = Context::new(&Session::new(), space.clone());
        let mut run = || match query.count(&mut context)? {
            got if got == rows => Ok(()),
            got => Err(format!("{got} rows, where there are {rows}").into()),
        };
        Ok([seconds(&mut run)?, median(1, 1, run)?])
    })
}

fn count_join(space: &AtomSpace, ((_, rows), clauses): &Join, copies: usize) -> Result<[f64; 2]> {
    let variables = ["a", "b", "c", "d"]
        .into_iter()
        .filter(|name| clauses.as_flattened().contains(name));
    let mut query = Query::select(variables.map(|name| (name, ConceptNode)));
    for &[relation, from, to] in *clauses {
        query = query.clause(edge(relation, from.into(), to.into()));
    }
    count(space, &query.build()?, rows * copies)
}

/// So many copies of WordNet that share only their predicates, and the seconds of loading them.
fn load(copies: usize) -> Result<(AtomSpace, f64)> {
    let (space, text) = (
        AtomSpace::new(),
        std::fs::read_to_string("data/wordnet.scm")?,
    );
    let renamed = |copy| {
        text.replace("(Concept \"", &format!("(Concept \"{copy}"))
            .replace("(Item \"", &format!("(Item \"{copy}"))
    };
    let text = String::from_iter((0..copies).map(renamed));
    let time = seconds(|| Ok(atomese::load_text(&space, "wordnet", text.as_bytes()).map(drop)?))?;
    Ok((space, time))
}

/// The seconds of loading the copies, and of a first run of each join.
pub fn on_copies() -> Result<Vec<f64>> {
    let (space, time) = load(COPIES)?;
    let joins = JOINS
        .iter()
        .map(|join| Ok(count_join(&space, join, COPIES)?[0]));
    let times = [Ok(time)].into_iter().chain(joins).collect();
    std::mem::forget(space);
    times
}

fn selective(links: usize) -> Result<f64> {
    let line =
        |from| format!("(Edge (Predicate \"to\") (List (Concept \"{from}\") (Concept \"hub\")))\n");
    let space = AtomSpace::new();
    atomese::load_text(
        &space,
        "hub",
        String::from_iter((0..links).map(line)).as_bytes(),
    )?;
    let from = |name| edge("to", Clause::node(ConceptNode, name), "x".into());
    let query = Query::select([("x", ConceptNode)])
        .clause(from("7"))
        .clause(from("8"))
        .build()?;
    Ok(count(&space, &query, 1)?[1])
}

pub fn measure(table: &mut Table) -> Result {
    let [two_hops, triangles, squares] = JOINS.map(|join| join.0);
    let wanted = [
        two_hops,
        triangles,
        squares,
        ("one-query-per-word", 157_287),
        LOAD,
    ];
    let script = medians(RUNS, || {
        steps(
            atomese().args(["benches/scripts/graph.scm", "data"]),
            wanted,
        )
    })?;
    let in_peer = |peer| {
        steps(
            python("queries").args([peer, "data"]),
            [two_hops, triangles, squares],
        )
    };
    let duckdb = in_peer("DuckDB")?;
    let ladybug = in_peer("Ladybug")?;
    let (space, _) = load(1)?;
    let once = JOINS
        .iter()
        .map(|join| count_join(&space, join, 1))
        .collect::<Result<Vec<_>>>()?;
    let tenfold = on_copies()?;
    for (at, ((name, _), _)) in JOINS.iter().enumerate() {
        let peers = [("DuckDB", duckdb[at]), ("Ladybug", ladybug[at])];
        table.time(&format!("{name}, from a script"), script[at], &[]);
        table.time(&format!("{name}, counted"), once[at][0], &peers);
        table.time(&format!("{name}, counted again"), once[at][1], &peers);
        let work = format!("{name}, counted on ten times the graph");
        table.time(
            &work,
            tenfold[at + 1],
            &[("ten counts", 10.0 * once[at][0])],
        );
    }
    table.time("147,306 small queries, from a script", script[3], &[]);
    table.time(
        "A selective query on a hub of 1M links",
        selective(1_000_000)?,
        &[("a hub of 1,000", selective(1000)?)],
    );
    Ok(())
}
