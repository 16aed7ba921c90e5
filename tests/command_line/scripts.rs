//! Options, exit statuses and files as editors save them.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::{ATOMESE, Outcome, atomese};

fn expression(text: &str) -> Outcome {
    atomese(&["-c", text], &[], "")
}

fn script(content: &[u8]) -> Outcome {
    atomese(&["a.scm"], &[("a.scm", content)], "")
}

#[test]
fn all_that_follows_the_script_belongs_to_it() {
    let files = [("a.scm", &b"(write (command-line))"[..])];
    for start in [
        &["-s", "a.scm"][..],
        &["a.scm"],
        &["--no-auto-compile", "-L", ".", "a.scm"],
    ] {
        let outcome = atomese(
            &[start, &["-c", "--help", "devices", "--", ""]].concat(),
            &files,
            "",
        );
        assert_eq!(
            outcome.out, r#"("a.scm" "-c" "--help" "devices" "--" "")"#,
            "{start:?}"
        );
    }
    assert_eq!(
        atomese(&["-c", "(write (cdr (command-line)))", "-s", "x"], &[], "").out,
        r#"("-s" "x")"#
    );
}

#[test]
fn options_prepare_the_top_level() {
    let files = [
        (
            "first/my/tools.scm",
            &b"(define-module (my tools) #:export (n)) (define n 1)"[..],
        ),
        (
            "second/my/tools.scm",
            b"(define-module (my tools) #:export (n)) (define n 2)",
        ),
        ("setup.scm", b"(use-modules (my tools))"),
        (
            "a.scm",
            b"(define (main words) (write (list n (last words) ((cut + 1 <>) 2))))",
        ),
    ];
    let line = "-L first -L second --use-srfi=1,26 -l setup.scm -e main -s a.scm x";
    assert_eq!(
        atomese(&line.split(' ').collect::<Vec<_>>(), &files, "").out,
        r#"(1 "x" 3)"#
    );
}

#[test]
fn exit_statuses() {
    let cases = [
        ("1", 0),
        ("(exit)", 0),
        ("(exit #f)", 1),
        ("(exit 259)", 3),
        ("(car 1)", 1),
        ("(", 1),
        ("(catch #t (lambda () (primitive-exit 4)) list)", 4),
    ];
    for (text, status) in cases {
        assert_eq!(expression(text).status, status, "{text}");
    }
    for wrong in [
        &["--nonsense"][..],
        &["-s"],
        &["--use-srfi=x"],
        &["-e", "main"],
    ] {
        assert_eq!(atomese(wrong, &[], "").status, 2, "{wrong:?}");
    }
}

#[test]
fn failed_tests_never_exit_with_zero() {
    let start = "(use-modules (opencog test-runner) (srfi srfi-64)) (opencog-test-runner) (test-begin \"t\")";
    let cases = [
        (
            "(for-each (lambda (i) (test-assert #f)) (iota 256)) (test-end)",
            255,
        ),
        ("(test-assert #f) (opencog-test-end)", 1),
        ("(test-equal #f (car '())) (test-end)", 1),
        ("(test-expect-fail 1) (test-assert #t) (test-end)", 1),
        (
            "(test-expect-fail 1) (test-assert #f) (test-end) (opencog-test-end)",
            0,
        ),
        ("(test-end \"other\")", 1),
    ];
    for (text, status) in cases {
        assert_eq!(
            expression(&format!("{start} {text}")).status,
            status,
            "{text}"
        );
    }
    assert!(
        script(format!("{start}\n\n(test-assert \"x\" #f)").as_bytes())
            .out
            .ends_with("\na.scm:3: FAIL x\n")
    );
}

#[test]
fn a_missing_file_is_named() {
    let outcome = atomese(&["nowhere.scm"], &[], "");
    assert_eq!(
        (outcome.status, &*outcome.err),
        (1, "error: No such file or directory: \"nowhere.scm\"\n")
    );
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let clean = "; note\n(write \"a\nb\\\n c\")\n(car '())\n";
    let expected = script(clean.as_bytes());
    assert_eq!(expected.out, "\"a\\nb c\"");
    assert!(expected.err.contains("a.scm:5:1"));
    for variant in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
    ] {
        let outcome = script(variant.as_bytes());
        assert_eq!((&outcome.out, &outcome.err), (&expected.out, &expected.err));
    }
}

#[test]
fn a_first_line_for_the_shell_needs_no_closing_mark() {
    assert_eq!(script(b"#!/usr/bin/env atomese\n(display 1)").out, "1");
}

#[test]
fn other_encodings_are_refused_with_the_cause() {
    assert!(
        script(b"\n(display \"caf\xe9\")")
            .err
            .contains("a.scm is not UTF-8: line 2 has the byte 0xe9")
    );
    assert!(script(b"\xff\xfe(\0)\0").err.contains("UTF-16"));
}

#[test]
fn open_files_are_flushed_after_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let text = "(define port (open-output-file \"kept\")) (display \"x\" port) (car 1)";
    Command::new(ATOMESE)
        .args(["-c", text])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(std::fs::read(folder.path().join("kept")).unwrap(), b"x");
}

#[test]
fn a_closed_pipe_ends_the_script_quietly() {
    let mut command = Command::new(ATOMESE);
    command.args(["-c", "(let loop () (display \"y\") (loop))"]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let fifo = r#"(system "mkfifo side; head -c 1 side >/dev/null &")
        (define port (open-output-file "side"))
        (do ((i 0 (+ i 1))) ((= i 200000)) (display "a line\n" port))"#;
    let dropped = r#"(display "a line" (open-output-file "/dev/full"))"#;
    for (script, cause) in [(fifo, "Broken pipe: \"side\""), (dropped, "No space left")] {
        let outcome = atomese(&["-c", script], &[], "");
        assert!(
            outcome.status == 1 && outcome.err.contains(cause),
            "{}",
            outcome.err
        );
    }
}
