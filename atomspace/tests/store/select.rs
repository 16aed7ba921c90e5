//! `select` from Rust: its language, its errors, and the work that it does.

use atomese_atomspace::select::{Cell, Fault, Select, Table, describe};
use atomese_atomspace::text::load_text;
use atomese_atomspace::{Atom, AtomSpace, Context, Error, Placement, Result, Session, types::*};

pub fn context_of(space: AtomSpace) -> Context {
    let mut context = Context::new(&Session::new(), space);
    context.set_placement(Placement::Cpu);
    context
}

fn concept(space: &AtomSpace, name: &str) -> Atom {
    space.node(ConceptNode, name).unwrap()
}

pub fn edge(space: &AtomSpace, relation: &str, ends: [&str; 2]) -> Atom {
    let list = space
        .link(ListLink, &ends.map(|name| concept(space, name)))
        .unwrap();
    space
        .link(
            EdgeLink,
            &[space.node(PredicateNode, relation).unwrap(), list],
        )
        .unwrap()
}

pub fn key(space: &AtomSpace, name: &str) -> Atom {
    space.node(PredicateNode, name).unwrap()
}

fn people() -> Context {
    let space = AtomSpace::new();
    for (since, ends) in [
        ["ann", "bob"],
        ["ann", "cat"],
        ["bob", "cat"],
        ["cat", "dan"],
    ]
    .into_iter()
    .enumerate()
    {
        space
            .set_value(
                &edge(&space, "knows", ends),
                &key(&space, "since"),
                [2000.0 + since as f64],
            )
            .unwrap();
    }
    edge(&space, "lives in", ["ann", "Leek"]);
    for (name, age) in [("ann", 30.0), ("bob", 40.0), ("cat", 40.0)] {
        space
            .set_value(&concept(&space, name), &key(&space, "age"), [age])
            .unwrap();
    }
    space
        .set_value(&concept(&space, "ann"), &key(&space, "nick"), "Annie")
        .unwrap();
    space
        .set_value(&concept(&space, "ann"), &key(&space, "vector"), [1.0, 2.0])
        .unwrap();
    load_text(
        &space,
        "people",
        r#"(Edge (Predicate "height") (List (Concept "ann") (Number 170)))
           (Evaluation (Predicate "likes") (List (Concept "ann") (Item "tea")))
           (Meet (Edge (Predicate "knows") (List (Variable "$x") (Concept "dan"))))"#
            .as_bytes(),
    )
    .unwrap();
    context_of(space)
}

pub fn run(context: &Context, text: &str) -> Result<Table> {
    Select::new(text)?.run(context, &[])
}

fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Number(number) => number.to_string(),
        _ => cell.to_string(),
    }
}

/// Rows with `;` between them, and `,` between their cells.
pub fn rows(context: &Context, text: &str) -> String {
    let table = run(context, text).unwrap_or_else(|error| panic!("{text}: {error}"));
    let row_text = |row: &[Cell]| Vec::from_iter(row.iter().map(cell_text)).join(",");
    Vec::from_iter(table.rows().map(row_text)).join(";")
}

#[test]
fn each_kind_of_clause_and_output_gives_its_rows() {
    let context = people();
    let size = context.space().len();
    for (text, expected) in [
        (r#"(?b) (knows "ann" ?b) #:order-by ((desc ?b))"#, "cat;bob"),
        (r#"(?a) (knows ?a "dan")"#, "cat"),
        (r#"((count)) (knows ?a _)"#, "3"),
        (r#"((count)) (knows _ _)"#, "1"),
        (r#"((count)) (knows "nobody" ?b)"#, "0"),
        (r#"(?b (count)) (knows "nobody" ?b)"#, ""),
        (
            r#"(?r ?x) (?r "ann" ?x) #:order-by (?r ?x)"#,
            "height,170;knows,bob;knows,cat;lives in,Leek",
        ),
        (r#"(?c) ("lives in" _ ?c)"#, "Leek"),
        (r#"(?p) (height ?p 170)"#, "ann"),
        (
            r#"(?p (/ ?h 100)) (height ?p ?h) (< 160 ?h 180)"#,
            "ann,1.7",
        ),
        (
            r#"(?x) (Evaluation (Predicate "likes") (List ?x (Item "tea")))"#,
            "ann",
        ),
        (
            r#"(?a ?y) (as ?l (knows ?a "cat")) (value ?l "since" ?y) #:order-by ?y"#,
            "ann,2001;bob,2002",
        ),
        (r#"(?y) (value (knows "cat" "dan") "since" ?y)"#, "2003"),
        (
            r#"(?p) (value ?p "age" 40) #:order-by ?p #:offset 1"#,
            "cat",
        ),
        (r#"(?p) (value ?p "nick" "Annie")"#, "ann"),
        (
            r#"((vector-ref ?v 1) (length ?v)) (value "ann" "vector" ?v)"#,
            "2,2",
        ),
        (
            r#"(?a ?b) (value ?a "age" ?v) (value ?b "age" ?w) (= ?v ?w) (< ?a ?b)"#,
            "bob,cat",
        ),
        (r#"(?x ?t) (name ?x "tea") (type ?x ?t)"#, "tea,Item"),
        (r#"((count)) (type ?x Concept)"#, "5"),
        (
            r#"(?n) (type ?x Concept) (name ?x ?n) (or (string-prefix? "b" ?n) (string-match "^L.+k$" ?n)) #:order-by ?n"#,
            "Leek;bob",
        ),
        (
            r#"(?n) (knows _ ?x) (name ?x ?n) (not (string-contains ?n "a"))"#,
            "bob",
        ),
        (
            r#"(?b ?age) (knows _ ?b) (optional (value ?b "age" ?age)) #:order-by ((desc ?age) ?b)"#,
            "bob,40;cat,40;dan,",
        ),
        (
            r#"(?a ?n) (knows ?a _) (optional (value ?a "nick" ?n)) (optional (name ?a ?n)) #:order-by ?a"#,
            "ann,Annie;bob,bob;cat,cat",
        ),
        (
            r#"(?b ?n) (knows _ ?b) (optional (knows ?b ?c)) (name ?c ?n) #:order-by ?b"#,
            "bob,cat;cat,dan",
        ),
        (
            r#"(?b) (knows _ ?b) (optional (knows ?b ?c)) (missing? ?c)"#,
            "dan",
        ),
        (
            r#"((sum ?v) (mean ?v) (min ?v) (max ?a) (count ?v)) (knows ?a ?b) (value ?a "age" ?v)"#,
            "140,35,30,cat,4",
        ),
        (
            r#"((sum ?v) (mean ?v) (min ?v) (collect ?v)) (value ?a "age" ?v) (> ?v 99)"#,
            "0,,,()",
        ),
        (
            r#"(?a (collect ?b) (as ?n (* 2 (count)))) (knows ?a ?b) #:order-by ((desc ?n)) #:limit 1"#,
            "ann,(bob, cat),4",
        ),
        (r#"(?b) (path knows "ann" ?b 2 2) #:order-by ?b"#, "cat;dan"),
        (r#"((count)) (path knows ?a ?b)"#, "6"),
        (r#"((count)) (path knows ?a ?b 0)"#, "10"),
        (r#"(?b) (path knows "Leek" ?b 0)"#, "Leek"),
        (
            r#"(?nodes) (shortest-path knows "ann" "dan" ?nodes)"#,
            "(ann, cat, dan)",
        ),
        (
            r#"(?nodes) (shortest-path knows ?a "cat" ?nodes) #:order-by ?a"#,
            "(ann, cat);(bob, cat);(cat)",
        ),
    ] {
        assert_eq!(
            rows(&context, &format!("(select {text})")),
            expected,
            "{text}"
        );
    }
    assert_eq!(context.space().len(), size);
}

#[test]
fn a_fault_names_its_place_and_the_nearest_name() {
    let context = people();
    for (text, expected) in [
        (
            "(?a) (know ?a ?b)",
            "unknown relation `know`, in (know ?a ?b)\nhelp: did you mean `knows`?",
        ),
        (
            "(?a) (knows ?a ?b) (optinal (knows ?b ?c))",
            "did you mean `optional`?",
        ),
        (
            "(?a) (likes ?a ?b)",
            "write (Evaluation (Predicate \"likes\") (List ...))",
        ),
        ("(?a) (age ?a ?b)", "that is a key"),
        (
            r#"(?a) (value ?a "agee" ?v)"#,
            "unknown key `agee`, in (value ?a \"agee\" ?v)\nhelp: did you mean `age`?",
        ),
        (
            "(?frend) (knows ?a ?friend)",
            "no positive clause grounds `?frend`, in ?frend\nhelp: did you mean `?friend`?",
        ),
        (
            "(?a) (knows ?a ?b) (not (knows ?b ?c)) (!= ?c ?a)",
            "grounds `?c`, in (!= ?c ?a)",
        ),
        ("(?a) (type ?a Concpt)", "did you mean `Concept`?"),
        (
            r#"(?a) (value ?a "nick" ?n) (> ?n 3)"#,
            "cannot compare the text \"Annie\" with the number 3, in (> ?n 3)",
        ),
        (
            r#"(?a) (knows ?a ?b) (= ?a "ann")"#,
            "help: compare its name",
        ),
        (
            r#"(?a) (value ?a "age" ?v) (value ?b "nick" ?w) (= ?v ?w)"#,
            "cannot compare",
        ),
        (
            "((sum ?a)) (knows ?a ?b)",
            "expected a number, but got the atom",
        ),
        (
            "(?a (count)) (knows ?a ?b) #:order-by ?b",
            "`?b` is neither an output nor inside an aggregate",
        ),
        (
            "(?a) (knows ?a bob)",
            "write ?bob for a variable, \"bob\" for a name",
        ),
        ("(count) (knows ?a ?b)", "expected a list of outputs"),
        ("(?a) (knows ?a ?b) #:limt 3", "did you mean `#:limit`?"),
        (
            "(?a) (knows ?a ?b) #:limit -1",
            "expected a whole number from 0",
        ),
        ("(?a) (knows ?a ,who)", "the parameter `who` was not given"),
        (
            r#"(?a) (name ?a ?n) (string-match "(" ?n)"#,
            "bad regular expression",
        ),
        ("(?a) (knows ?a ?b", "a list is never closed"),
    ] {
        let error = run(&context, &format!("(select {text})"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
    let deep = format!("(select (?a) {})", "(not ".repeat(100_000));
    assert!(
        matches!(run(&context, &deep), Err(Error::Select(error)) if matches!(error.fault, Fault::Limit { .. }))
    );
}

#[test]
fn a_value_of_another_kind_is_an_error_only_in_a_match() {
    let context = people();
    let space = context.space();
    space
        .set_value(&concept(space, "Leek"), &key(space, "age"), "old")
        .unwrap();
    for _ in 0..3 {
        assert_eq!(
            rows(
                &context,
                r#"(select ((count)) (knows ?a _) (value ?a "age" ?v) (> ?v 35))"#
            ),
            "2"
        );
        assert!(
            run(
                &context,
                r#"(select ((count)) (value ?a "age" ?v) (> ?v 35))"#
            )
            .is_err()
        );
    }
}

#[test]
fn parameters_are_values_and_rows_are_typed() {
    let context = people();
    let select = Select::new(r#"(select (?b ?age) (,relation ,who ?b) (optional (value ?b "age" ?age)) #:order-by ?b #:limit ,n)"#).unwrap();
    let friends = |who: Cell| {
        let table = select
            .run(
                &context,
                &[("relation", "knows".into()), ("who", who), ("n", 5.into())],
            )
            .unwrap();
        table.to_rows::<(String, Option<f64>)>().unwrap()
    };
    assert_eq!(friends("bob".into()), [("cat".into(), Some(40.0))]);
    assert_eq!(
        friends(concept(context.space(), "cat").into()),
        [("dan".into(), None)]
    );
    assert_eq!(friends("?x) (knows ?y".into()), []);

    let table = run(&context, r#"(select (?p ?v) (value ?p "vector" ?v))"#).unwrap();
    assert_eq!(table.column::<Vec<f64>>(1).unwrap(), [[1.0, 2.0]]);
    assert!(table.to_rows::<(f64, f64)>().is_err());
}

#[test]
fn tables_print_in_columns_and_describe_counts_facts() {
    let context = people();
    let table = run(
        &context,
        "(select (?a (count)) (knows ?a ?b) #:order-by ?a)",
    )
    .unwrap();
    assert_eq!(
        format!("{table:.2}"),
        "a    (count)\n---  -------\nann        2\nbob        1\n2 of 3 rows"
    );

    let described: Vec<(String, String, u64, Cell)> =
        describe(context.space()).unwrap().to_rows().unwrap();
    let count = |kind: &str, name: &str| {
        described
            .iter()
            .find(|row| row.0 == kind && row.1 == name)
            .map(|row| row.2)
    };
    assert_eq!(
        [
            count("relation", "knows"),
            count("type", "Concept"),
            count("key", "age"),
            count("type", "Variable")
        ],
        [Some(4), Some(5), Some(3), None]
    );
}

/// A ring in which each node has a number, and an edge to the next.
fn ring(len: usize) -> Context {
    let space = AtomSpace::new();
    for index in 0..len {
        let name = index.to_string();
        edge(&space, "next", [&name, &((index + 1) % len).to_string()]);
        space
            .set_value(
                &concept(&space, &name),
                &key(&space, "rank"),
                [index as f64],
            )
            .unwrap();
    }
    context_of(space)
}

fn plan(context: &Context, text: &str) -> String {
    run(context, text).unwrap().plan().to_string()
}

#[test]
fn a_question_about_few_atoms_builds_an_index_only_once_that_pays() {
    let context = ring(2000);
    let two_hops = |start: usize| format!(r#"(select (?c) (next "{start}" ?b) (next ?b ?c))"#);
    assert!(!plan(&context, &two_hops(0)).contains("scan"));
    let mut scans = 0;
    for start in 0..400 {
        let table = run(&context, &two_hops(start)).unwrap();
        assert_eq!(
            table.column::<String>(0).unwrap(),
            [(start + 2).to_string()]
        );
        scans += table.plan().to_string().matches("scan").count();
    }
    assert_eq!(scans, 1);

    edge(context.space(), "next", ["1", "7"]);
    let after = run(&context, &two_hops(0)).unwrap();
    assert_eq!(after.len(), 2);
    assert!(!after.plan().to_string().contains("scan"));
}

#[test]
fn a_value_index_follows_changes() {
    let context = ring(2000);
    let space = context.space();
    let range = r#"(select (?p) (value ?p "rank" ?r) (>= ?r 10) (< ?r 12) #:order-by ?p)"#;
    for _ in 0..3 {
        assert_eq!(rows(&context, range), "10;11");
    }
    space
        .set_value(&concept(space, "500"), &key(space, "rank"), [11.5])
        .unwrap();
    space
        .increment(&concept(space, "10"), &key(space, "rank"), 0, &[5.0])
        .unwrap();
    assert_eq!(rows(&context, range), "11;500");
    space.extract_recursive(&concept(space, "11")).unwrap();
    assert_eq!(rows(&context, range), "500");
}

#[test]
fn a_huge_result_is_counted_or_cut_and_else_refused() {
    let context = ring(2000);
    let product = "(next ?a ?b) (next ?c ?d) (next ?e ?f)";
    assert_eq!(
        rows(&context, &format!("(select ((count)) {product})")),
        "8000000000"
    );
    assert_eq!(
        run(
            &context,
            &format!("(select (?a ?c ?e) {product} #:limit 3)")
        )
        .unwrap()
        .len(),
        3
    );
    for text in [
        format!("(select (?a ?c ?e) {product})"),
        format!("(select (?a) {product})"),
        "(select ((count)) (path next ?a ?b))".into(),
    ] {
        let outcome = Select::new(&text)
            .unwrap()
            .memory_limit(1 << 20)
            .run(&context, &[]);
        assert!(
            matches!(outcome, Err(Error::ResultTooLarge { .. })),
            "{text}"
        );
    }
}

#[test]
fn groups_and_top_k_agree_across_many_pieces() {
    let context = ring(9000);
    let grouped = r#"(select ((floor (/ ?r 4500)) (count) (sum ?r) (count-distinct ?b) (max ?r)) (next ?a ?b) (value ?a "rank" ?r) #:order-by ((max ?r)))"#;
    assert_eq!(
        rows(&context, grouped),
        "0,4500,10122750,4500,4499;1,4500,30372750,4500,8999"
    );
    let top = r#"(select (?b) (next ?a ?b) (value ?a "rank" ?r) #:order-by ((desc ?r)) #:limit 3)"#;
    assert_eq!(rows(&context, top), "0;8999;8998");
}

#[test]
fn a_huge_bound_on_a_path_through_a_cycle_is_not_walked() {
    let space = AtomSpace::new();
    for ends in [["s", "a"], ["a", "b"], ["b", "c"], ["c", "a"]] {
        edge(&space, "next", ends);
    }
    let text = r#"(select (?x) (path next "s" ?x 3000000002 3000000002))"#;
    assert_eq!(rows(&context_of(space), text), "b");
}
