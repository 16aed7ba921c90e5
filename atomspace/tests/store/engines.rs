//! The join engine behind `Meet` and `Query`: it gives the matcher's answers, and does less work.

use std::time::Duration;

use atomese_atomspace::internal::{Engine, force_engine};
use atomese_atomspace::matrix::{Matrix, Weights};
use atomese_atomspace::text::read_atom;
use atomese_atomspace::{
    Atom, AtomSpace, Context, Error, Placement, Query, Session, Value, WaitError, types::*,
};
use fastrand::Rng;

const VARIABLES: [&str; 4] = ["a", "b", "c", "d"];

fn context_of(space: &AtomSpace) -> Context {
    let mut context = Context::new(&Session::new(), space.clone());
    context.set_placement(Placement::Cpu);
    context
}

fn atom(text: &str) -> Atom {
    read_atom(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn add(space: &AtomSpace, text: &str) -> Atom {
    space.add(&atom(text)).unwrap()
}

fn variable(name: &str) -> String {
    format!(r#"(Variable "{name}")"#)
}

fn concept(name: impl ToString) -> String {
    format!(r#"(Concept "{}")"#, name.to_string())
}

fn edge(relation: &str, from: &str, to: &str) -> String {
    format!(r#"(Edge (Predicate "{relation}") (List {from} {to}))"#)
}

fn is_joined(context: &mut Context, query: &Atom) -> bool {
    context
        .explain(query)
        .is_ok_and(|plan| plan.contains("device"))
}

fn sorted_items(container: &Value) -> Vec<String> {
    let contents = container.contents().unwrap();
    let mut items = Vec::from_iter(contents.as_values().unwrap().iter().map(Value::to_string));
    items.sort();
    items
}

/// The items that a query keeps under a key.
fn kept_under(context: &mut Context, query: &Atom, key: &Atom) -> Vec<String> {
    sorted_items(&context.value(query, key).unwrap().unwrap())
}

fn size_of(context: &mut Context, query: &Atom) -> f64 {
    let size = context.compute(&Atom::link(SizeOfLink, &[query]).unwrap());
    size.unwrap().to_floats().unwrap()[0]
}

fn random_constant(random: &mut Rng) -> String {
    match random.u32(..12) {
        0 => r#"(Item "0")"#.into(),
        1 => "(Number 2)".into(),
        2 => "(Plus (Number 1) (Number 1))".into(),
        _ => concept(random.u32(..4)),
    }
}

fn random_link(random: &mut Rng, mut member: impl FnMut(&mut Rng) -> String) -> String {
    let [first, second, third] = [(); 3].map(|()| member(random));
    match random.u32(..7) {
        0 => format!("(Inheritance {first} {second})"),
        1 => format!("(Similarity {first} {second})"),
        2 => format!("(Tag {first} {second} {third})"),
        3 => edge("q", &first, &second),
        _ => edge("p", &first, &second),
    }
}

fn random_variable(random: &mut Rng) -> String {
    variable(VARIABLES[random.usize(..VARIABLES.len())])
}

fn random_clause(random: &mut Rng) -> String {
    loop {
        let clause = random_link(random, |random| match random.u32(..14) {
            0 => random_constant(random),
            1 => r#"(Sign "ConceptNode")"#.into(),
            _ => random_variable(random),
        });
        if !variables_in(&clause).is_empty() {
            return clause;
        }
    }
}

/// A test of some `grounded` variables, or a negation that may have others too.
fn random_condition(random: &mut Rng, grounded: &[String]) -> String {
    let [x, y, z] = [(); 3].map(|()| &grounded[random.usize(..grounded.len())]);
    let size = |owner: &str| format!(r#"(FloatValueOf {owner} (Predicate "size"))"#);
    match random.u32(..9) {
        0 | 1 => format!("(Not (Equal {x} {y}))"),
        2 => format!("(Exclusive {x} {y} {z})"),
        3 => format!("(GreaterThan {} (Number 1))", size(x)),
        4 => format!("(LessThan {} {})", size(x), size(y)),
        _ => format!("(Absent {})", random_clause(random)),
    }
}

fn variables_in(text: &str) -> Vec<String> {
    let mut variables = VARIABLES.map(variable).to_vec();
    variables.retain(|variable| text.contains(variable));
    variables
}

/// A declaration and a body, and the variables that they have.
fn random_pattern(random: &mut Rng) -> (String, Vec<String>) {
    let mut clauses = vec![edge("p", &variable("a"), &random_variable(random))];
    for _ in 0..random.u32(..3) {
        clauses.push(random_clause(random));
    }
    let grounded = variables_in(&clauses.concat());
    for _ in 0..random.u32(..3) {
        clauses.push(random_condition(random, &grounded));
    }
    let body = clauses.join(" ");

    let variables = variables_in(&body);
    let mut declaration = String::new();
    for variable in &variables {
        declaration += &match random.u32(..4) {
            0 => variable.clone(),
            1 => format!(r#"(TypedVariable {variable} (TypeInh "Node"))"#),
            _ => format!(r#"(TypedVariable {variable} (Type "ConceptNode"))"#),
        };
    }
    let connective = if random.u32(..8) == 0 {
        "SequentialAnd"
    } else {
        "And"
    };
    (
        format!("(VariableList {declaration}) ({connective} {body})"),
        variables,
    )
}

/// Adds or extracts an atom, or sets a value. In a frame, those hide atoms and copy them.
fn change(space: &AtomSpace, random: &mut Rng) {
    let link = atom(&random_link(random, random_constant));
    let node = atom(&concept(random.u32(..4)));
    let size = add(space, r#"(Predicate "size")"#);
    match random.u32(..40) {
        0 => drop(space.extract_recursive(&node).unwrap()),
        1..8 => drop(space.extract(&link).unwrap()),
        8..20 => {
            let owner = space
                .add(if random.bool() { &link } else { &node })
                .unwrap();
            space
                .set_value(&owner, &size, [f64::from(random.u32(..4))])
                .unwrap();
        }
        _ => drop(space.add(&link).unwrap()),
    }
}

/// Whether changes to a parent have left a link that a scan of this frame finds and a lookup from
/// its members does not. Then even the matcher's answer depends on its plan.
fn has_unreachable_link(space: &AtomSpace) -> bool {
    for ty in [EdgeLink, ListLink, InheritanceLink, SimilarityLink, TagLink] {
        for link in space.atoms_of_type(ty) {
            for member in link.members() {
                let is_reached = match space.find(member) {
                    Some(copy) => space.incoming(&copy).any(|above| above == link),
                    None => !member.is_a(ListLink),
                };
                if !is_reached {
                    return true;
                }
            }
        }
    }
    false
}

/// All that the ways of running a pattern give, in a form that does not depend on their order.
fn answers(context: &mut Context, meet: &Atom, rule: &Atom) -> Vec<String> {
    let query = Query::new(meet).unwrap();
    let mut rows: Vec<String> = match query.collect::<Vec<Atom>>(context) {
        Ok(rows) => rows.iter().map(|row| format!("{row:?}")).collect(),
        Err(error) => panic!("{meet}: {error}"),
    };
    rows.sort();
    assert_eq!(query.count(context).unwrap(), rows.len(), "{meet}");
    assert_eq!(size_of(context, meet), rows.len() as f64, "{meet}");

    let mut answers = rows;
    answers.extend(kept_under(context, meet, meet));
    answers.extend(sorted_items(&context.compute(meet).unwrap()));
    answers.push(size_of(context, rule).to_string());
    answers.extend(kept_under(context, rule, rule));
    for variable in Query::new(rule).unwrap().variables().unwrap() {
        answers.extend(kept_under(context, rule, &variable));
    }

    let weights = Weights::under(&atom(r#"(Predicate "size")"#)).or(0.5);
    for weights in [None, Some(&weights)] {
        answers.push(match Matrix::of_query(context, &query, weights) {
            Ok(matrix) => format!(
                "{:?} {:?} {:?} {}",
                matrix.rows().map(|rows| rows.to_vec()),
                matrix.columns().map(|columns| columns.to_vec()),
                matrix.positions().map(Vec::from_iter),
                matrix.numbers().unwrap()
            ),
            Err(_) => "no matrix".into(),
        });
    }
    answers
}

#[test]
fn both_engines_give_the_same_answers_beside_changes_and_frames() {
    let mut joins_with_rows = 0;
    for seed in 0..25 {
        let mut random = Rng::with_seed(seed);
        let mut spaces = vec![AtomSpace::new()];
        let mut context = context_of(&spaces[0]);
        for _ in 0..80 {
            change(&spaces[0], &mut random);
        }

        for round in 0..20 {
            if round % 7 == 6 {
                spaces.push(spaces[random.usize(..spaces.len())].child().unwrap());
            }
            for _ in 0..4 {
                change(&spaces[random.usize(..spaces.len())], &mut random);
            }
            let space = &spaces[random.usize(..spaces.len())];
            if has_unreachable_link(space) {
                continue;
            }
            context.set_space(space.clone());

            let (pattern, variables) = random_pattern(&mut random);
            let [x, y] = [(); 2].map(|()| &variables[random.usize(..variables.len())]);
            let rewrite = if random.bool() {
                edge("derived", x, y)
            } else {
                x.clone()
            };
            let meet = add(space, &format!("(Meet {pattern})"));
            let rule = add(space, &format!("(Query {pattern} {rewrite})"));

            force_engine(&mut context, Engine::Matcher);
            assert!(!is_joined(&mut context, &meet));
            let expected = answers(&mut context, &meet, &rule);
            force_engine(&mut context, Engine::Join);
            let joined = answers(&mut context, &meet, &rule);
            assert_eq!(joined, expected, "seed {seed}, round {round}: {rule}");

            if is_joined(&mut context, &meet) && size_of(&mut context, &meet) > 0.0 {
                joins_with_rows += 1;
            }
        }
    }
    assert!(joins_with_rows > 150, "{joins_with_rows}");
}

/// A space in which each of so many nodes has an edge to the hub, and one from it.
fn star(spokes: u32) -> AtomSpace {
    let space = AtomSpace::new();
    for spoke in 0..spokes {
        add(&space, &edge("p", &concept(spoke), &concept("hub")));
        add(&space, &edge("p", &concept("hub"), &concept(spoke)));
    }
    space
}

/// The declaration and the body for walks of so many edges, with the variables `0`, `1` and so on.
fn walks(edges: u32) -> String {
    let variables = Vec::from_iter((0..=edges).map(|number| variable(&number.to_string())));
    let clauses: String = variables
        .windows(2)
        .map(|ends| edge("p", &ends[0], &ends[1]))
        .collect();
    format!("(VariableList {}) (And {clauses})", variables.concat())
}

#[test]
fn a_count_lists_no_match_whether_or_not_the_estimates_foresee_its_size() {
    for spokes in [3000, 100] {
        let space = star(spokes);
        let mut context = context_of(&space);
        let meet = add(&space, &format!("(Meet {})", walks(8)));
        let expected = (spokes as usize).pow(4) * (spokes as usize + 1);
        assert_eq!(
            Query::new(&meet).unwrap().count(&mut context).unwrap(),
            expected
        );
        assert_eq!(size_of(&mut context, &meet), expected as f64);
    }
}

#[test]
fn a_rule_joins_for_the_variables_that_it_reads() {
    let space = star(2000);
    let mut context = context_of(&space);
    let rule = add(
        &space,
        &format!("(Query {} (Tag {}))", walks(6), variable("3")),
    );
    assert_eq!(sorted_items(&context.compute(&rule).unwrap()).len(), 2001);
    assert_eq!(
        kept_under(&mut context, &rule, &atom(&variable("0"))).len(),
        2001
    );
}

#[test]
fn rows_that_were_only_counted_are_read_as_they_were_then() {
    let space = star(3);
    let mut context = context_of(&space);
    let meet = add(&space, &format!("(Meet {})", walks(2)));
    let expected = sorted_items(&context.compute(&meet).unwrap());

    force_engine(&mut context, Engine::Join);
    assert_eq!(size_of(&mut context, &meet), 12.0);
    assert!(space.extract_recursive(&atom(&concept("hub"))).unwrap());
    assert_eq!(Query::new(&meet).unwrap().count(&mut context).unwrap(), 0);
    assert_eq!(kept_under(&mut context, &meet, &meet), expected);
}

#[test]
fn a_selective_query_stays_on_the_matcher_beside_a_resident_relation() {
    let space = star(3000);
    let mut context = context_of(&space);
    let [x, y] = ["x", "y"].map(variable);
    let broad = atom(&format!(
        "(Meet (And {} {}))",
        edge("p", &x, &y),
        edge("p", &y, &x)
    ));
    assert!(
        context
            .explain(&broad)
            .unwrap()
            .contains("CPU     scan (Edge")
    );
    let plan = context.explain(&broad).unwrap();
    assert!(
        plan.contains("use resident") && !plan.contains("scan"),
        "{plan}"
    );

    let selective = format!(
        "(Meet (And {} {}))",
        edge("p", &concept(7), &x),
        edge("p", &x, &concept(8))
    );
    assert!(
        context
            .explain(&atom(&selective))
            .unwrap()
            .contains("look up")
    );
    assert!(!is_joined(&mut context, &atom(&selective)));
}

#[test]
fn an_error_in_a_test_counts_only_in_a_match() {
    let space = AtomSpace::new();
    let mut context = context_of(&space);
    force_engine(&mut context, Engine::Join);
    let [x, y] = ["x", "y"].map(variable);
    let query = Query::new(&atom(&format!(
        "(Meet (SequentialAnd (Inheritance {x} {y}) (Tag {x} {y}) (GreaterThan {y} (Number 1))))"
    )))
    .unwrap();
    for (ty, member) in [
        ("Inheritance", "(Number 2)"),
        ("Tag", "(Number 2)"),
        ("Inheritance", &concept(1)),
        ("Tag", &concept(2)),
    ] {
        add(&space, &format!("({ty} {} {member})", concept(0)));
    }
    assert!(is_joined(&mut context, query.as_atom()));
    assert_eq!(query.count(&mut context).unwrap(), 1);

    add(&space, &format!("(Tag {} {})", concept(0), concept(1)));
    assert!(matches!(
        query.count(&mut context),
        Err(Error::WrongOperand { .. })
    ));
}

#[test]
fn both_engines_end_at_a_memory_limit_a_timeout_and_an_interrupt() {
    let space = star(2000);
    let listed = Query::new(&atom(&format!("(Meet {})", walks(6)))).unwrap();
    // All variables must differ, so even a count tries each walk.
    let all: String = (0..=8)
        .step_by(2)
        .map(|number| variable(&number.to_string()))
        .collect();
    let endless = walks(8).replace("(And", &format!("(And (Exclusive {all})"));
    let endless = Query::new(&atom(&format!("(Meet {endless})"))).unwrap();

    for engine in [Engine::Matcher, Engine::Join] {
        let mut context = context_of(&space);
        force_engine(&mut context, engine);
        let rows = listed
            .clone()
            .memory_limit(1 << 20)
            .collect::<Vec<Atom>>(&mut context);
        assert!(
            matches!(rows, Err(Error::ResultTooLarge { limit: 1_048_576 })),
            "{engine:?}"
        );

        let count = endless
            .clone()
            .timeout(Duration::from_millis(100))
            .count(&mut context);
        assert!(
            matches!(count, Err(Error::Deadline)),
            "{engine:?}: {count:?}"
        );

        let session = context.session().clone();
        let count = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                session.interrupt();
            });
            endless.count(&mut context)
        });
        assert!(
            matches!(count, Err(Error::Stopped(WaitError::Interrupted))),
            "{engine:?}: {count:?}"
        );
    }
}

#[test]
fn a_join_sees_its_own_transaction_and_nothing_of_one_that_failed() {
    let space = star(3);
    let mut context = context_of(&space);
    force_engine(&mut context, Engine::Join);
    let query = Query::new(&atom(&format!("(Meet {})", walks(2)))).unwrap();
    assert_eq!(query.count(&mut context).unwrap(), 12);

    let failed = space.transaction(|| -> Result<(), Error> {
        space.extract_recursive(&atom(&concept(0)))?;
        add(&space, &edge("p", &concept("hub"), &concept("new")));
        assert_eq!(query.count(&mut context)?, 8);
        Err(Error::Deadline)
    });
    assert!(failed.is_err());
    assert_eq!(
        query.collect::<[String; 3]>(&mut context).unwrap().len(),
        12
    );
}
