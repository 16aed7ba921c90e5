//! Queries that are large, that explode, or that run beside writers.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use atomese_atomspace::internal::{Engine, force_engine};
use atomese_atomspace::{
    Atom, AtomSpace, Clause, Context, Error, Query, Session, Type, WaitError, types::*,
};

fn context(space: &AtomSpace) -> Context {
    Context::new(&Session::new(), space.clone())
}

const ENGINES: [Engine; 2] = [Engine::Matcher, Engine::Join];

fn context_on(space: &AtomSpace, engine: Engine) -> Context {
    let mut context = context(space);
    force_engine(&mut context, engine);
    context
}

fn relate(space: &AtomSpace, from: u32, to: u32) -> Atom {
    let ends = [from, to].map(|number| space.node(ConceptNode, &number.to_string()).unwrap());
    space
        .link(
            EdgeLink,
            &[
                space.node(PredicateNode, "to").unwrap(),
                space.link(ListLink, &ends).unwrap(),
            ],
        )
        .unwrap()
}

fn edge(from: impl Into<Clause>, to: impl Into<Clause>) -> Clause {
    Clause::link(
        EdgeLink,
        [
            Clause::node(PredicateNode, "to"),
            Clause::link(ListLink, [from.into(), to.into()]),
        ],
    )
}

fn select(names: &[&str], clauses: impl IntoIterator<Item = Clause>) -> Query {
    let start = Query::select(names.iter().map(|&name| (name, ConceptNode)));
    clauses
        .into_iter()
        .fold(start, |query, clause| query.clause(clause))
        .build()
        .unwrap()
}

fn numbers(row: [String; 3]) -> [u32; 3] {
    row.map(|name| name.parse().unwrap())
}

#[test]
fn tables_intersections_and_all_cores_give_what_loops_give() {
    let mut random = fastrand::Rng::with_seed(3);
    let edges: BTreeSet<(u32, u32)> = (0..6000)
        .map(|_| (random.u32(..900), (900.0 * random.f64().powi(3)) as u32))
        .collect();
    let paths = edges.iter().flat_map(|&(a, b)| {
        edges
            .range((b, 0)..(b + 1, 0))
            .map(move |&(_, c)| [a, b, c])
    });
    let (closed, open): (BTreeSet<_>, BTreeSet<_>) =
        paths.partition(|&[a, _, c]| edges.contains(&(a, c)));
    let parent = AtomSpace::new();
    edges
        .iter()
        .for_each(|&(from, to)| drop(relate(&parent, from, to)));
    for space in [parent.child().unwrap(), parent] {
        for (last, expected) in [
            (edge("a", "c"), &closed),
            (Clause::link(AbsentLink, [edge("a", "c")]), &open),
        ] {
            let query = select(&["a", "b", "c"], [edge("a", "b"), edge("b", "c"), last]);
            for engine in ENGINES {
                let mut context = context_on(&space, engine);
                assert_eq!(query.count(&mut context).unwrap(), expected.len());
                let rows = query.collect(&mut context).unwrap();
                assert!(BTreeSet::from_iter(rows.into_iter().map(numbers)) == *expected);
            }
            let mut context = context(&space);
            assert!(
                BTreeSet::from_iter(query.rows(&mut context).map(Result::unwrap).map(numbers))
                    == *expected
            );
        }
    }
}

#[test]
fn an_index_that_is_sorted_in_parts_has_every_row() {
    let (space, mut random) = (AtomSpace::new(), fastrand::Rng::with_seed(4));
    let edges =
        BTreeSet::from_iter((0..50_000).map(|_| (random.u32(..30_000), random.u32(..30_000))));
    edges
        .iter()
        .for_each(|&(from, to)| drop(relate(&space, from, to)));
    let onward = |&(_, middle): &(u32, u32)| edges.range((middle, 0)..(middle + 1, 0)).count();
    let two_hops = select(&["a", "b", "c"], [edge("a", "b"), edge("b", "c")]);
    assert_eq!(
        two_hops
            .count(&mut context_on(&space, Engine::Matcher))
            .unwrap(),
        edges.iter().map(onward).sum::<usize>()
    );
}

#[test]
fn a_count_of_two_clauses_is_the_number_of_their_rows() {
    let (parent, mut random) = (AtomSpace::new(), fastrand::Rng::with_seed(5));
    (0..4000).for_each(|_| drop(relate(&parent, random.u32(..400), random.u32(..400))));
    let child = parent.child().unwrap();
    (0..500).for_each(|_| drop(relate(&child, random.u32(..400), random.u32(..400))));
    for space in [child, parent] {
        for [from, to] in [["b", "c"], ["a", "c"], ["b", "a"], ["b", "b"]] {
            let names = if to == "c" {
                &["a", "b", "c"][..]
            } else {
                &["a", "b"]
            };
            let query = select(names, [edge("a", "b"), edge(from, to)]);
            let rows = query
                .collect::<Vec<Atom>>(&mut context(&space))
                .unwrap()
                .len();
            assert!(rows > 0);
            assert_eq!(query.count(&mut context(&space)).unwrap(), rows);
        }
    }
}

#[test]
fn a_kept_table_is_used_again_until_its_relation_changes() {
    let space = AtomSpace::new();
    let edges: Vec<Atom> = (0..5000)
        .map(|from| relate(&space, from, from + 1))
        .collect();
    let (paths, mut context) = (
        select(&["a", "b", "c"], [edge("a", "b"), edge("b", "c")]),
        context_on(&space, Engine::Matcher),
    );
    // A hundred rows look up their second clause, unless its table is there already.
    let key = space.node(PredicateNode, "few").unwrap();
    for edge in &edges[..100] {
        space
            .link(TagLink, &[&key, &edge.members()[1].members()[0]])
            .unwrap();
    }
    let few = select(
        &["a", "b"],
        [
            Clause::link(TagLink, [(&key).into(), "a".into()]),
            edge("a", "b"),
        ],
    );
    let lists = |context: &mut Context| {
        context
            .explain(few.as_atom())
            .unwrap()
            .contains("scan (Edge")
    };
    assert!(!lists(&mut context));
    assert_eq!(paths.count(&mut context).unwrap(), 4999);
    space.add(paths.as_atom()).unwrap();
    assert!(lists(&mut context));

    let last = relate(&space, 5000, 5001);
    assert!(!lists(&mut context));
    assert_eq!(paths.count(&mut context).unwrap(), 5000);
    space.extract(&last).unwrap();
    drop(last);
    relate(&space, 9000, 9001);
    assert_eq!(paths.count(&mut context).unwrap(), 4999);
    space.extract(&edges[70]).unwrap();
    assert_eq!(paths.count(&mut context).unwrap(), 4997);
}

#[test]
fn a_selective_query_does_not_read_a_hub() {
    let space = AtomSpace::new();
    (1..30_000).for_each(|from| drop(relate(&space, from, 0)));
    let start = relate(&space, 30_000, 7).members()[1].members()[0].clone();
    let plan = context(&space)
        .explain(select(&["b", "c"], [edge("b", "c"), edge(&start, "b")]).as_atom())
        .unwrap();
    let steps: Vec<Vec<&str>> = plan
        .lines()
        .skip(1)
        .map(|line| line.split_whitespace().skip(1).take(2).collect())
        .collect();
    assert_eq!(steps, [["1", "look"], ["1", "look"]], "{plan}");
}

#[test]
fn stored_queries_that_differ_in_a_constant_get_their_own_answers() {
    let space = AtomSpace::new();
    let starts: Vec<Atom> = (0..50)
        .map(|from| relate(&space, from, from + 1).members()[1].members()[0].clone())
        .collect();
    let mut context = context(&space);
    for (number, pair) in starts.windows(3).enumerate() {
        let query = select(&["b"], [edge(&pair[0], "b"), edge("b", &pair[2])]);
        let answers = context
            .execute(&space.add(query.as_atom()).unwrap())
            .unwrap();
        assert_eq!(
            answers.to_string(),
            format!("(UnisetValue\n  (Concept \"{}\"))", number + 1)
        );
    }
}

/// Twenty variables in an unordered link, which match in 20! ways.
fn explosion(space: &AtomSpace, ty: Type) -> Query {
    let names: Vec<String> = (0..20).map(|number| number.to_string()).collect();
    space
        .link(ty, &space.nodes(ConceptNode, &names).unwrap())
        .unwrap();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    select(
        &names,
        [Clause::link(ty, names.iter().map(|&name| name.into()))],
    )
}

#[test]
fn an_explosion_ends_at_a_limit_a_timeout_an_interrupt_or_a_drop() {
    let space = AtomSpace::new();
    let (query, mut context) = (explosion(&space, SetLink), context(&space));
    assert_eq!(query.clone().limit(5000).count(&mut context).unwrap(), 5000);
    assert_eq!(
        query
            .rows::<Vec<Atom>>(&mut context)
            .take(10_000)
            .filter(Result::is_ok)
            .count(),
        10_000
    );
    assert!(matches!(
        query.clone().timeout(Duration::ZERO).count(&mut context),
        Err(Error::Deadline)
    ));
    assert!(matches!(
        query.clone().memory_limit(1 << 24).count(&mut context),
        Err(Error::ResultTooLarge { .. })
    ));
    let mut rows = query.rows::<Vec<Atom>>(&mut context);
    context.session().interrupt();
    assert!(matches!(
        rows.find_map(Result::err),
        Some(Error::Stopped(WaitError::Interrupted))
    ));
}

#[test]
fn a_query_beside_writers_finds_all_that_stays_and_nothing_that_never_was() {
    let space = AtomSpace::new();
    (0..3000).for_each(|from| drop(relate(&space, from, from + 1)));
    let (query, is_done) = (
        select(&["a", "b", "c"], [edge("a", "b"), edge("b", "c")]),
        AtomicBool::new(false),
    );
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for from in (0..3000).cycle().take_while(|_| !is_done.load(Relaxed)) {
                space
                    .extract_recursive(
                        &relate(&space, from, 10_000 + from).members()[1].members()[1],
                    )
                    .unwrap();
            }
        });
        let runs: Vec<_> = (0..8)
            .map(|run| query.collect(&mut context_on(&space, ENGINES[run % 2])))
            .collect();
        is_done.store(true, Relaxed);
        for rows in runs {
            let rows: BTreeSet<_> = rows.unwrap().into_iter().map(numbers).collect();
            assert!((0..2999).all(|a| rows.contains(&[a, a + 1, a + 2])));
            assert!(
                rows.iter()
                    .all(|&[a, b, c]| b == a + 1 && (c == b + 1 || c == 10_000 + b))
            );
        }
    });
}

#[test]
fn a_malformed_query_names_its_part() {
    let error = |names: &[&str], clause| {
        Query::select(names.iter().map(|&name| (name, ConceptNode)))
            .clause(clause)
            .build()
            .unwrap_err()
            .to_string()
    };
    assert!(
        error(&["a", "lost"], edge("a", "a")).contains(r#"(Variable "lost") stands in no clause"#)
    );
    assert!(
        error(
            &["a"],
            Clause::link(AbsentLink, [edge("a", "a"), edge("a", 1.0)])
        )
        .contains("must hold one clause")
    );
    let space = AtomSpace::new();
    relate(&space, 1, 1);
    let as_a_number = select(&["a"], [edge("a", "a")]).collect::<(f64,)>(&mut context(&space));
    assert!(
        as_a_number
            .unwrap_err()
            .to_string()
            .contains(r#"needs a single Number, but got (Concept "1")"#)
    );
}
