//! Rules from Rust: their errors, and the work that they do. Random programs run beside the device's tests.

use atomese_atomspace::select::{Fault, Select};
use atomese_atomspace::text::load_text;
use atomese_atomspace::{AtomSpace, Context, Error, Result, rules, types::*};

use crate::select::{context_of, edge, key, rows, run};

const CLOSURE: [&str; 2] = [
    "(reach ?x ?y) (next ?x ?y)",
    "(reach ?x ?z) (reach ?x ?y) (next ?y ?z)",
];
const COUNT: &str = "(select ((count)) (reach ?x ?y))";

fn define(context: &Context, program: &[&str]) -> Result<()> {
    for rule in program {
        rules::define(context, &format!("(define-rule {rule})"), &[])?;
    }
    Ok(())
}

/// Each node leads to the next, and the weight of each step is 1.
fn chain(steps: usize) -> Context {
    let space = AtomSpace::new();
    for step in 0..steps {
        let link = edge(&space, "next", [&step.to_string(), &(step + 1).to_string()]);
        space.set_value(&link, &key(&space, "w"), [1.0]).unwrap();
    }
    context_of(space)
}

/// Each node leads to its parent in a binary tree.
fn tree(nodes: usize) -> Context {
    let space = AtomSpace::new();
    for node in 2..=nodes {
        edge(&space, "next", [&node.to_string(), &(node / 2).to_string()]);
    }
    context_of(space)
}

/// The step of a question's plan that says how `reach` was found, and the rows that its rules gave.
fn work(context: &Context, text: &str) -> (String, u64) {
    let plan = run(context, text).unwrap().plan();
    let steps: Vec<String> = plan.column(0).unwrap();
    let counts: Vec<Option<u64>> = plan.column(2).unwrap();
    let of_rules = std::iter::zip(&steps, counts).filter(|(step, _)| step.starts_with("(define"));
    let rows = of_rules.filter_map(|(_, count)| count).sum();
    let summary = steps.iter().find_map(|step| step.split_once(" reach, in "));
    (summary.map_or("", |(verb, _)| verb).into(), rows)
}

#[test]
fn a_wrong_rule_is_named_and_adds_nothing() {
    let context = chain(3);
    define(&context, &CLOSURE).unwrap();
    define(
        &context,
        &[
            "(odd ?x) (next ?x _) (not (even ?x))",
            "(low ?x (min 1)) (next ?x _)",
        ],
    )
    .unwrap();
    let size = context.space().len();
    for (rule, cause) in [
        ("(far ?x ?z) (next ?x ?y)", "grounds `?z`"),
        ("(far ?x) (next ?y _) (not (next ?x ?y))", "grounds `?x`"),
        ("(reach ?x) (next ?x _)", "`reach` has"),
        ("(far ?x) (reach ?x)", "`reach` has 2 members, and not 1"),
        ("(even ?x) (odd ?x)", "depends on itself through `not`"),
        (
            "(sum ?x (count)) (sum ?y _) (next ?y ?x)",
            "through an aggregate",
        ),
        ("(low ?x (max 2)) (next _ ?x)", "disagree"),
        (
            "(low ?y (min (- 1 ?c))) (low ?x ?c) (next ?x ?y)",
            "could make the result worse",
        ),
        (
            "(low ?y (min ?c)) (low ?x ?c) (next ?x ?y) (> ?c 0)",
            "could make the result worse",
        ),
        ("(value ?x) (next ?x _)", "means something else"),
    ] {
        let message = define(&context, &[rule]).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.contains("(define-rule ("),
            "{rule}: {message}"
        );
        assert_eq!(context.space().len(), size);
    }
}

#[test]
fn a_cycle_that_lowers_a_minimum_is_an_error_until_it_is_mended() {
    let context = chain(3);
    let space = context.space();
    let program = [
        r#"(cost ?y (min ?w)) (as ?step (next "0" ?y)) (value ?step "w" ?w)"#,
        r#"(cost ?y (min (+ ?c ?w))) (cost ?x ?c) (as ?step (next ?x ?y)) (value ?step "w" ?w)"#,
    ];
    define(&context, &program).unwrap();
    let costs = "(select (?x ?c) (cost ?x ?c) #:order-by ?x)";
    assert_eq!(rows(&context, costs), "1,1;2,2;3,3");

    let back = edge(space, "next", ["3", "1"]);
    space.set_value(&back, &key(space, "w"), [-2.5]).unwrap();
    let Err(Error::Select(error)) = run(&context, costs) else {
        panic!("there is no least cost");
    };
    assert!(matches!(error.fault, Fault::EndlessImprovement { .. }));
    assert!(error.to_string().contains(program[1]), "{error}");

    space.set_value(&back, &key(space, "w"), [-2.0]).unwrap();
    assert_eq!(rows(&context, costs), "1,1;2,2;3,3");
}

#[test]
fn the_best_confidence_is_the_greatest_product() {
    let context = context_of(AtomSpace::new());
    let space = context.space();
    for (ends, trust) in [
        (["a", "b"], 0.5),
        (["b", "c"], 0.5),
        (["a", "c"], 0.125),
        (["c", "a"], 1.0),
    ] {
        let link = edge(space, "trusts", ends);
        space.set_value(&link, &key(space, "p"), [trust]).unwrap();
    }
    let program = [
        r#"(best ?x ?y (max ?p)) (as ?e (trusts ?x ?y)) (value ?e "p" ?p)"#,
        "(best ?x ?z (max (* ?p ?q))) (best ?x ?y ?p) (best ?y ?z ?q)",
    ];
    define(&context, &program).unwrap();
    let from_a = r#"(select (?y ?p) (best "a" ?y ?p) #:order-by ?y)"#;
    assert_eq!(rows(&context, from_a), "a,0.25;b,0.5;c,0.25");

    let link = edge(space, "trusts", ["c", "a"]);
    space.set_value(&link, &key(space, "p"), [1e100]).unwrap();
    let error = run(&context, from_a).unwrap_err();
    assert!(error.to_string().contains("without end"), "{error}");
}

#[test]
fn a_bound_member_derives_only_what_it_needs() {
    let programs = [
        CLOSURE,
        [CLOSURE[0], "(reach ?x ?z) (next ?x ?y) (reach ?y ?z)"],
        [CLOSURE[0], "(reach ?x ?z) (reach ?x ?y) (reach ?y ?z)"],
    ];
    for program in programs {
        let context = tree(4000);
        define(&context, &program).unwrap();
        for (clause, count) in [(r#"(reach "64" ?x)"#, "6"), (r#"(reach ?x "512")"#, "6")] {
            let text = format!("(select ((count)) {clause})");
            let (verb, found) = work(&context, &text);
            assert_eq!(verb, "derive what is needed of");
            assert!(found < 400, "{found} rows for {clause} of {program:?}");
            assert_eq!(rows(&context, &text), count);
        }
    }
}

#[test]
fn a_change_costs_the_facts_that_it_affects() {
    let context = tree(4095);
    let space = context.space();
    define(&context, &CLOSURE).unwrap();
    assert_eq!(work(&context, COUNT).0, "derive");
    assert_eq!(work(&context, COUNT), (String::new(), 0));
    assert_eq!(rows(&context, COUNT), "40962");

    let link = edge(space, "next", ["leaf", "4095"]);
    assert_eq!(work(&context, COUNT), ("update".into(), 12));
    assert_eq!(rows(&context, COUNT), "40974");
    space.extract(&link).unwrap();
    let (verb, found) = work(&context, COUNT);
    assert!(verb == "update" && found < 50, "{verb} {found}");
    assert_eq!(rows(&context, COUNT), "40962");
}

#[test]
fn an_interrupt_or_a_lack_of_memory_leaves_the_space_and_later_answers_whole() {
    let context = chain(1500);
    define(&context, &CLOSURE).unwrap();
    let size = context.space().len();

    let all = Select::new("(select (?x ?y) (reach ?x ?y))").unwrap();
    let refused = all.memory_limit(100_000).run(&context, &[]).map(drop);
    assert!(
        matches!(refused, Err(Error::ResultTooLarge { .. })),
        "{refused:?}"
    );

    context.session().interrupt();
    assert!(run(&context, COUNT).is_err_and(|error| error.to_string() == "interrupted"));
    context.session().resume();
    assert_eq!(context.space().len(), size);
    assert_eq!(rows(&context, COUNT), "1125750");
}

#[test]
fn materialized_facts_outlive_their_rules() {
    let context = chain(3);
    let space = context.space();
    define(&context, &CLOSURE).unwrap();
    define(&context, &["(size ?x (count)) (reach ?x ?y)"]).unwrap();
    assert_eq!(space.count(EdgeLink), 3);
    assert_eq!(rules::materialize(&context, "reach").unwrap(), 6);
    assert_eq!(rules::materialize(&context, "size").unwrap(), 3);
    let sizes = "(select (?x (+ ?n 0)) (size ?x ?n) #:order-by ?x)";
    assert_eq!(rows(&context, sizes), "0,3;1,2;2,1");

    for rule in rules::list(space, None) {
        space.extract(&rule).unwrap();
    }
    assert_eq!(space.count(EdgeLink), 12);
    assert_eq!(rows(&context, COUNT), "6");
    assert_eq!(rows(&context, sizes), "0,3;1,2;2,1");
    let error = rules::materialize(&context, "reach").unwrap_err();
    assert!(error.to_string().contains("that rules derive"), "{error}");
}

#[test]
fn a_name_stays_text_in_a_rule_and_in_a_picture() {
    let name = r#"a") (next ?x "\N &amp;"#;
    let context = chain(1);
    edge(context.space(), "next", [name, "0"]);
    let parameters = [("name", name.into())];
    rules::define(
        &context,
        "(define-rule (after ?y) (next ,name ?y))",
        &parameters,
    )
    .unwrap();
    assert_eq!(rows(&context, "(select (?y) (after ?y))"), "0");

    let proof = rules::why(&context, "(why (after _))", &[])
        .unwrap()
        .unwrap();
    let label =
        r#"s0 [label="(next \"a\\\") (next ?x \\\"\\\\N &amp;amp;\" \"0\")", style=filled];"#;
    assert!(proof.to_dot().contains(label), "{}", proof.to_dot());
    assert!(
        rules::why(&context, r#"(why (after "1"))"#, &[])
            .unwrap()
            .is_none()
    );
}

#[test]
fn a_computed_number_joins_a_stored_one() {
    let context = context_of(AtomSpace::new());
    let space = context.space();
    let facts = r#"(Edge (Predicate "has") (List (Concept "a" (alist (cons (Predicate "w") (FloatValue 2)))) (Number 1)))
                   (Edge (Predicate "has") (List (Concept "b") (Number 7)))
                   (Edge (Predicate "wanted") (List (Number 2)))"#;
    load_text(space, "facts", facts.as_bytes()).unwrap();
    let program = [
        "(more ?x (+ ?v 1)) (has ?x ?v)",
        "(either ?v) (wanted ?v)",
        "(either ?v) (more _ ?v)",
        "(hit ?x) (more ?x ?v) (wanted ?v)",
    ];
    define(&context, &program).unwrap();
    for (text, expected) in [
        ("(?x ?v) (more ?x ?v) (wanted ?v)", "a,2"),
        ("(?x ?v) (more ?x ?v) (not (wanted ?v))", "b,8"),
        (r#"(?x) (value ?x "w" ?v) (wanted ?v)"#, "a"),
        (r#"((count)) (value ?x "w" ?v) (not (wanted ?v))"#, "0"),
        ("((count)) (either ?v)", "2"),
        ("((count)) (hit ?x)", "1"),
    ] {
        assert_eq!(
            rows(&context, &format!("(select {text})")),
            expected,
            "{text}"
        );
    }
    assert!(
        rules::why(&context, r#"(why (hit "a"))"#, &[])
            .unwrap()
            .is_some()
    );
    space
        .extract_recursive(&space.find_node(NumberNode, "2").unwrap())
        .unwrap();
    assert_eq!(rows(&context, "(select ((count)) (hit ?x))"), "0");
}

#[test]
fn a_text_is_proved_and_a_rule_outlives_the_nodes_of_its_body() {
    let context = chain(2);
    let program = [
        "(label ?x ?text) (next ?x _) (name ?x ?text)",
        r#"(early ?x) (next ?x _) (not (next ?x "2"))"#,
    ];
    define(&context, &program).unwrap();
    assert!(
        rules::why(&context, r#"(why (label "0" "0"))"#, &[])
            .unwrap()
            .is_some()
    );
    let space = context.space();
    space
        .extract_recursive(&space.find_node(ConceptNode, "2").unwrap())
        .unwrap();
    assert_eq!(rows(&context, "(select (?x) (early ?x))"), "0");
}

#[test]
fn the_least_label_is_passed_on_first() {
    let found = |steps: usize| {
        let context = chain(steps);
        let space = context.space();
        for node in space.atoms_of_type(ConceptNode) {
            let label: f64 = node.name().parse().unwrap();
            space.set_value(&node, &key(space, "id"), [label]).unwrap();
        }
        let program = [
            r#"(reach ?x (min ?id)) (value ?x "id" ?id)"#,
            "(reach ?y (min ?id)) (reach ?x ?id) (next ?x ?y)",
        ];
        define(&context, &program).unwrap();
        let (_, found) = work(&context, "(select ((max ?id)) (reach ?x ?id))");
        assert_eq!(rows(&context, "(select ((max ?id)) (reach ?x ?id))"), "0");
        found
    };
    assert!(found(2000) < 3 * found(1000));
}

#[test]
fn a_proof_through_non_linear_rules_is_lowest_and_needs_no_search_of_all() {
    let context = chain(128);
    define(
        &context,
        &[CLOSURE[0], "(reach ?x ?z) (reach ?x ?y) (reach ?y ?z)"],
    )
    .unwrap();
    let proof = rules::why(&context, r#"(why (reach "0" "128"))"#, &[])
        .unwrap()
        .unwrap();
    let mut heights = Vec::<usize>::new();
    for step in proof.steps() {
        let below = step.premises.iter().map(|&premise| heights[premise] + 1);
        heights.push(below.max().unwrap_or(0));
    }
    assert_eq!(heights.last(), Some(&8));
}
