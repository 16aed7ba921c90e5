//! Rules in scripts and databases, `saturate!`, and the examples of rules.

use crate::query::{printed, script};
use crate::{atomese, example};

const ANCESTORS: &str = "(define-rule (ancestor ?x ?y) (isa ?x ?y))
                         (define-rule (ancestor ?x ?z) (ancestor ?x ?y) (isa ?y ?z))";

const VARIABLES: &str = r#"(define-values (x y z) (values (Variable "$x") (Variable "$y") (Variable "$z")))
                           (define (isa from to) (Edge (Predicate "isa") (List from to)))"#;

#[test]
fn patterns_matrices_and_exports_read_derived_facts_and_store_none() {
    let code = format!(
        r#"{ANCESTORS} {VARIABLES}
        (define (ancestor from to) (Edge (Predicate "ancestor") (List from to)))
        (define (names value) (sort (map cog-name (cog-value->list value)) string<?))
        (define (plants . more) (Meet x (And (ancestor x (Concept "plant")) more)))
        (display (names (cog-execute! (plants))))
        (display (names (cog-execute! (plants (Absent (isa x (Concept "plant")))))))
        (display (names (cog-execute! (plants (GreaterThan (ValueOf x (Predicate "height")) (Number 20))))))
        (display (names (cog-execute! (Query x (ancestor (Concept "oak") x) x))))
        (display (length (matrix->list (sparse-matrix (ancestor x y)))))
        (export-results "out.csv" (select (?kind) (ancestor "yew" ?kind) #:order-by ?kind))
        (display (call-with-input-file "out.csv" read-string))
        (remove-rules! 'ancestor)
        (display (names (cog-execute! (plants))))"#
    );
    let code = format!("(use-modules (opencog exec) (ice-9 rdelim)) {code}");
    let expected = "(oak tree yew)(oak yew)(oak)(plant tree)6kind\nplant\ntree\n()";
    assert_eq!(printed(script(&code)), expected);
}

#[test]
fn a_database_keeps_rules_and_not_their_facts() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("graph.redb").display().to_string();
    let code = format!(
        r#"(use-modules (opencog interchange) (atomese query)) (import-file "isa.csv" #:relation "isa")
           {ANCESTORS} (select ((count)) (ancestor ?x ?y))"#
    );
    printed(atomese(
        &["--db", &database, "-c", &code],
        &[("isa.csv", b"from,to\noak,tree\ntree,plant\n")],
        "",
    ));
    let count = |clause| {
        let text = format!("(select ((count)) {clause})");
        printed(atomese(
            &["query", &text, "--format", "csv", "--db", &database],
            &[],
            "",
        ))
    };
    assert_eq!(count("(ancestor ?x ?y)"), "(count)\n3\n");
    assert_eq!(count("(?relation ?x ?y)"), "(count)\n2\n");
}

#[test]
fn saturating_runs_rewrites_and_formulas_to_their_fixed_point() {
    let code = format!(
        r#"{VARIABLES}
        (define depth (Predicate "depth"))
        (cog-set-value! (Concept "plant") depth (FloatValue 0))
        (define deduce (Query (And (isa x y) (isa y z)) (isa x z)))
        (define deepen
          (Rule (VariableList x y) (isa x y)
            (SetValue x depth (Max (FloatValueOf x depth (Number 0)) (Plus (Number 1) (FloatValueOf y depth))))))
        (define tally (Rule (VariableList x y) (isa x y) (IncrementValue y (Predicate "kinds") (Number 1))))
        (saturate! (list deepen tally) deduce)
        (display (table->list (select (?n (+ 0 ?d)) (name ?x ?n) (value ?x "depth" ?d) #:order-by ?n)))
        (display (cog-value->list (cog-value (Concept "plant") (Predicate "kinds"))))
        (display (saturate! deduce))"#
    );
    let expected = "((oak 2.0) (plant 0.0) (tree 1.0) (yew 2.0))(3.0)0";
    assert_eq!(printed(script(&code)), expected);
}

#[test]
fn rules_that_make_atoms_for_ever_stop_and_add_nothing() {
    let code = format!(
        r#"{VARIABLES}
        (define wrap (Rule (VariableList x y) (isa x y) (isa (Set x) y)))
        (define size (count-all))
        (catch #t (lambda () (saturate! wrap #:limit 500)) (lambda (key who message . rest) (display message)))
        (format #t " ~A new" (- (count-all) size))"#
    );
    let out = printed(script(&code));
    assert!(
        out.contains("(Rule") && out.contains("500") && out.ends_with(" 0 new"),
        "{out}"
    );
}

#[test]
fn the_example_of_wordnet_proves_the_farthest_ancestor() {
    let triples = b"oak\thypernym\ttree\ntree\thypernym\tplant\noak\tpart-of\twood\n";
    let out = example(
        "ancestors",
        &["a.tsv", "oak", "a.dot"],
        &[("a.tsv", triples)],
    );
    let expected =
        "tree          1\nplant         0\n2 rows\n(ancestor \"oak\" \"plant\"), by rule 1\n";
    assert!(out.contains(expected), "{out}");
}

#[test]
fn the_example_of_annotations_follows_kinds_and_parts_only() {
    let files: [(&str, &[u8]); 3] = [
        (
            "edges.csv",
            b"child,relation,parent\nc,part of,b\nb,isa,a\nd,regulates,a\n",
        ),
        (
            "terms.csv",
            b"id,term\na,death\nb,apoptosis\nc,signal\nd,control\n",
        ),
        ("genes.csv", b"symbol,go_id\nG,c\nH,b\nI,d\n"),
    ];
    let out = example(
        "annotations",
        &["edges.csv", "terms.csv", "genes.csv", "G", "a"],
        &files,
    );
    for part in [
        "3 annotations give 6 facts.",
        "death          2",
        r#"("part of" "c" "b")"#,
    ] {
        assert!(out.contains(part), "{out}");
    }
}
