//! What a commit writes is a state that existed, and reopens as that state.

use std::collections::BTreeSet;
use std::process::Stdio;

use atomese::storage::Database;
use atomese::types::{self, *};
use atomese::{Atom, AtomSpace, Error, Value};
use fastrand::Rng;

use crate::spaces::describe;
use crate::{Process, assert_fails, atomese, outcome, run};

const FRAMES: [&str; 4] = ["a", "b", "c", "d"];

fn frames(base: &AtomSpace) -> Vec<AtomSpace> {
    let listed = FRAMES
        .iter()
        .filter_map(|name| base.find_node(types::AtomSpace, name)?.to_space());
    [base.clone()].into_iter().chain(listed).collect()
}

/// What each frame sees, which frame each atom and member is from, and the frames' settings.
fn state(base: &AtomSpace) -> BTreeSet<String> {
    let home = |atom: &Atom| {
        atom.space()
            .filter(|home| home != base)
            .map(|home| home.name().to_owned())
    };
    let mut lines = BTreeSet::new();
    for space in frames(base) {
        let name = if space == *base { "base" } else { space.name() };
        lines.insert(format!(
            "{name}: {} {}",
            space.is_read_only(),
            space.is_copy_on_write()
        ));
        lines.extend(
            describe(&space)
                .into_iter()
                .map(|line| format!("{name}: {line}")),
        );
        for atom in space.atoms().filter(|atom| atom.to_space().is_none()) {
            let members = Vec::from_iter(atom.members().iter().map(home));
            lines.insert(format!(
                "{name}: {atom:?} of {:?} over {members:?}",
                home(&atom)
            ));
        }
    }
    lines
}

/// Makes the same change for the same seed.
fn change(base: &AtomSpace, seed: u64) -> Result<(), Error> {
    let mut random = Rng::with_seed(seed);
    let frames = frames(base);
    let space = &frames[random.usize(..frames.len())];
    let mut node = || Atom::node(ConceptNode, &random.usize(..6).to_string());
    let [first, second, key] = [node()?, node()?, node()?];
    let list = Atom::link(ListLink, &[&first, &second])?;
    let choices = [first.clone(), Atom::link(TagLink, &[&list, &key])?, list];
    let atom = &choices[random.usize(..3)];
    match random.usize(..100) {
        0 if space != base => space.clear()?,
        1..8 => {
            let frame = AtomSpace::with_parents(
                Some(FRAMES[random.usize(..4)]),
                std::slice::from_ref(space),
            )?;
            base.add(frame.as_atom())?;
        }
        8 if !frames.iter().any(|other| other.parents().contains(space)) => {
            _ = base.extract(space.as_atom())?
        }
        9..12 => space.set_copy_on_write(random.bool()),
        12..15 => space.set_read_only(random.usize(..3) == 0),
        15..22 => _ = space.extract(atom)?,
        22..37 => _ = space.extract_recursive(atom)?,
        37..50 => _ = space.set_value(atom, &key, [random.f64()])?,
        50..54 => _ = space.set_value(atom, &key, Value::from(space.add(&second)?))?,
        54..58 => _ = space.increment(atom, &key, 0, &[1.0])?,
        58..64 => _ = space.remove_value(atom, &key)?,
        64..69 => _ = space.link(StateLink, &[&first, &second])?,
        69..76 => base.transaction(|| {
            (0..random.usize(..6)).for_each(|_| drop(change(base, random.u64(..))));
            if random.bool() {
                Ok(())
            } else {
                Err(Error::from("no"))
            }
        })?,
        _ => _ = space.add(atom)?,
    }
    Ok(())
}

#[track_caller]
fn assert_state(found: &AtomSpace, expected: &BTreeSet<String>, place: &str) {
    let found = state(found);
    let lost = Vec::from_iter(expected.difference(&found).take(4));
    let extra = Vec::from_iter(found.difference(expected).take(4));
    assert!(
        found == *expected,
        "{place}: lost {lost:#?}\nand gained {extra:#?}"
    );
}

#[test]
fn random_programs_reopen_as_they_were() {
    let programs = std::env::var("ATOMESE_PROGRAMS").map_or(40, |count| count.parse().unwrap());
    for seed in 0..programs {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let mut random = Rng::with_seed(seed);
        let mut database = Database::open(&path).unwrap();
        // The model is a space that never closes, and gets only the changes that are kept.
        let model = AtomSpace::new();
        for round in 0..10 {
            let place = format!("seed {seed}, round {round}");
            let changes = Vec::from_iter((0..random.usize(..40)).map(|_| random.u64(..)));
            changes
                .iter()
                .for_each(|&seed| drop(change(database.space(), seed)));
            match random.usize(..5) {
                0 => database.roll_back().unwrap(),
                choice => {
                    changes.iter().for_each(|&seed| drop(change(&model, seed)));
                    database.commit().unwrap();
                    if choice > 2 {
                        drop(database);
                        database = Database::open(&path).unwrap();
                    }
                }
            }
            assert_state(database.space(), &state(&model), &place);
        }
    }
}

#[test]
fn a_commit_reads_and_writes_only_what_changed() {
    let written = |size: usize| {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path().join("db")).unwrap();
        let atoms = database
            .space()
            .nodes(
                ItemNode,
                &Vec::from_iter((0..size).map(|number| number.to_string())),
            )
            .unwrap();
        atoms
            .iter()
            .for_each(|atom| drop(database.space().set_value(atom, &atoms[0], [1.0])));
        database.commit().unwrap();
        database
            .space()
            .increment(&atoms[1], &atoms[0], 0, &[1.0])
            .unwrap();
        database.space().extract(&atoms[2]).unwrap();
        let work = allocation_counter::measure(|| database.commit().unwrap()).bytes_total;
        let before = std::fs::read(folder.path().join("db")).unwrap();
        database.commit().unwrap();
        assert!(
            std::fs::read(folder.path().join("db")).unwrap() == before,
            "a commit of nothing wrote"
        );
        work
    };
    let [small, large] = [2000, 40_000].map(written);
    assert!(large < 2 * small, "{small} bytes, and then {large}");
}

#[test]
fn a_kill_beside_transactions_leaves_the_total_and_the_order() {
    let folder = tempfile::tempdir().unwrap();
    let setting = r#"(use-modules (ice-9 threads))
        (define key (Predicate "n"))
        (define (read-all type) (map (lambda (n) (cog-value-ref (type (number->string n)) key 0)) (iota 10)))
        (define (add! type n amount) (cog-inc-value! (type (number->string n)) key amount 0))"#;
    let writing = r#"(for-each (lambda (n) (add! Item n 0) (cog-set-value! (Concept (number->string n)) key (FloatValue 0))) (iota 10))
        (define (forever work) (call-with-new-thread (lambda () (while #t (work)))))
        (define (transfer) (with-transaction (lambda () (add! Item (random 10) -1) (add! Item (random 10) 1))))
        (forever transfer) (forever transfer)
        (forever (lambda () (for-each (lambda (n) (add! Concept n 1)) (iota 10))))
        (usleep 20000) (barrier) (display "ready\n" (current-error-port)) (force-output (current-error-port))
        (while #t (barrier))"#;
    let checking = "(define stamps (read-all Concept))
        (write (list (apply + (read-all Item)) (apply >= stamps) (<= (- (car stamps) (apply min stamps)) 1)))";
    for round in 0..6 {
        let mut writer = atomese(
            folder.path(),
            &["--db", "db"],
            &format!("{setting} {writing}"),
        );
        writer.stdout(Stdio::null());
        let (process, line) = Process::start(writer);
        assert_eq!(line, "ready\n");
        std::thread::sleep(std::time::Duration::from_millis(17 * round));
        drop(process);
        assert_eq!(
            outcome(atomese(
                folder.path(),
                &["--db", "db"],
                &format!("{setting} {checking}")
            ))
            .unwrap(),
            "(0.0 #t #t)"
        );
    }
}

#[test]
fn a_transaction_takes_in_its_threads_files_and_stores() {
    let folder = tempfile::tempdir().unwrap();
    let records = String::from_iter((0..30_000).map(|number| format!("(Item \"{number}\")\n")));
    std::fs::write(folder.path().join("items.scm"), records).unwrap();
    std::fs::write(
        folder.path().join("edges.csv"),
        format!(
            "source,target\n{}",
            String::from_iter((0..10_000).map(|n| format!("a{n},b\n")))
        ),
    )
    .unwrap();
    let code = r#"(use-modules (ice-9 threads) (opencog interchange))
        (cog-open (RedbStorage "db"))
        (define (work name)
          (store-atom (Item name))
          (join-thread (call-with-new-thread (lambda () (Item "of a thread"))))
          (load-file "items.scm")
          (import-file "edges.csv"))
        (catch 'no (lambda () (with-transaction (lambda () (work "lost") (throw 'no)))) list)
        (write (map cog-count-atoms '(Item Concept)))
        (with-transaction (lambda () (work "kept")))
        (write (map cog-count-atoms '(Item Concept)))
        (cog-set-atomspace! (AtomSpace)) (load-atomspace) (write (map cog-name (cog-get-atoms 'Item)))"#;
    assert_eq!(
        run(folder.path(), code).unwrap(),
        r#"(0 0)(30002 10001)("kept")"#
    );
    assert_fails(
        run(
            folder.path(),
            r#"(cog-open (RedbStorage "db")) (with-transaction barrier)"#,
        ),
        "cannot be part of a transaction",
    );
}

#[test]
fn a_transaction_stores_values_as_they_were_given() {
    let folder = tempfile::tempdir().unwrap();
    let open = r#"(cog-open (RedbStorage "db")) (define k (Item "k"))"#;
    let storing = r#"(with-transaction (lambda ()
        (cog-extract! (store-atom (cog-set-value! (Item "a") k (FloatValue 1))))
        (store-value (cog-set-value! (fetch-atom (Item "b")) k (FloatValue 2)) k)
        (cog-inc-value! (Item "b") k 5 0)))"#;
    run(folder.path(), &format!("{open} {storing}")).unwrap();
    let show =
        r#"(write (map (lambda (name) (cog-value-ref (fetch-atom (Item name)) k 0)) '("a" "b")))"#;
    assert_eq!(
        run(folder.path(), &format!("{open} {show}")).unwrap(),
        "(1.0 2.0)"
    );
    let too_soon = "(with-transaction (lambda () (fetch-atom (store-atom k))))";
    assert_fails(
        run(folder.path(), &format!("{open} {too_soon}")),
        "cannot be part of a transaction",
    );
}

#[test]
fn a_thread_of_a_transaction_has_its_own_transactions_to_itself() {
    let folder = tempfile::tempdir().unwrap();
    let setting = r#"(use-modules (ice-9 threads)) (define k (Item "k"))
        (define (failing-thread)
          (let* ((has-begun #f)
                 (work (lambda () (cog-inc-value! k k 1 0) (set! has-begun #t) (usleep 100000) (Item "late") (throw 'no)))
                 (thread (call-with-new-thread (lambda () (catch 'no (lambda () (with-transaction work)) list)))))
            (while (not has-begun) (usleep 1000))
            thread))"#;
    let show = r#"(write (list (cog-node 'Item "late") (and=> (cog-value k k) cog-value->list)))"#;
    let beside = "(with-transaction (lambda () (let ((thread (failing-thread))) (cog-inc-value! k k 10 0) (join-thread thread))))";
    for (code, expected) in [
        (beside, "(#f (10.0))"),
        ("(join-thread (with-transaction failing-thread))", "(#f #f)"),
    ] {
        assert_eq!(
            run(folder.path(), &format!("{setting} {code} {show}")).unwrap(),
            expected
        );
    }
}

#[test]
fn named_spaces_stay_apart() {
    let folder = tempfile::tempdir().unwrap();
    let enter = |name: &str| {
        format!(r#"(cog-open (RedbStorage "db")) (cog-set-atomspace! (AtomSpace "{name}"))"#)
    };
    for name in ["lisbon", "bergen"] {
        run(
            folder.path(),
            &format!(r#"{} (Item "{name}") (store-atomspace)"#, enter(name)),
        )
        .unwrap();
    }
    for name in ["lisbon", "bergen"] {
        let code = format!(
            "{} (load-atomspace) (display (map cog-name (cog-get-atoms 'Item)))",
            enter(name)
        );
        assert_eq!(run(folder.path(), &code).unwrap(), format!("({name})"));
    }
}

#[test]
fn a_message_loads_each_frames_own_values() {
    let folder = tempfile::tempdir().unwrap();
    let setting = r#"(define node (cog-open (RedbStorage "db"))) (define (set-to! n) (store-atom (cog-set-value! (Item "a") (Item "a") (FloatValue n))))"#;
    run(folder.path(), &format!(r#"{setting} (set-to! 1) (cog-set-atomspace! (AtomSpace "top" (cog-atomspace))) (set-to! 2)"#)).unwrap();
    let code = r#"(cog-set-atomspace! (car (load-frames))) (cog-set-value! node (*-load-atoms-of-type-*) (Type 'Item))
        (display (cog-value-ref (Item "a") (Item "a") 0))"#;
    assert_eq!(
        run(folder.path(), &format!("{setting} {code}")).unwrap(),
        "2.0"
    );
}

#[test]
fn a_transaction_that_cannot_be_saved_is_undone() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("inner");
    let path = inner.join("db");
    std::fs::create_dir(&inner).unwrap();
    let database = Database::open(&path).unwrap();
    let pay = |space: &AtomSpace| {
        let ann = space.node(ConceptNode, "ann")?;
        space.increment(&ann, &ann, 0, &[10.0])
    };
    std::fs::remove_dir(&inner).unwrap();
    assert!(database.transaction(pay).is_err() && database.space().is_empty());
    std::fs::create_dir(&inner).unwrap();
    database.transaction(|_| database.transaction(pay)).unwrap();
    database.close().unwrap();

    let database = Database::open_read_only(&path).unwrap();
    assert!(database.transaction(pay).is_err());
    let ann = database.space().find_node(ConceptNode, "ann").unwrap();
    assert_eq!(ann.value(&ann), Some([10.0].into()));
}

#[test]
fn transactions_and_commits_of_many_threads_all_count() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let database = Database::open(&path).unwrap();
    let ann = database.space().node(ConceptNode, "ann").unwrap();
    let pay = |space: &AtomSpace| space.increment(&ann, &ann, 0, &[1.0]);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for _ in 0..10 {
                    database.transaction(pay).unwrap();
                    database
                        .space()
                        .transaction(|| database.transaction(pay))
                        .unwrap();
                    database.commit().unwrap();
                }
            });
        }
    });
    database.close().unwrap();
    let database = Database::open(&path).unwrap();
    let ann = database.space().find_node(ConceptNode, "ann").unwrap();
    assert_eq!(ann.value(&ann), Some([60.0].into()));
}
