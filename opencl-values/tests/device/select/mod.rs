//! `select` on both back ends, against a brute-force evaluator, while the space and its frames change.

mod model;
mod operations;

use std::collections::{BTreeMap, BTreeSet};

use atomspace::select::{Select, Table};
use atomspace::types::{
    ConceptNode, EdgeLink, InheritanceLink, ListLink, PredicateNode, SimilarityLink,
};
use atomspace::{Atom, AtomSpace, Context, Error, Placement, Session, WaitError};
use fastrand::Rng;

use self::model::{Binding, Clause, Generator, Graph, KEYS, RELATIONS, Scope, Text, joined};
use self::operations::Budget;
use crate::fixture::Fixture;

const NODES: usize = 9;

pub fn context_on(placement: Placement, session: &Session, space: &AtomSpace) -> Context {
    atomese_opencl_values::register();
    let mut context = Context::new(session, space.clone());
    context.set_placement(placement);
    context
}

pub fn device() -> Placement {
    Placement::Device(":".into())
}

pub fn add_fact(space: &AtomSpace, relation: &str, members: &[Atom]) -> Atom {
    match relation {
        "Inheritance" => space.link(InheritanceLink, members).unwrap(),
        "Similarity" => space.link(SimilarityLink, members).unwrap(),
        _ => {
            let predicate = space.node(PredicateNode, relation).unwrap();
            space
                .link(
                    EdgeLink,
                    &[predicate, space.link(ListLink, members).unwrap()],
                )
                .unwrap()
        }
    }
}

fn change(space: &AtomSpace, random: &mut Rng) {
    let node = |random: &mut Rng| {
        space
            .node(ConceptNode, &format!("n{}", random.usize(..NODES)))
            .unwrap()
    };
    let key = space.node(PredicateNode, KEYS[random.usize(..2)]).unwrap();
    let (relation, arity) = RELATIONS[random.usize(..RELATIONS.len())];
    let members = Vec::from_iter((0..arity).map(|_| node(random)));
    match random.u8(..40) {
        0 => drop(space.extract_recursive(&members[0]).unwrap()),
        1..3 => drop(space.remove_value(&members[0], &key).unwrap()),
        3..10 => drop(
            space
                .set_value(&members[0], &key, [f64::from(random.u8(..4))])
                .unwrap(),
        ),
        10..14 => drop(space.extract(&add_fact(space, relation, &members)).unwrap()),
        _ => drop(add_fact(space, relation, &members)),
    }
}

fn random_space(random: &mut Rng) -> AtomSpace {
    let space = AtomSpace::new();
    for name in KEYS.into_iter().chain(RELATIONS.map(|(name, _)| name)) {
        space.node(PredicateNode, name).unwrap();
    }
    for _ in 0..random.usize(60..140) {
        change(&space, random);
    }
    space
}

fn texts(table: &Table) -> Vec<Vec<Text>> {
    let text = |cell: &atomspace::select::Cell| {
        cell.as_number()
            .map_or_else(|| cell.to_string(), |number| number.to_string())
    };
    table
        .rows()
        .map(|row| row.iter().map(text).collect())
        .collect()
}

/// A statement, with how its rows follow from its matches.
struct Case {
    clauses: Vec<Clause>,
    shown: Vec<String>,
    /// The variables of `count-distinct` and of `sum`, if it aggregates.
    aggregated: Option<[Option<String>; 2]>,
    is_distinct: bool,
    limit: Option<usize>,
}

impl Case {
    fn random(random: &mut Rng) -> Self {
        let mut scope = Scope::default();
        let clauses = Generator {
            random,
            nodes: NODES + 1,
            variables: 0,
        }
        .group(&mut scope, 0);
        let all = [scope.atoms, scope.maybe, scope.numbers.clone()].concat();
        let count = random.usize(..4);
        let shown = random.choose_multiple(all.iter().cloned(), count);
        let mut pick = |names: &[String]| random.choice(names).cloned().filter(|_| random.bool());
        let operands = [pick(&all), pick(&scope.numbers)];
        Self {
            clauses,
            aggregated: (shown.is_empty() || random.bool()).then_some(operands),
            is_distinct: random.u8(..4) == 0,
            limit: (!shown.is_empty() && random.u8(..4) == 0).then(|| random.usize(..6)),
            shown,
        }
    }

    /// The positive clauses and the tests are shuffled, since their order must not matter.
    fn text(&self, random: &mut Rng) -> String {
        let mut outputs = self.shown.clone();
        if let Some([distinct, summed]) = &self.aggregated {
            outputs.push("(count)".into());
            outputs.extend(
                distinct
                    .iter()
                    .map(|name| format!("(count-distinct {name})")),
            );
            outputs.extend(summed.iter().map(|name| format!("(sum {name})")));
        }
        let (ordered, mut free): (Vec<_>, Vec<_>) = self
            .clauses
            .iter()
            .partition(|clause| matches!(clause, Clause::Optional(_)));
        random.shuffle(&mut free);
        // An attribute after an `or` reads what that has bound.
        free.sort_by_key(|clause| matches!(clause, Clause::Or(_)));
        let mut options = String::from(if self.is_distinct {
            "#:distinct #t"
        } else {
            ""
        });
        if let Some(limit) = self.limit {
            options += &format!(" #:order-by ({}) #:limit {limit}", joined(&self.shown));
        }
        format!(
            "(select ({}) {} {} {options})",
            joined(&outputs),
            joined(&free),
            joined(&ordered)
        )
    }

    fn expected(&self, space: &AtomSpace) -> Vec<Vec<Text>> {
        let matches = Graph::of(space).solve(&self.clauses, vec![Binding::new()]);
        let shown = |binding: &Binding| {
            Vec::from_iter(
                self.shown
                    .iter()
                    .map(|name| binding.get(name).cloned().unwrap_or_default()),
            )
        };
        let mut rows = Vec::from_iter(matches.iter().map(shown));
        if let Some([distinct, summed]) = &self.aggregated {
            let mut groups: BTreeMap<Vec<Text>, Vec<&Binding>> = BTreeMap::new();
            if self.shown.is_empty() {
                groups.insert(Vec::new(), Vec::new());
            }
            for binding in &matches {
                groups.entry(shown(binding)).or_default().push(binding);
            }
            rows.clear();
            for (mut row, members) in groups {
                let column = |name: &String| {
                    Vec::from_iter(members.iter().filter_map(|binding| binding.get(name)))
                };
                row.push(members.len().to_string());
                row.extend(
                    distinct
                        .iter()
                        .map(|name| BTreeSet::from_iter(column(name)).len().to_string()),
                );
                row.extend(summed.iter().map(|name| {
                    column(name)
                        .iter()
                        .map(|text| text.parse::<u64>().unwrap())
                        .sum::<u64>()
                        .to_string()
                }));
                rows.push(row);
            }
        }
        sort(&mut rows);
        if self.is_distinct {
            rows.dedup();
        }
        rows.truncate(self.limit.unwrap_or(usize::MAX));
        rows
    }
}

/// What is missing comes last.
fn sort(rows: &mut [Vec<Text>]) {
    rows.sort_by_cached_key(|row| {
        Vec::from_iter(row.iter().map(|text| (text.is_empty(), text.clone())))
    });
}

fn agrees_with_brute_force(placement: &Placement, seeds: std::ops::Range<u64>) {
    let mut with_rows = 0;
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let base = random_space(random);
        let spaces = [base.clone(), base.child().unwrap()];
        let session = Session::new();
        let cases = Vec::from_iter((0..6).map(|_| Case::random(random)));
        let selects = Vec::from_iter(
            cases
                .iter()
                .map(|case| Select::new(&case.text(random)).unwrap()),
        );
        for round in 0..3 {
            let space = &spaces[usize::from(seed % 3 == 0)];
            let context = context_on(placement.clone(), &session, space);
            for (case, select) in cases.iter().zip(&selects) {
                let table = select
                    .run(&context, &[])
                    .unwrap_or_else(|error| panic!("seed {seed}: {select}: {error}"));
                let mut rows = texts(&table);
                if case.limit.is_none() {
                    sort(&mut rows);
                }
                assert_eq!(
                    rows,
                    case.expected(space),
                    "seed {seed}, round {round}: {select}\n{}",
                    table.plan()
                );
                with_rows += u64::from(rows.len() > 1);
            }
            for _ in 0..random.usize(..8) {
                change(&spaces[usize::from(seed % 3 == 0 && random.bool())], random);
            }
            let _ = space.transaction(|| {
                change(space, random);
                selects[0].run(&context, &[])?;
                Err::<(), Error>(WaitError::Interrupted.into())
            });
        }
    }
    assert!(with_rows > 2 * (seeds.end - seeds.start), "{with_rows}");
}

#[test]
fn random_selects_on_the_cpu_agree_with_brute_force() {
    agrees_with_brute_force(&Placement::Cpu, 0..500);
}

#[test]
fn random_selects_on_the_device_agree_with_brute_force() {
    let mut fixture = Fixture::new();
    agrees_with_brute_force(&device(), 1000..1100);
    assert!(fixture.work().launches > 1000);
}

fn skewed_graph(nodes: usize, edges: usize) -> AtomSpace {
    let space = AtomSpace::new();
    let mut random = Rng::with_seed(7);
    let nodes = space
        .nodes(
            ConceptNode,
            &Vec::from_iter((0..nodes).map(|index| format!("n{index}"))),
        )
        .unwrap();
    for _ in 0..edges {
        let ends =
            [(); 2].map(|()| nodes[(random.f64().powi(3) * nodes.len() as f64) as usize].clone());
        add_fact(&space, "r", &ends);
    }
    space
}

#[test]
fn a_device_with_little_room_joins_in_pieces_and_uploads_once() {
    let mut fixture = Fixture::new();
    let space = skewed_graph(3000, 20_000);
    let session = Session::new();
    let budget = Budget::new(fixture.device, 4 << 20);
    for clauses in [
        "(r ?a ?b) (r ?b ?c) (r ?c ?a)",
        "(r ?a ?b) (r ?b ?c) (r ?c ?d) (r ?d ?e)",
        "(r ?a ?b) (r ?b ?c) (!= ?a ?c) (not (r ?a ?c))",
    ] {
        for outputs in ["(count)", "?a (count)", "?c ?a"] {
            let select = Select::new(&format!(
                "(select ({outputs}) {clauses} #:distinct #t #:order-by ((count)) #:limit 5000)"
            ))
            .unwrap();
            let run = |placement| {
                select
                    .run(&context_on(placement, &session, &space), &[])
                    .unwrap()
            };
            let on_device = run(device());
            assert_eq!(texts(&on_device), texts(&run(Placement::Cpu)), "{select}");
            assert!(
                on_device
                    .plan()
                    .to_string()
                    .contains(&fixture.device.info().name),
                "{}",
                on_device.plan()
            );
        }
    }
    drop(budget);

    let count = Select::new("(select ((count)) (r ?a ?b) (r ?b ?c) (r ?c ?a))").unwrap();
    let context = context_on(device(), &session, &space);
    count.run(&context, &[]).unwrap();
    fixture.work();
    count.run(&context, &[]).unwrap();
    let work = fixture.work();
    assert!(
        work.uploaded_bytes < 8192 && work.downloaded_bytes < 16_384 && work.builds == 0,
        "{work:?}"
    );
}

#[test]
fn stages_and_the_largest_groups_are_found_on_the_device() {
    let mut fixture = Fixture::new();
    let space = skewed_graph(3000, 6000);
    let session = Session::new();
    let run = |text: &str, placement| {
        let context = context_on(placement, &session, &space);
        Select::new(text).unwrap().run(&context, &[]).unwrap()
    };
    for (stage, name) in [
        ("(optional (r ?b ?c) (r ?c ?a))", "outer join"),
        ("(not (r ?b ?c) (r ?c ?a))", "anti join"),
    ] {
        let text = format!("(select (?b (count)) (r ?a ?b) {stage} #:order-by ?b)");
        let on_device = run(&text, device());
        assert_eq!(texts(&on_device), texts(&run(&text, Placement::Cpu)));
        let steps = texts(&on_device.plan());
        let step = steps.iter().find(|step| step[0].starts_with(name)).unwrap();
        assert_eq!(step[4], fixture.device.info().name);
    }

    // A limit changes nothing about the first rows, and a test keeps the device from choosing them.
    for (order, test) in [("desc", ""), ("asc", ""), ("desc", "(< ?a ?c)")] {
        let all = format!(
            "(select (?a ?c (count)) (r ?a ?b) (r ?b ?c) {test} #:order-by ({order} (count))"
        );
        let expected = texts(&run(&format!("{all})"), Placement::Cpu));
        for placement in [Placement::Cpu, device()] {
            let first = run(&format!("{all} #:offset 2 #:limit 9)"), placement);
            assert_eq!(texts(&first), expected[2..11], "{all}");
        }
    }
    let top = "(select (?a (count)) (r ?a ?b) (r ?b ?c) #:order-by (desc (count)) #:limit 3)";
    run(top, device());
    fixture.work();
    run(top, device());
    let work = fixture.work();
    assert!((1..1024).contains(&work.downloaded_bytes), "{work:?}");
}

#[test]
fn an_endless_join_is_interrupted_on_either_back_end() {
    let _fixture = Fixture::new();
    let space = skewed_graph(3000, 20_000);
    let endless = Select::new("(select ((count)) (r ?a ?b) (r ?c ?d) (r ?e ?f) (r ?g ?h) (!= ?a ?c) (!= ?b ?d) (!= ?c ?e) (!= ?d ?f) (!= ?e ?g) (!= ?f ?h) (!= ?g ?a))").unwrap();
    for placement in [Placement::Cpu, device()] {
        let session = Session::new();
        let context = context_on(placement, &session, &space);
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(500));
                session.interrupt();
            });
            endless.run(&context, &[])
        });
        assert!(
            matches!(outcome, Err(Error::Stopped(WaitError::Interrupted))),
            "{outcome:?}"
        );
    }
}
