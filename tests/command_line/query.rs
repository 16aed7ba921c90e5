//! `atomese query` and `atomese describe`, and tables in the REPL, in matrices and in exports.

use std::fs;
use std::process::Command;

use atomese::AtomSpace;
use atomese::server::{Options, Server};
use atomese::storage::Storage;

use crate::{ATOMESE, Outcome, atomese};

const GRAPH: &str = r#"
(Concept "oak" (alist (cons (Predicate "height") (FloatValue 21.5)) (cons (Predicate "leaf") (FloatValue 1 0))))
(Concept "yew" (alist (cons (Predicate "height") (FloatValue 12)) (cons (Predicate "leaf") (FloatValue 0 1))))
(Edge (Predicate "isa") (List (Concept "oak") (Concept "tree")))
(Edge (Predicate "isa") (List (Concept "yew") (Concept "tree")))
(Edge (Predicate "isa") (List (Concept "tree") (Concept "plant")))
(Edge (Predicate "isa") (List (Concept "=1,\"2\"") (Concept "1984")))
"#;

const KINDS: &str =
    "(select (?kind (count)) (path isa ?x ?kind) (!= ?kind (Concept \"1984\")) #:order-by ?kind)";

fn on_file(arguments: &[&str]) -> Outcome {
    let arguments = [arguments, &["--db", "graph.scm"]].concat();
    atomese(&arguments, &[("graph.scm", GRAPH.as_bytes())], "")
}

#[track_caller]
pub fn printed(outcome: Outcome) -> String {
    assert_eq!((outcome.status, &*outcome.err), (0, ""));
    outcome.out
}

pub fn script(code: &str) -> Outcome {
    let modules = "(opencog persist-file) (opencog interchange) (atomese query) (atomese matrix)";
    let code = format!(r#"(use-modules {modules}) (load-file "graph.scm") {code}"#);
    atomese(&["-c", &code], &[("graph.scm", GRAPH.as_bytes())], "")
}

fn graph() -> AtomSpace {
    let space = AtomSpace::new();
    atomese::load_text(&space, "graph", GRAPH.as_bytes()).unwrap();
    space
}

fn serve() -> (Server, String) {
    let mut options = Options::default();
    options.address = "127.0.0.1:0".parse().unwrap();
    let server = Server::start(&graph(), options).unwrap();
    let url = format!("cog://{}", server.address());
    (server, url)
}

#[test]
fn each_format_has_the_rows_under_their_names() {
    for (format, expected) in [
        (
            "table",
            "kind   (count)\n-----  -------\nplant        3\ntree         2\n2 rows\n",
        ),
        ("csv", "kind,(count)\nplant,3\ntree,2\n"),
        ("tsv", "kind\t(count)\nplant\t3\ntree\t2\n"),
        (
            "jsonl",
            "{\"kind\":\"plant\",\"(count)\":3}\n{\"kind\":\"tree\",\"(count)\":2}\n",
        ),
    ] {
        assert_eq!(
            printed(on_file(&["query", KINDS, "--format", format])),
            expected
        );
    }
}

#[test]
fn csv_is_quoted_and_safe_for_spreadsheets() {
    let outcome = on_file(&[
        "query",
        r#"(select (?x) (isa ?x "1984"))"#,
        "--format",
        "csv",
    ]);
    assert_eq!(printed(outcome), "x\n\"'=1,\"\"2\"\"\"\n");
}

#[test]
fn a_column_keeps_one_type_in_all_rows() {
    let text = r#"(select (?x ?h (as ?hs (collect ?h)) (as ?up (collect ?kind)))
                    (isa ?x ?kind) (path isa ?x "plant") (optional (value ?x "height" ?h))
                    #:order-by ?x #:limit 2)"#;
    let expected = r#"{"x":"oak","h":21.5,"hs":[21.5],"up":["tree"]}
{"x":"tree","h":null,"hs":[],"up":["plant"]}
"#;
    assert_eq!(
        printed(on_file(&["query", text, "--format", "jsonl"])),
        expected
    );
}

#[test]
fn every_kind_of_store_gives_the_same_answers() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("graph.redb").display().to_string();
    let storage = Storage::open(&database).unwrap();
    storage.store_space(&graph()).and(storage.close()).unwrap();
    let bytes = fs::read(&database).unwrap();
    // A writer could not open the database beside this reader.
    let _reader = Storage::open_read_only(&database).unwrap();
    let (_server, url) = serve();

    let taller =
        r#"(select (?x ?leaf) (value ?x "height" ?h) (> ?h ,least) (value ?x "leaf" ?leaf))"#;
    for store in [&database, &url] {
        let ask = |words: &[&str]| printed(atomese(&[words, &["--db", store]].concat(), &[], ""));
        assert_eq!(ask(&["query", KINDS]), printed(on_file(&["query", KINDS])));
        assert_eq!(
            ask(&["query", taller, "--param", "least=20", "--format", "csv"]),
            "x,leaf.0,leaf.1\noak,1.0,0.0\n"
        );
        let plan = ask(&[
            "query",
            KINDS,
            "--explain",
            "--format",
            "csv",
            "--device",
            "cpu",
        ]);
        assert!(
            plan.starts_with("step,estimated,rows,ms,device\n") && plan.contains("\nall,,2,"),
            "{plan}"
        );

        let described = ask(&["describe", "--format", "csv"]);
        for row in [
            "kind,name,count,example\nrelation,isa,4,",
            "\ntype,Concept,6,",
            "\nkey,height,2,",
        ] {
            assert!(described.contains(row), "{described}");
        }
        assert!(ask(&["describe"]).starts_with("kind      name "));
    }
    assert!(fs::read(&database).unwrap() == bytes);
}

#[test]
fn a_script_runs_first_and_changes_no_store() {
    let (_server, url) = serve();
    let add = br#"(use-modules (opencog)) (Edge (Predicate "isa") (List (Concept "elm") (Concept "tree")))"#;
    let count = |options: &[&str]| {
        let query = [
            "query",
            r#"(select ((count)) (isa ?x "tree"))"#,
            "--format",
            "csv",
        ];
        printed(atomese(
            &[&query, options].concat(),
            &[("add.scm", add)],
            "",
        ))
    };
    assert_eq!(count(&["-l", "add.scm"]), "(count)\n1\n");
    assert_eq!(count(&["-l", "add.scm", "--db", &url]), "(count)\n3\n");
    assert_eq!(count(&["--db", &url]), "(count)\n2\n");
}

#[test]
fn a_parameter_is_bound_and_never_spliced() {
    for (written, expected) in [
        ("7", "7"),
        ("-2.5", "-2.5"),
        ("007", r#""007""#),
        ("#t", "true"),
        (r#""1984""#, r#""1984""#),
        ("a=b", r#""a=b""#),
        ("(Item \"a\")", r#""a""#),
        ("(FloatValue 1 2)", "[1.0,2.0]"),
        ("?x) (isa ?y", r#""?x) (isa ?y""#),
    ] {
        let text = r#"(select ((as ?p ,p)) (isa ?x "plant"))"#;
        let outcome = on_file(&[
            "query",
            text,
            "--param",
            &format!("p={written}"),
            "--format",
            "jsonl",
        ]);
        assert_eq!(printed(outcome), format!("{{\"p\":{expected}}}\n"));
    }
}

#[test]
fn a_fault_is_marked_in_the_text() {
    let text = "(select (?x)\n  (is-a ?x \"é\"))";
    let local = on_file(&["query", text]);
    let expected = r#"error: unknown relation `is-a`
 --> query:2:3
  |
2 |   (is-a ?x "é"))
  |   ^^^^^^^^^^^^^
help: did you mean `isa`?
"#;
    assert_eq!((local.status, &*local.out, &*local.err), (1, "", expected));

    let (_server, url) = serve();
    let remote = atomese(&["query", text, "--db", &url], &[], "");
    let (_, place) = expected.split_once('\n').unwrap();
    assert!(
        remote.status == 1 && remote.err.ends_with(place),
        "{}",
        remote.err
    );

    for (words, cause) in [
        (
            &["query", "(select (?x) (isa ?x ,kind))"][..],
            "--param kind=VALUE",
        ),
        (
            &["query", KINDS, "--param", "kind=1"],
            "no parameter `kind`",
        ),
        (&["query", "(select (?x)\n(isa"], "never closed"),
        (&["query", ""], "expected (select"),
    ] {
        let outcome = on_file(words);
        assert!(
            outcome.status == 1 && outcome.err.contains(cause),
            "{}",
            outcome.err
        );
    }
}

#[test]
fn a_wrong_call_exits_with_2() {
    for words in [
        &["query"][..],
        &["query", KINDS, "--format", "parquet"],
        &["query", KINDS, "--device", "quickest"],
        &["query", KINDS, "--param", "kind"],
        &["query", KINDS, "--param", "a=1", "--param", "a=2"],
        &["query", KINDS, "--param", "a=(Concept"],
        &["describe", "--explain"],
    ] {
        let outcome = on_file(words);
        assert_eq!((outcome.status, &*outcome.out), (2, ""), "{words:?}");
    }
    assert_eq!(atomese(&["query", KINDS], &[], "").status, 2);
}

#[test]
fn a_store_that_does_not_exist_is_not_made() {
    let folder = tempfile::tempdir().unwrap();
    for store in ["none.redb", "none.scm"] {
        let mut command = Command::new(ATOMESE);
        command
            .args(["describe", "--db", store])
            .current_dir(&folder);
        assert_eq!(command.output().unwrap().status.code(), Some(1));
        assert!(!folder.path().join(store).exists());
    }
}

#[test]
fn the_repl_shows_the_first_rows_and_has_help() {
    let input = "(use-modules (atomese query))
        (for-each (lambda (n) (List (Number n))) (iota 25))
        (select (?n ?link) (as ?link (List ?n)) #:order-by ?n)
        (display $1)
        ,help table-length";
    let shown = printed(atomese(&[], &[], input));
    assert!(
        shown.starts_with("$1 = table\n n  link\n--  ---"),
        "{shown}"
    );
    assert!(
        shown.contains("\n19  (List (Number \"19\"))\n20 of 25 rows\n"),
        "{shown}"
    );
    assert!(
        shown.ends_with("\n25 rows\n(table-length table)\n  The number of rows.\n"),
        "{shown}"
    );
}

#[test]
fn a_table_stands_for_its_atoms_and_for_a_pattern() {
    let code = r#"
        (define (same? a b) (display (equal? (matrix->list a) (matrix->list b))))
        (define edges (select (?a ?b) (isa ?a ?b)))
        (define graph (sparse-matrix (Edge (Predicate "isa") (List (Variable "$a") (Variable "$b")))))
        (same? (sparse-matrix edges) graph)
        (same? (cog-execute! (SparseMatrix edges)) graph)
        (same? (page-rank edges) (page-rank graph))

        ; Each tree comes twice here, and one row has no tree.
        (define table (select (?x ?y) (or (path isa ?x ?y) (isa ?y "1984"))
                              (or (missing? ?x) (= ?x (Concept "oak")) (= ?x (Concept "yew")))
                              #:order-by (desc ?x)))
        (display (table-length table))
        (define atoms (list (Concept "yew") (Concept "oak")))
        (define leaves (gather (Predicate "leaf")))
        (same? (gather (Predicate "leaf") table) (gather (Predicate "leaf") atoms))
        (same? (select-rows leaves table) (select-rows leaves atoms))
        (same? (page-rank graph #:restart table) (page-rank graph #:restart atoms))
        (same? (distances graph table) (distances graph atoms))
        (same? (nearest leaves '(1 0) 1 #:among (select (?x) (value ?x "height" 12)))
               (nearest leaves '(1 0) 1 #:among (Concept "yew")))
        (export-columns "-" table (Predicate "height"))"#;
    assert_eq!(
        printed(script(code)),
        "#t#t#t5#t#t#t#t#tname,height\nyew,12.0\noak,21.5\n"
    );
}

#[test]
fn weights_at_one_pair_add_up_in_any_space() {
    let code = r#"
        (define table (select (?kind ?kind ?h) (isa ?x ?kind) (value ?x "height" ?h)))
        (define (show) (display (map caddr (matrix->list (sparse-matrix table)))))
        (show)
        (display (matrix-shape (sparse-matrix (select (?x ?y) (isa ?x ?y) (isa ?y ?x)))))
        (define home (cog-set-atomspace! (AtomSpace)))
        (show)"#;
    assert_eq!(printed(script(code)), "(33.5)(0 0)(33.5)");
}

#[test]
fn a_table_that_does_not_fit_names_its_column() {
    for (code, cause) in [
        (
            "(sparse-matrix (select (?x) (isa ?x _)))",
            "the columns `x`",
        ),
        (
            "(sparse-matrix (select (?x (count)) (isa ?x _)))",
            "number 1 in the column `(count)`",
        ),
        (
            "(sparse-matrix (select (?x ?y ?y) (isa ?x ?y)))",
            "a number as each weight",
        ),
        (
            r#"(sparse-matrix (select (?x ?y) (isa ?x ?y)) #:weight (Predicate "w"))"#,
            "third column",
        ),
        (
            r#"(gather (Predicate "leaf") (select ((count)) (isa ?x _)))"#,
            "in the column `(count)`",
        ),
    ] {
        let outcome = script(code);
        assert!(
            outcome.status == 1 && outcome.err.contains(cause),
            "{}",
            outcome.err
        );
    }
}

#[test]
fn an_export_has_the_names_of_the_columns() {
    let expected = "kind,(count)\nplant,3\ntree,2\n";
    assert_eq!(
        printed(on_file(&["export", "-", "--query", KINDS])),
        expected
    );
    assert_eq!(
        printed(script(&format!(r#"(export-results "-" {KINDS})"#))),
        expected
    );

    let through_parquet = format!(
        r#"(export-results "a.parquet" {KINDS} #:headings "name,below")
           (import-file "a.parquet")
           (write (table->list (select ((sum ?n)) (value ?x "below" ?n))))"#
    );
    assert_eq!(printed(script(&through_parquet)), "((5.0))");
}

#[test]
fn a_macros_parameter_is_not_its_callers_of_the_same_name() {
    let code = r#"(define-syntax-rule (count-of kind) (let ((k "oak")) (table->list (select ((count)) (isa ,k ,kind)))))
        (display (let ((k "tree")) (count-of k)))"#;
    assert_eq!(printed(script(code)), "((1))");
}

#[test]
fn the_rows_of_a_matrix_are_atoms_to_export() {
    let code =
        r#"(export-columns "-" (gather (Predicate "leaf")) (Predicate "height") #:format 'csv)"#;
    assert_eq!(printed(script(code)), "name,height\noak,21.5\nyew,12.0\n");
}

#[test]
fn a_fault_of_why_has_its_place_in_the_given_text() {
    let context = atomese::Context::new(&atomese::Session::new(), graph());
    let text = "(why\n   (isa ,who ?x)   (is ?x _))";
    let outcome = atomese::rules::why(&context, text, &[("who", "a long name".into())]);
    let Err(atomese::Error::Select(error)) = outcome else {
        panic!("there is no such relation");
    };
    assert_eq!(&text[error.span], "(is ?x _)");
}
