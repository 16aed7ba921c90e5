//! Asking leaves no trace, fetches little, and brings nothing back that was deleted.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use crate::{ATOMESE, Process, atomese, outcome, run};

const SETTING: &str = r#"(use-modules (atomese matrix))
    (define-values (x y) (values (Variable "x") (Variable "y")))
    (define (concept variable) (TypedVariable variable (Type 'Concept)))
    (define (members group) (Meet (concept x) (Member x (Concept group))))
    (define (names results) (sort (map cog-name (cog-value->list results)) string<?))"#;

fn kept(folder: &Path, code: &str) -> String {
    outcome(atomese(
        folder,
        &["--db", "db"],
        &format!("{SETTING} {code}"),
    ))
    .unwrap()
}

fn stored(folder: &Path, code: &str) -> String {
    run(
        folder,
        &format!(r#"{SETTING} (cog-open (RedbStorage "db")) {code}"#),
    )
    .unwrap()
}

#[test]
fn a_run_that_only_asks_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    kept(
        folder.path(),
        r#"(cog-set-value! (Member (Concept "ann") (Concept "club")) (Predicate "fee") (FloatValue 3))"#,
    );
    let before = std::fs::read(folder.path().join("db")).unwrap();
    let asking = r#"(for-each (lambda (group) (cog-execute! (SizeOf (members group)))) '("club" "clbu"))
        (cog-execute! (Get (concept y) (Member (Concept "ann") y)))
        (cog-execute! (Plus (Number 1) (Number 2)))
        (page-rank (sparse-matrix (Member x y) #:weight (Predicate "fee")))
        (fetch-query (members "club") (Predicate "fee"))
        (cog-value (Concept "anne") (Predicate "age"))
        (for-each cog-execute! (list (CollectionOf (members "club")) (TypeOf (Concept "ann"))))
        (barrier)"#;
    kept(folder.path(), asking);
    assert!(std::fs::read(folder.path().join("db")).unwrap() == before);
}

#[test]
fn a_scripts_procedure_with_the_name_of_a_reader_is_not_one() {
    let folder = tempfile::tempdir().unwrap();
    kept(
        folder.path(),
        r#"(define (gather fact) fact)
        (gather (Member (Concept "ann") (Concept "club")))"#,
    );
    let found = kept(
        folder.path(),
        r#"(display (names (cog-execute! (members "club"))))"#,
    );
    assert_eq!(found.trim(), "(ann)");
}

#[test]
fn reading_a_database_that_is_not_there_says_so_and_makes_none() {
    let folder = tempfile::tempdir().unwrap();
    let asking = format!(r#"{SETTING} (cog-execute! (members "club"))"#);
    let told = atomese(folder.path(), &["--db", "db"], &asking)
        .output()
        .unwrap()
        .stderr;
    assert!(
        String::from_utf8(told)
            .unwrap()
            .contains("there is no such database")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_question_is_saved_if_something_needs_it() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"(define (ask group) (cog-execute! (members group)) (members group))
        (ask "passing")
        (Tag (ask "held")) (Define (DefinedSchema "q") (ask "named")) (store-atom (ask "stored"))
        (cog-set-value! (ask "weighted") (Item "k") (FloatValue 1))
        (cog-set-value! (Item "k") (Item "k") (LinkValue (ask "in a value")))
        (members "never run")
        (ask "held later") (barrier) (Tag (members "held later"))
        (cog-execute! (Satisfaction (And (Member x y) (Inheritance (Concept "a") (Concept "fact")))))"#;
    kept(folder.path(), code);
    let groups = r#"(write (sort (map (lambda (meet) (cog-name (gddr meet))) (cog-get-atoms 'Meet)) string<?))
        (write (map cog-count-atoms '(Satisfaction Inheritance)))
        (for-each cog-execute! (cog-get-atoms 'Meet))"#;
    for _run in 0..2 {
        assert_eq!(
            kept(folder.path(), groups),
            r#"("held" "held later" "in a value" "named" "never run" "stored" "weighted")(0 1)"#
        );
    }
}

#[test]
fn what_is_stated_is_saved_although_a_question_has_it_too() {
    let fact = r#"(Member (Concept "a") (Concept "g"))"#;
    let get = r#"(cog-execute! (Get x (Member x (Concept "g"))))"#;
    let cases = [
        (format!(r#"{get} (barrier) (Set (Concept "a"))"#), "Set", 1),
        (
            format!(r#"{get} (define sets (list (Set (Concept "a"))))"#),
            "Set",
            1,
        ),
        (
            "(for-each Number (iota 2)) (cog-execute! (Plus (Number 1) (Number 7)))".into(),
            "Number",
            2,
        ),
        (
            "(cog-execute! (Plus (Number 1) (Number 7))) (barrier) (Number 8)".into(),
            "Number",
            1,
        ),
        (
            r#"(define b (Concept "b")) (cog-execute! (Meet x (Member x b)))"#.into(),
            "Concept",
            3,
        ),
        (
            r#"(cog-execute! (members "b")) (barrier) (Concept "b")"#.into(),
            "Concept",
            3,
        ),
        (
            r#"(cog-keys (Concept "b")) (barrier) (Concept "b")"#.into(),
            "Concept",
            3,
        ),
        (
            r#"(cog-execute! (Query x (Member x (Concept "g")) (List (Item "p"))))"#.into(),
            "List",
            1,
        ),
        (
            format!(
                r#"(define rule (Rule x (Member x (Concept "g")) x)) (cog-execute! (Filter rule {fact}))"#
            ),
            "Rule",
            1,
        ),
        // Other changes take no part of a question along.
        (
            r#"(Concept "b") (cog-execute! (members "typo")) (cog-execute! (members "typo"))"#
                .into(),
            "Concept",
            3,
        ),
    ];
    for (code, ty, count) in cases {
        let folder = tempfile::tempdir().unwrap();
        kept(folder.path(), fact);
        kept(folder.path(), &code);
        assert_eq!(
            kept(folder.path(), &format!("(write (cog-count-atoms '{ty}))")),
            count.to_string(),
            "{code}"
        );
    }
}

#[test]
fn a_value_under_the_key_of_an_answer_is_saved() {
    let key = r#"(members "g") (Item "r")"#;
    for (storing, value) in [
        (
            format!(r#"(cog-set-value! {key} (StringValue "mine"))"#),
            "StringValue",
        ),
        (format!("(store-value {key})"), "UnisetValue"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        kept(
            folder.path(),
            &format!(r#"(store-atom (members "g")) (fetch-query {key}) (barrier) {storing}"#),
        );
        assert_eq!(
            kept(
                folder.path(),
                &format!("(write (cog-type (cog-value {key})))")
            ),
            value
        );
    }
}

#[test]
fn a_stored_answer_that_names_a_deleted_atom_is_found_anew() {
    let ask = r#"(define query (fetch-query (members "admins") (Item "r"))) (write (names (cog-value query (Item "r"))))"#;
    let folder = tempfile::tempdir().unwrap();
    let facts = r#"(for-each (lambda (name) (store-atom (Member (Concept name) (Concept "admins")))) '("bob" "cy"))"#;
    assert_eq!(
        stored(
            folder.path(),
            &format!(r#"{facts} {ask} (store-value query (Item "r"))"#)
        ),
        r#"("bob" "cy")"#
    );
    stored(folder.path(), r#"(cog-delete-recursive! (Concept "bob"))"#);
    assert_eq!(stored(folder.path(), ask), r#"("cy")"#);
}

#[test]
fn a_deleted_atom_stays_deleted() {
    let ask =
        r#"(write (names (cog-value (fetch-query (members "admins") (Item "r")) (Item "r"))))"#;
    let folder = tempfile::tempdir().unwrap();
    let first = format!(
        r#"(define fact (store-atom (Member (Concept "bob") (Concept "admins"))))
        (store-atom (cog-set-value! (Item "log") (Item "last") (LinkValue fact (Concept "only here"))))
        {ask} (cog-delete-recursive! (Concept "bob")) (store-atom (Member (Concept "cy") (Concept "admins"))) {ask}"#
    );
    assert_eq!(stored(folder.path(), &first), r#"("bob")("cy")"#);
    assert_eq!(stored(folder.path(), ask), r#"("cy")"#);
    let count = r#"(write (list (cog-type (car (cog-value->list (cog-value (Item "log") (Item "last"))))) (and (cog-node 'Concept "bob") #t) (and (cog-node 'Concept "only here") #t)))"#;
    for load in ["(load-atomspace)", r#"(fetch-atom (Item "log"))"#] {
        assert_eq!(
            stored(folder.path(), &format!("{load} {count}")),
            "(MemberLink #f #t)"
        );
    }
    assert_eq!(kept(folder.path(), count), "(MemberLink #f #t)");
}

#[test]
fn a_query_fetches_what_its_answer_needs() {
    let folder = tempfile::tempdir().unwrap();
    let chain = r#"(define (stop n) (Concept (number->string n))) (define (next a b) (Edge (Predicate "next") (List a b)))
        (define height (Predicate "height"))"#;
    let filling = "(do ((n 0 (+ n 1))) ((= n 500)) (next (cog-set-value! (stop n) height (FloatValue n)) (stop (+ n 1))))
        (next (stop 6) (stop 300)) (store-atomspace)";
    stored(folder.path(), &format!("{chain} {filling}"));
    for (clause, expected) in [
        ("", r#"("300" "7")"#),
        ("(Absent (next y (stop 8)))", r#"("300")"#),
        (
            "(LessThan (FloatValueOf y height) (Number 100))",
            r#"("7")"#,
        ),
    ] {
        let code = format!(
            r#"{chain} (define query (Query (VariableList (concept x) (concept y)) (And (next (stop 5) x) (next x y) {clause}) y))
            (write (names (cog-value (fetch-query query (Item "r")) (Item "r")))) (write (< (count-all) 60))"#
        );
        assert_eq!(stored(folder.path(), &code), format!("{expected}#t"));
    }
}

#[test]
fn a_server_keeps_each_request_and_no_query() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(ATOMESE);
    command
        .current_dir(folder.path())
        .args(["serve", "--db", "db", "--port", "0"])
        .env_remove("ATOMESE_TOKEN");
    let (mut server, line) = Process::start(command);
    let mut stream = TcpStream::connect(line.trim().rsplit(' ').next().unwrap()).unwrap();
    let mut replies = BufReader::new(stream.try_clone().unwrap()).lines();
    writeln!(
        stream,
        r#"sexpr
        (cog-set-value! (Member (Concept "ann") (Concept "0")) (Item "k") (FloatValue 1))"#
    )
    .unwrap();
    let mut ask = |request: &str| {
        writeln!(stream, "{request}").unwrap();
        replies.next().unwrap().unwrap()
    };
    let before = ask("(cog-get-atoms 'Atom #t)");
    for group in 0..100 {
        let ty = ["Meet", "Get"][group % 2];
        let reply = ask(&format!(
            r#"(cog-execute-cache! ({ty} (Member (Variable "x") (Concept "{}"))) (Item "r"))"#,
            group / 2
        ));
        assert_eq!(reply.contains("ann"), group < 2, "{reply}");
    }
    assert_eq!(ask("(cog-get-atoms 'Atom #t)"), before);
    assert_eq!(server.signal("KILL"), None);
    assert_eq!(
        kept(
            folder.path(),
            "(write (map cog-count-atoms '(Member Concept Meet Set)))"
        ),
        "(1 2 0 0)"
    );
}
