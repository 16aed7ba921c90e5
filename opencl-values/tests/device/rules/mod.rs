//! Rules on both back ends, against naive evaluation, while the space and its frames change.

mod model;

use std::collections::BTreeSet;

use atomspace::rules::{self, Proof};
use atomspace::select::{Cell, Select, Table};
use atomspace::types::{
    ConceptNode, EdgeLink, ListLink, MeetLink, PredicateNode, VariableList, VariableNode,
};
use atomspace::{Atom, AtomSpace, Context, LinkRows, Placement, Query, Session};
use fastrand::Rng;

use self::model::{Facts, KEY, Kind, Member, Program, STORED};
use crate::fixture::Fixture;
use crate::select::{add_fact, context_on, device};

fn member(cell: &Cell) -> Member {
    cell.as_number()
        .map_or_else(|| cell.to_string(), |number| number.to_string())
}

fn run(context: &Context, text: &str) -> Table {
    let table = Select::new(text).and_then(|select| select.run(context, &[]));
    table.unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Sorted, and with any repeats.
fn rows(context: &Context, text: &str) -> Vec<Vec<Member>> {
    let table = run(context, text);
    let mut rows = Vec::from_iter(
        table
            .rows()
            .map(|row| Vec::from_iter(row.iter().map(member))),
    );
    rows.sort();
    rows
}

fn stored_facts(space: &AtomSpace) -> Facts {
    let mut facts = Facts::new();
    for edge in space.atoms_of_type(EdgeLink) {
        let [predicate, list] = edge.members() else {
            unreachable!()
        };
        let row = list
            .members()
            .iter()
            .map(|node| node.name().into())
            .collect();
        facts
            .entry(predicate.name().into())
            .or_default()
            .insert(row);
    }
    let key = space.find_node(PredicateNode, KEY).unwrap();
    for node in space.atoms_of_type(ConceptNode) {
        if let Some(value) = node.value(&key) {
            let row = vec![
                node.name().into(),
                value.to_floats().unwrap()[0].to_string(),
            ];
            facts.entry(KEY.into()).or_default().insert(row);
        }
    }
    facts
}

struct Trial {
    random: Rng,
    nodes: usize,
    program: Program,
    /// A space, and the frames over it.
    spaces: Vec<AtomSpace>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        // More than 32 nodes take several words of a bit set.
        let nodes = if seed % 4 == 3 { 40 } else { 7 };
        let space = AtomSpace::new();
        for name in STORED.map(|(name, _)| name).into_iter().chain([KEY]) {
            space.node(PredicateNode, name).unwrap();
        }
        let mut trial = Self {
            program: Program::random(&mut random, nodes, seed % 2 == 1),
            random,
            nodes,
            spaces: vec![space],
        };
        for _ in 0..trial.random.usize(3 * nodes..6 * nodes) {
            trial.change(false);
        }
        trial
    }

    fn change(&mut self, may_remove: bool) {
        let random = &mut self.random;
        let space = &self.spaces[random
            .usize(..2 * self.spaces.len())
            .min(self.spaces.len() - 1)];
        let plain = self
            .program
            .relations
            .iter()
            .filter(|own| own.kind == Kind::Plain);
        let derived = Vec::from_iter(plain.map(|own| (&*own.name, own.arity)));
        let (relation, arity) = match random.choice(derived) {
            Some(derived) if random.u8(..20) == 0 => derived,
            _ => random.choice(STORED).unwrap(),
        };
        let node = |_| {
            space
                .node(ConceptNode, &format!("n{}", random.usize(..self.nodes)))
                .unwrap()
        };
        let members = Vec::from_iter((0..arity).map(node));
        let key = space.node(PredicateNode, KEY).unwrap();
        match random.u8(..20) {
            0..4 => drop(
                space
                    .set_value(&members[0], &key, [f64::from(random.u8(..4))])
                    .unwrap(),
            ),
            4 => drop(space.remove_value(&members[0], &key).unwrap()),
            5..12 if may_remove => {
                let mut edges = Vec::from_iter(space.atoms_of_type(EdgeLink));
                edges.sort_by_key(|edge| format!("{edge:?}"));
                if let Some(edge) = random.choice(edges) {
                    space.extract_recursive(&edge).unwrap();
                }
            }
            12 if may_remove
                && space.incoming_count(&members[0], Some(atomspace::types::DerivationLink))
                    == 0
                && self.spaces.len() == 1 =>
            {
                space.extract_recursive(&members[0]).unwrap();
            }
            _ => drop(add_fact(space, relation, &members)),
        }
    }

    /// Asks about one relation: in a session that has derived it before, and in a new one.
    fn check(&mut self, kept: &Context, new: &Context) {
        let stored = stored_facts(kept.space());
        let all = self.program.evaluate(&stored);
        let relation = &self.program.relations[self.random.usize(..self.program.relations.len())];
        let name = &relation.name;
        let expected = Vec::from_iter(all[name].iter().cloned());
        let variables = Vec::from_iter((0..relation.arity).map(|column| format!("?v{column}")));
        let listed = variables.join(" ");

        let column = self
            .random
            .usize(..relation.arity - usize::from(relation.kind != Kind::Plain));
        let node = format!("n{}", self.random.usize(..self.nodes));
        let some = Vec::from_iter(expected.iter().filter(|row| row[column] == node).cloned());
        let bound = format!("(select ({listed}) ({name} {listed}) (as ?v{column} {node:?}))");
        for context in [new, kept] {
            assert_eq!(rows(context, &bound), some, "{bound}");
        }
        if let Some(row) = self.random.choice(&expected) {
            let context = if self.random.bool() { new } else { kept };
            self.check_proof(context, &stored, &all, name, row);
        }

        assert_eq!(
            rows(kept, &format!("(select ({listed}) ({name} {listed}))")),
            expected,
            "{name}"
        );
        let count = rows(kept, &format!("(select ((count)) ({name} {listed}))"));
        assert_eq!(count, [[expected.len().to_string()]], "{name}");
        assert_eq!(
            meet(&mut kept.fork(), name, &variables),
            expected,
            "Meet of {name}"
        );
    }

    fn check_proof(
        &self,
        context: &Context,
        stored: &Facts,
        all: &Facts,
        name: &str,
        row: &Vec<Member>,
    ) {
        let written = |member: &Member| {
            if member.starts_with('n') {
                format!(" {member:?}")
            } else {
                format!(" {member}")
            }
        };
        let text = format!(
            "(why ({name}{}))",
            String::from_iter(row.iter().map(written))
        );
        let proof: Proof = rules::why(context, &text, &[])
            .unwrap()
            .unwrap_or_else(|| panic!("{text}"));
        let facts = Vec::from_iter(proof.steps().iter().map(|step| fact_of(&step.statement)));
        assert_eq!(
            facts.last().unwrap(),
            &Some((name.into(), row.clone())),
            "{proof}"
        );

        let mut heights = Vec::new();
        for (step, fact) in proof.steps().iter().zip(&facts) {
            heights.push(
                step.premises
                    .iter()
                    .map(|&premise| heights[premise] + 1)
                    .max()
                    .unwrap_or(0),
            );
            let Some((relation, row)) = fact else {
                continue;
            };
            let Some(text) = &step.rule else {
                assert!(
                    stored[relation].contains(row),
                    "{} is not stored: {proof}",
                    step.statement
                );
                continue;
            };
            let mut premises = Facts::new();
            for (relation, row) in step
                .premises
                .iter()
                .filter_map(|&premise| facts[premise].clone())
            {
                premises.entry(relation).or_default().insert(row);
            }
            let rule = self
                .program
                .rules
                .iter()
                .find(|rule| rule.text() == *text)
                .unwrap();
            assert!(
                rule.apply(&premises, all).contains(row),
                "{} does not follow: {proof}",
                step.statement
            );
        }
        if self
            .program
            .relations
            .iter()
            .all(|own| own.kind != Kind::Count)
        {
            assert_eq!(
                heights.last(),
                Some(&self.program.height(stored, all, name, row)),
                "{proof}"
            );
        }
    }
}

/// The relation and the members of a statement, unless it is a test, a negation or a path.
fn fact_of(statement: &str) -> Option<(String, Vec<Member>)> {
    let words = statement.trim_matches(['(', ')']).split(' ');
    let mut words =
        Vec::from_iter(words.map(|word| word.trim_matches('"').trim_end_matches(".0").to_owned()));
    let relation = match &*words.remove(0) {
        "not" | "path" | "!=" | "<=" => return None,
        "value" => words.remove(1),
        relation => relation.into(),
    };
    Some((relation, words))
}

fn meet(context: &mut Context, relation: &str, variables: &[String]) -> Vec<Vec<Member>> {
    let variables = Vec::from_iter(
        variables
            .iter()
            .map(|name| Atom::node(VariableNode, name).unwrap()),
    );
    let [declaration, list] =
        [VariableList, ListLink].map(|ty| Atom::link(ty, &variables).unwrap());
    let edge = Atom::link(
        EdgeLink,
        &[Atom::node(PredicateNode, relation).unwrap(), list],
    )
    .unwrap();
    let query = Query::new(&Atom::link(MeetLink, &[declaration, edge]).unwrap()).unwrap();
    let rows = query.collect::<Vec<Atom>>(context).unwrap().into_iter();
    let mut rows =
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|atom| member(&atom.into())))));
    rows.sort();
    rows
}

/// Prints a trial's rules if it fails.
struct Blame<'a>(u64, &'a [String]);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}:\n{}", self.0, self.1.join("\n"));
        }
    }
}

/// `RULE_SEEDS` multiplies the number of trials.
fn agree_with_naive_evaluation(placement: &Placement, trials: u64) {
    let factor = std::env::var("RULE_SEEDS").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..trials * factor {
        let mut trial = Trial::new(seed);
        let texts = Vec::from_iter(trial.program.rules.iter().map(|rule| rule.text()));
        let _blame = Blame(seed, &texts);
        let session = Session::new();
        for text in &texts {
            rules::define(
                &context_on(Placement::Cpu, &session, &trial.spaces[0]),
                text,
                &[],
            )
            .unwrap();
        }
        for step in 0..if trial.nodes > 12 { 3 } else { 12 } {
            if step % 4 == 2 && seed % 3 == 0 {
                trial
                    .spaces
                    .push(trial.spaces.last().unwrap().child().unwrap());
            }
            let space = trial.spaces.last().unwrap().clone();
            let contexts =
                [&session, &Session::new()].map(|own| context_on(placement.clone(), own, &space));
            trial.check(&contexts[0], &contexts[1]);
            for _ in 0..trial.random.usize(1..4) {
                trial.change(true);
            }
        }
    }
}

#[test]
fn random_programs_on_the_cpu_agree_with_naive_evaluation() {
    agree_with_naive_evaluation(&Placement::Cpu, 120);
}

#[test]
fn random_programs_on_the_device_agree_with_naive_evaluation() {
    let _fixture = Fixture::new();
    agree_with_naive_evaluation(&device(), 24);
}

const PROGRAMS: [&[&str]; 5] = [
    &["(r ?x ?y) (e ?x ?y)", "(r ?x ?z) (r ?x ?y) (e ?y ?z)"],
    &["(r ?x ?y) (e ?x ?y)", "(r ?x ?z) (r ?x ?y) (r ?y ?z)"],
    &[
        "(r ?x ?y) (e ?p ?x) (e ?p ?y) (!= ?x ?y)",
        "(r ?x ?y) (e ?a ?x) (r ?a ?b) (e ?b ?y)",
    ],
    &[
        "(r ?x ?y) (f ?x ?y)",
        "(r ?x ?o) (e ?x ?y) (r ?y ?z) (r ?z ?o)",
        "(r ?z ?o) (f ?x ?y) (r ?x ?z) (r ?y ?o)",
    ],
    &[
        "(r ?x ?y) (e ?x ?y)",
        "(s ?z ?x) (r ?x ?y) (f ?y ?z) (not (e ?x ?z))",
        "(r ?x ?y) (s ?y ?x)",
    ],
];

/// Copies of one small graph, which share no node. A node's name is its number and its copy.
fn copies_of_a_graph(copies: usize) -> AtomSpace {
    let space = AtomSpace::new();
    let mut random = Rng::with_seed(5);
    for relation in ["e", "f"] {
        let mut column = || {
            let numbers = Vec::from_iter((0..7).map(|_| random.u8(..9)));
            let names = (0..copies)
                .flat_map(|copy| numbers.iter().map(move |number| format!("{number} {copy}")));
            space.nodes(ConceptNode, &Vec::from_iter(names)).unwrap()
        };
        let label = space.node(PredicateNode, relation).unwrap();
        space
            .add_rows(LinkRows::labelled(
                EdgeLink,
                vec![label],
                vec![column(), column()],
            ))
            .unwrap();
    }
    space
}

#[test]
fn sorted_rows_and_bit_sets_derive_the_same() {
    let _fixture = Fixture::new();
    for program in PROGRAMS {
        let derive = |copies: usize, placement: Placement| {
            let context = context_on(placement, &Session::new(), &copies_of_a_graph(copies));
            for rule in program {
                rules::define(&context, &format!("(define-rule {rule})"), &[]).unwrap();
            }
            let table = run(&context, "(select (?x ?y) (r ?x ?y))");
            let pairs: Vec<(String, String)> = table.to_rows().unwrap();
            assert!(pairs.iter().all(|(x, y)| x[1..] == y[1..]));
            let kinds = BTreeSet::from_iter(
                pairs
                    .iter()
                    .map(|(x, y)| [x, y].map(|name| name.as_bytes()[0])),
            );
            assert_eq!(pairs.len(), copies * kinds.len(), "{program:?}");
            (kinds, table.plan().to_string())
        };
        let (expected, _) = derive(1, Placement::Cpu);
        assert!(expected.len() > 7, "{program:?}");
        for placement in [Placement::Cpu, device()] {
            for (copies, is_dense) in [(20, true), (8000, false)] {
                let (kinds, plan) = derive(copies, placement.clone());
                assert_eq!(kinds, expected, "{program:?}");
                let step = plan
                    .lines()
                    .find(|line| line.starts_with("derive"))
                    .unwrap();
                assert_eq!(step.ends_with("CPU"), placement == Placement::Cpu, "{plan}");
                // A GPU takes even the sparse ones for dense, and the CPU condenses only long rows.
                if placement == Placement::Cpu && program != PROGRAMS[0] {
                    assert_eq!(step.contains("bit sets"), is_dense, "{plan}");
                }
            }
        }
    }
}

/// The parts of the graph take turns in the order of the ids. With many parts, the rows of bits are sparse.
#[test]
fn a_condensed_closure_has_the_pairs_that_paths_join() {
    let _fixture = Fixture::new();
    for (parts, placement) in [(2, device()), (2, Placement::Cpu), (300, Placement::Cpu)] {
        let space = AtomSpace::new();
        let names = Vec::from_iter((0..50 * parts).map(|number| format!("n{number}")));
        let nodes = space.nodes(ConceptNode, &names).unwrap();
        let mut random = Rng::with_seed(3);
        let mut add_edge = |from: usize| {
            // Most edges lead a few steps on, and some close a cycle.
            let step = (from / parts + random.usize(..6)).saturating_sub(1).min(49);
            let ends = [from, step * parts + from % parts].map(|end| nodes[end].clone());
            add_fact(&space, "e", &ends)
        };
        let edges = Vec::from_iter((0..2 * nodes.len()).map(|edge| add_edge(edge / 2)));

        let context = context_on(placement, &Session::new(), &space);
        for rule in PROGRAMS[0] {
            rules::define(&context, &format!("(define-rule {rule})"), &[]).unwrap();
        }
        let plan = run(&context, "(select ((count)) (r ?x ?y))").plan();
        assert!(plan.to_string().contains("bit sets"), "{plan}");
        for edge in edges.iter().step_by(edges.len() / 2 + 1) {
            for ends in [r#"?x "n41""#, r#""n5" ?x"#] {
                let [derived, walked] = ["r", "path e"]
                    .map(|head| rows(&context, &format!("(select (?x) ({head} {ends}))")));
                assert_eq!(derived, walked, "{ends}");
            }
            for clauses in [
                "(r ?x ?y) (not (path e ?x ?y))",
                "(path e ?x ?y) (not (r ?x ?y))",
            ] {
                assert_eq!(
                    rows(&context, &format!("(select ((count)) {clauses})")),
                    [["0"]]
                );
            }
            space.extract(edge).unwrap();
        }
    }
}
