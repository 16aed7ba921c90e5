//! Each handle keeps its build, with the variables and the warnings of that.

use crate::script::{atomese, expect, outcome, with_device};

const FILL: &str = r#"
(define fill "kernel void fill(global int *out) { out[0] = WHAT; }")
(define (filled node) (car (result node "fill" (opencl-output 1))))
(define (close node) (cog-set-value! node (Predicate "*-close-*") (VoidValue)))
(define (with what) (opencl-open "fill.cl" fill #:options (format #f "-D WHAT=~A" what)))
0"#;

#[test]
fn each_set_of_options_has_a_node_of_its_own() {
    expect(&[
        (FILL, "0"),
        (
            "(define one (with 1)) (define two (with 2)) (map filled (list one two))",
            "(1 2)",
        ),
        (
            "(list (equal? one (with 1)) (equal? two (with 2)))",
            "(#t #t)",
        ),
        (
            r#"(catch #t (lambda () (with "oops")) noop) (map filled (list one two))"#,
            "(1 2)",
        ),
        (
            r#"(close one) (close two)
               (define three (with 3))
               (for-each (lambda (node) (cog-set-value! node (Predicate "*-open-*") (Type 'FloatValue)))
                         (list one two))
               (map filled (list one two three))"#,
            "(1 2 3)",
        ),
    ]);
}

#[test]
fn an_edit_reaches_only_the_handles_that_are_opened_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        r##"(define (in name) (string-append {:?} "/" name))
           (define (put name text) (with-output-to-file (in name) (lambda () (display text))))
           (put "plain.cl" (string-append "#include \"what.h\"\n" fill))
           (put "hidden.cl" (string-append "#define HEADER \"what.h\"\n#include HEADER\n" fill))
           (define (open-both what)
             (put "what.h" (format #f "#define WHAT ~A" what))
             (list (opencl-open (in "plain.cl")) (opencl-open (in "hidden.cl"))))
           (define nodes (let ((first (open-both 1))) (append first (open-both 2))))
           (define (through-view node)
             (car (result node "fill" (opencl-slice (opencl-make-vector 'i32 2) 1))))
           (list (map filled nodes) (map through-view nodes))"##,
        folder.path()
    );
    expect(&[(FILL, "0"), (&script, "((1 1 2 2) (1 1 2 2))")]);
}

#[test]
fn threads_open_one_file_at_the_same_time() {
    expect(&[
        (FILL, "0"),
        (
            "(use-modules (ice-9 threads))
             (define (worker what)
               (call-with-new-thread (lambda () (apply + (map (lambda (_) (filled (with what))) (iota 50))))))
             (map join-thread (map worker '(1 2 1 3 2 1)))",
            "(50 100 50 150 100 50)",
        ),
    ]);
}

#[test]
fn program_scope_variables_belong_to_one_handle_and_all_its_launches() {
    let mut scheme = with_device();
    let mut shown = |text: &str| scheme.eval(text).map(|value| value.to_string());
    let tickets = shown(
        r#"(define (open) (opencl-open "ticket.cl" "global int issued = 0;
             kernel void ticket(global int *out) { out[0] = ++issued; }
             kernel void peek(global int *out) { out[0] = issued; }" #:options "-cl-std=CL2.0"))
           (define node (open))
           (define tickets (opencl-make-vector 'i32 3))
           (for-each (lambda (at) (opencl-call node "ticket" (opencl-slice tickets at (+ at 1)))) '(0 1 2))
           (list (opencl-vector->list tickets)
                 (result (open) "ticket" (opencl-output 1))
                 (result node "ticket" (opencl-output 1)))"#,
    );
    let info = atomese::opencl_values::Device::best()
        .unwrap()
        .info()
        .clone();
    if info.platform == "rusticl" && info.driver.starts_with("22.") {
        assert!(
            tickets
                .unwrap_err()
                .to_string()
                .contains("has no program-scope variables")
        );
        return;
    }
    assert_eq!(tickets.unwrap(), "((1 2 3) (1) (4))");
    let is_old_pocl = info.driver.starts_with("3.");
    match shown(r#"(result node "peek" (opencl-output 1))"#) {
        Ok(seen) => assert_eq!(seen, "(4)"),
        Err(error) => {
            assert!(
                is_old_pocl && error.to_string().contains("variables apart"),
                "{error}"
            )
        }
    }
    let without = shown(
        r#"(define node (opencl-open "none.cl" "kernel void ids(global int *out)
             { out[get_global_id(0)] = get_global_id(0); }" #:options "-cl-std=CL2.0"))
           (map (lambda (length) (result node "ids" (opencl-output length))) '(1 2))"#,
    );
    assert_eq!(without.unwrap(), "((0) (0 1))");
}

#[test]
fn warnings_are_shown_and_kept_with_a_cached_binary() {
    let cache = tempfile::tempdir().unwrap();
    let script = r#"(use-modules (opencog) (opencog opencl))
        (define node (opencl-open "/warns.cl" "\n#warning mind_the_gap\nkernel void k(global int *x) { *x = 1; }"))
        (define stored (cog-value->list (cog-value node (Predicate "*-warnings-*"))))
        (format #t "~A ~A ~A" (equal? stored (opencl-warnings node)) (length stored)
                (assq-ref (opencl-counters) 'cached-builds))"#;
    for expected in ["#t 1 0", "#t 1 1"] {
        let (_, printed, errors) =
            outcome(atomese(&["-c", script]).env("ATOMESE_CACHE", cache.path()));
        assert_eq!(printed, expected, "{errors}");
        let is_it = |line: &str| line.contains("/warns.cl:2:") && line.contains("mind_the_gap");
        assert!(errors.lines().any(is_it), "{errors}");
    }
    expect(&[("(opencl-warnings device)", "()")]);
}
