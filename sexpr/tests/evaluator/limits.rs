//! Runaway, deep, cyclic and huge input gives the right result or an error that can be caught.

use crate::outcome;

#[test]
fn runaway_recursion_overflows_and_the_script_goes_on() {
    for body in [
        "(+ 1 (f))",
        "(with-exception-handler raise f)",
        "(dynamic-wind noop f noop)",
        "(eval '(f) (current-module))",
        "(call/cc (lambda (k) (f)))",
    ] {
        let text = format!("(define (f) {body}) (catch #t f (lambda (key . rest) key))");
        assert_eq!(outcome(&text), "stack-overflow", "{body}");
    }
}

#[test]
fn a_macro_that_never_ends_is_a_syntax_error() {
    assert_eq!(
        outcome("(define-syntax-rule (m x) (m (x))) (m 1)"),
        "syntax-error"
    );
    assert_eq!(
        outcome("(define-syntax-rule (m x ...) (m x ... x ...)) (m 1)"),
        "syntax-error"
    );
    assert_eq!(
        outcome("(define code (list 'list 1)) (set-car! (cdr code) code) (primitive-eval code)"),
        "syntax-error"
    );
}

#[test]
fn deep_data_are_read_printed_compared_hashed_and_freed() {
    for open in ["(", "#("] {
        let deep = open.repeat(50_000) + &")".repeat(50_000);
        let text = format!(
            "(define a '{deep}) (define table (make-hash-table)) (hash-set! table a 'found)
             (list (hash-ref table (with-input-from-string (object->string a) read)))"
        );
        assert_eq!(outcome(&text), "(found)");
    }
    assert_eq!(
        outcome("(do ((i 0 (+ i 1)) (f car (lambda () f))) ((= i 100000) 'freed))"),
        "freed"
    );
    assert_eq!(
        outcome(
            "(do ((i 0 (+ i 1)) (p '() (let ((new (list 0))) (set-cdr! new p) new))) ((= i 50000) (length p)))"
        ),
        "50000"
    );
}

#[test]
fn deep_code_runs_or_is_refused() {
    let nested = |depth: usize| "(+ 1 ".repeat(depth) + "0" + &")".repeat(depth);
    assert_eq!(outcome(&nested(5000)), "5000");
    assert_eq!(outcome(&nested(100_000)), "syntax-error");
}

#[test]
fn cycles_end_every_walk() {
    let ring = "(define (ring) (let ((x (list 1 2))) (set-cdr! (cdr x) x) x))";
    assert_eq!(outcome(&format!("{ring} (equal? (ring) (ring))")), "#t");
    for call in [
        "length",
        "reverse",
        "list->vector",
        "apply +",
        "map -",
        "for-each -",
        "filter odd?",
        "member 3",
        "last-pair",
    ] {
        assert_eq!(
            outcome(&format!("{ring} ({call} (ring))")),
            "wrong-type-arg",
            "{call}"
        );
    }
}

#[test]
fn absurd_sizes_are_refused() {
    for call in [
        "make-vector",
        "make-list",
        "make-string",
        "iota",
        "string-pad \"\"",
    ] {
        assert_eq!(
            outcome(&format!("({call} 100000000000)")),
            "out-of-range",
            "{call}"
        );
    }
    for call in ["(expt 3 100000000000)", "(ash 1 100000000000)"] {
        assert_eq!(outcome(call), "numerical-overflow");
    }
    assert_eq!(outcome("(format #f \"~99999999999A\" 1)"), "misc-error");
}

#[test]
fn a_deadlock_is_an_error() {
    let text = "(use-modules (ice-9 threads)) (define lock (make-mutex))
                (join-thread (call-with-new-thread (lambda () (lock-mutex lock)))) (lock-mutex lock)";
    assert_eq!(outcome(text), "misc-error");
}

#[test]
fn a_continuation_only_escapes() {
    assert_eq!(
        outcome("(define saved (call/cc identity)) (saved 1)"),
        "misc-error"
    );
}
