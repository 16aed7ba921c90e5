//! The REPL, fed through a pipe.

use crate::{Outcome, atomese};

fn repl(input: &str) -> Outcome {
    atomese(&[], &[], input)
}

#[test]
fn values_are_numbered_and_bound() {
    let outcome = repl("(define x\n 2) x \"a\"\n(display $1)\n(values $2 'b) (values)");
    assert_eq!(outcome.out, "$1 = 2\n$2 = \"a\"\n2\n$3 = \"a\"\n$4 = b\n");
}

#[test]
fn it_goes_on_after_errors_until_the_outermost_quit() {
    let outcome = repl("(define (f) (+ 1 (f)))\n(f)\n)\n,q\n,q\n1\n,q\n2\n");
    assert_eq!((outcome.status, &*outcome.out), (0, "$1 = 1\n"));
    assert!(outcome.err.contains("Stack overflow") && outcome.err.contains("unexpected `)`"));
}

#[test]
fn an_unfinished_form_at_the_end_is_reported() {
    let outcome = repl("1 (+ 1\n");
    assert_eq!(outcome.out, "$1 = 1\n");
    assert!(outcome.err.contains("never closed"));
}

#[test]
fn exit_gives_its_status() {
    assert_eq!(repl("(exit 7)\n").status, 7);
}

#[test]
fn long_results_are_abbreviated() {
    assert!(repl("(iota 1000)").out.ends_with(" 30 31 ... 968 more)\n"));
    assert!(
        repl("(make-vector 1000 7)")
            .out
            .ends_with(" 7 7 ... 968 more)\n")
    );
}

#[test]
fn no_result_floods_the_terminal() {
    for form in [
        "(make-list 40 (make-list 40 (iota 40)))",
        "(make-vector 40 (make-vector 40 (make-vector 40 0)))",
        "(make-string 1000000 #\\a)",
        "(make-list 30 (make-string 100000 #\\é))",
        "(string->symbol (make-string 100000 #\\a))",
        "(expt 7 100000)",
        "(let deeper ((n 100000) (inner '())) (if (= n 0) inner (deeper (- n 1) (list inner 1))))",
        "(let double ((n 80) (inner '())) (if (= n 0) inner (double (- n 1) (cons inner inner))))",
        "(apply values (iota 100000))",
        "(Concept (make-string 100000 #\\a))",
        "(LinkValue (make-list 40 (LinkValue (make-list 40 (FloatValue (iota 40))))))",
        "(error (make-string 1000000 #\\a))",
    ] {
        let outcome = repl(&format!("(use-modules (opencog))\n{form}"));
        let shown = outcome.out + &outcome.err;
        assert!(
            shown.len() < 10_000 && shown.contains("..."),
            "{form}: {}",
            shown.len()
        );
    }
    let nested = repl("(make-list 40 (make-list 40 (iota 40)))").out;
    assert!(nested.ends_with(" more) ... 37 more)\n"), "{nested}");
    let text = repl("(make-string 100000 #\\a) (string-length $1)").out;
    assert!(text.ends_with("aaa...\" (100000 characters)\n$2 = 100000\n"));
}

#[test]
fn an_error_shows_its_callers() {
    let outcome = repl(
        "(define (first x) (car x))
         (define (down n) (+ 1 (if (= n 0) (first n) (down (- n 1)))))
         (define (all) (list (map down '(3))))
         (all)",
    );
    let expected = "backtrace:
  <repl>:1:19 in first: (car x)
  <repl>:1:35 in down: (first n)
  <repl>:1:45 in down: (down (- n 1)), 3 times
  <repl>:1:21 in all: (map down '(3))
";
    assert!(outcome.err.ends_with(expected), "{}", outcome.err);
    let endless = repl("(define (a) (+ 1 (b))) (define (b) (+ 1 (a))) (a)").err;
    assert!(
        endless.lines().count() < 30 && endless.contains(" more\n"),
        "{endless}"
    );
}

#[test]
fn commands_describe_search_and_time() {
    let described =
        repl("(define (twice n) \"Doubles.\" (* 2 n))\n; help\n,d twice\n,describe cons\n");
    assert_eq!(
        described.out,
        "(twice n)\n  Doubles.\n(cons car cdr)\n  Makes a pair.\n"
    );
    assert_eq!(
        repl(",a STRING-PAD\n").out,
        "string-pad\nstring-pad-right\n"
    );
    let timed = repl(",time (begin\n (usleep 20000) 5)\n").out;
    let seconds = timed
        .strip_prefix("$1 = 5\n;; ")
        .and_then(|it| it.strip_suffix(" s\n"));
    assert!(seconds.unwrap().parse::<f64>().unwrap() >= 0.02);
}

#[test]
fn help_covers_types_syntax_and_modules_that_are_not_imported() {
    let described = repl(
        ",d Pow\n,d when\n,d UnorderedSig\n,d (ice-9 time)\n,a page-r\n,d nothing-like-it\n,q\n1",
    );
    let expected = "(Pow base exponent)
  The power. One element spreads; otherwise cut to the shorter.
  PowLink is a kind of NumericFunctionLink.
  Needs (use-modules (opencog)).
(when test form ...)
  Runs the forms if the test holds.
UnorderedSig
  A trait of links whose members have no order.
(time form)
  Prints how long the form took, and gives its values.
page-rank                       (atomese matrix)
";
    assert_eq!(described.out, expected);
}

#[test]
fn a_matrix_is_shown_with_its_atoms() {
    let shown = repl(
        r#"(use-modules (opencog) (atomese matrix))
        (define edges (map (lambda (to) (Inheritance (Item "a") (Item to))) '("b" "c")))
        (sparse-matrix (Inheritance (Variable "x") (Variable "y")))
        (distances $1 (Item "b"))
        (FloatValue 1)"#,
    );
    let expected = r#"$1 = sparse matrix of 1 × 2, a FloatValue
  (Item "a") (Item "b")  1.0
  (Item "a") (Item "c")  1.0
$2 = matrix of 3 × 1, a FloatValue
  (Item "a")  inf
  (Item "b")  0.0
  (Item "c")  inf
$3 = (FloatValue 1)
"#;
    assert_eq!(shown.out, expected);
}

#[test]
fn a_form_may_have_very_many_lines() {
    assert_eq!(
        repl(&format!("(length '({}))\n2\n", "\"(\"\n".repeat(100_000))).out,
        "$1 = 100000\n$2 = 2\n"
    );
}
