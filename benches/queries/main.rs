//! Three joins over WordNet, from a script and counted from Rust, beside the Ladybug graph database;
//! then the same over ten copies of the graph, and a selective query on a hub of a million links.
//!
//! `scripts/make-wordnet.py data && pip install ladybug && cargo bench --bench queries`

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use atomese::types::*;
use atomese::{AtomSpace, Clause, Context, Query, Session};

const RUNS: usize = 5;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each relation of a join, with the variables that it relates.
const JOINS: [(&str, &[[&str; 3]]); 3] = [
    ("two-hops", &[["hypernym", "a", "b"], ["hypernym", "b", "c"]]),
    ("triangles", &[["hypernym", "a", "c"], ["hypernym", "b", "c"], ["antonym", "a", "b"]]),
    (
        "squares",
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
        [Clause::node(PredicateNode, relation), Clause::link(ListLink, [from, to])],
    )
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The milliseconds and the answer of each step that a program prints.
fn steps(command: &mut Command, runs: usize) -> Outcome<BTreeMap<String, (f64, usize)>> {
    let mut all = BTreeMap::<String, (Vec<f64>, usize)>::new();
    for _ in 0..runs {
        let output = command.output()?;
        if !output.status.success() {
            return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        for line in String::from_utf8(output.stdout)?.lines() {
            let [name, seconds, answer] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            all.entry(name.into())
                .or_insert((Vec::new(), answer.parse()?))
                .0
                .push(seconds.parse::<f64>()? * 1e3);
        }
    }
    Ok(all.into_iter().map(|(name, (times, answer))| (name, (median(times), answer))).collect())
}

/// The milliseconds of the first run in a session, those of the later ones, and the rows.
type Counted = (f64, f64, usize);

fn count(space: &AtomSpace, query: &Query) -> Outcome<Counted> {
    let (mut context, mut times, mut rows) =
        (Context::new(&Session::new(), space.clone()), Vec::new(), 0);
    for _ in 0..RUNS {
        let start = Instant::now();
        rows = query.count(&mut context)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok((times[0], median(times), rows))
}

fn count_joins(space: &AtomSpace) -> Outcome<Vec<Counted>> {
    let join = |clauses: &[[&str; 3]]| {
        let variables =
            ["a", "b", "c", "d"].into_iter().filter(|name| clauses.as_flattened().contains(name));
        let start = Query::select(variables.map(|name| (name, ConceptNode)));
        count(
            space,
            &clauses
                .iter()
                .fold(start, |query, &[relation, from, to]| {
                    query.clause(edge(relation, from.into(), to.into()))
                })
                .build()?,
        )
    };
    JOINS.iter().map(|(_, clauses)| join(clauses)).collect()
}

fn selective(links: usize) -> Outcome<f64> {
    let (space, line) = (AtomSpace::new(), |from: usize| {
        format!("(Edge (Predicate \"to\") (List (Concept \"{from}\") (Concept \"hub\")))\n")
    });
    atomese::load_text(&space, "hub", (0..links).map(line).collect::<String>().as_bytes())?;
    let query = Query::select([("x", ConceptNode)]).clause(edge(
        "to",
        Clause::node(ConceptNode, "7"),
        "x".into(),
    ));
    Ok(count(
        &space,
        &query.clause(edge("to", Clause::node(ConceptNode, "8"), "x".into())).build()?,
    )?
    .1 * 1e3)
}

fn main() -> Outcome<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (here, data) = (root.join("benches/queries"), root.join("data"));
    let script = steps(
        Command::new(env!("CARGO_BIN_EXE_atomese")).arg(here.join("graph.scm")).arg(&data),
        RUNS,
    )?;
    let peer = steps(Command::new("python3").arg(here.join("peer.py")).arg(&data), 1)?;
    let (space, text) = (AtomSpace::new(), std::fs::read_to_string(data.join("wordnet.scm"))?);
    atomese::load_text(&space, "wordnet", text.as_bytes())?;
    let once = count_joins(&space)?;
    for copy in 1..10 {
        let renamed = text
            .replace("(Concept \"", &format!("(Concept \"{copy}"))
            .replace("(Item \"", &format!("(Item \"{copy}"));
        atomese::load_text(&space, "copy", renamed.as_bytes())?;
    }
    println!(
        "| Query | Rows | Script, ms | Counted first, ms | Counted again, ms | Ladybug, ms | Ratio | Ten times the graph, first, ms |"
    );
    for (((name, _), (first, ours, rows)), (tenfold, _, more_rows)) in
        JOINS.iter().zip(once).zip(count_joins(&space)?)
    {
        if [script[*name].1, peer[*name].1, more_rows / 10] != [rows; 3] {
            return Err(format!("the answers to {name} differ").into());
        }
        let theirs = peer[*name].0;
        println!(
            "| {name} | {rows} | {:.1} | {first:.1} | {ours:.1} | {theirs:.1} | {:.1} | {tenfold:.0} |",
            script[*name].0,
            theirs / ours
        );
    }
    let (time, rows) = script["one-query-per-word"];
    println!("| one-query-per-word | {rows} | {time:.0} |");
    println!(
        "a selective query: {:.1} µs on a hub of 1,000 links, {:.1} µs on one of 1,000,000",
        selective(1000)?,
        selective(1_000_000)?
    );
    Ok(())
}
