//! What scripts can do beyond the recorded cases.

use crate::script::{expect, expect_errors};

#[test]
fn a_direct_call_takes_vectors_of_any_size_and_exact_scalars() {
    expect(&[
        (
            r#"(define from (opencl-vector 'u64 #(1 9007199254740993 3)))
               (opencl-vector->list (opencl-result
                 (opencl-call device "pick" (opencl-output 2) from (OpenclUint8Value 1 0)
                              (expt 2 63) #:items 2)))"#,
            "(9232379236109516801 9223372036854775809)",
        ),
        ("from", "(OpenclUint64Value 1 9007199254740993 3)"),
        (
            r#"(define job (opencl-call device "grid" (opencl-output 4) (opencl-output 4)
                                        #:items '(2 2) #:group '(2 1)))
               (map (lambda (at) (opencl-vector->list (opencl-result job at))) '(0 1))"#,
            "((0 1 0 1) (0 0 1 1))",
        ),
        (
            r#"(opencl-result (opencl-call device "negate" (Number 0 0) (place (FloatValue 1 2)) 2))"#,
            "(OpenclFloatValue -1 -2)",
        ),
    ]);
}

#[test]
fn a_job_is_made_now_and_run_later_many_times() {
    expect(&[
        (
            r#"(define later (OpenclNode "opencl://:/@kernels/vector.cl"))
               (define x (opencl-make-vector 'f64 2 1.5))
               (define job (opencl-job later "add" x x x 2))
               (cog-set-value! later (Predicate "*-open-*") (Type 'FloatValue))
               x"#,
            "(OpenclFloatValue 1.5 1.5)",
        ),
        (
            "(opencl-result (opencl-wait (opencl-run (opencl-run job))))",
            "(OpenclFloatValue 6 6)",
        ),
        (
            "(define before (opencl-vector-copy x))
             (opencl-vector-assign! x '(1 2))
             (opencl-run job)
             (map opencl-vector->list (list before x))",
            "((6.0 6.0) (2.0 4.0))",
        ),
    ]);
}

#[test]
fn a_call_is_never_taken_for_an_earlier_one_that_differs() {
    expect(&[
        (
            r#"(define x (opencl-vector 'f32 '(0 0)))
               (define y (opencl-vector 'f32 '(0 0)))
               (define (shift v by . range) (apply opencl-call device "shift" v 0 by 1 range) #t)
               (shift x 1) (shift x 1) (shift y 1) (shift x 10) (shift x 1 #:items 1) (shift x 1)
               (map opencl-vector->list (list x y))"#,
            "((14.0 13.0) (1.0 1.0))",
        ),
        (
            r#"(define held (opencl-call device "shift" y 0 2 1))
               (shift y 100) (opencl-run held) (shift y -104)
               (list (opencl-vector->list y)
                     (catch #t (lambda () (opencl-call device "shift" y 0 1 1e9)) (lambda _ 'no)))"#,
            "((1.0 1.0) no)",
        ),
        (
            "(define before (opencl-vector-copy x))
             (shift x 1) (opencl-vector-assign! y '(5 6)) (shift y 1)
             (map opencl-vector->list (list before x y))",
            "((14.0 13.0) (15.0 14.0) (6.0 7.0))",
        ),
        (
            r#"(define device (opencl-open "tests.cl" "
                 kernel void shift(global float *x, int n, double by, short t) { x[get_global_id(0)] = -by; }"))
               (shift x 1)
               x"#,
            "(OpenclFloat32Value -1 -1)",
        ),
    ]);
}

#[test]
fn a_job_follows_its_node_to_a_new_program() {
    expect(&[(
        r#"(define job (opencl-call device "bump" (OpenclInt32Value 1)))
           (cog-set-value! device (Predicate "*-close-*") (VoidValue))
           (cog-set-value! device (Predicate "*-source-*")
             (StringValue "kernel void bump(global int *x) { x[0] += 10; }"))
           (cog-set-value! device (Predicate "*-open-*") (Type 'FloatValue))
           (opencl-result (opencl-run job))"#,
        "(OpenclInt32Value 12)",
    )]);
}

#[test]
fn a_section_passes_each_argument_in_its_declared_type() {
    expect(&[
        (
            r#"(run "shift" (Number 1 2 3) (Connector (Number 2)) (Number 0.25) (Connector (Number 3)))"#,
            "(OpenclFloat32Value 3.75 4.75)",
        ),
        (r#"(run "bump" (Number 1 2))"#, "(OpenclInt32Value 2 3)"),
        (
            r#"(run "negate" (Number 1) (Number 1) (Connector (Number 0)))"#,
            "(OpenclFloatValue)",
        ),
        (
            r#"(run "negate" (Number 1) (place (FloatValue)))"#,
            "(OpenclFloatValue)",
        ),
    ]);
}

#[test]
fn a_device_vector_always_shows_its_present_contents() {
    expect(&[
        (
            r#"(define x (OpenclFloatValue 1 2))
               (send (section "negate" (place x) (place x)))
               (equal? x (FloatValue -1 -2))"#,
            "#t",
        ),
        (
            r#"(send (section "negate" (place x) (place x))) (send x) x"#,
            "(OpenclFloatValue 1 2)",
        ),
        (
            r#"(send (section "negate" (place x) (place x)))
               (cog-set-value! device (Predicate "*-close-*") (VoidValue))
               x"#,
            "(OpenclFloatValue -1 -2)",
        ),
    ]);
}

#[test]
fn arguments_are_looked_up_at_the_write() {
    expect(&[(
        r#"(for-each (lambda (i) (send (section "negate" (Number 0) (place (FloatValue i))))) '(1 2 3))
           (map-in-order (lambda (i) (cog-value-ref (opencl-result (take)) 0)) '(1 2 3))"#,
        "(-1.0 -2.0 -3.0)",
    )]);
}

#[test]
fn value_of_finds_the_description_even_after_close() {
    expect(&[
        (
            r#"(define (kernels node)
                 (map (lambda (section) (cog-name (cog-value-ref section 0)))
                      (cog-value->list (cog-execute! (ValueOf node (Predicate "*-description-*"))))))
               (cog-set-value! device (Predicate "*-close-*") (VoidValue))
               (kernels device)"#,
            "(negate shift bump pick grid)",
        ),
        (
            r#"(kernels (opencl-open "none.cl" "int helper(int x) { return x; }"))"#,
            "()",
        ),
    ]);
}

#[test]
fn long_integers_are_exact_or_refused() {
    let setting = r#"
      (define (long . numbers) (opencl-vector 'i64 numbers))
      (define (held value key) (cog-set-value! (Anchor "data") (Predicate key) value) (FloatValueOf (Anchor "data") (Predicate key)))
      (define (computed number)
        (opencl-result (opencl-call device "pick" (opencl-output 1) (opencl-vector 'u64 (list number)) (opencl-vector 'u8 '(0)) 0)))
      (define (equal a b) (cog-value-ref (cog-execute! (Equal (held a "a") (held b "b"))) 0))
      (define (converted type value) (cog-execute! (Convert (Type type) (held value "a"))))
      (define odd 9007199254740993)"#;
    let exact = [
        ("(equal? (long odd) (long (- odd 1)))", "#f"),
        ("(equal? (long odd) (computed odd))", "#t"),
        ("(equal (long odd) (long (- odd 1)))", "#f"),
        ("(equal (long odd) (long odd))", "#t"),
        ("(equal (long odd) (FloatValue (- odd 1)))", "#f"),
        ("(equal (long 3) (FloatValue 3))", "#t"),
        (
            "(cog-value-ref (OpenclLinkValue (long odd) (long 1)) 0)",
            "(OpenclInt64Value 9007199254740993)",
        ),
        (
            "(OpenclInt64Value odd -1)",
            "(OpenclInt64Value 9007199254740993 -1)",
        ),
        (
            "(converted 'OpenclInt64Value (long odd))",
            "(OpenclInt64Value 9007199254740993)",
        ),
        (
            "(converted 'OpenclInt64Value (computed odd))",
            "(OpenclInt64Value 9007199254740993)",
        ),
        (
            "(converted 'FloatValue (computed (- odd 1)))",
            "(FloatValue 9007199254740992)",
        ),
    ];
    let mut scheme = crate::script::with_device();
    scheme.eval(setting).unwrap();
    for (expression, expected) in exact {
        assert_eq!(
            scheme.eval(expression).unwrap().to_string().trim_end(),
            expected,
            "{expression}"
        );
    }
    let refusal = "would change as a double";
    expect_errors(
        setting,
        &[
            ("(cog-value->list (long odd))", refusal),
            ("(cog-value-ref (computed odd) 0)", refusal),
            (
                "(cog-execute! (Plus (held (long odd) \"a\") (Number 1)))",
                refusal,
            ),
            (
                "(cog-execute! (Plus (held (computed odd) \"a\") (Number 1)))",
                refusal,
            ),
            (
                "(converted 'FloatValue (computed (- (expt 2 64) 1)))",
                refusal,
            ),
            ("(OpenclFloatValue (long odd))", refusal),
            ("(OpenclLinkValue (long odd) (FloatValue 1))", refusal),
            ("(OpenclFloatValue (computed odd))", refusal),
            ("(OpenclUint64Value -1)", "-1 is not a value of type u64"),
        ],
    );
}
