//! Vector indexes and graph algorithms in scripts and databases, and their example.

use std::fs;

use crate::query::{printed, script};
use crate::{atomese, example};

const MODULES: &str = "(use-modules (opencog) (opencog interchange) (opencog persist-file) (atomese query) (atomese matrix))";

#[test]
fn a_database_and_a_text_file_keep_an_index_and_later_changes() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("graph.redb").display().to_string();
    let text = folder.path().join("graph.scm").display().to_string();
    let run = |code: &str| {
        printed(atomese(
            &["--db", &database, "-c", &format!("{MODULES} {code}")],
            &[],
            "",
        ))
    };
    run(r#"(do ((n 0 (+ n 1))) ((= n 2000))
             (cog-set-value! (Concept (number->string n)) (Predicate "at") (Float32Value (quotient n 50) (remainder n 50))))
           (create-index! "grid" (Predicate "at") #:metric 'euclidean #:recall 0.9)"#);
    run(
        r#"(cog-extract! (Concept "510")) (cog-set-value! (Concept "new") (Predicate "at") (Float32Value 10 10.25))"#,
    );
    run(&format!("(save-file {text:?})"));

    let query = r#"(select (?x ?distance) (nearest "at" "511" ?x ?distance 1 #:index "grid"))"#;
    for store in [&database, &text] {
        let found = atomese(&["query", query, "--format", "csv", "--db", store], &[], "");
        assert_eq!(printed(found), "x,distance\nnew,0.75\n");
    }
    let listed =
        run(r#"(write (map cddr (table->list (list-indexes)))) (write (remove-index! "grid"))"#);
    assert_eq!(listed, r#"(("euclidean" 0.9))#t"#);
    assert_eq!(
        run(r#"(write (table-length (list-indexes))) (write (remove-index! "grid"))"#),
        "0#f"
    );
}

#[test]
fn narrow_embeddings_and_their_recall_last_through_changes_and_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let setting = r#"(define at (Predicate "at"))
        (define (nodes count) (map (lambda (n) (Concept (number->string n))) (iota count)))
        (define (vectors count seed)
          (cog-execute! (Reshape (Number count 12) (RandomVector (Type 'Float32Value) (Number (* count 12)) (Number seed)))))
        (define (pairs found) (map (lambda (entry) (list (car entry) (cadr entry))) (matrix->list found)))
        (define (report)
          (let ((exact (make-hash-table)) (queries (vectors 200 3)))
            (for-each (lambda (pair) (hash-set! exact pair #t)) (pairs (nearest (gather at) queries 10)))
            (format #t "~A ~A ~A" (cog-type (cog-value (Concept "5") at))
              (apply + (append-map cdr (matrix->list (gather at))))
              (count (lambda (pair) (hash-ref exact pair)) (pairs (nearest (gather at) queries 10 #:index "i"))))))"#;
    for (format, ty) in [
        ("f16", "Float16Value"),
        ("bf16", "Bfloat16Value"),
        ("i8", "Scaled8Value"),
    ] {
        let [database, text] =
            ["redb", "scm"].map(|ending| format!("{}/{format}.{ending}", folder.path().display()));
        let run = |store: &str, code: &str| {
            let code = format!("{MODULES} (use-modules (srfi srfi-1)) {setting} {code}");
            printed(atomese(&["--db", store, "-c", &code], &[], ""))
        };
        let fill = |count, seed| {
            format!("(scatter! at (narrow (vectors {count} {seed}) '{format}) (nodes {count}))")
        };
        run(
            &database,
            &format!("{} (create-index! \"i\" at #:recall 0.9)", fill(3000, 1)),
        );
        let before = run(
            &database,
            &format!("{} (save-file {text:?}) (report)", fill(300, 2)),
        );
        assert!(before.starts_with(ty), "{before}");
        let copy = format!("{database}.copy.redb");
        for after in [
            run(&database, "(report)"),
            run(&copy, &format!("(load-file {text:?}) (report)")),
        ] {
            let (values, hits) = after.rsplit_once(' ').unwrap();
            assert!(before.starts_with(values), "{before} became {after}");
            assert!(hits.parse::<u32>().unwrap() >= 1780, "{hits} of 2000");
        }
    }
}

#[test]
fn wrong_calls_say_what_is_wrong() {
    for (code, message) in [
        (
            r#"(create-index! "i" (Predicate "nothing"))"#,
            "a key with vectors",
        ),
        (
            r#"(create-index! "i" leaf #:recall 95)"#,
            "a recall above 0 and below 1",
        ),
        (
            r#"(create-index! "i" leaf #:metric 'l2)"#,
            "cosine, dot or euclidean",
        ),
        (
            r#"(nearest (gather leaf) '(1 0) 1 #:index "i")"#,
            "there is no index \"i\"",
        ),
        (
            r#"(create-index! "i" leaf) (nearest (gather leaf) '(1 0) 1 #:index "i" #:metric 'dot)"#,
            "created with",
        ),
        (
            r#"(VectorIndex (IndexName "i") leaf) (nearest (gather leaf) '(1 0) 1 #:index "i")"#,
            "damaged",
        ),
        (
            r#"(select (?x) (nearest "leaf" ,'(1 0 0) ?x _ 1))"#,
            "cannot be searched for",
        ),
        (
            r#"(select (?x) (isa ?x _) (not (nearest "leaf" "oak" ?x _ 1)))"#,
            "at most one `nearest`",
        ),
        (
            r#"(define-rule (like ?x) (nearest "leaf" "oak" ?x _ 1))"#,
            "work only in a select",
        ),
        ("(select (?x) (row ,(gather leaf) ?x))", "for each column"),
        (
            "(select (?x) (row ,'(1 2) ?x _))",
            "a table, or a matrix with atoms",
        ),
        (
            "(betweenness (select (?b ?c) (isa ?a ?b) (isa ?b ?c)))",
            "parallel edges",
        ),
        ("(random-walks signed 2 #:undirected #t)", "-1 on the edge"),
        ("(page-rank signed #:undirected #t)", "not negative"),
        ("(triangles (gather leaf))", "a sparse matrix"),
        (
            "(triangles isa #:undirected #f)",
            "always ignores directions",
        ),
        ("(communities isa #:resolution 0)", "a resolution above 0"),
        ("(betweenness isa #:sample 0)", "a sample of 1 or more"),
        ("(random-walks isa 3 #:q -1)", "a q above 0"),
        ("(random-walks isa 1e12)", "steps of a walk"),
        ("(random-walks isa 1000 #:repeats 1e15)", "memory"),
    ] {
        let outcome = script(&format!(
            r#"(define leaf (Predicate "leaf")) (define isa (select (?a ?b) (isa ?a ?b)))
               (define signed (sparse-sum isa (select (?b ?a -1) (isa ?a ?b)))) {code}"#
        ));
        assert!(
            outcome.status == 1 && outcome.err.contains(message),
            "{code}: {}",
            outcome.err
        );
    }
}

#[test]
fn empty_graphs_single_rows_and_parallel_edges_have_their_stated_results() {
    let code = r#"
        (define (show vector) (display (map cdr (matrix->list vector))))
        (define none (select (?a ?b) (isa ?a ?b) (isa ?b ?a)))
        (for-each (lambda (algorithm) (show (algorithm none)) (show (algorithm none #:nodes (Concept "oak"))))
                  (list strong-components core-numbers triangles clustering communities betweenness))
        (newline)
        (display (list (table-length (random-walks none 3)) (modularity none (communities none))
                       (matrix-shape (matrix-product none none)) (matrix-shape (sparse-sum none none))))
        (show (weighted-distances none (Concept "oak") #:undirected #t))
        (display (table-length (select (?x) (row ,(top (gather (Predicate "height")) 1) ?x _))))
        (newline)
        (define once (select (?kind ?above) (isa ?x ?kind) (isa ?kind ?above) #:distinct #t))
        (show (weighted-distances once (Concept "plant") #:undirected #t #:nodes (Concept "yew")))"#;
    let lines = [
        "()(0.0)".repeat(6),
        "(0 0.0 (0 0) (0 0))(0.0)1".into(),
        "(0.0 1.0 +inf.0)".into(),
    ];
    assert_eq!(printed(script(code)), lines.join("\n"));
}

#[test]
fn the_example_widens_a_search_along_edges_and_draws_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    // Only the eight hounds are near the question. All are kinds of dog, and the cat is not.
    let mut triples = String::from("cat\thypernym\tpet\n");
    let mut glosses = String::from("dog\t\ncat\t\npet\t\n");
    for hound in 1..=8 {
        triples += &format!("hound{hound}\thypernym\tdog\n");
        glosses += &format!("hound{hound}\t\n");
    }
    fs::write(file("triples.tsv"), triples).unwrap();
    fs::write(file("glosses.tsv"), glosses).unwrap();
    let code = format!(
        "{MODULES} (define (rows . numbers) (cog-execute! (Reshape (Number -1 2) (Number (apply append numbers)))))
         (export-results {:?} (apply rows (append (make-list 3 '(0 1)) (make-list 8 '(1 0)))))
         (export-results {:?} (FloatValue 1 0))",
        file("glosses.npy"),
        file("question.npy")
    );
    printed(atomese(&["-c", &code], &[], ""));

    let answer = example("answer-question", &[&file(""), &file("answer.dot")], &[]);
    assert!(
        answer.lines().nth(2).unwrap().starts_with("dog") && answer.ends_with("9 rows\n"),
        "{answer}"
    );
    let picture = fs::read_to_string(file("answer.dot")).unwrap();
    assert_eq!(
        (picture.matches("->").count(), picture.contains("cat")),
        (8, false)
    );
}

#[test]
fn a_text_in_a_table_joins_as_its_concept() {
    let code = r#"(define names (select (?name) (isa ?x "tree") (name ?x ?name)))
        (display (map table-length (list (select (?x) (isa ?x "tree"))
                                         (select (?x) (row ,names ?x) (isa ?x "tree"))
                                         (select (?x) (row ,names ?name) (isa ?x "tree") (name ?x ?name)))))"#;
    assert_eq!(printed(script(code)), "(2 2 2)");
}
