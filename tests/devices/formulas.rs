//! The work that formulas give a device, where they are placed, and how that is shown.

use opencl_values::Device;

use crate::script::{atomese, outcome, printed, printed_by};

const FORCED: &[&str] = &["--device", ":"];
const ON_CPU: &[&str] = &["--device", "cpu"];

#[test]
fn a_fused_sum_reads_each_input_once_and_downloads_one_number() {
    let script = r#"
        (define (formula len constant)
          (let ((a (stored "a" (FloatValue (ramp len 7)))) (b (stored "b" (FloatValue (ramp len 2))))
                (c (stored "c" (FloatValue (ramp len 5)))))
            (Accumulate (Divide (Times (Plus (Times a b) c) (Minus a c)) (Plus b (Number constant))))))
        (define (run formula)
          (counting (uploaded-bytes builds launches downloaded-bytes) (numbers formula)))
        (define first (formula 70000 1))
        (run first)
        (run first)
        (run (formula 140 3))
        (define plan (with-output-to-string (lambda () (cog-explain first))))
        (say (map (lambda (text) (and (string-contains plan text) #t)) '("input2" "input3" "kernel 2")))"#;
    let sum = |len: u32, constant: f64| {
        let term = |[a, b, c]: [f64; 3]| (a * b + c) * (a - c) / (b + constant);
        (0..len)
            .map(|at| term([7, 2, 5].map(|period| (at % period).into())))
            .sum::<f64>()
    };
    let printed = printed(FORCED, script);
    let lines: Vec<_> = printed.lines().collect();
    // All but NVIDIA's devices add up the groups' sums in a second launch.
    let launches = if Device::best().unwrap().info().platform == "NVIDIA CUDA" {
        1
    } else {
        2
    };
    assert_eq!(
        lines[0],
        format!("(({:?}) 1680000 1 {launches} 8)", sum(70000, 1.0))
    );
    assert_eq!(
        lines[1],
        format!("(({:?}) 0 0 {launches} 8)", sum(70000, 1.0))
    );
    // Another length and another constant need no build.
    let (number, counts) = lines[2][2..].split_once(") ").unwrap();
    assert!((number.parse::<f64>().unwrap() - sum(140, 3.0)).abs() < 1e-9);
    assert_eq!([counts, lines[3]], ["3360 0 1 8)", "((#t #f #f))"]);
}

#[test]
fn a_result_stays_on_the_device_and_is_downloaded_once() {
    let script = r#"
        (define x (stored "x" (FloatValue 1 2 3)))
        (define y (cog-await (cog-execute! (Plus x x))))
        (counting (launches downloads) (numbers (Plus (Number 1 2) (Number 3))))
        (counting (uploads downloads) (begin (cog-await (cog-execute! (Plus x (stored "y" y)))) 'awaited))
        (counting (launches downloads) (list (cog-value->list y) (equal? y (FloatValue 2 4 6)) (cog-type y)))"#;
    assert_eq!(
        printed(FORCED, script),
        "((4.0 5.0) 0 0)\n(awaited 0 0)\n(((2.0 4.0 6.0) #t FloatValue) 0 1)\n"
    );
}

#[test]
fn small_steps_fuse_across_executions_unless_fusion_is_off() {
    let script = r#"
        (define step (SetValue (Anchor "data") (Predicate "x")
                       (Plus (stored "x" (FloatValue 0 0)) (stored "y" (FloatValue 1 2)))))
        (counting (launches downloads)
          (do ((i 1 (+ i 1))) ((= i 96) (numbers step)) (cog-execute! step)))"#;
    assert_eq!(printed(FORCED, script), "((96.0 192.0) 2 1)\n");
    assert_eq!(
        printed(&["--no-fusion", "--device", ":"], script),
        "((96.0 192.0) 96 1)\n"
    );
}

#[test]
fn a_loop_that_tests_its_own_result_needs_no_new_build_each_round() {
    let script = r#"
        (define x (stored "x" (FloatValue 0 0)))
        (define step (SetValue (Anchor "data") (Predicate "x") (Plus x (stored "y" (FloatValue 1 2)))))
        (counting (builds)
          (do ((i 0 (+ i 1))) ((= i 30) (numbers x)) (cog-execute! step) (numbers (Accumulate x))))"#;
    // One for the sum with the step inside it, and one for the step alone.
    assert_eq!(printed(FORCED, script), "((30.0 60.0) 2)\n");
}

#[test]
fn a_hundred_thousand_terms_and_a_thousand_inputs_are_split() {
    let script = r#"
        (define x (stored "x" (FloatValue (iota 9))))
        (define (whole formula) (map inexact->exact (numbers formula)))
        (say (whole (Plus (map (lambda (i) (Times x (Number i))) (iota 100000)))))
        (define (input i) (stored (number->string i) (FloatValue (iota 9 i))))
        (say (whole (Plus (map input (iota 1000)))))
        (say (< (assq-ref (opencl-counters) 'builds) 12) (< (assq-ref (opencl-counters) 'launches) 4000))"#;
    let row = |item: fn(f64) -> f64| {
        let items: Vec<_> = (0..9).map(|at| item(at.into()).to_string()).collect();
        format!("(({}))\n", items.join(" "))
    };
    let expected =
        row(|at| 4_999_950_000.0 * at) + &row(|at| 499_500.0 + 1000.0 * at) + "(#t #t)\n";
    for options in [ON_CPU, FORCED] {
        assert_eq!(printed(options, script), expected);
    }
}

#[test]
fn without_doubles_only_singles_run_on_the_device() {
    let script = r#"
        (define x (stored "x" (Float32Value 1 2 3)))
        (define singles
          (Accumulate (Where (BoolLessThan (RandomVector (Type 'Float32Value) (Number 3) (Number 1)) (Number 2))
                             (Pow (Times x (Number 0.5)) (Number 2))
                             (Range (Type 'Float32Value) (Number 3)))))
        (define doubles (Accumulate (stored "y" (FloatValue 1 2 3))))
        (counting (launches) (numbers singles))
        (counting (launches) (numbers doubles))
        (for-each cog-explain (list singles (MaxElement x) (RunningSum x)))
        (say 'and)
        (cog-explain doubles)"#;
    let mut command = atomese(FORCED);
    command.env("ATOMESE_F64", "off");
    let printed = printed_by(command, script);
    let (singles, doubles) = printed.split_once("(and)").unwrap();
    assert!(singles.starts_with("((3.5) 1)\n((6.0) 0)\n"), "{singles}");
    assert!(singles.contains("float") && !singles.contains("double") && !singles.contains("fp64"));
    assert!(
        doubles.contains("runs on the CPU: it uses f64, which the device lacks"),
        "{doubles}"
    );
}

#[test]
fn formulas_follow_their_data_unless_they_are_placed() {
    let script = r#"
        (define x (stored "x" (FloatValue 1 2 3)))
        (define (run formula) (counting (launches downloaded-bytes) (numbers formula)))
        (run (Accumulate x))
        (define there (stored "there" (cog-execute! (OnDevice (OpenclNode "opencl://:/@kernels/vector.cl") x))))
        (run (Accumulate there))
        (run (OnDevice (Concept "cpu") (Accumulate there)))
        (say (failure (lambda () (numbers (OnDevice (Concept "fast") (Accumulate x))))))"#;
    let printed = printed(&[], script);
    assert!(
        printed.starts_with("((6.0) 0 0)\n((6.0) 1 8)\n((6.0) 0 24)\n"),
        "{printed}"
    );
    assert!(
        printed.contains("`fast` does not name a device"),
        "{printed}"
    );
}

#[test]
fn explain_shows_the_place_and_the_source_and_no_name() {
    let formula = r#"(Accumulate (stored "*/ secret" (FloatValue 1 2 3)))"#;
    let on_device = printed(&["explain", "--device", ":"], formula);
    assert!(on_device.contains("that was asked for") && on_device.contains("kernel void"));
    assert!(!on_device.contains("secret"));
    let ranking = r#"(List (Concept "a") (Concept "b"))
        (cog-explain (PageRank (SparseMatrix (List (Variable "x") (Variable "y")))))"#;
    let ranked = printed(&[], ranking);
    assert!(
        ranked.contains("the rest of its algorithm runs there"),
        "{ranked}"
    );
    let expected = "kernel 1, over 3 elements, runs on the CPU: its vectors are short, and on the host\n  \
                    v0: f64 = input0[i]\n  reduce v0 by Sum\n";
    assert_eq!(printed(&["explain"], formula), expected);
    assert_eq!(outcome(&mut atomese(&["explain"])).0, Some(2));

    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, format!("(numbers {formula}) (numbers {formula})")).unwrap();
    let mut command = atomese(&["explain", "-l", "tests/devices/formulas.scm"]);
    assert_eq!(
        outcome(command.arg(script.path())),
        (Some(0), expected.into(), String::new())
    );
}

#[test]
fn the_logistic_regression_reaches_the_loss_of_numpy_on_the_device() {
    // From `examples/logistic-regression.py`.
    let numpy = "loss 0.426232370566\nbias 0.489651\nweights 2.008822 -2.974376 0.985412\n";
    let script = r#"(counting (uploads downloaded-bytes) (begin (load "examples/logistic-regression.scm") 'done))"#;
    assert_eq!(printed(FORCED, script), format!("{numpy}(done 0 40)\n"));
}
