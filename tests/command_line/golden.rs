//! `atomese test`, on a user's own cases.

use std::fs;
use std::path::Path;

use crate::{Outcome, atomese};

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new()
        .prefix("my cases")
        .tempdir()
        .unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn test(folder: impl AsRef<Path>, options: &[&str]) -> Outcome {
    atomese(
        &[&["test", folder.as_ref().to_str().unwrap()], options].concat(),
        &[],
        "",
    )
}

#[test]
fn cases_pass_as_editors_save_them() {
    let cases = folder(&[
        ("plain.scm", "(load \"support/greet.scm\") (greet)"),
        ("plain.out", "\u{feff}hello\r\nworld\r\n"),
        (
            "support/greet.scm",
            "(define (greet) (display \"hello\\nworld\\n\"))",
        ),
        ("deep/er/v1.2.scm", "(display \"a\\r\\n\") (exit 3)"),
        ("deep/er/v1.2.out", "a\n"),
        ("deep/er/v1.2.err", ""),
        (".#plain.scm", "("),
    ]);
    let outcome = test(&cases, &["-j", "1"]);
    assert_eq!(
        (outcome.status, &*outcome.out),
        (
            0,
            "ok      plain\nok      deep/er/v1.2\n\n2 passed, 0 failed\n"
        )
    );
    assert_eq!(
        test(&cases, &["--filter", "deep/"]).out,
        "ok      deep/er/v1.2\n\n1 passed, 0 failed\n"
    );
    assert!(
        test(cases.path().join("plain.scm"), &[])
            .out
            .ends_with("1 passed, 0 failed\n")
    );
}

#[test]
fn each_failure_gives_its_cause() {
    let cases = folder(&[
        ("differs.scm", "(display \"a\\nc\\n\")"),
        ("differs.out", "a\nb\n"),
        ("throws.scm", "(car 1)"),
        ("throws.out", ""),
        ("new.scm", "1"),
        ("mended.scm", "1"),
        ("mended.out", ""),
        ("mended.err", "error"),
        (
            "floods.scm",
            "(define line (make-string 1000000)) (while #t (display line))",
        ),
    ]);
    let outcome = test(&cases, &[]);
    assert_eq!(outcome.status, 1);
    for cause in [
        "differs.scm: standard output differs\n--- expected\n+++ printed\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n",
        "throws.scm: the script failed\nerror: In procedure car",
        " --> throws.scm:1:1",
        "new.scm: there is no .out file",
        "mended.scm: the script succeeded, but",
        "floods.scm: the script printed more than 64 MiB",
        "0 passed, 5 failed",
    ] {
        assert!(
            outcome.out.contains(cause),
            "{cause} is not in {}",
            outcome.out
        );
    }
    let outcome = test(
        folder(&[("hangs.scm", "(while #t)")]),
        &["--timeout", "0.1"],
    );
    assert!(
        outcome.status == 1 && outcome.out.contains("stopped after 0.1 s"),
        "{}",
        outcome.out
    );
}

#[test]
fn a_failed_suite_names_its_checks() {
    let suite = "(test-begin \"sums\")
        (test-equal \"two-and-two\" 5 (+ 2 2))
        (do ((i 0 (+ i 1))) ((= i 500)) (test-assert #t) (display \"noise\\n\"))";
    let exiting =
        format!("(use-modules (opencog test-runner)) (opencog-test-runner) {suite} (test-end)");
    let plain = format!("(use-modules (srfi srfi-64)) {suite} (test-end)");
    let check = "a.scm:2: FAIL two-and-two\n  expected-value: 5\n  actual-value: 4\n";
    for (script, options, evidence) in [
        (&*exiting, &[][..], check),
        (&exiting, &["--update"], check),
        (&plain, &[], check),
        (
            "(display \"step 3 is off\") (exit 1)",
            &[],
            "the end of its output:\nstep 3 is off\n",
        ),
    ] {
        let outcome = test(folder(&[("a.scm", script), ("a.out", "")]), options);
        assert!(
            outcome.status == 1 && outcome.out.contains(evidence),
            "{}",
            outcome.out
        );
    }
}

#[test]
fn a_failed_check_fails_its_case_whatever_the_exit_status() {
    let script = |forms: &str| format!("(use-modules (srfi srfi-64)) {forms}");
    let failing = "(test-begin \"s\") (test-equal \"two\" 2 3) (test-end)";
    for forms in [
        failing,
        "(test-begin \"s\") (test-equal \"two\" 2 3)",
        "(test-group \"s\" (test-equal \"two\" 2 3)) (exit 0)",
        &format!("(with-output-to-string (lambda () {failing}))"),
    ] {
        let cases = folder(&[("a.scm", &script(forms))]);
        let outcome = test(&cases, &["--update"]);
        assert!(
            outcome.status == 1 && outcome.out.contains("FAIL two"),
            "{}",
            outcome.out
        );
        assert!(!cases.path().join("a.out").exists());

        let printed = atomese(&["a.scm"], &[("a.scm", script(forms).as_bytes())], "").out;
        fs::write(cases.path().join("a.out"), printed).unwrap();
        assert_eq!(test(&cases, &[]).status, 1);
        fs::write(cases.path().join("a.err"), "").unwrap();
        assert_eq!(test(&cases, &[]).status, 0);
    }
    let cases = folder(&[
        ("grade.scm", "(display \"grade: FAIL\")"),
        (
            "known.scm",
            &script("(test-begin \"s\") (test-expect-fail 1) (test-assert #f) (test-end)"),
        ),
    ]);
    assert_eq!(test(&cases, &["--update"]).status, 0);
}

#[test]
fn a_recorded_failure_has_no_backtrace() {
    let script = "(define (f) (car 1))\n(list (f))";
    let cases = folder(&[("a.scm", script), ("a.err", ""), ("b.scm", script)]);
    assert!(
        test(&cases, &["--update"])
            .out
            .contains("backtrace:\n  b.scm:1:13 in f: (car 1)\n")
    );
    assert!(
        !fs::read_to_string(cases.path().join("a.err"))
            .unwrap()
            .contains("backtrace")
    );
    assert_eq!(test(cases.path().join("a.scm"), &[]).status, 0);
}

#[test]
fn an_update_records_all_but_unexpected_failures() {
    let cases = folder(&[
        ("new.scm", "(display 1)"),
        ("same.scm", "(newline)"),
        ("same.out", "\r\n"),
        ("must-fail.scm", "(error \"no\")"),
        ("must-fail.err", ""),
        ("broken.scm", "(display 2) (car 1)"),
        ("broken.out", "kept"),
        (
            "stopped.scm",
            "(system (format #f \"kill -INT ~A\" (getpid))) (sleep 100)",
        ),
        ("stopped.err", ""),
    ]);
    let outcome = test(&cases, &["--update"]);
    assert!(outcome.status == 1 && outcome.out.ends_with("1 passed, 2 updated, 2 failed\n"));
    let read = |name| fs::read_to_string(cases.path().join(name)).unwrap();
    assert_eq!(
        ["new.out", "same.out", "broken.out"].map(read),
        ["1", "\r\n", "kept"]
    );
    assert!(read("must-fail.err").starts_with("error: no\n"));
    assert!(test(&cases, &[]).out.ends_with("3 passed, 2 failed\n"));
}

#[test]
fn finding_no_case_is_a_wrong_call() {
    let cases = folder(&[("one.scm", ""), ("one.out", ""), ("empty/notes.txt", "")]);
    for (path, options, cause) in [
        ("empty", &[][..], "there is no case here"),
        ("missing", &[], "No such file"),
        ("one.out", &[], "ends in .scm"),
        ("", &["--filter", "two"], "none of the 1 cases"),
        ("", &["--timeout", "0"], "above 0"),
    ] {
        let outcome = test(cases.path().join(path), options);
        assert!(
            outcome.status == 2 && outcome.err.contains(cause),
            "{path}: {}",
            outcome.err
        );
    }
}

#[test]
fn cases_run_side_by_side_with_the_options() {
    let meet = |own, other| {
        format!(
            "(use-modules (opencog) (here)) (mkdir (in \"{own}\")) (while (not (file-exists? (in \"{other}\"))) (usleep 1000)) (display (cog-set-placement! \"auto\"))"
        )
    };
    let cases = folder(&[
        (
            "lib/here.scm",
            "(define-module (here)) (define-public (in name) (in-vicinity (dirname (current-filename)) name))",
        ),
        ("a.scm", &meet("a", "b")),
        ("b.scm", &meet("b", "a")),
        ("a.out", "cpu"),
        ("b.out", "cpu"),
    ]);
    let library = cases.path().join("lib");
    let outcome = test(
        &cases,
        &["-j2", "--device", "cpu", "-L", library.to_str().unwrap()],
    );
    assert_eq!(outcome.status, 0, "{}", outcome.out);
}

#[test]
fn a_misspelt_command_points_to_the_list() {
    let outcome = atomese(&["tset", "cases"], &[], "");
    assert!(
        outcome.status == 1 && outcome.err.contains("`atomese --help`"),
        "{}",
        outcome.err
    );
}
