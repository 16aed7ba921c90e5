//! `(atomese learn)`: its models, its errors, training in a database, and its examples.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::query::printed;
use crate::{atomese, example};

/// Twelve things on a ring. Each has a next one, and lies between two.
const RING: &str = r#"
    (use-modules (opencog) (opencog persist) (atomese query) (atomese matrix) (atomese learn) (srfi srfi-1))
    (define (thing number) (Concept (number->string (modulo number 12))))
    (define (facts-of relation . offsets)
      (map (lambda (number) (cons (Predicate relation) (map (lambda (by) (thing (+ number by))) offsets))) (iota 12)))
    (define pairs (facts-of "next" 0 1))
    (define (numbers key) (cog-value->list (gather (Predicate key))))"#;

fn run(options: &[&str], code: &str) -> String {
    let code = format!("{RING} {code}");
    printed(atomese(&[options, &["-c", &code]].concat(), &[], ""))
}

#[test]
fn each_model_learns_facts_of_two_and_three_members() {
    for model in ["complex", "distmult", "transe", "rotate"] {
        for facts in ["pairs", r#"(facts-of "between" 0 1 2)"#] {
            let code = format!(
                "(define (hits) (assq-ref (rank-facts {facts} '()) 'hits@3))
                 (define (learn epochs)
                   (embed-facts! {facts} #:model '{model} #:width 16 #:epochs epochs #:negatives 8 #:rate 0.2))
                 (learn 0) (display (< (hits) 0.6))
                 (learn 100) (display (> (hits) 0.95))"
            );
            assert_eq!(run(&[], &code), "#t#t", "{model} on {facts}");
        }
    }
}

#[test]
fn a_rank_leaves_out_known_answers_and_counts_ties() {
    // The scores of a, b, c and d are 1, 2, 3 and 3 times the member that is given.
    let code = r#"
        (define-values (r a b c d) (apply values (Predicate "r") (map Concept '("a" "b" "c" "d"))))
        (define (fact head tail) (list r head tail))
        (embed-facts! (list (fact a b) (fact c d)) #:model 'distmult #:width 1 #:epochs 0)
        (for-each (lambda (atom n) (cog-set-value! atom (Predicate "embedding") (Float32Value n))) (list a b c d) '(1 2 3 3))
        (cog-set-value! r (Predicate "embedding of relation") (Float32Value 1 1))
        (define (mrr test . known) (assq-ref (rank-facts (list test) (list known)) 'mrr))
        (format #t "~,4F ~,4F " (mrr (fact a b) (fact c d)) (mrr (fact c d) (fact a b)))
        (format #t "~,4F " (mrr (fact a b) (fact a c) (fact d b) (fact c b)))
        (display (map (lambda (found) (cog-name (last found))) (predict-links (list (fact a #f)) (list (list (fact a c))) 9)))"#;
    assert_eq!(run(&[], code), "0.2917 0.5000 0.5000 (d b a)");
}

#[test]
fn validation_stops_early_and_keeps_the_best_vectors() {
    let code = r#"
        (define checks (facts-of "next" 0 5))
        (define history (embed-facts! pairs #:width 8 #:epochs 500 #:validation checks #:patience 2))
        (define best (apply max (map third history)))
        (display (list (< (length history) 500) (= best (third (list-ref (reverse history) 2)))
                       (= best (assq-ref (rank-facts checks (list pairs)) 'mrr))))"#;
    assert_eq!(run(&[], code), "(#t #t #t)");
}

#[test]
fn training_goes_on_from_a_database_as_if_it_had_not_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("graph.redb").display().to_string();
    let first = "(embed-facts! pairs #:width 4 #:epochs 3)";
    let second = r#"
        (embed-facts! (cons (list (Predicate "next") (Concept "new") (thing 0)) pairs) #:width 4 #:epochs 3)
        (display (map (lambda (atom) (cog-value->list (cog-value atom (Predicate "embedding"))))
                      (list (Concept "new") (thing 0) (thing 7))))"#;
    run(&["--db", &database], first);
    let whole = run(&[], &format!("{first} {second}"));
    assert_eq!(run(&["--db", &database], second), whole);
    assert_ne!(run(&[], second), whole);
}

#[test]
fn queries_and_searches_see_trained_values_at_once() {
    let code = r#"
        (define key (Predicate "place"))
        (for-each (lambda (number) (cog-set-value! (thing number) key (FloatValue number))) (iota 12))
        (define (ask)
          (display (table->list (select (?name) (name ?x ?name) (value ?x "place" ?place) (> ?place 10.5))))
          (display (cog-name (caar (matrix->list (nearest (gather key) '(1) 1 #:metric 'dot))))))
        (ask) (ask)
        (train! `(FloatValueOf ,(thing 11) ,key) `((Gather ,key)) #:optimizer 'sgd #:rate 5)
        (ask)"#;
    assert_eq!(run(&[], code), "((11))11((11))11()10");
}

#[test]
fn a_kernel_takes_its_own_gradient() {
    let code = r#"
        (use-modules (opencog opencl))
        (define program (opencl-open "cube.cl" "
          kernel void cube(global double *y, global const double *x) { y[get_global_id(0)] = pown(x[get_global_id(0)], 3); }
          kernel void back(global double *dx, global const double *x, global const double *dy) {
              dx[get_global_id(0)] = 3 * pown(x[get_global_id(0)], 2) * dy[get_global_id(0)];
          }"))
        (define (cube x) (opencl-result (opencl-call program "cube" (opencl-output 2) x)))
        (define (back x dy) (opencl-result (opencl-call program "back" (opencl-output 2) x dy)))
        (cog-set-value! (thing 0) (Predicate "w") (FloatValue 1 2))
        (define w (FloatValueOf (thing 0) (Predicate "w")))
        (define loss `(Accumulate (CustomGradient ,(GroundedSchema "scm:cube") ,(GroundedSchema "scm:back") (Plus ,w 1))))
        (display (cog-value->list (gradient loss w)))
        (train! loss (list w) #:optimizer 'sgd #:rate 0.125 #:steps 2)
        (display (cog-value->list (compute w)))"#;
    assert_eq!(run(&[], code), "(12.0 27.0)(-0.59375 -1.427734375)");
}

#[test]
fn mistakes_name_their_link_and_change_nothing() {
    let start = r#"
        (cog-set-value! (thing 0) (Predicate "w") (FloatValue 1 2))
        (cog-set-value! (thing 0) (Predicate "v") (FloatValue 3))
        (cog-set-value! (thing 0) (Predicate "m") (compute '(Reshape (2 2) (1 2 3 4))))
        (define-values (w v) (apply values (map (lambda (key) (FloatValueOf (thing 0) (Predicate key))) '("w" "v"))))"#;
    for (loss, parameters, wanted) in [
        ("(Sine ,w)", "w", ["one number", "(Sine"]),
        (
            "(Mean ,w)",
            "w v",
            ["does not depend", r#"(Predicate "v")"#],
        ),
        (
            "(Mean (Nearest (Reshape (2 2) (1 2 3 4)) ,w 1))",
            "w",
            ["has no gradient", "(Nearest"],
        ),
        ("(Mean (RowsAt ,w 2))", "w", ["index 2", "(RowsAt"]),
        (
            "(Mean (Plus ,w (RowsAt ,w 0)))",
            "w `(Gather ,(Predicate \"w\"))",
            ["only once", "(Gather"],
        ),
        (
            r#"(Mean (Plus ,w (ExecutionOutput ,(GroundedSchema "scm:compute") (List ,w))))"#,
            "w",
            ["a procedure has no gradient", "scm:compute"],
        ),
        (
            r#"(Plus (Mean ,w) (Mean (SparseMatrix ,(List (Variable "a") (Variable "b")) ,(Predicate "w"))))"#,
            "w",
            ["has no gradient", "(SparseMatrix"],
        ),
        (
            "(Mean (Times ,w (Batch 2 (WithAtoms (1 2) ,(map thing '(1 2)))) (Batch 2 (WithAtoms (2 1) ,(map thing '(2 1))))))",
            "w",
            ["same order", "(Batch"],
        ),
        (
            "(Mean (Gather ,(Predicate \"m\")))",
            "`(Gather ,(Predicate \"m\"))",
            ["a Gather of vectors", "(Gather"],
        ),
        ("(Mean (Log2 (Minus ,w)))", "w", ["the loss", "finite"]),
    ] {
        let code = format!(
            "{start} (catch #t (lambda () (train! `{loss} (list {parameters}))) (lambda (key who text) (display text)))
             (display (cog-value->list (compute w)))"
        );
        let out = run(&[], &code);
        assert!(
            wanted.iter().all(|part| out.contains(part)) && out.ends_with("(1.0 2.0)"),
            "{out}"
        );
    }
}

#[test]
fn embeddings_are_never_ruined_in_silence() {
    let start = r#"(define facts (map (lambda (n) (list (Predicate "r") (thing n) (thing (+ 20 (modulo n 3))))) (iota 9)))
        (define (try work) (catch #t work (lambda (key who text . more) (display (list text more)))))
        (define (vector-of n) (cog-value->list (cog-value (thing n) (Predicate "embedding"))))
        (embed-facts! facts #:width 2 #:epochs 2)
        (define before (vector-of 5))"#;
    for (work, wanted) in [
        ("(embed-facts! facts #:rate 1e30)", "not finite"),
        (
            r#"(embed-facts! facts #:rate 0 #:also (list (list (list (Predicate "r") (thing 98) (thing 99))))
                             #:on-epoch (lambda _ (cog-extract! (thing 1))))"#,
            r#""1""#,
        ),
        (
            r#"(cog-set-value! (thing 2) (Predicate "embedding") (Float32Value +nan.0 1))
               (predict-links (list (list (Predicate "r") (thing 1) #f)) '() 1)"#,
            r#""2""#,
        ),
    ] {
        let out = run(
            &[],
            &format!("{start} (try (lambda () {work})) (display (equal? before (vector-of 5)))"),
        );
        assert!(out.contains(wanted) && out.ends_with("#t"), "{out}");
    }
}

#[test]
fn each_use_of_a_parameter_counts() {
    let code = r#"
        (cog-set-value! (thing 0) (Predicate "w") (FloatValue 1 2))
        (define w (FloatValueOf (thing 0) (Predicate "w")))
        (define square (Times w w))
        (define (show loss . parameters) (display (map cog-value->list (apply gradient loss parameters))))
        (show (Accumulate (Plus square w)) square w)
        (show (Accumulate (Plus square (StreamValueOf (thing 0) (Predicate "w")))) w square)
        (show (Accumulate (Times square square)) square (Times square square))"#;
    assert_eq!(
        run(&[], code),
        "((1.0 1.0) (3.0 5.0))((3.0 5.0) (1.0 1.0))((2.0 8.0) (1.0 1.0))"
    );
}

#[test]
fn embedding_touches_only_the_members_of_facts_and_can_start_afresh() {
    let code = r#"
        (define (vector-of atom) (cog-value->list (cog-value atom (Predicate "embedding"))))
        (define (fact name) (list (Predicate "next") (Concept name) (thing 0)))
        (cog-set-value! (Item "document") (Predicate "embedding") (FloatValue 1 2 3))
        (embed-facts! pairs #:model 'transe #:width 4 #:epochs 2)
        (embed-facts! (list (fact "x")) #:epochs 0)
        (embed-facts! (list (fact "y")) #:epochs 0)
        (display (equal? (vector-of (Concept "x")) (vector-of (Concept "y"))))
        (display (length (predict-links `((,(Predicate "next") ,(thing 0) #f)) (cons (fact "unknown") pairs) 99)))
        (forget-embeddings!)
        (embed-facts! pairs #:width 6 #:epochs 1)
        (display (list (length (vector-of (thing 0))) (cog-keys (Concept "x")) (vector-of (Item "document"))))"#;
    assert_eq!(run(&[], code), "#f13(6 () (1.0 2.0 3.0))");
}

#[test]
fn a_copy_of_a_model_needs_only_public_names() {
    for (file, call) in [
        (
            "embeddings",
            "(embed-facts! pairs #:width 4 #:validation pairs) (predict-links `((,(caar pairs) #f ,(thing 0))) '() 1)",
        ),
        (
            "classifier",
            "(define all (select (?a ?b) (Inheritance ?a ?b))) (accuracy (classify-nodes all all all) all)",
        ),
    ] {
        let path = format!("{}/src/scheme/{file}.scm", env!("CARGO_MANIFEST_DIR"));
        let code =
            format!("(Inheritance (thing 0) (thing 1)) (load {path:?}) {call} (display 'done)");
        assert_eq!(run(&[], &code), "done");
    }
}

/// Runs an example on a folder of gzipped files, and returns its last line.
fn last_line(name: &str, settings: &[&str], files: &[(&str, String)]) -> String {
    let paths = Vec::from_iter(files.iter().map(|(name, _)| format!("data/{name}.tsv.gz")));
    let contents = Vec::from_iter(files.iter().map(|(_, text)| {
        let mut out = GzEncoder::new(Vec::new(), Compression::fast());
        out.write_all(text.as_bytes()).unwrap();
        out.finish().unwrap()
    }));
    let files = Vec::from_iter(
        paths
            .iter()
            .zip(&contents)
            .map(|(path, bytes)| (&**path, &**bytes)),
    );
    let out = example(name, &[&["data"], settings].concat(), &files);
    out.lines().last().unwrap().into()
}

#[test]
fn the_example_of_links_finds_inverse_facts() {
    let forward = |n: usize| format!("a{n}\towns\tb{n}\n");
    let back = |n: usize| format!("b{n}\tbelongs\ta{n}\n");
    let files = [
        (
            "train",
            (0..20).map(forward).chain((4..20).map(back)).collect(),
        ),
        ("valid", (0..2).map(back).collect()),
        ("test", (2..4).map(back).collect()),
    ];
    assert_eq!(
        last_line("link-prediction", &["complex", "20"], &files),
        "mrr 1.0000"
    );
}

#[test]
fn the_example_of_nodes_classifies_those_with_only_common_words_by_their_neighbours() {
    let lines = |nodes: std::ops::Range<usize>, second: &dyn Fn(usize) -> String| -> String {
        nodes
            .map(|node| format!("n{node}\t{}\n", second(node)))
            .collect()
    };
    let class = |node| format!("class{}", node % 3);
    let files = [
        ("edges", lines(0..24, &|node| format!("n{}", node + 24))),
        (
            "features",
            lines(0..24, &|node| format!("word{}", node % 3)) + &lines(24..48, &|_| "the".into()),
        ),
        ("train", lines(24..33, &class)),
        ("valid", lines(33..39, &class)),
        ("test", lines(39..48, &class)),
    ];
    for model in ["gcn", "sage"] {
        assert_eq!(
            last_line("classify-nodes", &[model], &files),
            "accuracy 1.0000"
        );
    }
}
