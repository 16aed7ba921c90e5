//! Runs Scheme in this process or through the binary.

use std::process::{Command, Output};

use atomese::Interpreter;

const PRELUDE: &str = r#"
(use-modules (opencog) (opencog exec) (opencog sensory) (opencog opencl))
(define device (opencl-open "tests.cl" "
  #define AT get_global_id(0)
  #ifdef cl_khr_fp64
  #pragma OPENCL EXTENSION cl_khr_fp64 : enable
  kernel void negate(global double *out, global const double *x, ulong n) { out[AT] = -x[AT]; }
  kernel void shift(global float *x, int n, double by, short times) { x[AT] += by * times + n; }
  #endif
  kernel void bump(global int *x) { x[AT] += 1; }
  kernel void pick(global ulong *out, global const ulong *from, global const uchar *at, ulong plus)
  { out[AT] = from[at[AT]] + plus; }
  kernel void grid(global uint *x, global uint *y)
  { size_t at = AT + get_global_size(0) * get_global_id(1); x[at] = AT; y[at] = get_group_id(1); }"))
(define (send what) (cog-set-value! device (Predicate "*-write-*") what))
(define (take) (cog-value device (Predicate "*-read-*")))
(define (section kernel . arguments) (Section (Item kernel) (ConnectorSeq arguments)))
(define (run kernel . arguments) (send (apply section kernel arguments)) (opencl-result (take)))
(define (result . call) (opencl-vector->list (opencl-result (apply opencl-call call))))
(define (place value)
  (cog-set-value! (Anchor "data") (Predicate "it") value)
  (ValueOf (Anchor "data") (Predicate "it")))
"#;

/// An interpreter with an open `device`.
pub fn with_device() -> Interpreter {
    let mut scheme = atomese::interpreter();
    scheme.eval(PRELUDE).unwrap();
    scheme
}

/// Checks how each expression's result is displayed.
pub fn expect(cases: &[(&str, &str)]) {
    let mut scheme = with_device();
    for (expression, expected) in cases {
        let result = scheme
            .eval(expression)
            .unwrap_or_else(|error| panic!("{expression}: {error}"));
        assert_eq!(result.to_string().trim_end(), *expected, "{expression}");
    }
}

/// Checks that each expression fails with a message that holds the text, after `setting` has run.
pub fn expect_errors(setting: &str, cases: &[(&str, &str)]) {
    let mut scheme = with_device();
    scheme.eval(setting).unwrap();
    for (expression, expected) in cases {
        let message = scheme.eval(expression).expect_err(expression).report(false);
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

pub fn atomese(arguments: &[&str]) -> Command {
    // While another test loads the drivers, the environment may name only the first.
    atomese::opencl_values::Device::list().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_atomese"));
    command
        .args(arguments)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env_remove("ATOMESE_DEVICE");
    command
}

/// The exit status, the standard output and the standard error.
pub fn outcome(command: &mut Command) -> (Option<i32>, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    (
        status.code(),
        String::from_utf8(stdout).unwrap(),
        String::from_utf8(stderr).unwrap(),
    )
}

/// What `script` prints in a process of its own, where the counters are its alone. `formulas.scm`
/// is loaded first.
pub fn printed(options: &[&str], script: &str) -> String {
    printed_by(atomese(options), script)
}

pub fn printed_by(mut command: Command, script: &str) -> String {
    let (status, printed, errors) =
        outcome(command.args(["-l", "tests/devices/formulas.scm", "-c", script]));
    assert_eq!(status, Some(0), "{printed}{errors}");
    printed
}
