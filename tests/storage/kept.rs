//! `--db`, and what is saved however a script ends.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use atomese::storage::keep;
use atomese::types::ItemNode;
use fastrand::Rng;

use crate::spaces::{assert_same, fill};
use crate::{Process, assert_fails, atomese, outcome, run};

const NAMES: &str = "(write (sort (map cog-name (cog-get-atoms 'Item)) string<?))";

const WAIT: &str =
    r#"(display "ready\n" (current-error-port)) (force-output (current-error-port)) (sleep 100)"#;

fn kept(folder: &Path, code: &str) -> Result<String, String> {
    outcome(atomese(folder, &["--db", "db"], code))
}

#[test]
fn only_a_good_end_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    kept(
        folder,
        r#"(cog-set-value! (Item "a") (Item "a") (LinkValue (Item "gone") (Item "x")))"#,
    )
    .unwrap();
    kept(
        folder,
        r#"(Item "b") (cog-extract! (Item "gone")) (exit 0)"#,
    )
    .unwrap();
    assert_fails(
        kept(folder, r#"(Item "lost") (exit 3)"#),
        "as at its last barrier",
    );
    let failing =
        r#"(Item "c") (cog-delete! (Item "x")) (cog-close) (cog-extract! (Item "c")) (car 1)"#;
    assert_fails(kept(folder, failing), "as at its last barrier");
    for (signal, code, status) in [
        ("INT", r#"(store-atom (Item "d"))"#, Some(130)),
        ("TERM", r#"(store-atom (Item "e"))"#, Some(143)),
        ("KILL", r#"(Item "f") (barrier)"#, None),
    ] {
        let (mut process, _) = Process::start(atomese(
            folder,
            &["--db", "db"],
            &format!(r#"{code} (Item "lost") {WAIT}"#),
        ));
        assert_fails(kept(folder, ""), "open elsewhere");
        assert_eq!(process.signal(signal), status);
    }
    let mut talker = atomese(
        folder,
        &["--db", "db"],
        r#"(Item "lost") (while #t (display "more\n"))"#,
    );
    let mut talker = Process(
        talker
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    drop(talker.0.stdout.take());
    assert_eq!(talker.0.wait().unwrap().code(), Some(141));
    assert_eq!(kept(folder, NAMES).unwrap(), r#"("a" "b" "c" "d" "e" "f")"#);
}

#[test]
fn what_a_store_was_given_survives_a_signal() {
    for (signal, url) in [
        ("TERM", "redb://db"),
        ("USR1", "file://log.scm"),
        ("PWR", "redb://db"),
        ("ABRT", "redb://db"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let open = format!("(cog-open (StorageNode {url:?}))");
        let (mut process, _) = Process::start(atomese(
            folder.path(),
            &[],
            &format!(r#"{open} (store-atom (Item "a")) {WAIT}"#),
        ));
        assert!(process.signal(signal).is_some_and(|status| status > 128));
        assert_eq!(
            run(folder.path(), &format!("{open} (load-atomspace) {NAMES}")).unwrap(),
            r#"("a")"#
        );
    }
}

/// The command, started by a shell that first runs `setup`.
fn after(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!("{setup}; exec \"$@\""))
        .arg("sh")
        .arg(command.get_program())
        .args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap());
    shell
}

#[test]
fn a_hang_up_that_was_ignored_stays_so() {
    let folder = tempfile::tempdir().unwrap();
    let code =
        r#"(system* "sh" "-c" (format #f "kill -HUP ~a" (getpid))) (usleep 200000) (Item "late")"#;
    outcome(after(
        "trap '' HUP",
        &atomese(folder.path(), &["--db", "db"], code),
    ))
    .unwrap();
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("late")"#);
}

#[test]
fn running_out_of_memory_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(Item "a") (barrier) (define name (make-string 4000000 #\x))
        (do ((i 0 (+ i 1))) (#f) (Item (string-append name (number->string i))))"#;
    let command = atomese(folder.path(), &["--db", "db", "--device", "cpu"], code);
    assert_fails(
        outcome(after("ulimit -v 1500000", &command)),
        "out of memory; the database is as at",
    );
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("a")"#);
}

#[test]
fn the_repl_keeps_each_entry() {
    let folder = tempfile::tempdir().unwrap();
    let mut repl = Command::new(crate::ATOMESE);
    repl.current_dir(folder.path())
        .args(["--db", "db"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped());
    let mut repl = Process(repl.stdout(Stdio::null()).spawn().unwrap());
    writeln!(
        repl.0.stdin.as_ref().unwrap(),
        r#"(use-modules (opencog)) (Item "a") (begin {WAIT})"#
    )
    .unwrap();
    repl.0
        .stderr
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    assert_eq!(repl.signal("KILL"), None);
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("a")"#);
}

#[test]
fn readers_share_a_database_and_cannot_change_it() {
    let folder = tempfile::tempdir().unwrap();
    let reader = |code: &str| atomese(folder.path(), &["--db", "db", "--read-only"], code);
    kept(folder.path(), r#"(Item "a")"#).unwrap();
    let (_first, _) = Process::start(reader(WAIT));
    let asking = format!(
        r#"(cog-execute! (Meet (List (Variable "x") (Concept "new") (Concept "new")))) (barrier) {NAMES}"#
    );
    assert_eq!(outcome(reader(&asking)).unwrap(), r#"("a")"#);
    assert_fails(outcome(reader(r#"(Item "b")"#)), "for reading only");
}

#[test]
fn a_dropped_interpreter_saves_its_space_and_its_stores() {
    let folder = tempfile::tempdir().unwrap();
    let mut scheme = atomese::interpreter();
    keep(&mut scheme, folder.path().join("db")).unwrap();
    let side = folder.path().join("side");
    scheme
        .eval(&format!(
            r#"{} (cog-open (RedbStorage {side:?})) (store-atom (Item "a"))"#,
            crate::MODULES
        ))
        .unwrap();
    drop(scheme);
    for file in ["db", "side"] {
        assert_eq!(
            outcome(atomese(folder.path(), &["--db", file], NAMES)).unwrap(),
            r#"("a")"#
        );
    }
}

#[test]
fn every_space_that_a_script_makes_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let over_read_only =
        r#"(cog-atomspace-ro!) (cog-set-atomspace! (AtomSpace "over" (cog-atomspace))) (Item "b")"#;
    kept(
        folder.path(),
        r#"(cog-set-atomspace! (AtomSpace "apart")) (Item "a")"#,
    )
    .unwrap();
    kept(folder.path(), over_read_only).unwrap();
    let show = format!("(for-each (lambda (top) (cog-set-atomspace! top) {NAMES}) (load-frames))");
    let mut lists = Vec::from_iter(
        kept(folder.path(), &show)
            .unwrap()
            .split_inclusive(')')
            .map(String::from),
    );
    lists.sort();
    assert_eq!(lists, [r#"("a")"#, r#"("b")"#]);
}

#[test]
fn frames_over_a_read_only_space_and_named_spaces_keep_their_own_atoms() {
    let show = format!("(for-each (lambda (top) (cog-set-atomspace! top) {NAMES}) (load-frames))");
    let over = r#"(define base (cog-atomspace)) (cog-atomspace-ro!) (cog-set-atomspace! (AtomSpace base)) (Item "a") (cog-set-atomspace! base)"#;
    let apart = r#"(cog-set-atomspace! (AtomSpace "other")) (store-atom (Item "a"))"#;
    let named = over.replace("(AtomSpace base)", r#"(AtomSpace "over" base)"#);
    for (code, runs, tops) in [
        (over, 1, r#"("a")"#),
        (&named, 2, r#"("a")"#),
        (apart, 2, r#"()("a")"#),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..runs {
            kept(folder.path(), code).unwrap();
        }
        assert_eq!(kept(folder.path(), &show).unwrap(), tops);
    }
}

#[test]
fn a_signal_saves_what_was_stored_as_it_was_and_no_half_of_a_transaction() {
    let show = r#"(write (map (lambda (name) (map (lambda (key) (cog-value-ref (Item name) key 0)) (cog-keys (Item name)))) '("a" "b")))
        (write (length (cog-incoming-set (cog-atomspace))))"#;
    let cases = [
        (
            r#"(cog-delete! (Item "a")) (store-atom (cog-set-value! (Item "a") (Item "new") (FloatValue 2)))"#,
            "((2.0) ())0",
        ),
        (
            r#"(with-transaction (lambda () (store-atom (cog-inc-value! (Item "a") (Item "k") -7 0)) (cog-inc-value! (Item "b") (Item "k") 7 0)))"#,
            "((3.0) (7.0))0",
        ),
        (
            r#"(cog-push-atomspace) (store-atom (Item "passing"))"#,
            "((10.0) ())0",
        ),
    ];
    for (code, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        kept(
            folder.path(),
            r#"(cog-set-value! (Item "a") (Item "k") (FloatValue 10))"#,
        )
        .unwrap();
        let (mut process, _) = Process::start(atomese(
            folder.path(),
            &["--db", "db"],
            &format!("{code} {WAIT}"),
        ));
        assert_eq!(process.signal("TERM"), Some(143));
        assert_eq!(kept(folder.path(), show).unwrap(), expected, "{code}");
    }
}

#[test]
fn values_that_change_in_place_are_saved_again() {
    let setting = r#"(use-modules (opencog opencl)) (define k (Item "k"))
        (define (twice! vector) (opencl-result (opencl-call (opencl-open "k.cl" "kernel void twice(global double *x) { x[get_global_id(0)] *= 2; }") "twice" vector)))
        (define members (Meet (Member (Variable "x") k)))"#;
    let show = r#"(write (list (cog-value->list (cog-value (Item "vector") k)) (cog-arity (cog-value (Item "found") k))))"#;
    let first = r#"(define vector (OpenclFloatValue 1 2))
        (cog-set-value! (Item "vector") k vector) (cog-set-value! (Item "found") k (cog-execute! members)) (barrier)
        (twice! vector) (Member k k) (cog-execute! members)"#;
    let folder = tempfile::tempdir().unwrap();
    let run = |code: &str| kept(folder.path(), &format!("{setting} {code}")).unwrap();
    run(first);
    assert_eq!(run(show), "((2.0 4.0) 1)");
    run(r#"(twice! (cog-value (Item "vector") k))"#);
    assert_eq!(run(show), "((4.0 8.0) 1)");
}

#[test]
fn an_increment_reaches_singles() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(update-value (cog-set-value! (Item "a") (Item "a") (Float32Value 1)) (Item "a") (FloatValue 10))"#;
    kept(folder.path(), code).unwrap();
    assert_eq!(
        kept(
            folder.path(),
            r#"(display (cog-value (Item "a") (Item "a")))"#
        )
        .unwrap(),
        "(Float32Value 11)\n"
    );
}

#[test]
fn stores_that_are_left_open_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(cog-open (cog-set-value! (WriteBufferProxy "b") (*-proxy-parts-*) (List (RedbStorage "db") (FileStorage "f"))))
        (store-atom (Item "a")) (error "oops")"#;
    assert_fails(run(folder.path(), code), "oops");
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("a")"#);
    assert_eq!(
        run(folder.path(), &format!(r#"(load-file "f") {NAMES}"#)).unwrap(),
        r#"("a")"#
    );
}

#[test]
fn frames_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let enter = r#"(cog-set-atomspace! (AtomSpace "draft" (cog-atomspace)))"#;
    kept(folder.path(), &format!(r#"(Item "a") (Item "b") (AtomSpace (cog-atomspace)) {enter} (cog-extract! (Item "a")) (Item "c")"#)).unwrap();
    kept(folder.path(), &format!(r#"{enter} (Item "d")"#)).unwrap();
    let printed = kept(
        folder.path(),
        &format!("{NAMES} (write (length (load-frames))) {enter} {NAMES}"),
    )
    .unwrap();
    assert_eq!(printed, r#"("a" "b")2("b" "c" "d")"#);
}

#[test]
fn each_barrier_saves_the_changes_since_the_last() {
    let (folder, mut rng, mut scheme) = (
        tempfile::tempdir().unwrap(),
        Rng::with_seed(5),
        atomese::interpreter(),
    );
    let (space, path, copy) = (
        scheme.vm().context().space().clone(),
        folder.path().join("db"),
        folder.path().join("copy"),
    );
    keep(&mut scheme, &path).unwrap();
    for round in 0..8 {
        for atom in space.atoms().filter(|it| it.members().len() == 3) {
            match rng.u8(..8) {
                0 => _ = space.extract(&atom),
                1 | 2 => atom
                    .values()
                    .for_each(|(key, _)| _ = space.remove_value(&atom, &key)),
                _ => {}
            }
        }
        fill(&space, &mut rng, if round == 0 { 400 } else { 40 });
        scheme
            .eval("(use-modules (opencog persist)) (barrier)")
            .unwrap();
        std::fs::copy(&path, &copy).unwrap();
        assert_same(&crate::suite::loaded(copy.to_str().unwrap()), &space);
    }
}

#[test]
fn a_value_that_cannot_be_saved_costs_no_other_change() {
    let (folder, mut scheme) = (tempfile::tempdir().unwrap(), atomese::interpreter());
    let (space, queue) = (
        scheme.vm().context().space().clone(),
        atomese::atomspace::Queue::new(),
    );
    keep(&mut scheme, folder.path().join("live")).unwrap();
    let save = "(use-modules (opencog persist)) (barrier)";
    let a = space.node(ItemNode, "a").unwrap();
    space.set_value(&a, &a, [1.0]).unwrap();
    scheme.eval(save).unwrap();
    queue.push(queue.clone().into()).unwrap();
    space
        .set_value(&a, &a, queue)
        .and_then(|_| space.node(ItemNode, "b"))
        .unwrap();
    assert_fails(
        scheme.eval(save),
        "all was saved but the value of (Item \"a\")",
    );
    std::fs::copy(folder.path().join("live"), folder.path().join("db")).unwrap();
    let code = format!(r#"{NAMES} (display (cog-value (Item "a") (Item "a")))"#);
    assert_eq!(
        kept(folder.path(), &code).unwrap(),
        "(\"a\" \"b\")(FloatValue 1)\n"
    );
}

#[test]
fn only_a_database_keeps_a_space() {
    let folder = tempfile::tempdir().unwrap();
    for (place, cause) in [
        ("new.scm", "not an Atomese file"),
        ("file://new", "not a URL"),
    ] {
        assert_fails(outcome(atomese(folder.path(), &["--db", place], "")), cause);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_kept_stream_calls_the_next_scripts_procedure() {
    let folder = tempfile::tempdir().unwrap();
    let stream = r#"(FormulaStream (ExecutionOutput (GroundedSchema "scm: size") (List)))"#;
    kept(
        folder.path(),
        &format!(r#"(cog-set-value! (Item "a") (Item "a") {stream})"#),
    )
    .unwrap();
    let show = r#"(define (size) (FloatValue 42)) (display (cog-value (Item "a") (Item "a")))"#;
    assert!(
        kept(folder.path(), show)
            .unwrap()
            .contains("; (FloatValue 42)")
    );
}

#[test]
fn spaces_without_names_are_the_same_atoms_in_the_next_run() {
    let folder = tempfile::tempdir().unwrap();
    let first = r#"(for-each Number (iota 40)) (Set (AtomSpace) (Item "a"))
        (cog-set-value! (cog-atomspace) (Item "a") (LinkValue (cog-atomspace)))"#;
    kept(folder.path(), first).unwrap();
    let second = r#"(write (equal? (cog-atomspace) (cog-value-ref (cog-atomspace) (Item "a") 0)))
        (cog-extract! (car (cog-get-atoms 'Set))) (cog-set-value! (cog-atomspace) (Item "a") #f)"#;
    assert_eq!(kept(folder.path(), second).unwrap(), "#t");
    let third = "(write (list (map cog-count-atoms '(Set AtomSpace)) (cog-keys (cog-atomspace))))";
    assert_eq!(kept(folder.path(), third).unwrap(), "((0 1) ())");
}

#[test]
fn a_barrier_saves_the_space_while_another_store_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(cog-open (FileStorage "side")) (Item "a") (barrier)
        (display "ready\n" (current-error-port)) (force-output (current-error-port)) (sleep 100)"#;
    let (mut process, _) = Process::start(atomese(folder.path(), &["--db", "db"], code));
    assert_eq!(process.signal("KILL"), None);
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("a")"#);
}
