//! Files that are large enough to be split on all cores, and whose edges stay lazy.

use std::collections::BTreeMap;
use std::fmt::Write;

use atomese::interchange::{Import, Place};
use atomese::types::{EdgeLink, PredicateNode};
use atomese::{AtomSpace, Context, Session};
use atomspace::internal::SpaceExt;

use crate::import::import;

/// With these names, the rows after the first batch fill several pieces.
const ROWS: usize = 110_000;
const PADDING: &str = "-------------------------------------------------------------------------";

/// A CSV file of triples with weights, and its edges as `import` shows them. The triples of the
/// first rows come again at the end. From `broken_from` on, a name has a line break.
fn triples(ending: &str, broken_from: usize) -> (String, String) {
    let mut text = format!("subject,predicate,object,weight{ending}");
    let mut weights = BTreeMap::<String, Option<usize>>::new();
    for row in 0..ROWS {
        let number = row % (ROWS - 500);
        let gap = if row < broken_from { " " } else { "\n" };
        let source = format!("{PADDING}{PADDING}{gap}{}", number % 400);
        let relation = ["near", "far", "by"][number / 50_000];
        let target = number / 400;
        let weight = (row % 7 > 0).then_some(row % 10);
        let cell = weight.map_or(String::new(), |weight| weight.to_string());
        write!(text, "\"{source}\",{relation},n{target},{cell}{ending}").unwrap();
        if row % 30_000 == 29_999 {
            write!(text, "# a comment{ending}{ending}").unwrap();
        }
        let total = weights
            .entry(format!("{source} -{relation}- n{target}"))
            .or_default();
        *total = total
            .iter()
            .chain(&weight)
            .copied()
            .reduce(|sum, weight| sum + weight);
    }

    let line = |(edge, weight)| match weight {
        Some(weight) => format!("{edge} weight=(Float {weight})"),
        None => edge,
    };
    let mut lines: Vec<String> = weights.into_iter().map(line).collect();
    lines.sort();
    (text, lines.join(" | "))
}

#[test]
fn pieces_give_the_records_that_one_thread_would() {
    for (ending, broken_from) in [("\n", ROWS), ("\r\n", 90_000), ("\r", ROWS)] {
        let (text, expected) = triples(ending, broken_from);
        let (edges, report) = import("a.csv", text, "repeats=sum").unwrap();
        assert!(edges == expected, "{ending:?}");
        assert_eq!(report.records, ROWS as u64);
        assert!(
            report.reading.contains("3 comment lines"),
            "{}",
            report.reading
        );
    }
}

#[test]
fn a_bad_record_in_a_piece_has_its_own_line() {
    let (text, _) = triples("\r\n", ROWS);
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines[80_000] = "too,few\r";
    lines[100_000] = "\"never closed,by,n1,1\r\n";
    let text = lines.concat();

    let error = import("a.csv", &text, "repeats=sum")
        .unwrap_err()
        .to_string();
    assert!(error.contains("a.csv:80001"), "{error}");
    let (_, report) = import("a.csv", &text, "repeats=sum skip-bad=true").unwrap();
    let places: Vec<Place> = report.examples.iter().map(|record| record.place).collect();
    assert_eq!(places, [Place::Line(80_001), Place::Line(100_001)]);
}

#[test]
fn imported_edges_are_rows_until_they_are_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    let rows = (0..5000).map(|row| format!("n{},n{},{row}\n", row / 50, row % 50));
    std::fs::write(
        &path,
        format!("source,target,km\n{}", String::from_iter(rows)),
    )
    .unwrap();
    let space = AtomSpace::new();
    Import::new(&path)
        .run(&Context::new(&Session::new(), space.clone()))
        .unwrap();
    assert_eq!([space.count(EdgeLink), space.lazy_row_count()], [5000; 2]);

    let km = space.find_node(PredicateNode, "km").unwrap();
    for edge in space.atoms_of_type(EdgeLink) {
        let [source, target] = [0, 1].map(|end| {
            edge.members()[1].members()[end].name()[1..]
                .parse::<f64>()
                .unwrap()
        });
        assert_eq!(edge.value(&km), Some((50.0 * source + target).into()));
    }
}

#[test]
fn many_values_are_imported_inside_a_transaction() {
    let rows = String::from_iter((0..20_000).map(|row| format!("a{row},b{row},1\n")));
    let file = format!("from,to,w\n{rows}");
    let code = r#"(use-modules (opencog interchange) (atomese query))
        (with-transaction (lambda () (import-file "a.csv")))
        (display (table->list (select ((sum ?w)) (value ?edge "w" ?w))))"#;
    let outcome = crate::atomese(&["-c", code], &[("a.csv", file.as_bytes())], "");
    assert_eq!(outcome.out, "((20000.0))", "{}", outcome.err);
}
