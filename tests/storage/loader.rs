//! Data files as people save them, and files that are long enough to be read in pieces.

use atomese::types::*;
use atomese::{Atom, AtomSpace, Value, load_text};

fn loaded(text: impl AsRef<[u8]>) -> (AtomSpace, Result<(), String>) {
    let space = AtomSpace::new();
    let outcome = load_text(&space, "data.scm", text.as_ref());
    (space, outcome.map_err(|error| error.report(false)))
}

fn listing(text: impl AsRef<[u8]>) -> Vec<String> {
    let (space, outcome) = loaded(text);
    outcome.unwrap();
    let mut lines: Vec<_> = space
        .atoms()
        .map(|atom| format!("{atom:?} {:?}", Vec::from_iter(atom.values())))
        .collect();
    lines.sort();
    lines
}

fn many(record: impl Fn(usize) -> String) -> String {
    (0..40_000).map(record).collect()
}

#[test]
fn the_way_that_a_file_was_saved_does_not_matter() {
    let clean = "; title\n(Edge (Predicate \"a\\\"b\")\n  (List (Concept \"two\nlines\") (Number 1 2.5)))\n\n(Item \"é\" (alist (cons (Item \"k\") (BoolValue 1 #f))))";
    let expected = listing(clean);
    assert_eq!(expected.len(), 7);
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}\n\u{feff}{clean}"),
        clean.replace("  ", "\t#| why |#"),
        format!("{clean}; no line end"),
    ] {
        assert_eq!(listing(&saved), expected, "{saved:?}");
    }
}

#[test]
fn a_cut_inside_a_record_a_string_or_a_comment_loses_nothing() {
    let plain = listing(many(|n| {
        format!("(List (Item \"{n}\\n(x\") (Item \"b\"))\n")
    }));
    assert_eq!(plain.len(), 80_001);
    assert!(
        listing(many(|n| format!(
            "(List\n(Item \"{n}\n(x\")\n(Item \"b\")) ; (Item \"no\")\n"
        ))) == plain
    );
    assert!(
        listing(many(|n| format!(
            "(List (Item \"{n}\\n(x\") (Item \"b\"))#|\n(Item \"no\")\n|#"
        ))) == plain
    );
    let one_record = format!(
        "(List\n{})",
        many(|n| format!("(Item \"{n}\")\n")).repeat(12)
    );
    assert_eq!(
        loaded(one_record)
            .0
            .atoms_of_type(ListLink)
            .next()
            .unwrap()
            .members()
            .len(),
        480_000
    );
}

#[test]
fn later_records_win_across_pieces() {
    let values = many(|n| {
        format!(
            "(Item \"{}\" (alist (cons (Item \"k\") (FloatValue {n}))))\n",
            n % 10
        )
    });
    let states = many(|n| format!("(State (Item \"0\") (Number {n}))\n"));
    let (space, outcome) = loaded(values + &states + "(cog-extract! (Item \"1\"))");
    outcome.unwrap();
    let item = |name| space.find_node(ItemNode, name);
    assert_eq!(
        item("3").unwrap().value(&item("k").unwrap()),
        Some(Value::from([39_993.0]))
    );
    assert_eq!(
        space
            .binding(StateLink, &item("0").unwrap())
            .as_ref()
            .map(Atom::name),
        Some("39999")
    );
    assert_eq!(item("1"), None);
}

#[test]
fn a_fault_has_its_place_and_ends_the_loading() {
    let faults = [
        ("  (Concpt \"a\")", ":40001:4", "did you mean `Concept`"),
        ("(Pow (Number 1))", ":40001:1", "it takes 2 members"),
        (
            "(List (FloatValue 1))",
            ":40001:8",
            "an atom must stand here",
        ),
        (
            "(Number 1,5)",
            ":40001:9",
            "expected a number, but found `1,5`",
        ),
        ("(define a 1)", ":40001:2", "run Scheme with `load`"),
        (")", ":40001:1", "closes nothing"),
        ("(List", ":40001:1", "the file ends before"),
    ];
    for (fault, place, cause) in faults {
        let (space, outcome) = loaded(
            many(|n| format!("(Item \"{n}\")\n"))
                + fault
                + &many(|n| format!("\n(Concept \"{n}\")")),
        );
        let report = outcome.unwrap_err();
        assert!(
            report.contains(&format!("data.scm{place}")) && report.contains(cause),
            "{report}"
        );
        assert_eq!(
            (space.count(ItemNode), space.count(ConceptNode)),
            (40_000, 0),
            "{fault}"
        );
    }
}

#[test]
fn another_encoding_is_named() {
    let cause = |bytes: &[u8]| loaded(bytes).1.unwrap_err();
    assert!(cause(b"\xff\xfe(\0").contains("UTF-16"));
    assert!(cause(b"(Item \"caf\xe9\")").contains("the byte 0xe9 is not UTF-8"));
    assert!(cause(b"\x1f\x8b\x08").contains("gzip"));
}

#[test]
fn every_truncation_and_corruption_is_an_error_or_a_result() {
    let text = "(cog-set-value! (Type 'List) (Set (Item \"a\\\\\" (alist (cons (Number 1) #f)))) (LinkValue (VoidValue) (BoolValue #x0f)))".as_bytes();
    assert!(loaded(text).1.is_ok());
    for end in 1..text.len() {
        assert!(loaded(&text[..end]).1.is_err(), "{end}");
        for byte in b"()\"\\#;' \xff" {
            let corrupt = [&text[..end], &[*byte], &text[end + 1..]].concat();
            assert!(
                loaded(corrupt)
                    .1
                    .err()
                    .is_none_or(|report| report.contains("data.scm"))
            );
        }
    }
}

#[test]
fn loading_executes_nothing() {
    let change = r#"(SetValue (Item "a") (Item "ran") (Number 1))"#;
    for value in [
        format!("(FlatStream {change})"),
        format!("(SortedValue (Lambda (Glob \"$x\") (True {change})) (List (List) (Set)))"),
        format!("(SortedValue (Lambda (Glob \"$x\") (True)) (FutureStream {change}))"),
    ] {
        let (space, outcome) = loaded(format!(r#"(cog-set-value! (Item "a") (Item "k") {value})"#));
        assert!(outcome.is_err(), "{value}");
        assert_eq!(
            space.find_node(ItemNode, "a").unwrap().values().count(),
            0,
            "{value}"
        );
    }
}

#[test]
fn an_escape_means_what_it_does_in_a_script() {
    let mut scheme = atomese::interpreter();
    let every_character = "(object->string (list->string (map integer->char (iota 300))))";
    let written = scheme.eval(every_character).unwrap().to_string();
    for literal in [
        &written,
        r#""\x41;\u00e9\U01F600\0\(\|\\x41""#,
        "\"a\\\n b\\\r\nc\"",
    ] {
        let expected = scheme.eval(literal).unwrap().to_string();
        let (space, outcome) = loaded(format!("(Concept {literal})"));
        outcome.unwrap();
        assert!(
            space.find_node(ConceptNode, &expected).is_some(),
            "{literal}"
        );
    }
    let (space, _) = loaded(r#"(Concept "C:\users\x")"#);
    assert!(space.find_node(ConceptNode, r"C:\users\x").is_some());
}
