//! Input past a limit of `docs/limits.md` is refused, by a process with little memory and time.

use std::process::Command;

use crate::ATOMESE;

const PRELUDE: &str = r#"
(use-modules (opencog) (opencog exec) (opencog persist) (opencog persist-file) (opencog interchange)
             (opencog opencl) (opencog cogserver) (atomese query) (srfi srfi-1))
(define x (Variable "$x"))
(define (nest count wrap start) (fold (lambda (_ inner) (wrap inner)) start (iota count)))
(define (doubled count join start) (nest count (lambda (it) (join it it)) start))
(define (repeat count text) (string-concatenate (make-list count text)))
(define (put name text) (call-with-output-file name (lambda (port) (display text port))) name)
(define (connect . options)
  (cog-open (CogStorage (format #f "cog://127.0.0.1:~a" (apply start-cogserver #:port 0 options)))))
"#;

/// Each line of `cases` is a script, an arrow, and words of its error.
fn assert_refused(cases: &str) {
    assert_refused_within(2, cases);
}

/// The caps are so many GiB of address space, and 20 seconds of processor time.
fn assert_refused_within(gibibytes: usize, cases: &str) {
    let caps = format!(
        r#"ulimit -v {} && ulimit -t 20 && exec "$@""#,
        gibibytes << 20
    );
    for (script, cause) in cases
        .lines()
        .filter_map(|line| line.trim().split_once(" => "))
    {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &caps,
            "sh",
            ATOMESE,
            "-c",
            &format!("{PRELUDE}{script}"),
        ]);
        // Each thread takes address space, so their number must not depend on the machine.
        command
            .current_dir(&folder)
            .env("RAYON_NUM_THREADS", "2")
            .env("ATOMESE_DEVICE", "cpu");
        let output = command.env_remove("ATOMESE_TOKEN").output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        let message = String::from_iter(report.lines().filter(|line| !line.contains(" | ")));
        assert!(
            output.status.code() == Some(1) && message.contains(cause),
            "{script}: {output:?}"
        );
    }
}

#[test]
fn of_the_store() {
    assert_refused(
        r#"
        (do ((n 0 (+ n 1))) (#f) (cog-declare-type! (format #f "T~aNode" n) 'Node)) => the limit is 4096
        (nest 300 (lambda (body) (Lambda (Variable "$y") (List x body))) x) => the limit is 256
        (cog-inc-value! x x 1 (expt 2 25)) => the limit is 16777216
        (SexprAst (nest 1001 list 'a)) => the limit is 1000
        (List (doubled 40 list x)) => more than 268435456 items
        "#,
    );
}

#[test]
fn of_execution() {
    assert_refused(
        r#"
        (define f (DefinedSchema "f")) (Define f (Plus (Number 1) f)) (cog-execute! f) => the limit is 200000
        (cog-execute! (Range (Number 1e10))) => the limit is 4294967296
        (cog-value-ref (cog-execute! (Range (Number 4e9))) 5) => no memory for a vector
        (RandomStream 1e9) => from 0 to 268435456
        (cog-execute! (Parallel (make-list 4097 (Sleep (Number 100))))) => threads: the limit is 4096
        (cog-execute! (JsonSplit (Item (repeat 10001 "[")))) => 10,000 levels
        (cog-execute! (Reshape (Number (make-list 33 1)) (Number 1))) => 1 to 32 whole extents
        (define (axis . shape) (Reshape (Number shape) (Range (Number 2e6)))) (cog-execute! (Plus (axis -1 1) (axis 1 -1))) => 2^40 elements
        "#,
    );
}

#[test]
fn of_select() {
    assert_refused(
        r#"
        (run-select (format #f "(select (?v0) (List ~{?v~a ~}))" (iota 129))) => variables (the limit is 128)
        (run-select (format #f "(select (?v) (List ?v ~a))" (repeat 2048 "_ "))) => the limit is 2048
        (run-select (repeat 102 "(")) => the limit is 100
        (select (?a) (Set ?a ?b ?c ?d ?e ?f ?g)) => the limit is 6
        (map (lambda (n) (List (Number n))) (iota 2000)) (select ((count)) (List ?a) (List ?b) (List ?c) (List ?d) (List ?e) (List ?f)) => matches to count
        (map (lambda (n) (List (Number n))) (iota 2000)) (select (?a) (List ?a) (List ?b) (List ?c) (List ?d) (List ?e)) => MiB of memory
        "#,
    );
}

#[test]
fn of_rules() {
    assert_refused(
        r#"
        (List (Number 0)) (define-rule (n (+ ?x 1)) (List ?x)) (define-rule (n (+ ?x 1)) (n ?x)) (select ((count)) (n ?x)) => the limit is 100000
        (List (Number 0)) (why (List ?x) (and (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x))) (and (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x))) (and (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x)) (or (List ?x) (Set ?x)))) => the limit is 256
        "#,
    );
}

#[test]
fn of_queries() {
    assert_refused(
        r#"
        (cog-execute! (Meet x (And (map (lambda (n) (List x (Number n))) (iota 4097))))) => clauses in a query: the limit is 4096
        (cog-execute! (Meet x (Present (doubled 30 List x)))) => the limit is 1048576
        (cog-execute! (Meet x (Present (nest 70 List x)))) => the limit is 64
        (cog-execute! (Meet (TypedVariable x (Signature (doubled 20 List (Type 'Item)))) (Present (List x)))) => restriction: the limit is 4096
        (cog-execute! (Meet (Present (map (lambda (n) (Item (number->string n)) (Variable (number->string n))) (iota 64))))) => the result would take more than
        "#,
    );
}

#[test]
fn of_scheme() {
    assert_refused(
        r#"
        (define (f a b c d e g h i j k l m) (list a b c d e g h i j k l m (f a b c d e g h i j k l m))) (apply f (iota 12)) => Stack overflow
        (define (f) (dynamic-wind noop f noop)) (f) => Stack overflow
        (primitive-eval (nest 10001 (lambda (it) (list '- it)) 1)) => more than 10000 deep
        (define-syntax-rule (m x ...) (m x ... x ... x ... x ... x ... x ... x ... x ...)) (m 1) => expansion is too large
        (primitive-eval `(define-syntax-rule (m ,(nest 201 list 'a)) a)) => nests too deep
        (make-vector (expt 2 28)) => out of range
        (repeat 5000 (make-string 1000000)) => may have 2147483648 bytes
        (write (doubled 40 list 1)) => may print as 2147483648 bytes
        (write (doubled 40 List x)) => may print as 2147483648 bytes
        (write (doubled 40 LinkValue x)) => may print as 2147483648 bytes
        (expt 3 (expt 2 30)) => may have 16777216 bits
        (format #f "~9999999A" 1) => up to 1048576
        (format #f (string-append (repeat 33 "~(") (repeat 33 "~)"))) => nests too deep
        "#,
    );
}

#[test]
fn of_files_and_stores() {
    assert_refused(
        r#"
        (doubled 40 List x) (save-file "f") => the limit is 2147483648
        (cog-set-value! x x (doubled 40 LinkValue x)) (save-file "f") => the limit is 2147483648
        (cog-open (RedbStorage "db")) (store-atom (cog-set-value! x x (doubled 40 LinkValue x))) => the limit is 2147483648
        (cog-open (cog-set-value! (ReadThruProxy "p") (*-proxy-parts-*) (List (make-list 1025 (NullProxy "n"))))) => more than 1024 parts
        (import-file "/dev/zero") => longer than 16 MiB
        (connect) (store-atom (nest 1001 List x)) (barrier) => deeper than the limit of 1000
        (connect #:max-request 1000) (store-atom (Item (make-string 1000))) (barrier) => longer than the limit of 1000
        (connect #:max-reply 100000) (doubled 40 List x) (load-atomspace) => the limit is 100000
        (connect #:timeout 0.1) (fetch-query (Sleep (Number 100)) x) => longer than the limit of 100ms
        "#,
    );
}

#[test]
fn of_kernels() {
    // The driver reserves addresses for each of its threads.
    assert_refused_within(
        64,
        r##"
        (opencl-open (put "k.cl" (repeat 65 (make-string (expt 2 20) #\space)))) => larger than 64 MiB
        (put "a.h" "") (opencl-open (put "k.cl" (repeat 4097 "#include \"a.h\"\n"))) => more than 4096 files
        (do ((n 0 (+ n 1))) ((> n 250) (opencl-open "0.cl")) (put (format #f "~a.cl" n) (format #f "#include \"~a.cl\"" (+ n 1)))) => 200 levels
        (opencl-call (opencl-open "k.cl" "kernel void k() {}") "k" #:items (expt 2 41)) => more than 2^40
        "##,
    );
}
