//! Every mistake is a catchable error that says what was wrong, and the device works on.

use crate::script::with_device;

fn refused(cases: &[(&str, &str)]) {
    let mut scheme = with_device();
    for (expression, expected) in cases {
        let message = scheme.eval(expression).expect_err(expression).report(false);
        assert!(message.contains(expected), "{expression}: {message}");
        let after = scheme.eval(&format!(
            r#"(list (catch #t (lambda () {expression}) (lambda _ 'caught))
                     (cog-value->list (run "negate" (Number 0) (Number 4))))"#
        ));
        assert_eq!(
            after.unwrap().to_string(),
            "(caught (-4.0))",
            "{expression}"
        );
    }
}

#[test]
fn programs_that_cannot_be_opened() {
    refused(&[
        (
            r#"(opencl-open "opencl://Nobody:/a.cl")"#,
            "no OpenCL device matches `Nobody:`",
        ),
        (r#"(opencl-open "opencl://7:7/a.cl")"#, "the devices are"),
        (
            r#"(opencl-open "/no/such.cl")"#,
            "/no/such.cl as an OpenCL program",
        ),
        (r#"(opencl-open "@kernels/no.cl")"#, "has only page-rank.cl"),
        (
            r#"(opencl-open "a.cl" "kernel void k(int n) { oops; }")"#,
            "identifier 'oops'",
        ),
        (r#"(opencl-open "a.cl" (string #\nul))"#, "NUL"),
        (r#"(OpenclNode "opencl:/a.cl")"#, "is not an OpenCL URL"),
    ]);
}

#[test]
fn nodes_that_are_not_open() {
    let closed = r#"(OpenclNode "opencl://:/closed.cl")"#;
    let uses = [
        format!(r#"(cog-value {closed} (Predicate "*-read-*"))"#),
        format!(r#"(cog-value {closed} (Predicate "*-stream-*"))"#),
        format!(r#"(cog-set-value! {closed} (Predicate "*-write-*") (section "bump" (Number 1)))"#),
        format!(r#"(opencl-call {closed} "bump" (Number 1))"#),
        format!(r#"(opencl-run (opencl-job {closed} "bump" (Number 1)))"#),
    ];
    refused(
        &uses
            .each_ref()
            .map(|expression| (expression.as_str(), "is not open")),
    );
}

#[test]
fn sections_that_do_not_fit() {
    refused(&[
        ("(take)", "nothing is pending"),
        (
            r#"(run "negat" (Number 1))"#,
            "Its kernels are `negate`, `shift`, `bump`",
        ),
        (
            r#"(run "negate" (Number 1))"#,
            "takes 2 arguments, but got 1",
        ),
        (
            r#"(run "negate" (Number 1) (Number 1) (Number 9))"#,
            "`ulong n` gets the length",
        ),
        (
            r#"(run "negate" (Number 1) (Concept "x"))"#,
            "as argument 2, but got a ConceptNode",
        ),
        (
            r#"(run "negate" (Number 1) (ValueOf device (Predicate "unset")))"#,
            "unset",
        ),
        (
            r#"(run "negate" (Number 1) (place (OpenclInt8Value 1)))"#,
            "a vector of i8",
        ),
        (r#"(run "bump" (Number 1.5))"#, "a vector that holds 1.5"),
        (
            r#"(run "shift" (Number 1) (Connector (Number 1)) (Number 1 2) (Number 1))"#,
            "of 2 numbers",
        ),
        (
            r#"(run "negate" (Number 1) (place (OpenclFloatValue 1)) (Connector (Number 2)))"#,
            "the length is 2, but the device vector for `x` has 1",
        ),
        (
            r#"(run "negate" (Number 1) (Number 1) (Connector (Number 1e11)))"#,
            "has no room",
        ),
        (
            r#"(run "negate" (Number 1) (Number 1) (Connector (Number 1e300)))"#,
            "possible length",
        ),
        (
            r#"(send (Section (Item "negate") (Number 1)))"#,
            "(Section NAME (ConnectorSeq",
        ),
    ]);
}

#[test]
fn direct_calls_that_do_not_fit() {
    refused(&[
        (r#"(opencl-call (Concept "x") "bump")"#, "an OpenclNode"),
        (
            r#"(opencl-call device "bump")"#,
            "takes 1 argument, but got 0",
        ),
        (
            r#"(opencl-call device "bump" "text")"#,
            "a number, a vector or an atom",
        ),
        (
            r#"(opencl-call device "bump" (FloatValue 1))"#,
            "pass a writable vector of i32",
        ),
        (
            r#"(opencl-call device "negate" (Number 1) (Number 1 2) 1)"#,
            "name the number of work",
        ),
        (
            r#"(opencl-call device "negate" (Number 1) (Number 1) -1)"#,
            "the number -1",
        ),
        (
            r#"(opencl-call device "bump" (opencl-output 4) #:items)"#,
            "a size",
        ),
        (
            r#"(opencl-call device "bump" (opencl-output 4) #:group 3)"#,
            "do not divide",
        ),
        (
            r#"(opencl-call device "bump" (opencl-output 4) #:size 4)"#,
            "#:items, #:group or #:offset",
        ),
        (
            r#"(opencl-call device "bump" (opencl-output (expt 2 39)))"#,
            "has no room",
        ),
        (
            r#"(opencl-wait (opencl-job device "bump" (opencl-output 1)))"#,
            "has not been run",
        ),
        (
            r#"(opencl-result (opencl-call device "bump" (opencl-output 1)) 1)"#,
            "out of range",
        ),
    ]);
}

#[test]
fn vectors_that_cannot_be() {
    refused(&[
        ("(OpenclUint8Value 256)", "256.0 is not a value of type u8"),
        ("(opencl-vector 'f8 '(1))", "one of f64 f32"),
        (
            "(opencl-vector 'i32 '(1 two))",
            "a list or vector of numbers",
        ),
        (
            "(opencl-make-vector 'f64 (expt 2 62))",
            "larger than any memory",
        ),
        (
            "(opencl-vector-assign! (OpenclFloatValue 1) '(1 2))",
            "has 1 elements, not 2",
        ),
        ("(cog-new-value 'OpenclJobValue)", "only a device makes one"),
    ]);
}
