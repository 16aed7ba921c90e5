//! `--db`, and what is saved however a script ends.

use std::path::Path;

use atomese::storage::keep;
use atomese::types::ItemNode;
use fastrand::Rng;

use crate::spaces::{assert_same, fill};
use crate::{Process, assert_fails, atomese, outcome, run};

const NAMES: &str = "(write (sort (map cog-name (cog-get-atoms 'Item)) string<?))";

fn kept(folder: &Path, code: &str) -> Result<String, String> {
    outcome(atomese(folder, &["--db", "db"], code))
}

#[test]
fn a_space_is_kept_however_the_script_ends() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    kept(folder, r#"(cog-set-value! (Item "a") (Item "a") (LinkValue (Item "gone") (Item "x")))"#)
        .unwrap();
    kept(folder, r#"(Item "b") (cog-extract! (Item "gone")) (exit 3)"#).unwrap_err();
    assert_fails(kept(folder, r#"(cog-close) (Item "c") (cog-delete! (Item "x")) (car 1)"#), "car");
    let waiting = r#"(display "ready\n" (current-error-port)) (force-output (current-error-port)) (sleep 100)"#;
    for (signal, code, status) in [
        ("INT", "(Item \"d\")", Some(130)),
        ("TERM", "(Item \"e\")", Some(143)),
        ("KILL", "(Item \"f\") (barrier) (Item \"lost\")", None),
    ] {
        let (mut process, _) =
            Process::start(atomese(folder, &["--db", "db"], &format!("{code}{waiting}")));
        assert_fails(kept(folder, ""), "open elsewhere");
        assert_eq!(process.signal(signal), status);
    }
    assert_eq!(kept(folder, NAMES).unwrap(), r#"("a" "b" "c" "d" "e" "f")"#);
}

#[test]
fn stores_that_are_left_open_are_saved() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(cog-open (cog-set-value! (WriteBufferProxy "b") (*-proxy-parts-*) (List (RedbStorage "db") (FileStorage "f"))))
        (store-atom (Item "a")) (error "oops")"#;
    assert_fails(run(folder.path(), code), "oops");
    assert_eq!(kept(folder.path(), NAMES).unwrap(), r#"("a")"#);
    assert_eq!(run(folder.path(), &format!(r#"(load-file "f") {NAMES}"#)).unwrap(), r#"("a")"#);
}

#[test]
fn frames_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let enter = r#"(cog-set-atomspace! (AtomSpace "draft" (cog-atomspace)))"#;
    kept(folder.path(), &format!(r#"(Item "a") (Item "b") (AtomSpace (cog-atomspace)) {enter} (cog-extract! (Item "a")) (Item "c")"#)).unwrap();
    kept(folder.path(), &format!(r#"{enter} (Item "d")"#)).unwrap();
    let printed =
        kept(folder.path(), &format!("{NAMES} (write (length (load-frames))) {enter} {NAMES}"))
            .unwrap();
    assert_eq!(printed, r#"("a" "b")2("b" "c" "d")"#);
}

#[test]
fn each_barrier_saves_the_changes_since_the_last() {
    let (folder, mut rng, mut scheme) =
        (tempfile::tempdir().unwrap(), Rng::with_seed(5), atomese::interpreter());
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
                1 | 2 => atom.values().for_each(|(key, _)| _ = space.remove_value(&atom, &key)),
                _ => {}
            }
        }
        fill(&space, &mut rng, if round == 0 { 400 } else { 40 });
        scheme.eval("(use-modules (opencog persist)) (barrier)").unwrap();
        std::fs::copy(&path, &copy).unwrap();
        assert_same(&crate::suite::loaded(copy.to_str().unwrap()), &space);
    }
}

#[test]
fn a_value_that_cannot_be_saved_costs_no_other_change() {
    let (folder, mut scheme) = (tempfile::tempdir().unwrap(), atomese::interpreter());
    let (space, queue) = (scheme.vm().context().space().clone(), atomese::atomspace::Queue::new());
    keep(&mut scheme, folder.path().join("live")).unwrap();
    let save = "(use-modules (opencog persist)) (barrier)";
    let a = space.node(ItemNode, "a").unwrap();
    space.set_value(&a, &a, [1.0]).unwrap();
    scheme.eval(save).unwrap();
    queue.push(queue.clone().into()).unwrap();
    space.set_value(&a, &a, queue).and_then(|_| space.node(ItemNode, "b")).unwrap();
    assert_fails(scheme.eval(save), "all was saved but the value of (Item \"a\")");
    std::fs::copy(folder.path().join("live"), folder.path().join("db")).unwrap();
    let code = format!(r#"{NAMES} (display (cog-value (Item "a") (Item "a")))"#);
    assert_eq!(kept(folder.path(), &code).unwrap(), "(\"a\" \"b\")(FloatValue 1)\n");
}

#[test]
fn what_a_save_would_spoil_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(cog-open (RedbStorage "db"))
        (for-each (lambda (root) (store-frames (AtomSpace (string-append root "'s") (AtomSpace root)))) '("one" "two"))"#;
    run(folder.path(), code).unwrap();
    assert_fails(kept(folder.path(), ""), "its frame `two` does not lie over its base");
    for (place, cause) in [("new.scm", "not an Atomese file"), ("file://new", "not a URL")] {
        assert_fails(outcome(atomese(folder.path(), &["--db", place], "")), cause);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_kept_stream_calls_the_next_scripts_procedure() {
    let folder = tempfile::tempdir().unwrap();
    let stream = r#"(FormulaStream (ExecutionOutput (GroundedSchema "scm: size") (List)))"#;
    kept(folder.path(), &format!(r#"(cog-set-value! (Item "a") (Item "a") {stream})"#)).unwrap();
    let show = r#"(define (size) (FloatValue 42)) (display (cog-value (Item "a") (Item "a")))"#;
    assert!(kept(folder.path(), show).unwrap().contains("; (FloatValue 42)"));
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
